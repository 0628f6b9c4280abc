// PTX as it is written, with each function's own names resolved. Its views point into the module's text.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace recrash::vgpu {

using std::int32_t, std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

// Code that is damaged, or that the virtual GPU does not know.
struct Unrunnable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// clang-format off
enum class Scalar : uint8_t {
  pred, b8, b16, b32, b64, b128, u8, u16, u32, u64, s8, s16, s32, s64, f16, f16x2, bf16, bf16x2, tf32, f32, f64
};
constexpr std::array<std::string_view, 21> kScalarNames{
  "pred", "b8", "b16", "b32", "b64", "b128", "u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64",
  "f16", "f16x2", "bf16", "bf16x2", "tf32", "f32", "f64"};
constexpr std::array<int, 21> kScalarBits{
  1, 8, 16, 32, 64, 128, 8, 16, 32, 64, 8, 16, 32, 64, 16, 32, 16, 32, 32, 32, 64};
// clang-format on

constexpr int bits_of(Scalar type) { return kScalarBits.at(static_cast<std::size_t>(type)); }
constexpr bool is_signed(Scalar type) { return type >= Scalar::s8 && type <= Scalar::s64; }
constexpr bool is_float(Scalar type) { return type >= Scalar::f16; }

constexpr std::optional<Scalar> scalar_named(std::string_view name) {
  for (std::size_t index = 0; index < kScalarNames.size(); ++index) {
    if (kScalarNames.at(index) == name) return static_cast<Scalar>(index);
  }
  return std::nullopt;
}

enum class StateSpace : uint8_t { generic, global, constant, shared, local, param };

struct Operand {
  enum class Kind : uint8_t {
    reg,       // `value` is its place in the function's registers
    variable,  // or in its variables
    label,     // or in its instructions
    name,      // of a special register, or of something of the module's
    integer,
    single,  // `value` has a float's bits
    real,    // or a double's
    sink,
    address,  // items[0], and `value` bytes more
    list,     // {a, b} or (a, b), or what a .branchtargets names
    pair,     // a|b
  };

  Kind kind = Kind::sink;
  bool negated = false;
  int64_t value = 0;
  int64_t offset = 0;  // from a variable or a name
  std::string_view name = {};
  std::vector<Operand> items = {};
};

// The bits that a number stands for in an instruction or a variable of that type.
int64_t literal_as(const Operand& number, Scalar type);

struct Variable {
  // A pointer among the initial bytes.
  struct Relocation {
    uint64_t at;
    std::string_view symbol;
    int64_t offset;
    std::optional<int> byte;  // only this one of its bytes
  };

  std::string_view name;
  StateSpace space = StateSpace::global;
  uint64_t bytes = 0, alignment = 1;
  bool external = false;
  std::string initial = {};  // the rest is zero
  std::vector<Relocation> relocations = {};
};

struct LineEntry {
  int64_t file = 0, line = 0;
  int inlined_at = -1;  // an earlier entry
};

struct Instruction {
  std::string_view opcode;  // with its modifiers: "ld.global.f32"
  std::vector<Operand> operands = {};
  std::optional<Operand> guard = {};
  int line = -1;  // in the function's lines
  bool is_labelled = false;

  [[nodiscard]] std::string_view verb() const { return opcode.substr(0, opcode.find('.')); }
  // Whether its first operand is a result.
  [[nodiscard]] bool has_result() const;
};

// A kernel or a device function, without its body.
struct FunctionHead {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results = {}, parameters = {};
  std::optional<int64_t> most_threads = {};
  std::optional<std::array<int64_t, 3>> required_block = {};
  bool needs_cluster = false;
  std::string_view body = {};  // empty if it is only declared
};

struct FunctionBody {
  std::vector<Variable> variables;  // the results, the parameters, and then its own
  std::vector<Scalar> registers;
  std::vector<Instruction> instructions;
  std::vector<LineEntry> lines;
};

struct PtxModule {
  int target = 0;  // as in sm_80
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, FunctionHead> functions;
  std::map<int64_t, std::string> files;
};

// A module may hold thousands of kernels, so each body is read only when it is needed. Both throw Unrunnable.
PtxModule read_module(std::string_view text);
FunctionBody read_body(const FunctionHead& head);

// Calls `visit` with the place of each register in the operand.
template <class Visit>
void for_each_register(const Operand& operand, const Visit& visit) {
  if (operand.kind == Operand::Kind::reg) visit(static_cast<std::size_t>(operand.value));
  for (const Operand& item : operand.items) for_each_register(item, visit);
}

}  // namespace recrash::vgpu
