// One reported crash, and the scenarios that replay it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/events/outcome.hpp"
#include "harness/model/profile.hpp"
#include "ops/core/upstream.hpp"

namespace recrash {

struct Expectation {
  struct Needs {
    int64_t bytes = 0;
    int64_t local_bytes_per_thread = 0;
  };

  std::string impl;
  Outcome outcome = Outcome::ok;
  std::optional<std::string> kernel = {};  // the one that faults; or, with no fault, one that must be launched
  std::optional<std::string> access = {};
  std::vector<std::string> mentions = {};  // text that the message must hold
  std::optional<Needs> needs = {};
  std::shared_ptr<const Expectation> on_virtual = {};  // holds in its place on the virtual GPU, which sees more
  std::optional<std::string> host_misses = {};         // why the host device cannot show it
};

struct Scenario {
  std::string name, about;
  Path fixture;
  std::vector<Profile> gpus;
  std::vector<int64_t> memory;  // limits; if empty, each profile's own memory
  bool slow = false;
  int64_t resident = 0;
  std::vector<Expectation> expectations;
};

struct Case {
  std::string name, title, report, cause;
  std::optional<std::string> original;
  Path file;
  std::vector<Scenario> scenarios;
  std::shared_ptr<const Profiles> profiles;   // those that it can name
  std::optional<UpstreamName> upstream = {};  // its original, in place of one of the op's
  std::optional<std::string> mended_in = {};  // the release of upstream's that `mended` runs
  std::optional<std::string> fix = {};        // op, release, refusal or none
  bool on_request = false;                    // --all leaves it out, unless with --full
};

// Those that an op can have by itself.
inline const std::vector<std::string> kImplementations{"original", "fixed"};
// A case's original, from the later release in which upstream mended it.
inline const std::string kMended = "mended";
inline const std::vector<std::string> kNamedImplementations{"original", "fixed", kMended};

inline bool is_users(const std::string& impl) { return impl.starts_with("py:"); }

// "recrash's op", "release 1.4.8", "a refusal" or "none yet".
std::string describe_fix(const Case& entry);

// The names of all outcomes but `skipped`.
std::vector<std::string> expectable_outcomes();

// Throws BadInput unless it is one of kNamedImplementations, or has the form py:module:function.
void check_implementation(const std::string& impl);

// Reads folder/case.toml. Errors are BadInput, naming the file and line.
Case read_case(const std::string& name, const Path& folder, const std::shared_ptr<const Profiles>& profiles);

}  // namespace recrash
