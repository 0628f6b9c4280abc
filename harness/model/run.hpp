// The cells of one invocation, with its environment.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>

#include "harness/model/cell.hpp"

namespace recrash {

constexpr int kRunVersion = 1;

struct Shard {
  static constexpr int kMost = 100'000;

  int index = 0, count = 0;  // the index counts from 1
  std::string plan = {};     // a fingerprint that all the shards of one replay share

  [[nodiscard]] bool is_possible() const { return index >= 1 && index <= count && count <= kMost; }
};

struct Run {
  std::string label, version;
  std::optional<std::string> commit;
  std::map<std::string, std::string> environment;
  std::optional<Shard> shard;
  std::vector<Cell> cells;
  bool complete = true;
  std::vector<std::string> unfinished = {};  // the tasks that an incomplete run has no cells for
  // The same replay on the virtual GPU, for the terminal. It is not stored, since each cell has its own.
  std::optional<std::string> virtual_command = {};
};

// A run with no cells yet, that describes this build and this machine.
Run new_run(const std::string& label, const std::optional<Shard>& shard);

// As run.json has it.
nlohmann::ordered_json to_json(const Cell& cell);

// The text of run.json.
std::string to_json_text(const Run& run);

// "it has no cells for garpn-dcn/fault fixed and 3 more", of an incomplete run.
std::string why_incomplete(const Run& run);

// The exit code: 1 if a cell failed or the run is incomplete, 77 if an implementation was skipped, else 0.
int exit_code(const Run& run);

}  // namespace recrash
