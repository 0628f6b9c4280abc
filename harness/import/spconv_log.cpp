#include "harness/import/spconv_log.hpp"

#include <algorithm>

#include "harness/import/python_literal.hpp"
#include "harness/support/bad_input.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

constexpr std::string_view kLineStart = "indices=torch.Size(";

// The text after `key=`: a bracketed list, or a word. Another rank's output may follow with no break.
std::string_view setting(std::string_view line, const std::string& key) {
  const std::size_t at = line.find(key + "=");
  if (at == std::string_view::npos) throw BadInput("spconv's log line is cut short: it has no {}=", key);
  line = trimmed(line.substr(at + key.size() + 1));
  if (line.starts_with("torch.Size(")) line.remove_prefix(11);
  if (line.starts_with('[') || line.starts_with('(')) return line.substr(0, line.find_first_of("])") + 1);
  if (line.starts_with("True") || line.starts_with("False")) return line.substr(0, line[0] == 'T' ? 4 : 5);
  return line.substr(0, line.find(','));
}

Json setting_value(std::string_view line, const std::string& key) {
  std::string text(setting(line, key));
  // NumPy 2 prints np.int64(41); a list of sizes may also be an array, with no commas, or a tensor.
  const std::size_t list = line.find(key + "=") + key.size() + 1;
  if (text.find('(', 1) != std::string::npos || text.starts_with("tensor") || text.starts_with("array"))
    text = line.substr(list, line.find(']', list) + 1 - list);
  if (text.find('[') == std::string::npos)
    return parse_python_literal(text, fmt::format("spconv's {}={:.40}", key, text));
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("[](),").find(c) != std::string_view::npos; }, ' ');
  Json numbers = Json::array();
  for (const std::string_view word : split(text, ' ')) {
    if (const std::optional<int> number = whole_number(trimmed(word))) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

bool has_spconv_line(std::string_view log) { return log.find(kLineStart) != std::string_view::npos; }

Json read_spconv_line(std::string_view log, const std::optional<Shape>& indices) {
  Json other;
  for (std::size_t at = 0; (at = log.find(kLineStart, at)) != std::string_view::npos; ++at) {
    const std::string_view line = log.substr(at, std::min<std::size_t>(log.find(kLineStart, at + 1) - at, 1000));
    other = setting_value(line, "indices");
    if (indices && other != Json(*indices)) continue;
    std::vector<std::pair<std::string, Json>> settings;
    for (const char* const key : {"bs", "ss", "ksize", "stride", "padding", "dilation", "subm", "transpose"})
      settings.emplace_back(key, setting_value(line, key));
    return dict_of(std::move(settings));
  }
  throw BadInput(
      "spconv's log line is about indices of {}, but those given are {}; each rank writes the same debug file",
      dump(other), to_text(indices.value_or(Shape{})));
}

}  // namespace recrash
