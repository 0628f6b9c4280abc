// Finds a small part of an input that still fails. It knows nothing of tensors or workers.
#pragma once

#include <functional>

#include "harness/commands/shrink/cutter.hpp"
#include "harness/events/outcome.hpp"

namespace recrash {

enum class Trial : std::uint8_t { same_fault, passes, other };

// Sizes and places may differ, but not the outcome, the kernel, the line, the kind of access, or the buffer.
Trial compare_with(const Verdict& fault, const Verdict& found);

class Search {
 public:
  using Try = std::function<Trial(const Cut&)>;

  // `whole` is known to fail.
  Search(const CutPlan& plan, Cut whole, Try attempt);

  // Calls `improved` after each axis that got shorter. If `attempt` throws, best() still holds.
  void run(const std::function<void(std::size_t axis)>& improved);

  [[nodiscard]] const Cut& best() const { return best_; }
  // The best, with one axis as it was in the smallest trial that passed; and which axis.
  [[nodiscard]] std::optional<std::pair<Cut, std::size_t>> witness() const;

 private:
  Trial tried(const Cut& cut);
  std::vector<std::size_t> axes_in_order();
  bool keeps_fault(std::size_t axis, Places places);
  bool can_spare_some(std::size_t axis);
  void cut_axis(std::size_t axis);
  void cut_end(std::size_t axis, std::size_t pinned);

  const CutPlan& plan_;
  Cut best_;
  Try attempt_;
  std::map<std::size_t, Trial> known_;  // by a cut's hash
  std::optional<std::pair<std::size_t, Places>> witness_;
};

}  // namespace recrash
