#include <gmock/gmock.h>

#include "harness/runner/cells.hpp"
#include "harness/runner/grade.hpp"
#include "harness/runner/repeat.hpp"
#include "harness/runner/shard.hpp"

namespace recrash {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const Verdict kFault{Outcome::illegal_access, "stray", Fault{.kernel = "im2col", .access = "write"}};
const Verdict kExhausted{Outcome::out_of_memory};
const Verdict kRace{
    Outcome::race, "unordered",
    Fault{.kernel = "im2col", .access = "read", .other = OtherPlace{.kernel = "gemm", .access = "write"}}};

Cell graded(const Verdict& verdict, const Expectation& expectation, int64_t limit = 80_GiB) {
  Cell cell;
  cell.verdict = verdict;
  cell.kernels = {"im2col"};
  grade(cell, expectation, {limit, 512_MiB, 512_MiB, 1_MiB});
  return cell;
}

TEST(Grade, FailsAnOriginalThatWorksOrFaultsOtherwise) {
  const Expectation fault{"original", Outcome::illegal_access, "im2col", "write"};
  EXPECT_EQ(graded(kFault, fault).status, Status::pass);
  EXPECT_EQ(graded({}, fault).failure, "expected illegal_access, but got ok");
  EXPECT_EQ(graded(kFault, {"original", Outcome::illegal_access, "col2im"}).failure,
            "expected the fault in col2im, but it was in im2col");
  EXPECT_EQ(graded(kFault, {"original", Outcome::illegal_access, "im2col", "read"}).status, Status::fail);
  EXPECT_EQ(graded({Outcome::illegal_access}, fault).status, Status::fail);
  EXPECT_EQ(graded({Outcome::skipped}, fault).status, Status::skip);
}

TEST(Grade, WantsTheNamedKernelLaunchedAndTheMessageComplete) {
  EXPECT_EQ(graded({}, {"fixed", Outcome::ok, "im2col"}).status, Status::pass);
  EXPECT_EQ(graded({}, {"fixed", Outcome::ok, "gather"}).failure, "gather was never launched");
  const Expectation refusal{.impl = "fixed", .outcome = Outcome::rejected, .mentions = {"[1]", "[2]"}};
  EXPECT_EQ(graded({Outcome::rejected, "[1] and [2]"}, refusal).status, Status::pass);
  EXPECT_EQ(graded({Outcome::rejected, "[1]"}, refusal).status, Status::fail);
}

TEST(Grade, TakesEitherPlaceOfARace) {
  EXPECT_EQ(graded(kRace, {"original", Outcome::race, "im2col", "read"}).status, Status::pass);
  EXPECT_EQ(graded(kRace, {"original", Outcome::race, "gemm", "write"}).status, Status::pass);
  EXPECT_EQ(graded(kRace, {"original", Outcome::race, "gather"}).status, Status::fail);
}

// 7 GiB, 2 GiB of local memory, the context and what is resident make 10 GiB.
TEST(Grade, ExpectsOutOfMemoryFromTheStatedNeedsAlone) {
  const Expectation wanted{.impl = "fixed", .needs = Expectation::Needs{7_GiB, 2048}};
  const auto statuses = [&](int64_t limit) {
    return std::array{graded({}, wanted, limit).status, graded(kExhausted, wanted, limit).status};
  };
  EXPECT_THAT(statuses(9700_MiB), ElementsAre(Status::fail, Status::pass));
  EXPECT_THAT(statuses(9800_MiB), ElementsAre(Status::pass, Status::pass));
  EXPECT_THAT(statuses(10750_MiB), ElementsAre(Status::pass, Status::pass));
  EXPECT_THAT(statuses(10800_MiB), ElementsAre(Status::pass, Status::fail));
  EXPECT_EQ(graded(kFault, wanted, 10_GiB).status, Status::fail);
  EXPECT_EQ(graded(kExhausted, {"fixed"}, 1_MiB).status, Status::fail);
}

// Stands in for a 24 GiB GPU whose plain executions need 10 GiB.
class CudaCells : public testing::Test {
 protected:
  std::vector<Cell> cells(const Verdict& guarded, const Verdict& plain, const std::optional<Verdict>& sanitized = {}) {
    const auto execute = [&](const Job& job) {
      jobs.push_back(job);
      Execution execution;
      execution.verdict = job.mode == Job::Mode::guarded ? guarded : plain;
      if (job.mode == Job::Mode::sanitized) execution.verdict = sanitized.value();
      if (job.mode == Job::Mode::racecheck) execution.verdict = racecheck;
      if (job.mode == Job::Mode::plain && job.available < 10_GiB) execution.verdict = kExhausted;
      if (job.mode == Job::Mode::plain) execution.measurements = {{0, 0, 0, 0}, {1, 5_MiB, 20_MiB, 3_GiB}};
      execution.trace.resize(launches[job.mode], KernelLaunch{});
      return execution;
    };
    return cuda_cells(task, execute, {"", "A GPU", 24_GiB, 1000}, sanitized ? modes : std::vector<Job::Mode>());
  }

  static Task three_profiles() {
    Task task;
    task.gpus = {{"huge", 80_GiB}, {"large", 40_GiB}, {"small", 8_GiB}};
    task.resident = 1_GiB;
    return task;
  }

  Task task = three_profiles();
  std::vector<Job::Mode> modes{Job::Mode::sanitized};
  Verdict racecheck;
  std::vector<Job> jobs;
  std::map<Job::Mode, int> launches;  // that each execution tries
};

TEST_F(CudaCells, RunGuardedOnceAndPlainForEachSizeThatTheCardHas) {
  const std::vector<Cell> found = cells({}, {});
  ASSERT_EQ(found.size(), 2);
  ASSERT_EQ(jobs.size(), 3);
  EXPECT_EQ(jobs[0].mode, Job::Mode::guarded);
  EXPECT_EQ(jobs[2].available, 8_GiB - 512_MiB - 1_GiB);
  EXPECT_EQ(found[0].gpu, "A GPU");
  EXPECT_EQ(found[0].memory_limit, 24_GiB);
  EXPECT_EQ(found[0].memory.basis, "measured");
  EXPECT_EQ(found[0].memory.peak_reserved(), 20_MiB);
  EXPECT_EQ(found[0].memory.driver_reserved, 3_GiB);
}

TEST_F(CudaCells, PutTheGuardedFaultBeforeWhatFollowsFromIt) {
  const std::vector<Cell> found = cells(kFault, {Outcome::mismatch});
  EXPECT_EQ(found[0].verdict, kFault);
  EXPECT_THAT(found[0].notes, Contains("without guards the outcome was mismatch"));
  EXPECT_EQ(found[1].verdict, kExhausted);
  EXPECT_EQ(cells({}, kFault)[0].verdict, kFault);
}

TEST_F(CudaCells, TakeWhicheverCameFirstOfAFaultAndRunningOutOfMemory) {
  const Verdict at_launch{Outcome::out_of_memory, "", Fault{.kernel = "hungry"}};
  const auto first_of = [&](const Verdict& guarded, const Verdict& plain, int plain_launches) {
    launches = {{Job::Mode::guarded, 2}, {Job::Mode::plain, plain_launches}};
    return cells(guarded, plain)[0].verdict;
  };
  EXPECT_EQ(first_of(kFault, at_launch, 3), kFault);
  EXPECT_EQ(first_of(kFault, at_launch, 2), at_launch);  // the faulty kernel never starts
  EXPECT_EQ(first_of(kFault, kExhausted, 2), kFault);
  EXPECT_EQ(first_of(kFault, kExhausted, 1), kExhausted);
  EXPECT_EQ(first_of({Outcome::mismatch}, kExhausted, 2), kExhausted);
  const Verdict in_libtorch{Outcome::illegal_access};
  EXPECT_EQ(first_of(in_libtorch, kExhausted, 2), kExhausted);
  EXPECT_EQ(first_of(in_libtorch, kExhausted, 3), in_libtorch);
}

TEST_F(CudaCells, SkipALimitAboveTheCard) {
  task.memory = {40_GiB};
  EXPECT_EQ(cells({}, {})[0].verdict, (Verdict{Outcome::skipped, "this GPU has only 24 GiB"}));
  EXPECT_TRUE(jobs.empty());
}

TEST_F(CudaCells, PutBadHardwareBeforeAnythingElse) {
  const Verdict ecc{Outcome::hardware_fault, "ECC"};
  for (const Cell& cell : {cells(ecc, {})[1], cells(kFault, ecc)[0], cells(kFault, kFault, ecc)[0]}) {
    EXPECT_EQ(cell.verdict, ecc);
    EXPECT_THAT(cell.failure.value_or(""), HasSubstr("says nothing about the op"));
  }
}

TEST_F(CudaCells, PreferTheFaultThatTheSanitizerLocated) {
  const Verdict located{Outcome::illegal_access, "located", Fault{.access = "write", .thread = Fault::Place{1, 0, 0}}};
  EXPECT_EQ(cells(kFault, {}, located)[0].verdict, located);
  EXPECT_EQ(cells({}, {}, located)[0].verdict, located);
  const Cell missed = cells(kFault, kFault, Verdict{})[0];
  EXPECT_EQ(missed.verdict, kFault);
  EXPECT_THAT(missed.notes, Contains("under compute-sanitizer the outcome was ok"));
  launches = {{Job::Mode::guarded, 1}, {Job::Mode::sanitized, 2}};
  EXPECT_EQ(cells(kFault, {}, located)[0].verdict, kFault);  // the tool missed the first stray access
}

TEST_F(CudaCells, PreferTheGuardsFaultToAnImpreciseOne) {
  for (const Outcome outcome : {Outcome::illegal_access, Outcome::crashed}) {
    const Verdict imprecise{outcome, "imprecise", Fault{.kernel = "im2col", .thread = Fault::Place{1, 0, 0}}};
    EXPECT_EQ(cells(kFault, kFault, imprecise)[0].verdict, kFault);
    EXPECT_EQ(cells({}, {}, imprecise)[0].verdict, imprecise);
  }
}

TEST_F(CudaCells, NeverPassWhatWasNotCheckedNorHideAFailure) {
  const Verdict absent = unavailable("not supported");
  EXPECT_EQ(cells({}, {}, Verdict{})[0].status, Status::pass);
  for (Cell cell : {cells({}, {}, absent)[0], cells(absent, {})[0]}) {
    EXPECT_EQ(cell.status, Status::skip);
    require_gpu(cell);
    EXPECT_THAT(cell.failure.value_or(""), HasSubstr("not supported"));
  }
  EXPECT_EQ(cells({}, {}, kExhausted)[0].status, Status::skip);
  EXPECT_EQ(cells(kExhausted, {})[0].status, Status::skip);
  EXPECT_EQ(cells(kFault, {}, absent)[0].status, Status::fail);
  EXPECT_EQ(cells(absent, kFault)[0].status, Status::fail);
}

TEST_F(CudaCells, PutARaceBeforeAMismatchAndAfterWhatStopsTheOp) {
  modes.push_back(Job::Mode::racecheck);
  racecheck = kRace;
  const Verdict wrong{Outcome::mismatch, "wrong"};
  const std::vector<Cell> found = cells(wrong, wrong, wrong);
  EXPECT_EQ(found[0].verdict, kRace);
  EXPECT_THAT(found[0].notes, testing::Contains("also, mismatch: wrong"));
  EXPECT_EQ(found[1].verdict, kExhausted);
  EXPECT_EQ(cells({}, kFault, Verdict{})[0].verdict, kFault);
}

TEST_F(CudaCells, NeverPassWhatRacecheckDidNotSeeThrough) {
  modes.push_back(Job::Mode::racecheck);
  EXPECT_EQ(cells({}, {}, Verdict{})[0].status, Status::pass);
  for (const Verdict& unfinished : {unavailable("no report"), Verdict{Outcome::timeout}, kExhausted}) {
    racecheck = unfinished;
    EXPECT_EQ(cells({}, {}, Verdict{})[0].status, Status::skip);
  }
}

TEST_F(CudaCells, MayShowTheRaceThatIsExpectedOnlyOfTheVirtualGpu) {
  modes.push_back(Job::Mode::racecheck);
  task.expectation.on_virtual = std::make_shared<const Expectation>(Expectation{"original", Outcome::race});
  EXPECT_EQ(cells({}, {}, Verdict{})[0].status, Status::pass);
  racecheck = kRace;
  EXPECT_EQ(cells({}, {}, Verdict{})[0].status, Status::pass);
}

Cell after_repeats(const Expectation& expectation, const std::vector<Verdict>& verdicts) {
  auto next = verdicts.begin();
  return repeated(static_cast<int>(verdicts.size()),
                  [&] {
                    Cell cell = graded(*next++, expectation);
                    cell.impl = expectation.impl;
                    return std::vector{cell};
                  })
      .at(0);
}

TEST(Repeats, PassAnOriginalThatShowsItsFaultOnceAndNothingElse) {
  const Expectation fault{"original", Outcome::illegal_access, "im2col"};
  const Cell flaky = after_repeats(fault, {{}, kFault, {}, kFault, {}});
  EXPECT_EQ(flaky.status, Status::pass);
  EXPECT_EQ(describe_outcome(flaky), "illegal_access 2 of 5");
  EXPECT_EQ(after_repeats(fault, {{}, {}}).status, Status::fail);
  EXPECT_EQ(after_repeats(fault, {kFault, {Outcome::mismatch}, kFault}).status, Status::fail);
  EXPECT_EQ(after_repeats(fault, {kFault, {Outcome::illegal_access, "", Fault{.kernel = "other"}}}).status,
            Status::fail);
}

TEST(Repeats, FailAnythingElseThatFailsOnce) {
  EXPECT_EQ(after_repeats({"fixed"}, {{}, {}, kFault, {}}).status, Status::fail);
  EXPECT_EQ(after_repeats({"original"}, {{}, kFault}).status, Status::fail);
  EXPECT_EQ(after_repeats({"fixed", Outcome::rejected}, {{Outcome::rejected}, {}}).status, Status::fail);
  EXPECT_EQ(describe_outcome(after_repeats({"fixed"}, {{Outcome::skipped}, {}})), "ok 1 of 2");
}

TEST(Repeats, ShowARaceRatherThanAMismatchAndAStrayAccessRatherThanARace) {
  EXPECT_EQ(after_repeats({"fixed"}, {{Outcome::mismatch}, kRace, {Outcome::mismatch}}).verdict, kRace);
  EXPECT_EQ(after_repeats({"fixed"}, {kRace, kFault, kRace}).verdict, kFault);
}

TEST(Shards, HoldEveryTaskOnceAndAreEven) {
  std::vector<Task> tasks;
  for (int size = 0; size < 30; tasks.emplace_back().resident = size++) {
    for (int count = 1; count < 12; ++count) {
      std::vector<int> times_dealt(size);
      for (int index = 1; index <= count; ++index) {
        const std::vector<Task> own = tasks_in({index, count}, tasks);
        for (const Task& task : own) ++times_dealt.at(task.resident);
        EXPECT_THAT(std::ssize(own), testing::AnyOf(size / count, size / count + 1));
      }
      EXPECT_THAT(times_dealt, testing::Each(1)) << size << " in " << count;
    }
  }
}

Execution run_shell(const std::string& script, const ProcessLimits& limits = {60, 1_GiB}) {
  return read_execution(run_process({{"/bin/bash", "-c", script}}, limits, [](double) {}), limits);
}

TEST(Worker, KeepsWhatItSaidBeforeDyingInMidLine) {
  const Execution execution =
      run_shell("printf '" + encode(Allocation{1, 7, 100}) + R"({"event":"fini' >&3; echo why >&2; kill -KILL $$)");
  EXPECT_EQ(execution.trace.size(), 1);
  EXPECT_EQ(execution.verdict.outcome, Outcome::crashed);
  EXPECT_THAT(execution.verdict.message, testing::AllOf(HasSubstr("signal 9"), HasSubstr("it last said: why")));
}

TEST(Worker, ThatExitsCleanlyWithNoVerdictHasCrashed) {
  EXPECT_EQ(run_shell("true").verdict.outcome, Outcome::crashed);
}

TEST(Worker, IsNotChargedForJudging) {
  const auto says = [](const Event& event) { return "printf '" + encode(event) + "' >&3; "; };
  const std::string script = says(OpReturned{0}) + "sleep 1.3; " + says(Finished{});
  EXPECT_EQ(run_shell(script, {1, 1_GiB}).verdict.outcome, Outcome::ok);
}

TEST(Worker, ThatCouldNotCheckAnOpMakesAnErrorOfItsCell) {
  const Verdict verdict = run_shell("printf '" + encode(Finished{0, {Outcome::skipped, "no room"}}) + "' >&3").verdict;
  EXPECT_EQ(graded(verdict, {"fixed"}).status, Status::fail);
}

TEST(Worker, IsStoppedAtItsLimits) {
  EXPECT_EQ(run_shell("exec yes", {0.2, 1_GiB}).verdict.outcome, Outcome::timeout);
  EXPECT_THAT(run_shell("s=x; for i in {1..26}; do s=$s$s; done; while :; do :; done", {60, 32_MiB}).verdict.message,
              HasSubstr("32 MiB of RAM"));
}

}  // namespace
}  // namespace recrash
