// A worker: one execution of one implementation on one fixture.
#include <ATen/ops/empty.h>
#include <torch/version.h>

#include <cstring>
#include <iostream>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/parts.hpp"
#include "harness/events/report.hpp"
#include "harness/fixture/users_call.hpp"
#include "harness/worker/device.hpp"
#include "harness/worker/finish_with.hpp"
#include "harness/worker/judge/judge.hpp"
#include "harness/worker/raised.hpp"
#include "ops/core/implementation.hpp"
#include "ops/core/original.hpp"
#include "ops/core/tensor_array.hpp"

namespace recrash {
namespace {

at::Tensor load(const Fixture& fixture, const std::string& name, Device& device) {
  const StoredTensor& stored = fixture.inputs.at(name);
  at::Tensor storage = at::empty({stored.storage_elements()}, scalar_type(stored.dtype));
  fixture.read_storage(stored, static_cast<std::byte*>(storage.data_ptr()));
  storage = storage.to(device.torch_device());
  device.name_buffer(storage.data_ptr(), fmt::format("{} {} {}", name, to_text(stored.shape), info(stored.dtype).name));
  if (stored.strides.empty()) return storage.view(stored.shape);
  return storage.as_strided(stored.shape, stored.strides, stored.storage_offset);
}

Verdict verdict_of(const original::LocalOverflow& overflow) {
  const original::LocalOverflow::Site& site = overflow.site;
  return illegal_access({.kernel = overflow.kernel,
                         .source = fmt::format("{}:{}", overflow.file, site.line),
                         .access = "write",
                         .buffer = "a per-thread array",
                         .buffer_bytes = int64_t{site.capacity} * site.element_bytes,
                         .byte_offset = int64_t{site.index} * site.element_bytes,
                         .block = Fault::Place{site.block, 0, 0},
                         .thread = Fault::Place{site.thread, 0, 0}});
}

// Runs one step, and finishes the worker if that throws.
template <class Step>
void attempt(Device& device, bool is_the_op, Step step) {
  const auto fail = [&](const std::string& message) {
    const Raised error{.message = message, .deliberate = is_the_op, .from_cuda = device.torch_device().is_cuda()};
    finish(device.pending_error().value_or(verdict_for(error)));
  };
  try {
    step();
  } catch (const BadInput&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const original::Unsupported& error) {
    finish({.outcome = Outcome::skipped, .message = error.what(), .unsupported = true});
  } catch (const original::LocalOverflow& overflow) {
    finish(verdict_of(overflow));
  } catch (const c10::Error& error) {
    fail(error.what_without_backtrace());
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

Verdict execute(const Job& job, const Fixture& fixture, const Params& params, Device& device) {
  const bool on_gpu = device.torch_device().is_cuda();
  const Path plug_in = installation::plug_in(find_op(fixture.op)->family, on_gpu ? "cuda" : "host");
  const auto run = reinterpret_cast<decltype(&recrash_run)>(function_in(plug_in, "recrash_run"));
  restart_clock();
  device.start_recording();
  Tensors inputs;
  attempt(device, /*is_the_op=*/false, [&] {
    for (const auto& [name, stored] : fixture.inputs) inputs[name] = load(fixture, name, device);
  });
  Call call{fixture.op, job.original, params, inputs, on_gpu && job.mode == Job::Mode::guarded};
  const Json captured = read_users_call(fixture).values;
  for (const auto& [name, value] : captured.items()) {
    if (value.is_string()) call.captured[name] = value;
  }
  Tensors results;
  report(OpStarted{clock_seconds()});
  attempt(device, /*is_the_op=*/true, [&] { device.run([&] { run(call, results); }); });
  report(OpReturned{clock_seconds()});
  device.stop_recording();
  Returned returned;
  Arrays given;
  attempt(device, /*is_the_op=*/false, [&] {
    for (const auto& [name, tensor] : results) returned.results.emplace(name, to_array(tensor));
    for (const auto& [name, stored] : fixture.inputs) {
      const Array after = to_array(inputs.extract(name).mapped());
      const Array& before = given.emplace(name, fixture.read(stored)).first->second;
      if (before.bytes() > 0 && std::memcmp(before.data(), after.data(), before.bytes()) != 0)
        returned.changed_inputs.emplace(name, after);
    }
  });
  return judge(fixture, params, given, returned,
               job.every_value ? Coverage::every_value : Coverage::sample_the_largest);
}

Verdict replay(const Job& job, Device& device) {
  const Fixture fixture = Fixture::open(job.fixture);
  const Params params = check_call(fixture);
  if (fixture.input_bytes() > spare_memory()) throw std::bad_alloc();  // now, and not after filling it
  return execute(job, fixture, params, device);
}

}  // namespace
}  // namespace recrash

int main(int argc, char** argv) try {
  using namespace recrash;
  restart_clock();
  const Job job = job_from({argv + 1, argv + argc});
  const std::unique_ptr<Device> device = open_device(job);
  DeviceOpened opened = device->description();
  opened.torch_version = TORCH_VERSION;
  report(opened);
  finish_with([&] { return replay(job, *device); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
