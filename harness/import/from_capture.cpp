#include <algorithm>
#include <utility>

#include "harness/base/bad_input.hpp"
#include "harness/import/imported.hpp"

namespace recrash {
namespace {

// Both are null if the function is none of upstream's.
std::pair<const Op*, const EntryPoint*> find_upstream(const std::string& function) {
  for (const Op& op : all_ops()) {
    const auto found = std::ranges::find(op.entry_points, function, &EntryPoint::function);
    if (found != op.entry_points.end()) return {&op, &*found};
  }
  return {};
}

DType dtype_of_input(const std::variant<Array, GeneratedTensor>& input) {
  const auto* const array = std::get_if<Array>(&input);
  return array != nullptr ? array->dtype() : std::get<GeneratedTensor>(input).dtype;
}

void cast_floats(DType dtype, Imported& imported) {
  for (auto& [name, input] : imported.contents.inputs) {
    const DType own = dtype_of_input(input);
    if (own == dtype || !is_floating(own)) continue;
    imported.notes.push_back(
        fmt::format("{} was {}, and is cast to {} as upstream does", name, info(own).name, info(dtype).name));
    if (auto* const array = std::get_if<Array>(&input)) {
      Array cast(dtype, array->shape());
      for (int64_t index = 0; index < cast.count(); ++index) cast.set(index, (*array)[index]);
      *array = cast;
    } else {
      std::get<GeneratedTensor>(input).dtype = dtype;
    }
  }
}

// Upstream's own settings stay in the fixture, for a replay through upstream's own function.
std::string keep_settings(const Op& op, const CapturedCall& call, const std::string& typed, Binding& binding,
                          std::vector<std::string>& notes) {
  UsersCall kept{.arguments = {}, .function = call.function, .callers = call.callers};
  if (const Json& arguments = call.saved.value.at("dict"); !typed.empty() && arguments.contains(typed)) {
    const Json& value = arguments.at(typed);
    kept.values[typed + "_type"] = is_tagged(value, "tensor") ? call.saved.tensors.at(value.at("tensor")).dtype : "int";
  }
  for (const Entry& entry : binding.unused) {
    const Json plain = as_plain(entry.value).value_or(Json());
    if (!plain.is_null()) kept.values[entry.name] = entry.value;
    const auto assumed = std::ranges::find(op.assumed, entry.name, &AssumedSetting::name);
    if (assumed == op.assumed.end() || (!assumed->mode.empty() && binding.params.value("mode", "") != assumed->mode) ||
        std::ranges::all_of(plain, [&](const Json& each) { return each == assumed->value; }))
      continue;
    if (assumed->changes_results) throw BadInput("{} has no {}", op.name, entry.name);
    notes.push_back(fmt::format("{} was {}, but the original uses {}", entry.name, dump(plain), assumed->value));
  }
  binding.unused.clear();
  return kept.call_text();
}

// Upstream's defaults, for what its caller left out.
void add_defaults(const EntryPoint& upstream, std::vector<Entry>& entries) {
  for (const Entry& entry : entries_of(upstream.defaults)) {
    if (std::ranges::count(entries, entry.name, &Entry::name) == 0) entries.push_back(entry);
  }
}

Json as_list(const Array& values, std::size_t axis, int64_t& next) {
  if (axis == values.shape().size()) return values[next++];
  Json list = Json::array();
  for (int64_t place = 0; place < values.size(axis); ++place) list.push_back(as_list(values, axis + 1, next));
  return list;
}

// As lists, they become tensors of the types that the op needs.
void add_implied(const EntryPoint::Implied& implied, std::vector<Entry>& entries, const Saved& saved) {
  const auto from = std::ranges::find(entries, implied.from, &Entry::name);
  if (from == entries.end()) return;
  const std::optional<Array> argument = is_tagged(from->value, "tensor")
                                            ? saved.tensors.at(from->value.at("tensor")).read()
                                            : array_from_list(as_plain(from->value).value_or(Json()));
  const Arrays inputs = argument ? implied.inputs(*argument) : Arrays();
  if (!inputs.empty()) entries.erase(from);
  for (const auto& [name, values] : inputs) {
    int64_t next = 0;
    entries.push_back({name, as_list(values, 0, next)});
  }
}

Imported as_op(const Op& op, const CapturedCall& call, const EntryPoint* upstream, const Choices& choices) {
  Saved saved = call.saved;
  std::vector<Entry> entries = entries_in(saved.value, "");
  if (!call.gradients.empty()) entries.push_back({"grad_output", call.gradients.front()});
  if (upstream != nullptr) add_defaults(*upstream, entries);
  if (upstream != nullptr && upstream->implied) add_implied(*upstream->implied, entries, saved);
  Binding binding = bind_entries(op, entries, choices, saved);
  if (!call.gradients.empty() && !binding.tensors.contains("grad_output"))
    throw BadInput("{} has no backward pass", op.name);
  if (upstream == nullptr) return as_built_in(op, binding, saved);

  std::vector<std::string> notes;
  const std::string settings = keep_settings(op, call, upstream->typed, binding, notes);
  for (auto& [name, entry] : binding.tensors) entry.name = name;  // upstream's names for them are no news
  Imported imported = as_built_in(op, binding, saved);
  imported.notes.insert(imported.notes.end(), notes.begin(), notes.end());
  imported.contents.call = settings;
  imported.contents.original = upstream->original;
  for (const std::string& input : upstream->made_contiguous) imported.contents.layouts.erase(input);
  if (!upstream->type_from.empty())
    cast_floats(dtype_of_input(imported.contents.inputs.at(upstream->type_from)), imported);
  if (upstream->float32_under_autocast && call.autocast) cast_floats(DType::float32, imported);
  if (!upstream->note.empty()) imported.notes.push_back(upstream->note);
  return imported;
}

}  // namespace

Imported import_call(const CapturedCall& call, const std::optional<std::string>& op, const Choices& choices) {
  const auto [its_op, upstream] = find_upstream(call.function);
  if (const Op* const asked_for = op ? find_op(*op) : nullptr)
    return as_op(*asked_for, call, its_op == asked_for ? upstream : nullptr, choices);
  std::optional<std::string> why_not;
  if (upstream != nullptr && !op) {
    try {
      Imported imported = as_op(*its_op, call, upstream, choices);
      check_call(outline_of(imported.contents, "the fixture"));
      return imported;
    } catch (const BadInput& error) {
      if (!choices.take.empty() || !choices.params.empty()) throw;
      why_not = fmt::format("it is kept as your own op, since it does not fit {}: {}", its_op->name, error.what());
    }
  }
  const UsersCall known{.arguments = {},
                        .function = call.function,
                        .keywords = call.keywords,
                        .autocast = call.autocast,
                        .callers = call.callers};
  Imported imported = as_users_op(op.value_or(call.function), call.saved, call.gradients, known, choices);
  if (why_not) imported.notes.push_back(*why_not);
  if (call.arguments_share_memory) {
    imported.notes.emplace_back(
        "some arguments shared memory, but a replay gives each its own; a fault that needs them to will not show");
  }
  return imported;
}

}  // namespace recrash
