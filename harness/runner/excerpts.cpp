#include "harness/runner/excerpts.hpp"

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"
#include "harness/model/case.hpp"

namespace recrash {
namespace {

constexpr int kLinesEachSide = 4;
constexpr std::size_t kLongestLine = 200;

std::optional<Excerpt> excerpt_at(const std::string& source, bool built_in) try {
  const std::size_t colon = source.rfind(':');
  const int line = whole_number(source.substr(colon + 1)).value_or(0);
  if (colon == std::string::npos || line < 1) return std::nullopt;
  const std::string label = source.substr(0, colon);
  const std::string text = read_text(built_in ? installation::source_file(label) : Path(label));
  std::vector<std::string_view> lines = split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  if (line > std::ssize(lines)) return std::nullopt;
  Excerpt excerpt{source, std::max(line - kLinesEachSide, 1)};
  for (int number = excerpt.first_line; number <= line + kLinesEachSide && number <= std::ssize(lines); ++number) {
    const std::string_view whole = lines[number - 1];
    excerpt.lines.emplace_back(whole.substr(0, std::min(whole.find_last_not_of('\r') + 1, kLongestLine)));
  }
  return excerpt;
} catch (const BadInput&) {
  return std::nullopt;  // a fault's source need not be on this machine
}

// A cause starts with its place, or has it after these words.
std::string place_in(const std::string& cause) {
  constexpr std::string_view kLead = "earlier, at ";
  const std::size_t lead = cause.find(kLead);
  const std::size_t start = lead == std::string::npos ? 0 : lead + kLead.size();
  return cause.substr(start, std::min(cause.find(": ", start), cause.find(", ", start)) - start);
}

}  // namespace

std::vector<Excerpt> excerpts_for(const Cell& cell) {
  const bool built_in = std::ranges::count(kNamedImplementations, cell.impl) > 0;
  std::vector<Excerpt> excerpts;
  const auto add = [&](const Verdict& verdict) {
    const Fault fault = verdict.fault.value_or(Fault{});
    const std::string other = fault.other.value_or(OtherPlace{}).source.value_or("");
    for (const std::string& source : {fault.source.value_or(""), other, place_in(fault.cause.value_or(""))}) {
      if (std::ranges::count(excerpts, source, &Excerpt::source) > 0) continue;
      if (const auto excerpt = excerpt_at(source, built_in)) excerpts.push_back(*excerpt);
    }
  };
  add(cell.verdict);
  for (const Finding& finding : cell.findings) add(finding.verdict);
  return excerpts;
}

}  // namespace recrash
