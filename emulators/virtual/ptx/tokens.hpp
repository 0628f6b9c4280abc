#pragma once

#include "emulators/virtual/ptx/syntax.hpp"

namespace recrash::vgpu {

// PTX's text as words, numbers, strings and marks. A name keeps its dots, and a directive ends at the next one.
class PtxTokens {
 public:
  explicit PtxTokens(std::string_view text) : text_(text) { next(); }

  // Empty at the end.
  [[nodiscard]] std::string_view peek() const { return token_; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  [[nodiscard]] bool at_name() const;
  [[nodiscard]] bool at_number() const;
  std::string_view name();
  // An integer or a real, with any sign.
  Operand number();
  int64_t integer();
  // The same, or a sum, product, shift or mask of integers.
  Operand expression(int above = 0);
  // One from 0 to `most`.
  uint64_t count(uint64_t most);

  // At a `{`: skips to after its `}`, and returns all that text.
  std::string_view braces();
  void skip_past(std::string_view token);

  [[noreturn]] void fail(const std::string& wanted) const;

 private:
  [[nodiscard]] std::size_t after_blanks(std::size_t at) const;
  [[nodiscard]] std::size_t end_of_token(std::size_t at) const;

  std::string_view text_, token_;
  std::size_t end_ = 0;
  int nesting_ = 0;
};

}  // namespace recrash::vgpu
