// The program's commands. Each returns its exit code, or throws BadInput.
// Those with C's linkage are in parts that are built and loaded when they are needed. RECRASH_FROM_PART calls one.
#pragma once

#include "harness/base/text.hpp"
#include "harness/commands/build/request.hpp"
#include "harness/commands/output.hpp"
#include "harness/report/comparison.hpp"
#include "harness/runner/device_workers.hpp"
#include "harness/runner/plan.hpp"

namespace recrash {

int list(const std::optional<Path>& cases, const std::vector<std::string>& targets, bool as_json);

int show(const std::optional<Path>& cases, const std::string& target);

extern "C" void show_capture(const Path& folder);

void describe_fixture(const Path& file, TextRows& rows, bool with_values);

struct ReplayOptions {
  Request request;
  DeviceOptions device;
  OutputOptions output;
  int repeat = 1;
  std::optional<int> jobs;
  bool snapshots = false;
  std::optional<std::string> shard;
};

int replay(const ReplayOptions& options);

struct RunOptions {
  std::vector<std::string> command;
  std::string gpu = kDefaultProfile;
  std::optional<int64_t> memory;
  int gpus = 1;
  std::vector<std::string> checks;  // empty for all of them
  Suppressions suppressions;
  int repeat = 1;
  std::optional<int64_t> seed;
  std::optional<Path> cases;
  OutputOptions output;
};

inline const std::vector<std::string> kChecks{"bounds", "sync", "unwritten", "race"};

// Runs a command on the virtual GPU. If that dies of a signal and nothing was found, so does this process.
int run_on_virtual_gpu(const RunOptions& options);

// Compiles ATen's ops for the virtual GPU and one PyTorch, unless `cache` has them, and prints the library's path.
int build_aten(const Path& cache, const Path& torch_cuda, const Path& cxx_library);

struct MergeOptions {
  std::vector<Path> runs;
  OutputOptions output;
  bool allow_repeats = false;
};

int merge(const MergeOptions& options);

int report(const std::vector<Path>& runs, const Path& page);

struct CompareOptions {
  Path base, now;
  std::optional<Path> html, markdown;
  ComparisonOptions rules;
};

// 0.05 from `5` or `5%`.
double parse_percentage(const std::string& option, const std::string& text);

int compare(const CompareOptions& options);

struct FitOptions {
  Request request;
  double timeout = kDefaultTimeout;
  std::optional<int> max_batch;
  std::optional<int> steps;  // of a command
  bool as_json = false;
};

extern "C" int fit_batches(const FitOptions& options);

struct ImportOptions {
  std::vector<std::string> sources, params, take;
  std::optional<std::string> op, call;
  Path out;
};

extern "C" int import_fixture(const ImportOptions& options);

struct ShrinkOptions {
  Request request;
  DeviceOptions device;
  Path out;
  std::optional<Path> passing;
  double time_limit = 1800;
};

extern "C" int shrink_fixture(const ShrinkOptions& options);

struct TriageOptions {
  Path capture;
  std::optional<std::string> python;
  DeviceOptions device = {.timeout = 300};
  OutputOptions output;
  double time_limit = 45;  // for shrinking
};

// 0 if a call is guilty, 1 if all are clean, and 2 if none is guilty but some could not be checked.
extern "C" int triage_capture(const TriageOptions& options);

struct NewOptions {
  std::string name;
  Path fixture, cases = "cases";
  std::vector<std::string> impls;
  std::vector<std::string> expect;  // OUTCOME or IMPL=OUTCOME
  std::optional<std::string> title;
  std::optional<int64_t> memory;
  DeviceOptions device;
};

int new_case(const NewOptions& options);

extern "C" int build_extension(const extension::BuildRequest& request);

// Becomes the user's Python, running capture.py with these words. They may start with --python PYTHON.
int capture(std::vector<std::string> words);

// 1 if something is missing that every replay needs.
int doctor();

// Lists the GPUs; or, given a command, becomes it, on just the GPUs that ctest gave.
int gpus(bool for_ctest, const std::vector<std::string>& command);

void* function_of_part(const std::string& part, const char* name);

}  // namespace recrash

#define RECRASH_FROM_PART(part, function) reinterpret_cast<decltype(&(function))>(function_of_part(part, #function))
