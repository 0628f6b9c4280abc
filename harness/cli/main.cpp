#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>

#include "harness/cli/commands.hpp"
#include "harness/support/bad_input.hpp"
#include "harness/support/installation.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

constexpr int kBadInput = 2;

// Takes `--name a,b` and `--name a --name b`, and leaves the words after it alone.
void add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values, const std::string& type,
              const std::string& help) {
  command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->type_name(type + ",...");
}

CLI::App* add_replay(CLI::App& app, ReplayOptions& options, std::vector<std::string>& sizes) {
  CLI::App* const command = app.add_subcommand("replay", "Run the original and the fixed op, and record what happens");
  Request& request = options.request;
  command->add_option("target", request.targets, "CASE, CASE/SCENARIO or FIXTURE.h5")->type_name("");
  command->add_flag("--all", request.all, "Every case");
  command->add_flag("--full", request.full, "Also the scenarios marked slow, and every profile");
  add_list(*command, "--impl", request.impls, "NAME", "original, fixed; by default both");
  command->add_option("--device", options.device, "By default cuda:0 if it can be used, else host")
      ->type_name("auto|host|cuda[:N]");
  add_list(*command, "--gpu", request.gpus, "PROFILE", "By default the scenario's own profiles");
  add_list(*command, "--memory", sizes, "SIZE", "Memory limits, such as 8GiB; by default each profile's own");
  command->add_option("--out", options.out, "Where run.json goes; by default a new folder in results/")
      ->type_name("DIR");
  command->add_option("--label", options.label, "The run's name; by default its folder's");
  command->add_option("--timeout", options.timeout, "For each execution")->type_name("SECONDS")->capture_default_str();
  return command;
}

int run(int argc, char** argv) {
  CLI::App app(
      "Replays a CUDA crash from a tensor fixture: the fault in the original op, and its absence in the fixed one.",
      "recrash");
  app.set_version_flag("--version", "recrash " + installation::version());
  app.require_subcommand(0, 1);
  bool as_json = false;
  std::string target;
  ReplayOptions options;
  std::vector<std::string> sizes;
  CLI::App* const listing = app.add_subcommand("list", "List the cases, their scenarios, and the profiles");
  listing->add_flag("--json", as_json, "For scripts");
  CLI::App* const showing = app.add_subcommand("show", "Describe a case or a fixture");
  showing->add_option("target", target, "CASE or FIXTURE.h5")->required()->type_name("");
  CLI::App* const replaying = add_replay(app, options, sizes);
  std::optional<Path>& cases = options.request.cases;
  for (CLI::App* const command : {listing, showing, replaying}) {
    command->add_option("--cases", cases, "A folder of cases, in place of recrash's own")->type_name("DIR");
  }

  if (argc > 1 && argv[1][0] != '-' && app.get_subcommand_no_throw(argv[1]) == nullptr) {
    throw BadInput("{}", unknown_name("command", argv[1], {"list", "show", "replay"}));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw BadInput("{}; see --help", error.what());
  }
  if (listing->parsed()) return list(cases, as_json);
  if (showing->parsed()) return show(cases, target);
  if (!replaying->parsed()) {
    std::cerr << app.help();
    return kBadInput;
  }
  for (const std::string& size : sizes) options.request.memory.push_back(parse_size(size));
  return replay(options);
}

}  // namespace
}  // namespace recrash

int main(int argc, char** argv) try {
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, no worker could be waited for
  return recrash::run(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "recrash: " << recrash::printable(error.what()) << '\n';
  return recrash::kBadInput;
}
