#include "harness/commands/fit/step_search.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace recrash {
namespace {

// Batch norm may refuse a batch of one.
constexpr int64_t kFirstBatch = 2;
constexpr int64_t kLastSmallBatch = 8;
// If memory has not grown by here, it is taken never to.
constexpr int64_t kLastFlatBatch = 512;
constexpr int64_t kFarthestBatch = int64_t{1} << 30;

constexpr const char* kLevelledOff = "memory had stopped growing, as when the data has fewer samples than that";

bool passed(const StepRun& run) { return run.verdict.outcome == Outcome::ok; }

// The peak of the tensors' bytes, through the largest run and up to two more, each at most half of the last.
class Growth {
 public:
  explicit Growth(const std::map<int64_t, StepRun>& passing) {
    for (const auto& [batch, run] : passing | std::views::reverse) {
      if (runs_.empty() || (runs_.size() < 3 && 2 * batch <= runs_.back().batch)) runs_.push_back(run);
    }
    if (runs_.size() == 1 && passing.size() > 1) runs_.push_back(passing.begin()->second);
  }

  [[nodiscard]] bool rises() const { return runs_.size() > 1 && slope(0) > 0; }
  // As when the optimiser's temporaries make a small batch's peak, or the samples of a batch meet each other.
  [[nodiscard]] bool is_curved() const { return runs_.size() > 2 && slope(0) > 1.1 * slope(1); }

  [[nodiscard]] std::vector<int64_t> batches() const {
    std::vector<int64_t> used;
    for (const StepRun& run : runs_ | std::views::take(is_curved() ? 3 : 2)) used.insert(used.begin(), run.batch);
    return used;
  }

  // The pool is taken to waste the share that it did in the largest run.
  [[nodiscard]] StepRun at(int64_t batch) const {
    StepRun run = runs_.front();
    if (runs_.size() < 2) return run;
    const auto beyond = [&](std::size_t index) { return static_cast<double>(batch - runs_[index].batch); };
    const double bend = is_curved() ? (slope(0) - slope(1)) / static_cast<double>(runs_[0].batch - runs_[2].batch) : 0;
    const double added = beyond(0) * (slope(0) + bend * beyond(1));
    const auto sized = [](double bytes) { return static_cast<int64_t>(std::clamp(bytes, 0.0, 1.0 * kLargestSize)); };
    const auto tensors = static_cast<double>(std::max<int64_t>(run.allocated, 1));
    // A small pool's waste is mostly its last segments, which does not grow.
    const double waste = std::max(static_cast<double>(run.reserved - run.allocated - 22_MiB), 0.0) / tensors;
    // Memory that nothing touches takes no RAM.
    const double touched = static_cast<double>(run.ram - runs_[1].ram) /
                           static_cast<double>(std::max<int64_t>(run.allocated - runs_[1].allocated, 1));
    run.batch = batch;
    run.allocated = sized(tensors + added);
    run.reserved = sized(static_cast<double>(run.reserved) + added * (1 + std::min(waste, 0.25)));
    run.ram = sized(static_cast<double>(run.ram) + added * std::clamp(touched, 0.0, 1.5));
    return run;
  }

  // The largest batch at which that figure is within `bytes`.
  [[nodiscard]] int64_t largest_within(int64_t bytes, int64_t StepRun::* figure) const {
    const auto fits = [&](int64_t batch) { return at(batch).*figure <= bytes; };
    return *std::ranges::partition_point(std::views::iota(runs_.front().batch + 1, kFarthestBatch), fits) - 1;
  }

 private:
  [[nodiscard]] double slope(std::size_t index) const {
    return static_cast<double>(runs_[index].allocated - runs_[index + 1].allocated) /
           static_cast<double>(runs_[index].batch - runs_[index + 1].batch);
  }

  std::vector<StepRun> runs_;  // largest first
};

class StepSearch {
 public:
  StepSearch(const Profile& gpu, const StepLimits& limits, const std::function<StepRun(int64_t)>& run)
      : limits_(limits), run_(run), fit_{gpu} {}

  StepFit search(const std::vector<StepFit>& elsewhere) {
    take(run_(std::min(kFirstBatch, limits_.batch)));
    for (const StepFit& other : elsewhere) borrow_from(other);
    while (const std::optional<int64_t> batch = next_batch()) take(run_(*batch));
    std::ranges::sort(fit_.runs, {}, &StepRun::batch);
    conclude();
    return fit_;
  }

 private:
  [[nodiscard]] int64_t good() const { return passing_.empty() ? 0 : passing_.rbegin()->first; }
  [[nodiscard]] int64_t available() const { return fit_.gpu.memory - fit_.gpu.context - passing_.at(good()).driver; }

  [[nodiscard]] bool has_levelled_off(const StepRun& run) const {
    return !passing_.empty() && passing_.begin()->second.allocated < run.allocated &&
           std::ranges::any_of(
               passing_,
               [&](const auto& each) {
                 return each.second.allocated == run.allocated && 3 * each.first <= 2 * run.batch;
               });
  }

  void take(StepRun run) {
    // As when the last batch is dropped, and the data has fewer samples.
    if (passed(run) && run.steps == 0 && !passing_.empty() && passing_.begin()->second.steps > 0)
      run.verdict = not_checked("the command took no step");
    if (passed(run) && has_levelled_off(run)) {
      std::erase_if(passing_, [&](const auto& each) { return each.second.allocated == run.allocated; });
      for (StepRun& other : fit_.runs) {
        if (passed(other) && other.allocated == run.allocated) other.verdict = not_checked(kLevelledOff);
      }
      run.verdict = not_checked(kLevelledOff);
    }
    fit_.runs.push_back(run);
    if (passed(run)) {
      passing_[run.batch] = run;
    } else if (run.verdict.outcome == Outcome::skipped) {
      unrunnable_ = run;
    } else {
      bad_ = run;
    }
  }

  // A run that never ran short goes the same way on any card that holds it, if the job treats the cards alike.
  void borrow_from(const StepFit& other) {
    if (passing_.empty()) return;
    const StepRun own = passing_.begin()->second;
    const auto same = std::ranges::find(other.runs, own.batch, &StepRun::batch);
    if (same == other.runs.end() || !passed(*same) || same->allocated != own.allocated) return;
    for (StepRun run : other.runs) {
      run.driver = run.driver / other.gpu.threads() * fit_.gpu.threads();
      const bool fits = run.reserved + run.driver + fit_.gpu.context <= fit_.gpu.memory;
      if (passed(run) && fits && !passing_.contains(run.batch)) take(run);
      if (run.verdict.outcome == Outcome::skipped && !unrunnable_) unrunnable_ = run;
    }
  }

  // Beyond the small runs: the extrapolated batch, and then its neighbours, ever further off or closer in.
  int64_t next_check(const Growth& growth, int64_t estimate) {
    // The geometric one, since a run takes as long as its batch is large.
    const int64_t middle =
        bad_ ? std::max<int64_t>(good() + 1, std::llround(std::sqrt(good() * (bad_->batch - 1)))) : 0;
    if (bad_ && bad_->verdict.outcome != Outcome::out_of_memory) return middle;
    if (estimate > good() && (!bad_ || estimate < bad_->batch)) return estimate;
    if (bad_ && estimate <= good()) return middle;
    if (bad_) return std::max(middle, bad_->batch - 1 - bad_->batch * (shortfall_ *= 4) / 200);
    stride_ *= 2;
    // A pool that runs short gives back what it wastes, so the answer may be nearly as high as the tensors allow.
    const int64_t ceiling = growth.largest_within(available(), &StepRun::allocated);
    return std::max(good() + stride_ / 2, (good() + ceiling + 1) / 2);
  }

  std::optional<int64_t> next_batch() {
    if (bad_ && bad_->batch == good() + 1) return std::nullopt;
    if (passing_.empty()) return fit_.runs.back().batch > 1 ? std::optional<int64_t>(1) : std::nullopt;
    const Growth growth(passing_);
    const int64_t estimate = growth.rises() ? growth.largest_within(available(), &StepRun::reserved) : kFarthestBatch;
    const bool is_early = good() < kLastSmallBatch || growth.is_curved() || !growth.rises();
    int64_t batch = good() * (good() < kLastSmallBatch ? 2 : 4);
    if (bad_ || !is_early || batch > estimate) {
      if (!fit_.extrapolated && growth.rises()) state_extrapolation(growth, estimate);
      batch = next_check(growth, estimate);
    } else if (!growth.rises() && good() >= kLastFlatBatch) {
      fit_.why_unchecked = "memory does not grow with the batch";
      return std::nullopt;
    }
    if (batch > limits_.batch && good() < limits_.batch) batch = limits_.batch;
    fit_.why_unchecked = obstacle_to(batch, growth);
    return fit_.why_unchecked.empty() ? std::optional(batch) : std::nullopt;
  }

  [[nodiscard]] std::string obstacle_to(int64_t batch, const Growth& growth) const {
    if (unrunnable_ && (batch >= unrunnable_->batch || fit_.runs.back().batch == unrunnable_->batch))
      return fmt::format("at batch {}, {}", unrunnable_->batch, unrunnable_->verdict.message);
    if (batch > limits_.batch) return fmt::format("--max-batch is {}", limits_.batch);
    const int64_t ram = growth.at(batch).ram;
    if (ram <= limits_.ram) return "";
    return fmt::format("batch {} would take {} of RAM, and {} is spare", batch, format_size(ram),
                       format_size(limits_.ram));
  }

  void state_extrapolation(const Growth& growth, int64_t estimate) {
    fit_.extrapolated = estimate;
    fit_.extrapolated_from = growth.batches();
    fit_.is_curved = growth.is_curved();
  }

  void conclude() {
    fit_.checked = bad_ && bad_->batch == good() + 1;
    fit_.largest = good();
    if (bad_) fit_.stop = bad_->verdict;
    if (fit_.checked) fit_.why_unchecked.clear();
    if (passing_.empty()) {
      fit_.peak = fit_.runs.front();
      if (unrunnable_) fit_.why_unchecked = unrunnable_->verdict.message;
      return;
    }
    const Growth growth(passing_);
    const bool by_memory = !bad_ || bad_->verdict.outcome == Outcome::out_of_memory;
    if (!fit_.checked && by_memory && growth.rises()) {
      state_extrapolation(growth, growth.largest_within(available(), &StepRun::reserved));
      fit_.largest = std::min(fit_.extrapolated.value_or(0), bad_ ? bad_->batch - 1 : kFarthestBatch);
      fit_.stop = Verdict{Outcome::out_of_memory, "by extrapolation"};
    }
    fit_.peak = growth.at(fit_.largest);
  }

  StepLimits limits_;
  const std::function<StepRun(int64_t)>& run_;
  StepFit fit_;
  std::map<int64_t, StepRun> passing_;
  std::optional<StepRun> bad_, unrunnable_;  // the smallest that failed, and one that says nothing of a GPU
  int64_t stride_ = 1, shortfall_ = 1;       // how far the last check went above the estimate, and below it in 200ths
};

}  // namespace

int64_t StepFit::largest_run() const {
  const auto found = std::ranges::find_if(runs | std::views::reverse, passed);
  return found == runs.rend() ? 0 : found->batch;
}

StepFit fit_steps(const Profile& gpu, const StepLimits& limits, const std::vector<StepFit>& elsewhere,
                  const std::function<StepRun(int64_t)>& run) {
  return StepSearch(gpu, limits, run).search(elsewhere);
}

}  // namespace recrash
