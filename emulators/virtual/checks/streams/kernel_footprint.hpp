// Takes a launch's footprint as it runs.
#pragma once

#include <mutex>

#include "emulators/virtual/checks/site_roles.hpp"
#include "emulators/virtual/checks/streams/footprint.hpp"

namespace recrash::vgpu {

class KernelFootprint final : public KernelObserver {
 public:
  // Unless `is_exact`, each part counts from its first byte to its last.
  KernelFootprint(const KernelRun& run, const SiteRoles& roles, bool is_exact)
      : run_(run), roles_(roles), is_exact_(is_exact) {}

  std::unique_ptr<BlockObserver> observe_blocks() override;
  // Once the kernel is over.
  Footprint take();

 private:
  class Recorder;

  const KernelRun& run_;
  const SiteRoles& roles_;
  bool is_exact_;
  std::mutex mutex_;
  Footprint footprint_{run_.program.kernel().head->name, &run_.program, run_.grid, run_.block};
  std::map<std::pair<uint32_t, uint64_t>, Footprint::Part> parts_;  // by site and buffer
};

}  // namespace recrash::vgpu
