#include "harness/import/imported.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"
#include "harness/fixture/users_call.hpp"

namespace recrash {
namespace {

constexpr std::size_t kMostUsersArguments = 1024;

Array values_of(const std::string& name, const SavedTensor& tensor) try {
  return tensor.read();
} catch (const BadInput& error) {
  throw BadInput("the tensor {}: {}", name, error.what());
}

// Any floating-point values will do for a fault that depends on sizes alone. Indices cannot be made up.
bool can_be_made_up(const SavedTensor& tensor) {
  const std::optional<DType> dtype = dtype_named(tensor.dtype);
  return dtype && is_floating(*dtype) && !tensor.shape.empty();
}

GeneratedTensor stand_in(const std::string& name, const SavedTensor& tensor, int64_t seed) {
  const std::optional<DType> dtype = dtype_named(tensor.dtype);
  using StandIn = Op::Input::StandIn;
  const Op::Input* const namesake = find_input(name);
  const StandIn kind = namesake != nullptr ? namesake->stand_in : StandIn::normal;
  if (!can_be_made_up(tensor) || kind == StandIn::none) {
    throw BadInput("{} {} {} was not saved, because {}, and cannot be made up; capture again in full, or raise --small",
                   name, to_text(tensor.shape), tensor.dtype, tensor.why_missing);
  }
  check_layout(*dtype, tensor.shape, tensor.layout);
  return {*dtype, tensor.shape, {kind == StandIn::from_0_to_1 ? "uniform" : "normal", seed}};
}

void add_input(const std::string& name, const SavedTensor& tensor, Imported& imported) {
  FixtureContents& contents = imported.contents;
  if (!tensor.storage && tensor.stored) {  // only a capture leaves values out
    contents.inputs.emplace(name, stand_in(name, tensor, std::ssize(contents.inputs) + 1));
    contents.origin = "reconstructed";
    imported.notes.push_back(fmt::format("{} has made-up values, because {}", name, tensor.why_missing));
    // Elements that share a place cannot each have a random value.
    if (storage_elements(tensor.shape, {tensor.layout.strides}) < element_count(tensor.shape)) return;
  } else {
    const Array values = values_of(name, tensor);
    contents.inputs.emplace(name, values);
    if (info(values.dtype()).name != tensor.dtype)
      imported.notes.push_back(fmt::format("{} was {}, and is now {}", name, tensor.dtype, info(values.dtype()).name));
  }
  contents.layouts.emplace(name, tensor.layout);
}

void add_expected(const std::string& name, const Entry& entry, const Saved& saved, Imported& imported) {
  if (!is_tagged(entry.value, "tensor")) throw BadInput("expected/{} cannot be {}", name, describe(entry, saved));
  imported.contents.expected.emplace(name, KnownResult{values_of(name, saved.tensors.at(entry.value.at("tensor")))});
}

class UsersFixture {
 public:
  UsersFixture(const std::string& op, const Saved& saved, UsersCall call)
      : saved_(saved), call_(std::move(call)), imported_{{op, "captured", "", {}}} {}

  void add_gradients(const std::vector<Json>& gradients) {
    for (const Json& gradient : gradients) {
      const bool first = imported_.contents.inputs.empty();
      const std::string name = first ? "grad_output" : fmt::format("grad_output{}", call_.gradients.size());
      call_.gradients.push_back(gradient.is_null() ? std::nullopt : std::optional(add_tensor(name, gradient)));
    }
  }

  void add_argument(const std::string& name, const Json& value) {
    if (call_.arguments.size() == kMostUsersArguments)
      throw BadInput("over {} arguments were found, which is the limit; choose some with --take", kMostUsersArguments);
    // A dict's grad_output makes the call a backward one. A captured function's is just an argument.
    if (name != "grad_output" || !call_.named) call_.arguments.push_back(name);
    const std::optional<Json> plain = as_plain(value);
    if (plain && (tagged(*plain) == value || Json{{"tuple", tagged(*plain)}} == value) && depth_of(*plain) < 8) {
      call_.params[name] = *plain;
      if (is_tagged(value, "tuple")) call_.tuples.push_back(name);
    } else if (const Json named = with_tensors_named(name, value); named != Json{{"tensor", name}}) {
      call_.values[name] = named;
    }
  }

  Imported finish() {
    if (call_.gradients.empty() || requires_grad_.empty()) {
      call_.requires_grad.reset();
    } else {
      call_.requires_grad = requires_grad_;
    }
    if (call_.on_cpu.size() == imported_.contents.inputs.size()) call_.on_cpu.clear();  // no GPU was in use
    imported_.contents.params = dump(call_.params);
    imported_.contents.arguments = dump(call_.arguments);
    imported_.contents.call = call_.call_text();
    return imported_;
  }

 private:
  static int depth_of(const Json& plain) {
    int deepest = 0;
    if (!plain.is_structured()) return deepest;
    for (const Json& item : plain) deepest = std::max(deepest, depth_of(item));
    return deepest + 1;
  }

  // Returns the name, changed if HDF5 could not take it or it is taken.
  std::string add_tensor(std::string name, const Json& value) {
    std::ranges::replace_if(name, [](char c) { return c == '/' || c == '\0'; }, '_');
    name = Json::parse(dump(name));  // as the attributes will spell it
    while (name.empty() || name == "." || imported_.contents.inputs.contains(name)) name += '_';
    const SavedTensor& tensor = saved_.tensors.at(value.at("tensor"));
    add_input(name, tensor, imported_);
    if (tensor.requires_grad) requires_grad_.push_back(name);
    if (!tensor.on_gpu) call_.on_cpu.push_back(name);
    return name;
  }

  Json with_tensors_named(const std::string& name, Json value) {
    if (is_tagged(value, "tensor")) return {{"tensor", add_tensor(name, value)}};
    if (is_tagged(value, "object")) {
      imported_.notes.push_back(describe({name, value}, saved_) + " is replayed as its default, or else as None");
      return {{"object", value.at("object")}};
    }
    if (is_tagged(value, "numpy")) value.front().back() = with_tensors_named(name, value.front().back());
    if (!value.is_array() && !is_tagged(value, "tuple") && !is_tagged(value, "dict")) return value;
    for (const auto& [key, item] : (value.is_array() ? value : value.front()).items())
      item = with_tensors_named(fmt::format("{}.{}", name, key), item);
    return value;
  }

  const Saved& saved_;
  UsersCall call_;
  Imported imported_;
  std::vector<std::string> requires_grad_;
};

}  // namespace

std::string what_is_lacking(const CapturedCall& call) {
  std::string lack;
  for (const SavedTensor& tensor : call.saved.tensors) {
    const std::string what = fmt::format("{} {}", to_text(tensor.shape), tensor.dtype);
    if (tensor.element_bytes() == 0 || tensor.shape.size() > kMostAxes) return "a fixture cannot hold its " + what;
    if (tensor.storage) continue;
    if (!can_be_made_up(tensor)) return fmt::format("its {} was not saved, and cannot be made up", what);
    lack = "not all of its values were saved";
  }
  return lack;
}

Imported as_built_in(const Op& op, const Binding& binding, const Saved& saved) {
  Imported imported{{op.name, "captured", dump(binding.params), {}}};
  std::vector<std::string> renamed;
  for (const Op::Input& input : op.inputs) {
    const auto found = binding.tensors.find(input.name);
    if (found == binding.tensors.end()) continue;
    const Entry& entry = found->second;
    add_input(input.name, saved.tensors.at(entry.value.at("tensor")), imported);
    if (entry.name != input.name) renamed.push_back(fmt::format("{} is {:.100}", input.name, entry.name));
  }
  if (!renamed.empty())
    imported.notes.push_back(fmt::format("{}{}", binding.by_position ? "by position, " : "", fmt::join(renamed, ", ")));
  for (const auto& [name, entry] : binding.expected) add_expected(name, entry, saved, imported);
  std::vector<std::string> unused;
  for (const Entry& entry : binding.unused) {
    if (unused.size() < 12) unused.push_back(describe(entry, saved));
  }
  if (unused.size() < binding.unused.size())
    unused.push_back(fmt::format("and {} more", binding.unused.size() - unused.size()));
  if (!unused.empty()) imported.notes.push_back(fmt::format("left out: {}", fmt::join(unused, ", ")));
  return imported;
}

Imported as_users_op(const std::string& op, const Saved& saved, const std::vector<Json>& gradients, UsersCall call,
                     const Choices& choices) {
  const std::vector<Entry> entries = entries_in(saved.value, "");
  Json arguments = saved.value.at("dict");
  std::map<std::string, Entry> expected;
  Json chosen = Json::object();
  for (const auto& [name, wanted] : choices.take) {
    const Entry entry =
        arguments.contains(wanted) ? Entry{wanted, arguments[wanted]} : entry_named(entries, wanted, saved);
    if (name.starts_with("expected/")) {
      expected.emplace(name.substr(9), entry);
      arguments.erase(entry.name);
    } else {
      chosen[name] = entry.value;
    }
  }
  if (!chosen.empty()) arguments = chosen;
  for (const auto& [name, value] : choices.params.items()) {
    if (!arguments.contains(name) && !call.function.empty()) call.keywords.push_back(name);
    arguments[name] = tagged(value);
  }
  UsersFixture fixture(op, saved, std::move(call));
  fixture.add_gradients(gradients);
  for (const auto& [name, value] : arguments.items()) fixture.add_argument(name, value);
  Imported imported = fixture.finish();
  for (const auto& [name, entry] : expected) add_expected(name, entry, saved, imported);
  return imported;
}

}  // namespace recrash
