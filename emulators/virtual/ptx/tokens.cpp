#include "emulators/virtual/ptx/tokens.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

namespace recrash::vgpu {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '$' || c == '%'; }

template <class Number, class... Base>
std::optional<Number> parsed(std::string_view digits, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
  return error == std::errc{} && end == digits.end() ? std::optional(number) : std::nullopt;
}

std::optional<Operand> literal(std::string_view text) {
  using enum Operand::Kind;
  const auto in_base = [](Operand::Kind kind, std::string_view digits, int base) -> std::optional<Operand> {
    const auto bits = parsed<uint64_t>(digits, base);
    return bits ? std::optional(Operand{.kind = kind, .value = static_cast<int64_t>(*bits)}) : std::nullopt;
  };
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | ' ' : 0;
  if (prefix == 'f') return in_base(single, text.substr(2), 16);
  if (prefix == 'd') return in_base(real, text.substr(2), 16);
  if (text.ends_with('U')) text.remove_suffix(1);
  if (prefix == 'x') return in_base(integer, text.substr(2), 16);
  if (prefix == 'b') return in_base(integer, text.substr(2), 2);
  if (text.find_first_of(".eE") == std::string_view::npos) return in_base(integer, text, text[0] == '0' ? 8 : 10);
  const auto number = parsed<double>(text);
  return number ? std::optional(Operand{.kind = real, .value = std::bit_cast<int64_t>(*number)}) : std::nullopt;
}

}  // namespace

std::size_t PtxTokens::after_blanks(std::size_t at) const {
  while (at < text_.size()) {
    if (static_cast<unsigned char>(text_[at]) <= ' ') {
      ++at;
    } else if (text_.substr(at, 2) == "//") {
      at = text_.find('\n', at);
    } else if (text_.substr(at, 2) == "/*") {
      at = std::min(text_.find("*/", at + 2), text_.size()) + 2;
    } else {
      return at;
    }
  }
  return text_.size();
}

std::size_t PtxTokens::end_of_token(std::size_t at) const {
  const char first = text_[at];
  std::size_t end = at + 1;
  if (first == '"') {
    while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text_.size());
  }
  if (!starts_name(first) && !is_digit(first) && first != '.') return end;
  const bool is_decimal = is_digit(first) && (end == text_.size() || !starts_name(text_[end]) || first != '0');
  for (; end < text_.size(); ++end) {
    const char c = text_[end];
    if (text_.substr(end, 2) == "::") {
      ++end;
    } else if (!starts_name(c) && !is_digit(c) && (c != '.' || first == '.') &&
               !(is_decimal && (c == '-' || c == '+') && (text_[end - 1] | ' ') == 'e')) {
      break;
    }
  }
  return end;
}

std::string_view PtxTokens::next() {
  const std::string_view taken = token_;
  const std::size_t start = after_blanks(end_);
  end_ = start == text_.size() ? start : end_of_token(start);
  token_ = text_.substr(start, end_ - start);
  return taken;
}

bool PtxTokens::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void PtxTokens::expect(std::string_view token) {
  if (!accept(token)) fail("'" + std::string(token) + "'");
}

bool PtxTokens::at_name() const { return !token_.empty() && starts_name(token_[0]); }
bool PtxTokens::at_number() const { return !token_.empty() && (is_digit(token_[0]) || token_ == "-" || token_ == "~"); }

std::string_view PtxTokens::name() {
  if (!at_name()) fail("a name");
  return next();
}

Operand PtxTokens::number() {
  const bool negative = accept("-");
  std::optional<Operand> number = !token_.empty() && is_digit(token_[0]) ? literal(token_) : std::nullopt;
  if (!number) fail("a number");
  next();
  if (negative && number->kind == Operand::Kind::integer) {
    number->value = static_cast<int64_t>(-static_cast<uint64_t>(number->value));
  } else if (negative) {
    number->value ^= number->kind == Operand::Kind::real ? INT64_MIN : int64_t{1} << 31;
  }
  return *number;
}

int64_t PtxTokens::integer() {
  const Operand found = number();
  if (found.kind != Operand::Kind::integer) fail("an integer");
  return found.value;
}

Operand PtxTokens::expression(int above) {
  constexpr int kDeepest = 32;
  constexpr std::string_view kMarks = "|^&<>+-*";
  constexpr std::array kPrecedence{1, 2, 3, 4, 4, 5, 5, 6};
  if (++nesting_ > kDeepest) fail("less nesting");
  const bool inverts = accept("~");
  const bool is_grouped = accept("(");
  Operand value = is_grouped ? expression() : number();
  if (is_grouped) expect(")");
  if (inverts) value.value = ~value.value;
  for (std::size_t mark = 0;
       token_.size() == 1 && (mark = kMarks.find(token_[0])) < kMarks.size() && kPrecedence.at(mark) > above;) {
    if (const std::string_view first = next(); first == "<" || first == ">") expect(first);
    const Operand other = expression(kPrecedence.at(mark));
    if (value.kind != Operand::Kind::integer || other.kind != Operand::Kind::integer)
      fail("integers in the expression");
    const uint64_t a = value.value;
    const uint64_t b = other.value;
    const std::array<uint64_t, 8> results{
        a | b, a ^ b, a & b, a << b % 64, static_cast<uint64_t>(value.value >> b % 64), a + b, a - b, a * b};
    value.value = static_cast<int64_t>(results.at(mark));
  }
  --nesting_;
  return value;
}

uint64_t PtxTokens::count(uint64_t most) {
  const auto found = static_cast<uint64_t>(integer());
  if (found > most) fail("a number up to " + std::to_string(most));
  return found;
}

std::string_view PtxTokens::braces() {
  if (token_ != "{") fail("'{'");
  const std::size_t start = end_ - 1;
  for (int64_t depth = 1; depth > 0; ++end_) {
    if (end_ >= text_.size()) fail("a '}' for it");
    const char c = text_[end_];
    if (c == '"') end_ = end_of_token(end_) - 1;
    if (c == '/') end_ = std::max(after_blanks(end_), end_ + 1) - 1;
    depth += static_cast<int>(c == '{') - static_cast<int>(c == '}');
  }
  const std::string_view all = text_.substr(start, end_ - start);
  next();
  return all;
}

void PtxTokens::skip_past(std::string_view token) {
  while (!token_.empty() && token_ != token) next();
  expect(token);
}

void PtxTokens::fail(const std::string& wanted) const {
  const std::string found = token_.empty() ? "the end" : "'" + std::string(token_.substr(0, 60)) + "'";
  throw Unrunnable("its PTX cannot be read: at " + found + ", " + wanted + " was expected");
}

}  // namespace recrash::vgpu
