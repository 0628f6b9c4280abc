#include "emulators/virtual/ptx/declarations.hpp"

#include <bit>

namespace recrash::vgpu {
namespace {

constexpr uint64_t kLargestVariable = uint64_t{1} << 38;

// "generic(table)+8"
Variable::Relocation read_pointer(PtxTokens& tokens, uint64_t at) {
  const bool generic = tokens.accept("generic");
  if (generic) tokens.expect("(");
  const std::string_view symbol = tokens.name();
  if (generic) tokens.expect(")");
  return {at, symbol, tokens.accept("+") ? tokens.integer() : 0, std::nullopt};
}

void read_element(PtxTokens& tokens, Scalar type, Variable& variable) {
  const uint64_t at = variable.initial.size();
  int64_t bits = 0;
  if (tokens.at_name()) {
    if (bits_of(type) != 64) tokens.fail("a number");
    variable.relocations.push_back(read_pointer(tokens, at));
  } else if (const Operand number = tokens.number(); tokens.accept("(")) {  // a mask, which picks a pointer's byte
    variable.relocations.push_back(read_pointer(tokens, at));
    variable.relocations.back().byte = std::countr_zero(static_cast<uint64_t>(number.value)) / 8 % 8;
    tokens.expect(")");
  } else {
    bits = literal_as(number, type);
  }
  variable.initial.append(reinterpret_cast<const char*>(&bits), std::min(bits_of(type) / 8, 8));
}

// Inner lists must be full, as compilers write them.
void read_initial(PtxTokens& tokens, Scalar type, Variable& variable) {
  int64_t depth = 0;
  do {
    while (tokens.accept("{")) ++depth;
    if (tokens.peek() != "}") read_element(tokens, type, variable);
    while (depth > 0 && tokens.accept("}")) --depth;
  } while (depth > 0 && tokens.accept(","));
  if (depth > 0) tokens.fail("'}'");
  if (variable.bytes == 0) variable.bytes = variable.initial.size();
  if (variable.initial.size() > variable.bytes) tokens.fail("an initialiser that fits");
}

}  // namespace

int64_t literal_as(const Operand& number, Scalar type) {
  const bool is_single = number.kind == Operand::Kind::single;
  if ((type != Scalar::f32 && type != Scalar::f64) || (is_single && type == Scalar::f32)) return number.value;
  const double real = number.kind == Operand::Kind::integer ? static_cast<double>(number.value)
                      : is_single                           ? std::bit_cast<float>(static_cast<uint32_t>(number.value))
                                                            : std::bit_cast<double>(number.value);
  return type == Scalar::f64 ? std::bit_cast<int64_t>(real) : std::bit_cast<uint32_t>(static_cast<float>(real));
}

std::optional<StateSpace> space_declared_by(std::string_view directive) {
  if (directive == ".global") return StateSpace::global;
  if (directive == ".const") return StateSpace::constant;
  if (directive == ".shared") return StateSpace::shared;
  if (directive == ".local") return StateSpace::local;
  if (directive == ".param") return StateSpace::param;
  return std::nullopt;
}

std::vector<Variable> read_variables(PtxTokens& tokens, StateSpace space, bool only_one) {
  std::optional<Scalar> type;
  uint64_t alignment = 1;
  uint64_t elements = 1;
  bool is_pointer = false;  // what follows .ptr is about its target
  while (tokens.peek().starts_with('.')) {
    const std::string_view word = tokens.next().substr(1);
    if (word == "align") {
      const uint64_t asked = tokens.count(1 << 16);
      if (!std::has_single_bit(asked)) tokens.fail("a power of two");
      if (!is_pointer) alignment = asked;
    } else if (word == "attribute") {
      tokens.skip_past(")");
    } else if (word == "v2" || word == "v4") {
      elements = word[1] - '0';
    } else if (word == "ptr" || is_pointer) {
      is_pointer = true;
    } else if (type = scalar_named(word); !type || type == Scalar::pred) {
      throw Unrunnable("it has a variable of type ." + std::string(word));
    }
  }
  if (!type) tokens.fail("a type");
  const uint64_t size = elements * bits_of(*type) / 8;
  std::vector<Variable> variables;
  do {
    Variable& variable = variables.emplace_back(Variable{tokens.name(), space, size, std::max(alignment, size)});
    while (tokens.accept("[")) {
      variable.bytes *=
          tokens.peek() == "]" ? 0 : tokens.count(kLargestVariable / std::max<uint64_t>(variable.bytes, 1));
      tokens.expect("]");
    }
    if (tokens.accept("=")) read_initial(tokens, *type, variable);
  } while (!only_one && tokens.accept(","));
  return variables;
}

}  // namespace recrash::vgpu
