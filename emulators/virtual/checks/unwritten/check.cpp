#include "emulators/virtual/checks/unwritten/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "emulators/virtual/checks/unwritten/block_taints.hpp"

namespace recrash::vgpu {

Diagnosis with_provenance(Diagnosis load, const DeviceMemory& memory, uint64_t address) {
  const DeviceBuffer* const buffer = memory.buffer_at(address);
  const bool is_tensor = buffer != nullptr && buffer->kind == DeviceBuffer::Kind::tensor;
  Fault& fault = *load.verdict.fault;
  fault.access = "read";
  fault.cause =
      kSharedWindow.holds(address)  ? "no thread of the block has written these bytes, and shared memory is not cleared"
      : kLocalWindow.holds(address) ? "the thread has not written these bytes, and a local array is not cleared"
      : is_tensor ? "nothing has written these bytes since PyTorch allocated the tensor, as torch.empty leaves it"
                  : "nothing has written these bytes since they were allocated, as cudaMalloc leaves them";
  return load;
}

Diagnosis unwritten_read(Diagnosis load, Decision decision, const Fault& place) {
  constexpr std::array kNames{"branch", "address", "output"};
  const char* const name = kNames.at(static_cast<std::size_t>(decision));
  Fault& fault = *load.verdict.fault;
  fault.other = as_other_place(place);
  fault.other->access = name;
  load.verdict.outcome = Outcome::unwritten_read;
  load.verdict.message = fmt::format("in {}, an unwritten value from {} decides {} {}{}", *fault.kernel, *fault.buffer,
                                     decision == Decision::branch ? "a" : "an", name,
                                     place.kernel == fault.kernel ? "" : " of " + *place.kernel);
  return load;
}

std::unique_ptr<BlockObserver> UnwrittenCheck::observe_blocks() { return std::make_unique<BlockTaints>(*this); }

Diagnosis UnwrittenCheck::describe(const TaintSource& source, int64_t block) const {
  if (source.mark >= kFirstCopied) return written.load_behind(source.mark);
  const AccessSite& site = run.program.sites[source.site];
  // Only the kernel's own frame is known to start the stack.
  const MemoryAccess access{&site, source.address, 1, site.routine->head->is_kernel ? kLocalWindow.start : 0};
  return with_provenance(describe_access(run, access, {block, source.thread, {{site.routine, site.instruction}}}),
                         run.memory, source.address);
}

void UnwrittenCheck::add(const TaintSource& source, Decision decision, const ThreadPlace& place) {
  const AccessSite* const load = &run.program.sites[source.site];
  const std::scoped_lock lock(mutex_);
  if (const auto known = std::ranges::find(found_, load, &Finding::load); known != found_.end()) {
    if (known->place.block <= place.block) return;
    found_.erase(known);
  }
  found_.emplace_back(load, place, unwritten_read(describe(source, place.block), decision, fault_at(run, place)));
}

std::vector<UnwrittenCheck::Finding> UnwrittenCheck::findings() const {
  std::vector<Finding> all = found_;
  std::ranges::stable_sort(all, {}, [](const Finding& finding) { return finding.place.block; });
  return all;
}

}  // namespace recrash::vgpu
