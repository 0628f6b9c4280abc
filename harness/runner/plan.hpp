// Turns what the user asked for into a list of things to run. Every file is checked here, before anything runs.
#pragma once

#include "harness/fixture/fixture.hpp"
#include "harness/model/case_library.hpp"
#include "harness/model/cell.hpp"
#include "harness/model/upstream_table.hpp"
#include "ops/core/op.hpp"

namespace recrash {

struct Request {
  std::vector<std::string> targets = {};  // what CaseLibrary selects, or a fixture's path
  bool all = false;
  bool full = false;
  bool impl_from_case = false;                     // also the functions that each scenario names
  bool every_profile = false;                      // unless `gpus` names some
  bool other_profiles = false;                     // the cells are to say how the profiles that have none would fare
  std::vector<std::string> impls = {}, gpus = {};  // empty for the scenario's own
  std::vector<int64_t> memory = {};
  std::optional<Path> cases = {};
  std::optional<std::string> python = {};
  std::optional<UpstreamName> upstream = {};  // the release that its package's originals are to come from
};

// One scenario and one implementation, with the matrix that its cells span.
struct Task {
  std::string case_name, scenario;
  std::string target;  // as the command line names this scenario
  Fixture fixture;
  std::string original, provenance;
  Expectation expectation;
  std::vector<Profile> gpus;
  std::vector<int64_t> memory;  // limits; if empty, each profile's own memory
  int64_t resident = 0;
  std::string python = {};  // only for a user's implementation, and for upstream's entry once that is ready
  bool every_value = false;
  std::optional<Verdict> left_out = {};  // why it is not to be run
  Subject subject = {};
  std::shared_ptr<const Profiles> profiles = {};  // all that are known, with Request::other_profiles
  std::optional<UpstreamEntry> upstream = {};
  std::string function = {};  // py:module:function, which calls that entry

  [[nodiscard]] std::string name() const { return case_name + "/" + scenario + " " + expectation.impl; }
};

// Throws BadInput.
std::vector<Task> make_plan(const Request& request);

}  // namespace recrash
