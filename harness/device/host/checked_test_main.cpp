// Runs GoogleTest suites on the host device. It stands in for the worker's pipe, so that a fault fails the test.
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <gtest/gtest.h>

#include <iostream>

#include "harness/device/device.hpp"
#include "harness/worker/report.hpp"
#include "ops/attention/attention.hpp"

namespace recrash {
namespace {

bool saw_undefined_behaviour = false;

TEST(HostChecks, EndTheTestAtAReadPastATensor) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const at::Tensor weights = at::ones({1, 1, 1, 1, 1});
  weights.unsafeGetTensorImpl()->set_storage_offset(1);
  EXPECT_DEATH(ops::ms_deform_attn(at::ones({1, 1, 1, 1}), at::ones({1, 2}, at::kLong),
                                   at::ones({1}, at::kLong).zero_(), at::ones({1, 1, 1, 1, 1, 2}), weights),
               "attention_forward reads just past the end");
}

}  // namespace

void restart_clock() {}
double clock_seconds() { return 0; }

void report(const Event& event) {
  if (!std::holds_alternative<Note>(event)) return;
  saw_undefined_behaviour = true;
  std::cerr << encode(event);
}

void finish(const Verdict& verdict) {
  std::cerr << encode(Finished{0, verdict}) << std::flush;
  _exit(1);
}

}  // namespace recrash

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  int failed = 0;
  recrash::open_device({})->run([&] { failed = RUN_ALL_TESTS(); });
  return failed != 0 || recrash::saw_undefined_behaviour ? 1 : 0;
}
