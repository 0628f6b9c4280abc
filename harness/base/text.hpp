#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace recrash {

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

// At least one piece, and empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

// Digits, and nothing else, that fit an int.
std::optional<int> whole_number(std::string_view text);

// `choices` must not be empty.
std::string nearest_name(std::string_view name, const std::vector<std::string>& choices);

// The nearest, if it could be what was meant: a slip of the keyboard, or a part of it.
std::optional<std::string> near_name(std::string_view name, const std::vector<std::string>& choices);

// "did you mean 'gpus'?", or where none is near, "the choices are: ..."
std::string suggestion(std::string_view name, const std::vector<std::string>& choices);

// "unknown case 'garpn'; did you mean 'garpn-dcn'? The choices are ..."
std::string unknown_name(std::string_view kind, std::string_view name, const std::vector<std::string>& choices);

// "1 cell", "2 cells".
std::string counted(std::size_t count, std::string_view noun);

// Short, and safe in any folder. Different texts may give the same one.
std::string as_file_name(std::string text);

// Sixteen hex digits that change with any of the words.
std::string digest_of(const std::vector<std::string>& words);

// One word to a POSIX shell, whatever it holds.
std::string shell_word(std::string_view text);

// With control characters, and bytes that are not UTF-8, spelled out, so that a file's text cannot drive the terminal.
std::string printable(std::string_view text);

// The columns that printable text takes.
std::size_t width(std::string_view text);

// Printable lines of at most `columns`, broken at spaces where there are any. Those after the first are indented.
std::vector<std::string> wrapped(std::string_view text, std::size_t columns, std::string_view indent = "");

using TextRows = std::vector<std::vector<std::string>>;

// Lines of left-aligned columns.
std::string aligned(const TextRows& rows, std::string_view indent = "");

// The names in a map, or of things that have one.
template <class Range>
std::vector<std::string> names_in(const Range& range) {
  std::vector<std::string> names;
  for (const auto& item : range) {
    if constexpr (requires { item.first; }) {
      names.emplace_back(item.first);
    } else {
      names.emplace_back(item.name);
    }
  }
  return names;
}

}  // namespace recrash
