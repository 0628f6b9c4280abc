// Every op works where its tensors are: on the current stream, and on a GPU that is not the current one.
// A misplaced launch often still gives the right answer, so the launches themselves are watched.
#include "harness/worker/cuda/placement_test.hpp"

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <gmock/gmock.h>

#include "harness/worker/cuda/launches.hpp"
#include "ops/core/gpu_test.hpp"

namespace recrash {
namespace {

using testing::IsEmpty;

std::map<std::string, PlacementExample> examples() {
  at::manual_seed(1);
  PlacementExamples all;
  for (const auto& make : placement_examples()) all.merge(make());
  return all;
}

struct Observed {
  TensorList results;  // on the CPU
  std::string error;
  int launches = 0;
  std::vector<std::string> misplaced;
};

// cuda:0 is the current GPU throughout, wherever `stream` is.
Observed run_on(const c10::cuda::CUDAStream& stream, const PlacementExample& example) {
  const c10::cuda::CUDAStreamGuard on_stream(stream);
  const c10::cuda::CUDAGuard on_first(0);
  Observed seen;
  const auto stop_watching = c10::make_scope_exit([] { cuda::observe_launches(nullptr); });
  cuda::observe_launches([&](const cuda::CudaLaunch& launch) {
    ++seen.launches;
    if (launch.stream != stream.stream()) seen.misplaced.push_back(launch.kernel.kernel + " is on another stream");
    if (c10::cuda::current_device() != stream.device_index())
      seen.misplaced.push_back(launch.kernel.kernel + " is on another GPU");
    EXPECT_EQ(launch.proceed(), cudaSuccess) << launch.kernel.kernel;
  });
  try {
    TensorList inputs = example.inputs;
    for (at::Tensor& input : inputs) input = input.to(stream.device());
    for (const at::Tensor& result : example.call(inputs)) {
      if (result.device() != stream.device()) seen.misplaced.push_back("a result is on " + result.device().str());
      seen.results.push_back(result.cpu());
    }
  } catch (const c10::Error& error) {
    seen.error = error.what_without_backtrace();
  }
  if (c10::cuda::current_device() != 0) seen.misplaced.emplace_back("the current GPU was left changed");
  return seen;
}

struct Place {
  const char* name;
  c10::DeviceIndex gpu;
  bool side_stream;
};

class Placement : public testing::TestWithParam<Place> {
 protected:
  void SetUp() override {
    skip_or_fail_without_gpu();
    if (IsSkipped() || HasFailure()) return;
    if (std::cmp_less_equal(at::getNumGPUs(), int{GetParam().gpu})) GTEST_SKIP() << "this test needs two GPUs";
    at::globalContext().lazyInitDevice(c10::kCUDA);
  }

  static c10::cuda::CUDAStream stream() {
    const c10::DeviceIndex gpu = GetParam().gpu;
    return GetParam().side_stream ? c10::cuda::getStreamFromPool(false, gpu) : c10::cuda::getDefaultCUDAStream(gpu);
  }
};

// ctest gives two GPUs to a test whose name says OtherGpu.
INSTANTIATE_TEST_SUITE_P(, Placement,
                         testing::Values(Place{"SideStream", 0, true}, Place{"OtherGpu", 1, false},
                                         Place{"OtherGpuSideStream", 1, true}),
                         [](const auto& place) { return std::string("cuda") + place.param.name; });

TEST_P(Placement, EveryOpLaunchesThere) {
  for (const auto& [name, example] : examples()) {
    const Observed seen = run_on(stream(), example);
    EXPECT_GT(seen.launches, 0) << name << ": " << seen.error;
    EXPECT_THAT(seen.misplaced, IsEmpty()) << name;
  }
}

TEST_P(Placement, ALaunchElsewhereIsSeen) {
  PlacementExample astray = examples().begin()->second;
  astray.call = [call = astray.call](const TensorList& inputs) {
    const c10::cuda::CUDAStreamGuard elsewhere(c10::cuda::getStreamFromPool(true, 0));
    TensorList moved = inputs;
    for (at::Tensor& input : moved) input = input.cpu().to(c10::Device(c10::kCUDA, 0));
    TensorList results = call(moved);
    elsewhere.current_stream().synchronize();
    return results;
  };
  const Observed seen = run_on(stream(), astray);
  EXPECT_THAT(seen.misplaced, testing::Contains(testing::EndsWith("another stream")));
  if (GetParam().gpu != 0) {
    EXPECT_THAT(seen.misplaced, testing::Contains(testing::EndsWith("another GPU")));
  }
}

// The ops' own tests hold the results on cuda:0's default stream to the references.
TEST_P(Placement, EveryOpGivesItsUsualResults) {
  for (const auto& [name, example] : examples()) {
    SCOPED_TRACE(name);
    const Observed placed = run_on(stream(), example);
    const Observed usual = run_on(c10::cuda::getDefaultCUDAStream(0), example);
    ASSERT_EQ(placed.error + usual.error, "");
    for (std::size_t i = 0; i < usual.results.size(); ++i)
      EXPECT_TRUE(at::allclose(placed.results.at(i), usual.results[i], 1e-4, 1e-4)) << "result " << i;
  }
}

TEST(ExamplesOfPlacement, CoverEveryOp) {
  std::vector<std::string> registered;
  for (const c10::OperatorName& op : c10::Dispatcher::singleton().getAllOpNames()) {
    if (op.name.starts_with("recrash::") && !op.name.starts_with("recrash::_")) registered.push_back(op.name.substr(9));
  }
  std::vector<std::string> covered;
  for (const auto& [name, example] : examples()) covered.push_back(name);
  EXPECT_THAT(covered, testing::UnorderedElementsAreArray(registered));
}

}  // namespace
}  // namespace recrash
