// Where a command's run goes: to run.json, its dashboard and JUnit's file, and to the terminal.
#pragma once

#include <chrono>
#include <set>

#include "harness/model/run.hpp"
#include "harness/model/run_folder.hpp"

namespace recrash {

struct OutputOptions {
  std::optional<Path> out, junit;
  std::optional<std::string> label;
  bool source = true;  // the run keeps the lines around each fault
};

class Output {
 public:
  // Makes the folders. Throws BadInput now, before any work, if a file cannot be written or is one of `inputs`.
  Output(const OutputOptions& options, const std::vector<Path>& inputs);

  [[nodiscard]] const Path& folder() const { return folder_.path(); }
  [[nodiscard]] const std::string& label() const { return label_; }

  // Saves a run that is still going, in case this process is killed. Throws BadInput.
  void checkpoint(const Run& run);

  // Writes the files, and returns a line for each. What could not be written is added to `errors`.
  std::string save(const Run& run, const std::string& json, std::set<std::string>& errors);

  // Saves the run and prints it, and returns the exit code. `errors` are printed last, and make it 2.
  [[nodiscard]] int deliver(const Run& run, const std::string& json, std::set<std::string> errors);

 private:
  std::optional<Path> junit_;
  RunFolder folder_;
  std::chrono::steady_clock::time_point next_checkpoint_;
  std::string label_;
};

// For a command that ends before it has an Output. Results that an earlier one left in its place would pass for its
// own.
void replace_earlier_results(const OutputOptions& options, const Run& run);

// Shorter, where the file lies below the current folder.
Path as_typed_here(const Path& path);

}  // namespace recrash
