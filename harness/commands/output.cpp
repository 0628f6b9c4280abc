#include "harness/commands/output.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include "harness/base/bad_input.hpp"
#include "harness/base/process.hpp"
#include "harness/base/scratch_folder.hpp"
#include "harness/base/text.hpp"
#include "harness/report/closing_table.hpp"
#include "harness/report/dashboard/dashboard.hpp"
#include "harness/report/junit.hpp"
#include "harness/report/summary.hpp"

namespace recrash {
namespace {

namespace fs = std::filesystem;

// Two runs in one second each get their own.
Path new_results_folder() {
  const Path results = fs::current_path() / "results";
  require_writable_folder(results);
  const std::string time = fmt::format("{:%Y%m%d-%H%M%S}", fmt::gmtime(std::time(nullptr)));
  Path folder = results / time;
  for (int attempt = 2; !fs::create_directory(folder); ++attempt)
    folder = results / fmt::format("{}-{}", time, attempt);
  return folder;
}

Path folder_for(const OutputOptions& options, const std::vector<Path>& inputs) {
  if (options.junit) require_writable(*options.junit, inputs);
  return options.out ? *options.out : new_results_folder();
}

// Hours of cells are worth another try, on what is often another disk.
std::string save_elsewhere(const std::string& json) try {
  ScratchFolder spare;
  write_text(spare.path() / "run.json", json);
  return fmt::format("; it is in {} instead", spare.keep().string());
} catch (const std::exception&) {
  return "";
}

bool wants_colour() {
  Variables variables = inherited_variables();
  return isatty(STDOUT_FILENO) != 0 && variables["NO_COLOR"].empty() && variables["TERM"] != "dumb";
}

}  // namespace

Output::Output(const OutputOptions& options, const std::vector<Path>& inputs)
    : junit_(options.junit), folder_(folder_for(options, inputs)) {
  require_writable(folder_.run_file(), inputs);
  require_writable(folder_.page_file(), inputs);
  if (junit_) require_writable(*junit_, {folder_.run_file(), folder_.page_file()});
  label_ = options.label.value_or(fs::canonical(folder_.path()).filename());
}

void Output::checkpoint(const Run& run) {
  const auto start = std::chrono::steady_clock::now();
  if (start < next_checkpoint_) return;
  const std::string json = to_json_text(run);
  folder_.save(json);
  if (junit_) write_text(*junit_, to_junit(run));
  // Each save is of the whole run, so a large one is held to a twentieth of the time.
  const auto end = std::chrono::steady_clock::now();
  if (std::ssize(json) > 256_KiB) next_checkpoint_ = end + 20 * (end - start);
}

std::string Output::save(const Run& run, const std::string& json, std::set<std::string>& errors) {
  std::string saved;
  const auto note = [&](const Path& file) {
    saved += fmt::format("Saved {}\n", printable(as_typed_here(file).string()));
  };
  const auto write = [&](const Path& file, const std::string& text) {
    try {
      write_text(file, text);
      note(file);
    } catch (const BadInput& error) {
      errors.insert(error.what());
    }
  };
  try {
    folder_.save(json);
    note(folder_.run_file());
    write(folder_.page_file(), page_of_run(run));
  } catch (const BadInput& error) {
    errors.insert(error.what() + save_elsewhere(json));
  }
  if (junit_) write(*junit_, to_junit(run));
  return saved;
}

int Output::deliver(const Run& run, const std::string& json, std::set<std::string> errors) {
  // The files first, in case nobody is reading stdout; but the table even if the disk is full.
  const std::string saved = save(run, json, errors);
  fmt::print("\n{}{}{}", describe_findings(run.cells), closing_table(run, wants_colour()), saved);
  std::fflush(stdout);
  for (const std::string& error : errors) fmt::print(stderr, "recrash: {}\n", printable(error));
  return errors.empty() ? exit_code(run) : 2;
}

void replace_earlier_results(const OutputOptions& options, const Run& run) try {
  std::error_code absent;
  if (options.out && fs::is_regular_file(*options.out / "run.json", absent))
    RunFolder(*options.out).save(to_json_text(run));
  // The inputs are not known yet, so only a file that is plainly JUnit's is written over.
  if (options.junit && fs::is_regular_file(*options.junit, absent) &&
      read_text(*options.junit, 256_MiB).find("<testsuites") < 100)
    write_text(*options.junit, to_junit(run));
} catch (const BadInput& error) {
  fmt::print(stderr, "recrash: {}\n", printable(error.what()));
}

Path as_typed_here(const Path& path) {
  std::error_code unknown;
  const Path relative = path.lexically_relative(fs::current_path(unknown));
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

}  // namespace recrash
