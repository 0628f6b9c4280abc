// Which bits of a warp's registers come from unwritten memory.
#pragma once

#include "emulators/virtual/checks/unwritten/written_memory.hpp"
#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {

constexpr uint64_t low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }

// The load behind an unwritten value.
struct TaintSource {
  // What has been done with the value since. Correct code copies unwritten values, above all a struct's padding.
  enum class Use : uint8_t { padding, copied, computed };

  uint64_t address = 0;
  uint32_t site = 0;
  uint16_t thread = 0;
  Mark mark = kNeverWritten;  // that it found in global memory
  Use use = Use::copied;
};

struct Taint {
  uint64_t bits = 0;  // or for a value in memory, its bytes
  TaintSource source = {};

  explicit operator bool() const { return bits != 0; }
  [[nodiscard]] Taint with(uint64_t other_bits) const { return {other_bits, source}; }
  [[nodiscard]] Taint used_as(TaintSource::Use use) const {
    Taint changed = *this;
    changed.source.use = use;
    return changed;
  }
  // In memory, unwritten bytes that move along with written ones are taken for padding.
  [[nodiscard]] Taint as_part_of(unsigned bytes) const {
    const bool is_padding = bits != low_bits(bytes) && source.use == TaintSource::Use::copied;
    return is_padding ? used_as(TaintSource::Use::padding) : *this;
  }
  // Every bit depends on these.
  [[nodiscard]] Taint spread() const { return with(bits != 0 ? UINT64_MAX : 0).used_as(TaintSource::Use::computed); }

  Taint operator|(const Taint& other) const {
    return {bits | other.bits, bits == 0 || (other && other.source.use > source.use) ? other.source : source};
  }
};

using LaneTaints = std::array<Taint, kWarpLanes>;

// Those of one call.
class RegisterTaints {
 public:
  explicit RegisterTaints(const Routine& routine)
      : types_(routine.body.registers), lanes_(types_.size()), taints_(types_.size()) {}

  [[nodiscard]] Lanes lanes_in(std::size_t reg) const { return lanes_[reg]; }
  [[nodiscard]] Lanes lanes_in(const Operand& operand) const {
    Lanes all = 0;
    for_each_register(operand, [&](std::size_t reg) { all |= lanes_[reg]; });
    return all;
  }

  // Of a list or an address, that of all its registers together.
  [[nodiscard]] Taint of(const Operand& operand, unsigned lane) const {
    if (operand.kind == Operand::Kind::reg)
      return (lanes_[operand.value] >> lane & 1) != 0 ? (*taints_[operand.value])[lane] : Taint{};
    Taint all;
    for (const Operand& item : operand.items) all = all | of(item, lane);
    return all;
  }

  void set(const Operand& operand, unsigned lane, Taint taint) {
    for_each_register(operand, [&](std::size_t reg) {
      const Taint own = taint.with(taint.bits & low_bits(bits_of(types_[reg])));
      lanes_[reg] = (lanes_[reg] & ~(Lanes{1} << lane)) | Lanes{own.bits != 0} << lane;
      if (own && !taints_[reg]) taints_[reg] = std::make_unique<LaneTaints>();
      if (own) (*taints_[reg])[lane] = own;
    });
  }

  void clear(const Operand& operand, Lanes lanes) {
    for_each_register(operand, [&](std::size_t reg) { lanes_[reg] &= ~lanes; });
  }
  void clear() { std::ranges::fill(lanes_, 0); }

 private:
  const std::vector<Scalar>& types_;
  std::vector<Lanes> lanes_;
  std::vector<std::unique_ptr<LaneTaints>> taints_;
};

// The items of a list, or else the operand alone.
inline std::span<const Operand> items_of(const Operand& operand) {
  return operand.kind == Operand::Kind::list || operand.kind == Operand::Kind::pair ? std::span(operand.items)
                                                                                    : std::span(&operand, 1);
}

// The types among an instruction's modifiers, in order.
std::vector<Scalar> types_in(const Instruction& instruction);

// Gives these lanes' results their taint, before an instruction that works within each lane runs.
void propagate(const Warp& warp, const Instruction& instruction, Lanes lanes, RegisterTaints& registers);

// The same, once lanes have met at a shuffle, a vote, a match or a reduction, to which they brought `offered`.
void propagate_across_lanes(const Warp& warp, const Step& step, Lanes lanes, const LaneTaints& offered,
                            RegisterTaints& registers);

// For mma, in which a row of A and a column of B decide only that row and that column.
void propagate_product(const Instruction& instruction, RegisterTaints& registers);

// For ldmatrix. Each of `rows` has a bit for each of a row's 16 bytes.
void spread_rows(const Instruction& instruction, const LaneTaints& rows, RegisterTaints& registers);

}  // namespace recrash::vgpu
