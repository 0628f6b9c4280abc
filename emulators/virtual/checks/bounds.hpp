// Holds each access to the tensor or the array that its address was worked out from.
#pragma once

#include <mutex>

#include "emulators/virtual/machine/execute.hpp"

namespace recrash::vgpu {

// The kernel's parameter, if that is the origin, or else the variable's address.
uint64_t pointer_from(const KernelRun& run, const AddressOrigin& origin);

// The shared or local arrays that an access may be meant for, by their generic addresses. None if it is for neither.
std::vector<AddressOrigin> arrays_for(const KernelRun& run, const MemoryAccess& access, const ThreadPlace& place);

class BoundsCheck final : public KernelObserver {
 public:
  explicit BoundsCheck(const KernelRun& run) : run_(run) {}

  std::optional<AddressRange> permit(const MemoryAccess& access, const Waiters& who) override;

  // A pointer to a tensor's start is also the end of the tensor before it. It may be used for either, but not for both,
  // which is known only when the kernel is over.
  [[nodiscard]] std::optional<Trap> late_fault() const;

 private:
  struct PointerUse {
    bool as_start = false;
    std::optional<Trap> as_end;
  };

  const KernelRun& run_;
  std::mutex mutex_;
  std::map<uint64_t, PointerUse> uses_;  // by the parameter's offset
};

}  // namespace recrash::vgpu
