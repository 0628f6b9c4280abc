// Values from unwritten memory that decide a branch, an address or an output of one launch.
#pragma once

#include "emulators/virtual/checks/unwritten/taint.hpp"

namespace recrash::vgpu {

enum class Decision : uint8_t { branch, address, output };

// Says where the memory came from. `load` is from describe_access or describe_device_access.
Diagnosis with_provenance(Diagnosis load, const DeviceMemory& memory, uint64_t address);
// A finding, of that load and of the place where its value decides something.
Diagnosis unwritten_read(Diagnosis load, Decision decision, const Fault& place);

class UnwrittenCheck final : public KernelObserver {
 public:
  struct Finding {
    const AccessSite* load;
    ThreadPlace place;  // of the decision
    Diagnosis diagnosis;
  };

  UnwrittenCheck(const KernelRun& run, WrittenMemory& written) : run(run), written(written) {}

  std::unique_ptr<BlockObserver> observe_blocks() override;

  [[nodiscard]] Diagnosis describe(const TaintSource& source, int64_t block) const;
  void add(const TaintSource& source, Decision decision, const ThreadPlace& place);
  // One for each load, from the lowest block in which it decided something, in the order of those decisions.
  [[nodiscard]] std::vector<Finding> findings() const;

  const KernelRun& run;
  WrittenMemory& written;

 private:
  std::mutex mutex_;
  std::vector<Finding> found_;
};

}  // namespace recrash::vgpu
