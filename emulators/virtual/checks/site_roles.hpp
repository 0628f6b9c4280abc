// What each of a kernel's loads, stores and atomics means in PTX's memory model.
#pragma once

#include "emulators/virtual/machine/program.hpp"

namespace recrash::vgpu {

struct SiteRole {
  enum class Strength : uint8_t {
    weak,
    is_volatile,  // or it bypasses the SM's cache, which is how older code says the same
    atomic,       // atom, red, or a load or store with an ordering
  };

  Strength strength = Strength::weak;
  bool writes = false;
  bool observes = false;  // It is strong, and what it reads is used.
  bool acquires = false, releases = false;
  bool is_block_scoped = false;
  bool is_compare_and_swap = false;
  bool is_asynchronous = false;  // the write of a cp.async
  // A volatile load whose value decides a branch spins if a loop that stores nothing repeats it. It reads a flag if it
  // spins, or if nothing is stored of that value.
  bool reads_a_flag = false, spins = false;

  [[nodiscard]] bool is_strong() const { return strength != Strength::weak; }
  [[nodiscard]] bool is_atomic() const { return strength == Strength::atomic; }
};

struct SiteRoles {
  explicit SiteRoles(const KernelProgram& program);

  std::vector<SiteRole> sites;
  bool has_block_scopes = false;
  bool has_fences = false;     // or accesses that acquire or release
  bool orders_blocks = false;  // since one of those reaches beyond its block
};

bool has_modifier(const Instruction& instruction, std::string_view modifier);

}  // namespace recrash::vgpu
