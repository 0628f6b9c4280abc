#include "harness/commands/fit/step_search.hpp"

#include <gtest/gtest.h>

#include <random>

namespace recrash {
namespace {

// A job whose tensors take `fixed`, then `each` for a sample and `pairs` for a pair of them, and never under `floor`.
struct ModelJob {
  int64_t fixed = 1_GiB, each = 100_MiB, pairs = 0, floor = 0;
  int64_t faults_from = kLargestSize, samples = kLargestSize;
  Profile gpu = [] {
    Profile made;
    made.memory = 16_GiB;
    made.context = 512_MiB;
    made.sms = made.threads_per_sm = 1;
    return made;
  }();
  std::vector<int64_t> ran = {};

  [[nodiscard]] StepRun at(int64_t batch) const {
    const int64_t taken = std::min(batch, samples);
    const int64_t tensors = std::max(floor, fixed + (each + pairs * taken) * taken);
    const int64_t available = gpu.memory - gpu.context;
    StepRun run{
        .batch = batch, .allocated = tensors, .reserved = std::min(tensors + tensors / 8, available), .ram = tensors};
    if (tensors + tensors / 30 > available) run.verdict = {Outcome::out_of_memory};
    if (batch >= faults_from) run.verdict = {Outcome::illegal_access};
    return run;
  }

  [[nodiscard]] int64_t truth() const {
    int64_t batch = 0;
    while (at(batch + 1).verdict.outcome == Outcome::ok) ++batch;
    return batch;
  }

  StepFit fit(const StepLimits& limits = {1'000'000, kLargestSize}, const std::vector<StepFit>& elsewhere = {}) {
    return fit_steps(gpu, limits, elsewhere, [&](int64_t batch) { return at(ran.emplace_back(batch)); });
  }
};

TEST(FitSteps, FindsAndChecksTheLargestBatchOfAnyJob) {
  std::mt19937 random(19);  // NOLINT(cert-msc*,bugprone-random-generator-seed)
  const auto up_to = [&](int bits) {
    return static_cast<int64_t>(std::exp2(std::uniform_real_distribution(0.0, 1.0 * bits)(random)));
  };
  for (int turn = 0; turn < 500; ++turn) {
    ModelJob job{up_to(35), 4_MiB * up_to(12), turn % 3 == 0 ? up_to(28) : 0, turn % 4 == 0 ? up_to(31) : 0};
    if (turn % 5 == 0) job.faults_from = up_to(10);
    const StepFit fit = job.fit();
    ASSERT_TRUE(fit.checked) << turn;
    ASSERT_EQ(fit.largest, job.truth()) << turn;
    ASSERT_EQ(fit.stop, job.at(fit.largest + 1).verdict) << turn;
    ASSERT_LE(job.ran.size(), 4 + 2 * std::log2(fit.largest + 2)) << turn << testing::PrintToString(job.ran);
  }
}

TEST(FitSteps, WithoutTheRamItExtrapolatesAndSaysSo) {
  for (const int64_t pairs : {int64_t{0}, 10_MiB}) {
    ModelJob job{.pairs = pairs};
    const StepFit fit = job.fit({1'000'000, 3_GiB});
    EXPECT_EQ(job.ran, (std::vector<int64_t>{2, 4, 8}));
    EXPECT_FALSE(fit.checked);
    EXPECT_EQ(fit.is_curved, pairs > 0);
    EXPECT_LE(fit.largest, job.truth());
    EXPECT_GE(fit.largest, job.truth() * 9 / 10);
    EXPECT_EQ(fit.peak.allocated, job.at(fit.largest).allocated);
  }
}

TEST(FitSteps, RunsNothingAboveTheLargestBatchAllowed) {
  ModelJob job;
  const StepFit fit = job.fit({20, kLargestSize});
  EXPECT_EQ(job.ran, (std::vector<int64_t>{2, 4, 8, 20}));
  EXPECT_EQ(std::tuple(fit.checked, fit.largest_run(), fit.why_unchecked), std::tuple(false, 20, "--max-batch is 20"));
}

TEST(FitSteps, MemoryThatDoesNotGrowGivesNoExtrapolation) {
  ModelJob job{.each = 0};
  const StepFit fit = job.fit();
  EXPECT_EQ(std::tuple(fit.checked, fit.largest, fit.extrapolated, fit.stop),
            std::tuple(false, 512, std::nullopt, std::nullopt));
}

TEST(FitSteps, DataThatRunsOutIsNoProofThatABatchFits) {
  const int64_t truth = ModelJob().truth();
  const StepFit fit = ModelJob{.samples = 20}.fit();
  EXPECT_EQ(std::tuple(fit.checked, fit.largest_run()), std::tuple(false, 8));
  EXPECT_NEAR(fit.largest, truth * 0.95, truth * 0.05);
}

TEST(FitSteps, AnotherCardsRunsAreUsedOnlyWhereTheyFit) {
  ModelJob large;
  ModelJob small;
  small.gpu.memory = 8_GiB;
  const StepFit fit = small.fit({1'000'000, kLargestSize}, {large.fit()});
  EXPECT_EQ(fit.largest, small.truth());
  EXPECT_EQ(std::ranges::count(small.ran, 8), 0);
}

}  // namespace
}  // namespace recrash
