#include <gmock/gmock.h>

#include <fstream>

#include "harness/base/installation.hpp"
#include "harness/runner/cells.hpp"
#include "harness/runner/virtual/card.hpp"
#include "harness/runner/virtual/logged_execution.hpp"

namespace recrash {
namespace {

TEST(VirtualLogs, GiveOnlyWholeLinesUntilTheEndAndRefuseABrokenOne) {
  const ScratchFolder scratch;
  std::vector<LogRecord> records;
  VirtualLog log(scratch.path(), [&](const LogRecord& record) { records.push_back(record); });
  std::ofstream file(log.file(), std::ios::app);
  file << R"({"kind":"no_room","process":7,"seconds":1.5,"gpu":1,)" << std::flush;
  log.follow();
  EXPECT_THAT(records, testing::IsEmpty());
  file << "\"bytes\":64}\n" << R"({"kind":"finding","proc)" << std::flush;
  log.finish();
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].process, 7);
  EXPECT_EQ(std::get<vgpu::LoggedNoRoom>(records[0].what).bytes, 64);
  EXPECT_THAT(std::get<vgpu::LoggedRefusal>(records[1].what).message, testing::HasSubstr("cannot be read"));
}

TEST(LoggedExecutions, TakeTheFirstFindingWithTheWorkersNameForItsBuffer) {
  const std::string file = installation::built_from() / "build/../ops/boxes/kernels.cu";
  const Fault fault{.kernel = "gather<float>", .source = file + ":12", .cause = file + ":9: it wrapped"};
  Execution execution;
  execution.verdict = {Outcome::illegal_access, "CUDA error 700"};
  execution.buffer_names[4096] = "boxes [2,7] float32";
  take_log(execution,
           {{.what = vgpu::LoggedFinding{illegal_access(fault), 4096}}, {.what = vgpu::LoggedRefusal{"tex"}}},
           /*built_in=*/true);
  EXPECT_EQ(execution.verdict.fault, (Fault{.kernel = "gather",
                                            .source = "ops/boxes/kernels.cu:12",
                                            .buffer = "boxes [2,7] float32",
                                            .cause = "ops/boxes/kernels.cu:9: it wrapped"}));
  EXPECT_THAT(execution.notes, testing::ElementsAre(testing::HasSubstr("tex")));
}

TEST(LoggedExecutions, NeverPassAfterARefusal) {
  Execution execution;
  take_log(execution, {{.what = vgpu::LoggedRefusal{"tex"}}}, /*built_in=*/false);
  EXPECT_EQ(execution.verdict, not_checked("the virtual GPU cannot run this: tex"));
}

// The limits that were executed, for an op whose pool takes these sizes in turn, and needs the last.
std::vector<int64_t> executed_limits(const Task& task, const std::vector<int64_t>& pool) {
  std::vector<int64_t> limits;
  virtual_cells(task, [&](const Job& job, const vgpu::VirtualCard& card) {
    limits.push_back(job.available + card.context);
    Execution execution;
    for (const int64_t reserved : pool) execution.measurements.push_back({0, reserved, reserved, 1_GiB});
    if (job.available < pool.back() + 1_GiB) execution.verdict = {Outcome::out_of_memory};
    return execution;
  });
  return limits;
}

TEST(VirtualCells, ShareAnExecutionOnlyWhereItWouldGoAlike) {
  Task task;
  task.gpus = {
      {"big", 80_GiB, 108, 2048}, {"half", 40_GiB, 108, 2048}, {"tiny", 4_GiB, 108, 2048}, {"other", 16_GiB, 40, 1024}};
  EXPECT_THAT(executed_limits(task, {3_GiB}), testing::ElementsAre(80_GiB, 4_GiB, 16_GiB));
  EXPECT_THAT(executed_limits(task, {3_GiB, 2_GiB}), testing::SizeIs(4));
  task.python = "python3";
  EXPECT_THAT(executed_limits(task, {3_GiB}), testing::SizeIs(4));
}

}  // namespace
}  // namespace recrash
