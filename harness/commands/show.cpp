#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/probe.hpp"
#include "harness/base/text.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/values.hpp"
#include "harness/fixture/check_call.hpp"
#include "harness/fixture/users_call.hpp"

namespace recrash {
namespace {

std::string describe(const StoredTensor& tensor) {
  std::string text = fmt::format("{} {}, {}", to_text(tensor.shape), info(tensor.dtype).name,
                                 format_size(element_count(tensor.shape) * info(tensor.dtype).bytes));
  if (tensor.recipe) text += fmt::format(", from a {} recipe", tensor.recipe->generator);
  if (!tensor.strides.empty())
    text += fmt::format(", strides {} from element {}", to_text(tensor.strides), tensor.storage_offset);
  return text;
}

std::string describe_ending(const Expectation& expectation) {
  std::string text = to_text(expectation.outcome);
  if (expectation.access) text += " (" + *expectation.access + ")";
  if (expectation.kernel) text += (expectation.outcome == Outcome::ok ? ", through " : " in ") + *expectation.kernel;
  return text;
}

std::string describe(const Expectation& expectation) {
  std::string text = describe_ending(expectation);
  if (expectation.on_virtual) text += "; on the virtual GPU, " + describe_ending(*expectation.on_virtual);
  if (!expectation.needs) return text;
  text += "; out_of_memory without room for " + format_size(expectation.needs->bytes);
  const int64_t local = expectation.needs->local_bytes_per_thread;
  return local == 0 ? text : fmt::format("{} and {} bytes a thread", text, local);
}

std::string describe(const Case& entry, const Scenario& scenario) {
  TextRows rows;
  for (const Expectation& expectation : scenario.expectations)
    rows.push_back({expectation.impl, describe(expectation)});
  rows.push_back({"profiles", fmt::to_string(fmt::join(names_in(scenario.gpus), ", "))});
  for (const int64_t limit : scenario.memory) rows.push_back({"limit", format_size(limit)});
  if (scenario.resident > 0) rows.push_back({"resident", format_size(scenario.resident)});
  describe_fixture(scenario.fixture, rows, /*with_values=*/true);
  const std::string about = scenario.about.empty() ? "" : ": " + scenario.about;
  return "\n" + printable(fmt::format("{}/{}{}{}", entry.name, scenario.name, scenario.slow ? " (slow)" : "", about)) +
         "\n" + aligned(rows, "  ");
}

// A large recipe takes seconds to draw, and says itself what it holds.
void add_values(const Fixture& fixture, const StoredTensor& tensor, TextRows& rows) try {
  const int64_t bytes = std::max(element_count(tensor.shape), tensor.storage_elements()) * info(tensor.dtype).bytes;
  if (tensor.recipe && bytes > 64_MiB) return rows.push_back({"", "not drawn, for its size"});
  if (bytes > spare_memory() / 3) return rows.push_back({"", "not read: it is too large for this machine's RAM"});
  const auto read = [&] { static_cast<void>(fixture.read(tensor)); };
  if (!tensor.recipe && probe_in_child(read, static_cast<int>(2 + bytes / 8_MiB)) != ProbeResult::ended)
    throw BadInput("HDF5 crashes or hangs on it");
  const Array values = fixture.read(tensor);
  rows.push_back({"", describe_range(values)});
  if (const std::string all = describe_values(values); !all.empty()) rows.push_back({"", all});
} catch (const BadInput& error) {
  rows.push_back({"", fmt::format("CANNOT BE READ: {}", error.what())});
}

std::string describe_case(const Case& entry) {
  TextRows rows{{"case", entry.name}, {"title", entry.title}, {"report", entry.report}, {"cause", entry.cause}};
  if (entry.original) rows.push_back({"original", *entry.original});
  if (const auto& name = entry.upstream)
    rows.push_back({"original", fmt::format("{} in {} {}", name->entry, name->package, name->version)});
  if (entry.fix) rows.push_back({"fix", describe_fix(entry)});
  if (const Path page = entry.file.parent_path() / "README.md"; std::filesystem::exists(page))
    rows.push_back({"page", page});
  std::string text = aligned(rows);
  for (const Scenario& scenario : entry.scenarios) text += describe(entry, scenario);
  return text;
}

}  // namespace

void describe_fixture(const Path& file, TextRows& rows, bool with_values) {
  const Fixture fixture = Fixture::open_untrusted(file);
  const bool built_in = find_op(fixture.op) != nullptr;
  if (built_in) check_call(fixture);
  const UsersCall call = read_users_call(fixture);
  rows.push_back({"fixture", fmt::format("{} ({})", file.string(), fixture.origin)});
  rows.push_back({"op", fixture.op + (is_backward(fixture) ? ", backward" : "") + (built_in ? "" : " (not built in)")});
  if (fixture.params != "{}") rows.push_back({"params", fixture.params});
  if (!built_in && !fixture.arguments.empty()) rows.push_back({"arguments", fixture.arguments});
  if (!fixture.original.empty()) rows.push_back({"original", fixture.original});
  if (with_values && !call.callers.empty())
    rows.push_back({"called at", fmt::to_string(fmt::join(call.callers, ", from "))});
  constexpr int kMostRead = 200;  // each is first tried in a child process
  int count = 0;
  for (const auto& tensors : {fixture.inputs, fixture.expected}) {
    for (const auto& [name, tensor] : tensors) {
      rows.push_back({tensor.location, describe(tensor)});
      if (with_values && ++count <= kMostRead) add_values(fixture, tensor, rows);
    }
  }
  if (count > kMostRead)
    rows.push_back({"note", fmt::format("only the first {} tensors' values were read", kMostRead)});
}

int show(const std::optional<Path>& cases, const std::string& target) {
  const CaseLibrary library(cases);
  if (library.names_another_folder(target)) {
    RECRASH_FROM_PART("import", show_capture)(target);
  } else if (library.names_a_fixture(target)) {
    TextRows rows;
    describe_fixture(target, rows, /*with_values=*/true);
    fmt::print("{}", aligned(rows));
  } else {
    std::vector<std::string> texts;
    for (const SelectedCase& selected : library.select(target)) texts.push_back(describe_case(selected.found));
    fmt::print("{}", fmt::join(texts, "\n"));
  }
  return 0;
}

}  // namespace recrash
