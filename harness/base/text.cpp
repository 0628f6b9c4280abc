#include "harness/base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

namespace recrash {
namespace {

// The fewest edits that turn `typed` into some part of `name`, and then into all of it.
std::pair<std::size_t, std::size_t> distance(const std::string& typed, const std::string& name) {
  const auto last_row = [&](std::vector<std::size_t> row) {
    for (const char letter : typed) {
      std::size_t diagonal = row[0]++;
      for (std::size_t i = 1; i < row.size(); ++i) {
        const std::size_t replaced = diagonal + (letter == name[i - 1] ? 0 : 1);
        diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, replaced}));
      }
    }
    return row;
  };
  std::vector<std::size_t> start(name.size() + 1, 0);
  const std::size_t to_part = std::ranges::min(last_row(start));
  std::iota(start.begin(), start.end(), 0);
  return {to_part, last_row(start).back()};
}

// Of the UTF-8 character that starts the text; 0 if none does.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0; };
  const int lead = byte(0);
  if (lead < 0x80) return 1;
  const int least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (lead < 0xC2 || lead > 0xF4 || byte(1) < least || byte(1) > most) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  for (std::size_t at = 2; at < length; ++at) {
    if ((byte(at) & 0xC0) != 0x80) return 0;
  }
  return length;
}

bool starts_a_character(char c) { return (c & 0xC0) != 0x80; }

constexpr std::size_t kMostChoicesListed = 24;

}  // namespace

std::size_t width(std::string_view text) { return std::ranges::count_if(text, starts_a_character); }

std::vector<std::string> wrapped(std::string_view text, std::size_t columns, std::string_view indent) {
  const std::string whole = printable(text);
  std::vector<std::string> lines;
  for (std::string_view rest = whole; !rest.empty();) {
    const std::string_view start = lines.empty() ? "" : indent;
    std::size_t end = 0;
    for (std::size_t taken = start.size(); end < rest.size(); ++end) {
      if (starts_a_character(rest[end]) && ++taken > columns) break;
    }
    if (const std::size_t space = rest.rfind(' ', end); end < rest.size() && space != rest.npos && space > 0)
      end = space;
    lines.push_back(fmt::format("{}{}", start, rest.substr(0, end)));
    rest = trimmed(rest.substr(end));
  }
  return lines;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank(" \t\r\n\0", 5);
  const std::size_t first = text.find_first_not_of(kBlank);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kBlank) + 1 - first);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1))
    pieces.push_back(text.substr(0, end));
  pieces.push_back(text);
  return pieces;
}

std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool whole = error == std::errc() && rest == text.data() + text.size() && !text.starts_with('-');
  return whole ? std::optional(number) : std::nullopt;
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& choices) {
  const std::string typed = lower_case(name.substr(0, 200));
  return std::ranges::min(choices, {}, [&](const std::string& c) { return distance(typed, lower_case(c)); });
}

std::optional<std::string> near_name(std::string_view name, const std::vector<std::string>& choices) {
  const std::string typed = lower_case(name.substr(0, 200));
  std::vector<std::string> near;
  std::ranges::copy_if(choices, std::back_inserter(near), [&](const std::string& choice) {
    const std::string known = lower_case(choice);
    const auto [to_part, to_whole] = distance(typed, known);
    if (typed.size() < 2) return to_whole == 0;
    return to_part <= typed.size() / 4 || to_whole <= std::max<std::size_t>(typed.size() / 3, 1) ||
           (known.size() > 1 && typed.starts_with(known)) || std::ranges::is_permutation(typed, known);
  });
  return near.empty() ? std::nullopt : std::optional(nearest_name(name, near));
}

std::string suggestion(std::string_view name, const std::vector<std::string>& choices) {
  if (const auto near = near_name(name, choices)) return fmt::format("did you mean '{}'?", *near);
  if (choices.empty()) return "there are none to choose from";
  if (choices.size() > kMostChoicesListed) return fmt::format("none of the {} is like it", choices.size());
  return fmt::format("the choices are: {}", fmt::join(choices, ", "));
}

std::string unknown_name(std::string_view kind, std::string_view name, const std::vector<std::string>& choices) {
  std::string message = fmt::format("unknown {} '{}'; {}", kind, name, suggestion(name, choices));
  if (choices.size() > 1 && choices.size() <= kMostChoicesListed && near_name(name, choices))
    message += fmt::format(" The choices are: {}", fmt::join(choices, ", "));
  return message;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string as_file_name(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return text.substr(0, 120);
}

std::string digest_of(const std::vector<std::string>& words) {
  std::string all;
  for (const std::string& word : words) all.append(word).push_back('\0');
  return fmt::format("{:016x}", std::hash<std::string>()(all));
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+./:,@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto code = static_cast<unsigned char>(text.front());
    const std::size_t length = character_length(text);
    const bool spelt_out = length == 0 || code < 0x20 || code == 0x7F;
    shown += spelt_out ? fmt::format("\\x{:02x}", code) : std::string(text.substr(0, length));
    text.remove_prefix(spelt_out ? 1 : length);
  }
  return shown;
}

std::string aligned(const TextRows& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width(printable(row[i])));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string entry = printable(row[i]);
      line += entry + std::string(widths[i] + 2 - width(entry), ' ');
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace recrash
