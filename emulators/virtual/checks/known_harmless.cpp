#include "emulators/virtual/checks/known_harmless.hpp"

namespace recrash::vgpu {
namespace {

enum class HazardShape : uint8_t {
  shared_read_and_write,
  shared_writes,
  read_and_write_by_blocks,
  shared_unwritten,
  other
};

struct KnownHazard {
  std::string_view symbol_part;
  HazardShape shape;
  const char* reason;
};

constexpr const char* kLookBack = "a tile is loaded before the look-back lets later blocks write over it";
constexpr std::array kKnownHazards{
    KnownHazard{"21gather_keep_from_mask", HazardShape::shared_read_and_write,
                "the bits that NMS adds to its mask meanwhile are all for later boxes"},
    KnownHazard{"23DeviceSelectSweepKernel", HazardShape::read_and_write_by_blocks, kLookBack},
    KnownHazard{"11UniqueAgent", HazardShape::read_and_write_by_blocks, kLookBack},
    KnownHazard{"20DeviceRleSweepKernel", HazardShape::shared_writes, "CUB sends what it discards to one slot"},
    KnownHazard{"10SetOpAgent", HazardShape::shared_unwritten,
                "Thrust looks one key past a tile, and then ignores it"}};

HazardShape shape_of(const Diagnosis& found) {
  const Fault& fault = *found.verdict.fault;
  const bool is_shared = fault.buffer->find("shared") != std::string::npos && found.buffer_address == 0;
  if (found.verdict.outcome != Outcome::race) return is_shared ? HazardShape::shared_unwritten : HazardShape::other;
  const bool both_write = fault.access == fault.other->access;
  if (is_shared) return both_write ? HazardShape::shared_writes : HazardShape::shared_read_and_write;
  return !both_write && fault.block != fault.other->block ? HazardShape::read_and_write_by_blocks : HazardShape::other;
}

}  // namespace

Diagnosis with_known_excuse(Diagnosis found, std::string_view kernel_symbol) {
  for (const KnownHazard& known : kKnownHazards) {
    if (found.is_note || known.shape != shape_of(found) ||
        kernel_symbol.find(known.symbol_part) == std::string_view::npos)
      continue;
    found.is_note = true;
    found.verdict.message += std::string(", but ") + known.reason;
    found.verdict.fault->cause.reset();
  }
  return found;
}

}  // namespace recrash::vgpu
