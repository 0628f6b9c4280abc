#include "emulators/virtual/checks/known_harmless.hpp"

namespace recrash::vgpu {
namespace {

enum class HazardShape : uint8_t {
  write_after_a_barriers_read,
  shared_writes,
  read_and_write_by_blocks,
  shared_unwritten,
  other
};

struct KnownHazard {
  std::string_view symbol_start, symbol_part;
  HazardShape shape;
  const char* reason;
};

constexpr const char* kLookBack = "a tile is loaded before the look-back lets later blocks write over it";
constexpr std::array kKnownHazards{
    KnownHazard{"_Z", "21gather_keep_from_mask", HazardShape::write_after_a_barriers_read,
                "the bits that NMS adds to its mask meanwhile are all for later boxes"},
    KnownHazard{"_ZN3cub", "23DeviceSelectSweepKernel", HazardShape::read_and_write_by_blocks, kLookBack},
    KnownHazard{"_ZN6thrust", "11UniqueAgent", HazardShape::read_and_write_by_blocks, kLookBack},
    KnownHazard{"_ZN3cub", "20DeviceRleSweepKernel", HazardShape::shared_writes,
                "CUB sends what it discards to one slot"},
    KnownHazard{"_ZN6thrust", "10SetOpAgent", HazardShape::shared_unwritten,
                "Thrust looks one key past a tile, and then ignores it"}};

// Projects copy and edit NMS's kernel, and a copy that has lost that barrier is wrong.
bool comes_straight_after_a_barrier(const AccessSite& read) {
  return read.instruction != read.routine->body.instructions.data() && !read.instruction->is_labelled &&
         read.instruction[-1].opcode == "bar.sync";
}

HazardShape shape_of(const Diagnosis& found, const AccessSite* read) {
  using enum HazardShape;
  const Fault& fault = *found.verdict.fault;
  const bool is_shared = fault.buffer->find("shared") != std::string::npos && found.buffer_address == 0;
  if (found.verdict.outcome != Outcome::race) return is_shared ? shared_unwritten : other;
  if (read == nullptr) return is_shared ? shared_writes : other;
  if (is_shared) return comes_straight_after_a_barrier(*read) ? write_after_a_barriers_read : other;
  return fault.block != fault.other->block ? read_and_write_by_blocks : other;
}

}  // namespace

Diagnosis with_known_excuse(Diagnosis found, const KernelProgram& program, const AccessSite* read) {
  const std::string_view symbol = program.kernel().head->name;
  for (const KnownHazard& known : kKnownHazards) {
    if (found.is_note || known.shape != shape_of(found, read) || !symbol.starts_with(known.symbol_start) ||
        symbol.find(known.symbol_part) == std::string_view::npos)
      continue;
    found.is_note = true;
    found.verdict.message += std::string(", but ") + known.reason;
    found.verdict.fault->cause.reset();
  }
  return found;
}

}  // namespace recrash::vgpu
