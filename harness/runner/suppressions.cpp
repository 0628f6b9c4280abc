#include "harness/runner/suppressions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <climits>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"

namespace recrash {
namespace {

constexpr const char* kRuleForm = "a rule is [race|unwritten_read] KERNEL, or [race|unwritten_read] FILE:LINE";

// A path may hold a #, so a comment's is at the start of a word.
std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; (at = line.find('#', at)) != std::string_view::npos; ++at) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return trimmed(line.substr(0, at));
  }
  return line;
}

// Takes the outcome off the front of the rule, with the blank or the one colon that follows it.
std::optional<Outcome> take_outcome(std::string_view& rule) {
  const std::size_t end = rule.find_first_of(" \t:");
  if (end == std::string_view::npos || rule.substr(end).starts_with("::")) return std::nullopt;
  const std::string word = lower_case(rule.substr(0, end));
  const std::optional<Outcome> outcome = word == "unwritten" ? Outcome::unwritten_read : outcome_named(word);
  if (!outcome) return std::nullopt;
  if (!is_hazard(*outcome)) throw BadInput("only race and unwritten_read can be hidden, not {}", word);
  rule = trimmed(rule.substr(end + 1));
  return outcome;
}

std::pair<int, int> line_range(std::string_view text) {
  if (text == "*") return {0, INT_MAX};
  const std::vector<std::string_view> ends = split(text, '-');
  const std::pair range(whole_number(trimmed(ends.front())).value_or(0),
                        whole_number(trimmed(ends.back())).value_or(0));
  if (ends.size() > 2 || range.first < 1 || range.second < range.first)
    throw BadInput("'{:.100}' is not a line, a range such as 10-20, or *; {}", text, kRuleForm);
  return range;
}

// Anything may stand among a template's arguments.
void check_kernel_pattern(std::string_view pattern) {
  const std::string_view name = pattern.substr(0, pattern.find('<'));
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_$:*?[]!^-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!name.empty() && std::ranges::all_of(name, is_allowed)) return;
  if (name.find_first_of("./") != std::string_view::npos)
    throw BadInput("'{:.100}' has no line; end it with :LINE, or with :* for the whole file", pattern);
  throw BadInput("'{:.100}' is not one kernel's name; {}", pattern, kRuleForm);
}

SuppressionRule rule_in(std::string_view text) {
  const std::optional<Outcome> outcome = take_outcome(text);
  if (text.starts_with('"') || text.starts_with('\''))
    throw BadInput("write the rule without quotes, even if its path has spaces");
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || (colon > 0 && text[colon - 1] == ':')) {
    check_kernel_pattern(text);
    return {outcome, std::string(text)};
  }
  const std::pair<int, int> lines = line_range(trimmed(text.substr(colon + 1)));
  const std::string_view path = trimmed(text.substr(0, colon));
  if (path.empty()) throw BadInput("'{:.100}' has no file; {}", text, kRuleForm);
  if (whole_number(path.substr(path.rfind(':') + 1)))
    throw BadInput("'{:.100}' has more than a file and a line; {}", text, kRuleForm);
  return {outcome, Path(path).lexically_normal().string(), lines};
}

// A name with brackets in it is also a pattern, which it does not match.
bool glob_matches(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool matches_end_of(const std::string& pattern, const std::string& path) {
  for (std::size_t start = 0; !glob_matches(pattern, path.substr(start)); ++start) {
    start = path.find('/', start);
    if (start == std::string::npos) return false;
  }
  return true;
}

bool rule_matches(const SuppressionRule& rule, const CodePlace& place) {
  if (!rule.lines) {
    return place.kernel && (glob_matches(rule.pattern, *place.kernel) ||
                            glob_matches(rule.pattern, place.kernel->substr(0, place.kernel->find('<'))));
  }
  if (!place.source) return false;
  const std::size_t colon = place.source->rfind(':');
  const int line = whole_number(place.source->substr(colon + 1)).value_or(0);
  return rule.lines->first <= line && line <= rule.lines->second &&
         matches_end_of(rule.pattern, Path(place.source->substr(0, colon)).lexically_normal());
}

}  // namespace

Suppressions::Suppressions(const Path& file) : file_(file) {
  const std::string whole = read_text(file);
  std::string_view text = whole;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw BadInput("{}: is UTF-16; save it as UTF-8", file.string());
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    const std::string place = fmt::format("{}:{}", file.string(), ++number);
    // Where lines end in a bare CR, the first comment would swallow every rule.
    if (std::ranges::any_of(trimmed(line), [](unsigned char c) { return c < ' ' && c != '\t'; }))
      throw BadInput("{}: holds a control character; save it as UTF-8 text, with LF or CRLF after each line", place);
    const std::string_view rule = without_comment(trimmed(line));
    if (rule.empty()) continue;
    try {
      rules_.push_back(rule_in(rule));
    } catch (const BadInput& error) {
      throw BadInput("{}: {}", place, error.what());
    }
    hidden_.rules.push_back({place, std::string(rule)});
  }
}

bool Suppressions::hide(Outcome outcome, const std::array<CodePlace, 2>& places) {
  bool matched = false;
  for (std::size_t i = 0; i < rules_.size(); ++i) {
    const SuppressionRule& rule = rules_[i];
    if (rule.outcome.value_or(outcome) != outcome || (!rule_matches(rule, places[0]) && !rule_matches(rule, places[1])))
      continue;
    ++hidden_.rules[i].count;
    matched = true;
  }
  hidden_.count += matched ? 1 : 0;
  return matched;
}

}  // namespace recrash
