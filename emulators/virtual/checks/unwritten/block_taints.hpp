// Follows unwritten values through one block. A warp's instructions are watched only once it has loaded such a value.
#pragma once

#include <set>

#include "emulators/virtual/checks/unwritten/block_memory.hpp"

namespace recrash::vgpu {

class BlockTaints final : public BlockObserver {
 public:
  explicit BlockTaints(UnwrittenCheck& check);

  void start(int64_t rank) override;
  void access(const WarpAccess& access) override;
  void lanes_met(Warp& warp, const Step& step, Lanes lanes) override;
  void instruction(Warp& warp, const Step& first) override;
  void frame_opened(const Warp& warp, AddressRange stack, Lanes lanes) override {
    memory_.open_frame(warp, stack, lanes);
  }
  void passed(const Warp& warp, AddressRange to, std::optional<uint64_t> from, Lanes lanes) override {
    memory_.pass(warp, to, from, lanes);
  }

 private:
  struct WarpTaints {
    std::map<const CallFrame*, RegisterTaints> frames;
    LaneTaints offered;
  };

  RegisterTaints& registers_of(Warp& warp);
  [[nodiscard]] bool is_watched(const Warp& warp) const { return (watched_ >> warp.index() & 1) != 0; }
  void load(const WarpAccess& access, Lanes unwritten);
  void store(const WarpAccess& access, unsigned lane, const Taint& taint);
  void store_registers(const WarpAccess& access);
  void update(const WarpAccess& access);
  void follow(Warp& warp, const Step& first, Lanes lanes, Lanes tainted);
  void decide(Warp& warp, const Step& step, const Operand& operand, Lanes lanes, Decision decision);
  void report(const Warp& warp, const Step& step, unsigned lane, const TaintSource& source, Decision decision);

  UnwrittenCheck& check_;
  BlockMemory memory_;
  std::vector<std::unique_ptr<WarpTaints>> warps_;
  uint32_t watched_ = 0;  // a bit for each warp
  int64_t rank_ = 0;
  std::unique_ptr<LaneTaints> loaded_;  // by a cp.async or an ldmatrix
  Lanes copying_ = 0;                   // the lanes of those that a cp.async has yet to store
  std::set<uint32_t> reported_;         // loads
};

}  // namespace recrash::vgpu
