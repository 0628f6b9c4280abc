// The program's commands. Each returns its exit code, or throws BadInput.
#pragma once

#include "harness/cli/output.hpp"
#include "harness/comparison/comparison.hpp"
#include "harness/extension/request.hpp"
#include "harness/runner/plan.hpp"
#include "harness/runner/station.hpp"
#include "harness/support/text.hpp"

namespace recrash {

int list(const std::optional<Path>& cases, bool as_json);

int show(const std::optional<Path>& cases, const std::string& target);

void describe_fixture(const Path& file, TextRows& rows);

struct ReplayOptions {
  Request request;
  StationOptions station;
  OutputOptions output;
  int repeat = 1;
  bool snapshots = false;
  std::optional<std::string> shard;
};

int replay(const ReplayOptions& options);

int merge(const std::vector<Path>& runs, const OutputOptions& options);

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
  bool as_json = false;
};

int fit(const FitOptions& options);

struct ImportOptions {
  std::vector<std::string> sources, params, take;
  std::optional<std::string> op, call;
  Path out;
};

int import(const ImportOptions& options);

struct ShrinkOptions {
  Request request;
  StationOptions station;
  Path out;
  std::optional<Path> passing;
  double time_limit = 1800;
};

int shrink(const ShrinkOptions& options);

struct NewOptions {
  std::string name;
  Path fixture, cases = "cases";
  std::vector<std::string> impls;
  std::optional<std::string> title;
  StationOptions station;
};

int new_case(const NewOptions& options);

int build(const extension::Request& request);

// 1 if something is missing that every replay needs.
int doctor();

// Lists the GPUs; or, given a command, becomes it, on just the GPUs that ctest gave.
int gpus(bool for_ctest, const std::vector<std::string>& command);

}  // namespace recrash
