#include "harness/worker/python/request.hpp"

#include <algorithm>
#include <set>

#include "harness/base/text.hpp"
#include "harness/fixture/check_call.hpp"
#include "harness/fixture/users_call.hpp"

namespace recrash {
namespace {

Json export_inputs(const Fixture& fixture, const UsersCall& call, const SharedFile& file) {
  Json tensors = Json::object();
  auto& members = tensors.get_ref<Json::object_t&>();  // added to directly, since each look-up would be a search
  members.reserve(fixture.inputs.size());
  const std::set<std::string> on_cpu(call.on_cpu.begin(), call.on_cpu.end());
  int64_t end = 0;
  for (const auto& [name, stored] : fixture.inputs) {
    members.emplace_back(name, Json{{"dtype", info(stored.dtype).name},
                                    {"shape", stored.shape},
                                    {"strides", stored.strides.empty() ? dense_strides(stored.shape) : stored.strides},
                                    {"offset", stored.storage_offset},
                                    {"elements", stored.storage_elements()},
                                    {"place", end},
                                    {"on_cpu", on_cpu.contains(name)}});
    end += round_up(stored.storage_elements() * info(stored.dtype).bytes, 64);
  }
  const std::shared_ptr<std::byte> data = file.map(end);
  for (const auto& [name, about] : members)
    fixture.read_storage(fixture.inputs.at(name), data.get() + about.at("place").get<int64_t>());
  return tensors;
}

// `spare` says that a function which lacks the argument computes the same.
Json argument(const std::string& name, const Json& value, bool spare = false) {
  return {{"name", name}, {"value", value}, {"spare", spare}, {"other_names", other_names(name)}};
}

// What upstream's functions take besides, where it follows from the call.
Json offers_for(const Op& op, const Fixture& fixture, const Params& params) {
  Json offers = Json::object();
  for (const auto& [name, value] :
       op.derived_arguments != nullptr ? op.derived_arguments(input_shapes(fixture), params) : Settings())
    offers[name] = std::visit([](const auto& plain) { return Json(plain); }, value);
  for (const Op::Param& param : op.params) {
    for (const Op::Param::Mode& mode : param.modes) {
      if (!mode.flag.empty()) offers[mode.flag] = params.mode == mode.name;
    }
  }
  return offers;
}

void add_built_in_call(const Fixture& fixture, const Op& op, const UsersCall& call, Json& request) {
  using Kind = Op::Param::Kind;
  const Params params = check_call(fixture);
  for (const std::string& name : op.call_order()) {
    const auto param = std::ranges::find(op.params, name, &Op::Param::name);
    if (param == op.params.end()) {
      const bool given = fixture.inputs.contains(name);
      request["arguments"].push_back(argument(name, given ? Json{{"tensor", name}} : Json(), !given));
    } else if (param->kind == Kind::mode) {
      request["arguments"].push_back(argument(name, params.mode));
      request["arguments"].back()["replaced_by"] = param->modes.front().flag;
    } else if (param->kind == Kind::real) {
      const std::vector<double>& values = params.reals.at(name);
      request["arguments"].push_back(argument(name, param->reals == 1 ? Json(values.front()) : Json(values)));
    } else {
      const Shape& values = params.integers.at(name);
      const bool as_default = param->optional && values == Shape(values.size(), param->least);
      request["arguments"].push_back(
          argument(name, param->kind == Kind::integer ? Json(values.front()) : Json(values), as_default));
    }
  }
  request["offers"] = offers_for(op, fixture, params);
  request["offers"].update(call.values);
  request["offers"]["captured_function"] = call.function;
  request["results"] = results_of(op, fixture);
  if (!is_backward(fixture)) return;
  request["gradients"] = {"grad_output"};
  for (const std::string& result : results_of(op, fixture)) request["requires_grad"].push_back(result.substr(5));
}

void add_tensors_within(const Json& value, std::set<std::string>& names) {
  if (value.is_object() && value.size() == 1 && value.contains("tensor") && value.front().is_string()) {
    names.insert(value.front().get<std::string>());
  } else if (value.is_structured()) {
    for (const Json& item : value) add_tensors_within(item, names);
  }
}

void add_users_call(const Fixture& fixture, const UsersCall& call, Json& request) {
  std::vector<std::optional<std::string>> gradients = call.gradients;
  if (gradients.empty() && is_backward(fixture) && std::ranges::count(call.arguments, "grad_output") == 0)
    gradients.emplace_back("grad_output");
  const auto is_gradient = [&](const std::string& name) {
    return std::ranges::count(gradients, std::optional(name)) > 0;
  };
  std::set<std::string> nested;
  add_tensors_within(call.values, nested);
  const UsersCall::Names varied = call.requires_grad.value_or(names_in(fixture.inputs));
  const std::set<std::string> wanted(varied.begin(), varied.end());

  // What `arguments` leaves out goes by keyword.
  std::vector<std::string> names = call.arguments;
  const auto add_keyword = [&](const std::string& name) {
    if (std::ranges::count(names, name) > 0) return;
    names.push_back(name);
    request["keywords"].push_back(name);
  };
  for (const auto& [name, stored] : fixture.inputs) {
    if (is_gradient(name)) continue;
    if (!nested.contains(name)) add_keyword(name);
    if (!gradients.empty() && wanted.contains(name) && is_floating(stored.dtype))
      request["requires_grad"].push_back(name);
  }
  for (const auto& param : call.params.items()) add_keyword(param.key());

  for (const std::string& name : names) {
    Json value{{"tensor", name}};
    if (call.values.contains(name)) {
      value = call.values.at(name);
    } else if (!fixture.inputs.contains(name)) {
      const bool tuple = std::ranges::count(call.tuples, name) > 0 && call.params.at(name).is_array();
      value = {{tuple ? "plain_tuple" : "plain", call.params.at(name)}};
    }
    request["arguments"].push_back(argument(name, value));
  }
  request["gradients"] = gradients;
}

}  // namespace

Json request_for(const Fixture& fixture, const SharedFile& inputs) {
  const UsersCall call = read_users_call(fixture);
  const Op* const op = find_op(fixture.op);
  Json request{{"op", fixture.op},           {"by_name", op != nullptr || call.named},
               {"arguments", Json::array()}, {"keywords", call.keywords},
               {"offers", Json::object()},   {"results", nullptr},
               {"gradients", Json::array()}, {"requires_grad", Json::array()},
               {"autocast", call.autocast}};
  op != nullptr ? add_built_in_call(fixture, *op, call, request) : add_users_call(fixture, call, request);
  request["tensors"] = export_inputs(fixture, call, inputs);
  return request;
}

}  // namespace recrash
