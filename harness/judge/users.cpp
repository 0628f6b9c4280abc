#include <fmt/ranges.h>

#include <algorithm>

#include "harness/judge/compare.hpp"
#include "harness/judge/judge.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

// A few roundings in the result's own type, or a long sum's in float32, of the largest value.
double default_tolerance(const Array& output, const Array& wanted) {
  double largest = 0;
  for (int64_t index = 0; index < wanted.count(); ++index) {
    if (std::isfinite(wanted[index])) largest = std::max(largest, std::abs(wanted[index]));
  }
  const double roundoff = std::max(info(output.dtype()).roundoff, info(wanted.dtype()).roundoff);
  return largest * roundoff * (roundoff > info(DType::float32).roundoff ? 8 : 128);
}

std::string check_without_reference(const Fixture& fixture, const Arrays& outputs) {
  for (const auto& [name, stored] : fixture.expected) {
    const Array wanted = fixture.read(stored);
    const Array& output = outputs.at(name);
    compare_within(name, output, wanted, stored.tolerance.value_or(default_tolerance(output, wanted)), stored.location);
  }
  const bool finite_inputs = std::ranges::all_of(
      fixture.inputs, [&](const auto& input) { return is_finite_throughout(fixture.read(input.second)); });
  for (const auto& [name, output] : outputs) {
    if (!fixture.expected.contains(name)) require_written(name, output, finite_inputs);
  }
  if (!fixture.expected.empty())
    return fmt::format("matches /expected: {}", fmt::join(names_in(fixture.expected), ", "));
  if (outputs.empty()) return "ran to its end, and returned no tensor";
  return fmt::format("ran to its end; with no reference, {} had only to be written and free of new NaN",
                     counted(outputs.size(), "result"));
}

}  // namespace

Verdict judge_users_results(const Fixture& fixture, const Arrays& outputs) try {
  const Signature* const op = find_signature(fixture.op);
  const std::vector<std::string> wanted = op != nullptr ? op->results_for(fixture) : names_in(fixture.expected);
  for (const std::string& name : wanted) {
    if (outputs.contains(name)) continue;
    throw Mismatch(fmt::format("the implementation returned no {}: it gave ({}), of ({})", name,
                               fmt::join(names_in(outputs), ", "), fmt::join(wanted, ", ")));
  }
  if (op == nullptr) return {Outcome::ok, check_without_reference(fixture, outputs)};
  Arrays inputs;
  for (const auto& [name, stored] : fixture.inputs) inputs.emplace(name, fixture.read(stored));
  return judge(fixture, check_call(fixture), inputs, outputs);
} catch (const Mismatch& error) {
  return {Outcome::mismatch, error.what()};
}

}  // namespace recrash
