#include "hostcuda/rewrite/rewrite.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

namespace hostcuda {
namespace {

constexpr auto npos = std::string::npos;
constexpr const char* kBlank = " \t\r\n\\";  // a backslash here continues a macro's line

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Where the comment or literal that starts at `at` ends; `at` itself if none starts there.
std::size_t end_of_text(const std::string& source, std::size_t at) {
  const auto past = [&](const std::string& closer, std::size_t from) {
    const std::size_t found = source.find(closer, from);
    return found == npos ? source.size() : found + closer.size();
  };
  if (source.compare(at, 2, "//") == 0) return past("\n", at);
  if (source.compare(at, 2, "/*") == 0) return past("*/", at + 2);
  if (source.compare(at, 2, "R\"") == 0) {
    return past(")" + source.substr(at + 2, source.find('(', at) - at - 2) + "\"", at);
  }
  const char quote = source[at];
  const bool digit_separator = at > 0 && is_word(source[at - 1]);
  if (quote != '"' && (quote != '\'' || digit_separator)) return at;
  std::size_t end = at + 1;
  while (end < source.size() && source[end] != quote && source[end] != '\n') end += source[end] == '\\' ? 2 : 1;
  return std::min(end + 1, source.size());
}

std::string blank_comments_and_literals(const std::string& source) {
  std::string code = source;
  for (std::size_t at = 0; at < source.size();) {
    const std::size_t end = end_of_text(source, at);
    for (std::size_t i = at; i < end; ++i) code[i] = source[i] == '\n' ? '\n' : ' ';
    at = std::max(end, at + 1);
  }
  return code;
}

class Rewriter {
 public:
  Rewriter(const std::string& source, const std::string& label)
      : source_(source), label_(label), code_(blank_comments_and_literals(source)) {}

  std::string result() {
    for (std::size_t at = code_.find("<<<"); at != npos; at = code_.find("<<<", at + 3)) rewrite_launch(at);
    for (const std::size_t at : find_words("__shared__")) rewrite_shared(at);
    for (const std::size_t at : find_words("__global__")) mark_kernel_entry(at);
    swap_devices();
    std::string text = source_;
    for (const auto& [at, edit] : std::views::reverse(edits_)) text.replace(at, edit.first, edit.second);
    return "#line 1 \"" + label_ + "\"\n" + text;
  }

 private:
  void replace(std::size_t at, std::size_t length, std::string text) {
    edits_.emplace(at, std::pair(length, std::move(text)));
  }

  [[noreturn]] void fail(std::size_t at, const std::string& reason) const {
    const auto line = 1 + std::ranges::count(std::string_view(code_).substr(0, at), '\n');
    throw std::invalid_argument(label_ + ":" + std::to_string(line) + ": " + reason);
  }

  [[nodiscard]] std::vector<std::size_t> find_words(std::string_view word) const {
    std::vector<std::size_t> places;
    for (std::size_t at = code_.find(word); at != npos; at = code_.find(word, at + 1)) {
      if ((at == 0 || !is_word(code_[at - 1])) && !is_word(code_[at + word.size()])) places.push_back(at);
    }
    return places;
  }

  // The start and the text of the word that ends, blanks aside, at `end`.
  [[nodiscard]] std::pair<std::size_t, std::string> word_before(std::size_t end) const {
    end = skip_blanks_back(end);
    std::size_t start = end;
    while (start > 0 && is_word(code_[start - 1])) --start;
    return {start, code_.substr(start, end - start)};
  }

  [[nodiscard]] std::size_t skip_blanks_back(std::size_t end) const {
    return end == 0 ? 0 : code_.find_last_not_of(kBlank, end - 1) + 1;
  }

  [[nodiscard]] bool ends_with(std::size_t end, std::string_view text) const {
    return std::string_view(code_).substr(0, skip_blanks_back(end)).ends_with(text);
  }

  [[nodiscard]] std::size_t skip_template_arguments_back(std::size_t end) const {
    if (!ends_with(end, ">")) return end;
    int depth = 0;
    for (std::size_t at = skip_blanks_back(end); at-- > 0;) {
      depth += static_cast<int>(code_[at] == '>') - static_cast<int>(code_[at] == '<');
      if (depth == 0) return at;
    }
    fail(end, "the kernel's template arguments have no start");
  }

  [[nodiscard]] std::size_t skip_qualifiers_back(std::size_t start) const {
    while (ends_with(start, "::")) start = word_before(skip_blanks_back(start) - 2).first;
    return start;
  }

  void rewrite_launch(std::size_t open) {
    const auto [name_start, name] = word_before(skip_template_arguments_back(open));
    if (name == "operator") return;
    if (name.empty()) fail(open, "a launch must name its kernel");
    std::size_t close = open + 3;
    for (int depth = 0; depth != 0 || code_.compare(close, 3, ">>>") != 0; ++close) {
      if (close >= code_.size() || code_[close] == ';') fail(open, "this launch has no closing >>>");
      depth += static_cast<int>(code_[close] == '(') - static_cast<int>(code_[close] == ')');
    }
    replace(skip_qualifiers_back(name_start), 0,
            "::hostcuda::kernel(\"" + name + "\", __FILE__, __LINE__, [&](const auto&... hostcuda_arguments) { ");
    replace(open, 3, "(hostcuda_arguments...); }).configure(");
    replace(close, 3, ")");
  }

  // `__shared__ T a[N];` becomes a typedef of the same form, and a reference to the block's instance.
  void rewrite_shared(std::size_t at) {
    const std::size_t end = code_.find(';', at);
    if (end == npos) fail(at, "this __shared__ declaration has no end");
    const auto [storage_start, storage] = word_before(at);
    if (storage == "extern" || storage == "static") replace(storage_start, storage.size(), "");
    replace(at, std::string_view("__shared__").size(), "typedef");
    std::string references = ";";
    int depth = 0;
    bool named = false;
    for (std::size_t i = at; i <= end; ++i) {
      const char c = code_[i];
      if (depth == 0 && (c == '[' || c == ',' || c == ';')) {
        if (!named) references += declare_shared(i, storage == "extern");
        named = c == '[';
      }
      const bool in_type = !named;  // past the name, < and > compare or shift
      depth += static_cast<int>(c == '[' || c == '(' || (in_type && c == '<'));
      depth -= static_cast<int>(c == ']' || c == ')' || (in_type && c == '>'));
    }
    replace(end, 1, references);
  }

  std::string declare_shared(std::size_t name_end, bool dynamic) {
    const auto [start, name] = word_before(name_end);
    const std::string type = "hostcuda_shared_" + name;
    replace(start, name.size(), type);
    const std::string quoted = "\"" + name + "\"";
    return " auto& " + name + " = " +
           (dynamic ? "*static_cast<" + type + "*>(::hostcuda::dynamic_shared_memory(" + quoted + "));"
                    : "::hostcuda::shared<" + type + ">(" + quoted + ", [] {});");
  }

  void mark_kernel_entry(std::size_t at) {
    const std::size_t body = code_.find_first_of("{;", at);
    if (body != npos && code_[body] == '{') replace(body, 1, "{ HOSTCUDA_KERNEL_ENTRY");
  }

  // CPU tensors play the part of CUDA tensors, so a test for "is on the CPU" must be false:
  // upstream code that finds it true skips its kernel.
  void swap_devices() {
    for (const std::size_t at : find_words("is_cuda")) replace(at, 7, "is_cpu");
    for (const std::size_t at : find_words("kCUDA")) replace(at, 5, "kCPU");
    for (const std::size_t at : find_words("kCPU")) {
      const std::size_t start = skip_qualifiers_back(at);
      if (ends_with(start, "==") || ends_with(start, "!=")) replace(at, 4, "kMeta");
    }
  }

  const std::string& source_;
  const std::string& label_;
  std::string code_;
  std::multimap<std::size_t, std::pair<std::size_t, std::string>> edits_;  // place -> length, new text
};

}  // namespace

std::string rewrite(const std::string& source, const std::string& label) { return Rewriter(source, label).result(); }

}  // namespace hostcuda
