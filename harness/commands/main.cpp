#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>
#include <span>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/interruption.hpp"
#include "harness/base/text.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/completion.hpp"
#include "harness/commands/examples.hpp"
#include "harness/runner/virtual/card.hpp"

namespace recrash {
namespace {

constexpr int kBadInput = 2;

// Takes `--name a,b` and `--name a --name b`, and leaves the words after it alone.
void add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values, const std::string& type,
              const std::string& help) {
  command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->type_name(type + ",...");
}

// CLI11 takes a word such as [a,b] for a list, though it may be a folder's name or another program's argument.
// These words get a NUL, which no argument can hold, and the commands' options drop it again. Last word first.
std::vector<std::string> with_brackets_kept(std::span<char*> arguments, std::initializer_list<CLI::App*> commands) {
  std::vector<std::string> words(arguments.rbegin(), arguments.rend());
  for (CLI::App* const command : commands) {
    if (words.empty() || words.back() != command->get_name()) continue;
    for (std::string& word : words) word.append(word.starts_with('[') ? 1 : 0, '\0');
    for (CLI::Option* const option : command->get_options())
      option->transform([](const std::string& word) { return word.substr(0, word.find('\0')); });
  }
  return words;
}

CLI::Option* add_output(CLI::App& command, OutputOptions& output, const std::string& out_help) {
  CLI::Option* const out = command.add_option("--out", output.out, out_help)->type_name("DIR");
  command.add_option("--label", output.label, "The run's name; by default its folder's");
  command.add_option("--junit", output.junit, "Also write the cells as JUnit XML")->type_name("FILE");
  command.add_flag_callback(
      "--no-source", [&] { output.source = false; }, "Keep no lines of source in the run or its page");
  return out;
}

// Each set_up function adds a command's options, and returns what runs it once they have been parsed.
using Action = std::function<int()>;

void add_cases(CLI::App& command, std::optional<Path>& cases) {
  command.add_option("--cases", cases, "A folder of cases, in place of ./cases and recrash's own")->type_name("DIR");
}

void add_execution_options(CLI::App& command, Request& request, double& timeout, const std::string& gpu_help) {
  command.add_option("target", request.targets, "CASE[/SCENARIO] by name or path, a folder of cases, or FIXTURE.h5")
      ->type_name("");
  add_list(command, "--impl", request.impls, "NAME",
           "original, fixed, mended or py:module:function; by default all but the last");
  command.add_flag("--impl-from-case", request.impl_from_case,
                   "Run the py: functions and upstream's releases that each case.toml names");
  command.add_option("--python", request.python, "The interpreter for a py: implementation; by default python3")
      ->type_name("PYTHON");
  add_list(command, "--gpu", request.gpus, "PROFILE", gpu_help);
  command.add_option("--timeout", timeout, "For each execution")->type_name("SECONDS")->capture_default_str();
  add_cases(command, request.cases);
}

void add_suppress(CLI::App& command, Suppressions& suppressions) {
  command
      .add_option_function<std::string>(
          "--suppress", [&](const std::string& file) { suppressions = Suppressions(file); },
          "Hide the races and unwritten reads of the kernels and lines that it lists")
      ->type_name("FILE");
}

void add_seed(CLI::App& command, std::optional<int64_t>& seed) {
  command.add_option("--seed", seed, "Shuffle the order of the virtual GPU's blocks and warps")->type_name("N");
}

void add_sanitizer(CLI::App& command, DeviceOptions& device, const std::string& what) {
  command.add_flag("--sanitizer", device.sanitizer, "Also run each " + what + " under compute-sanitizer, on a GPU");
  add_list(command, "--sanitizer-tools", device.sanitizer_tools, "NAME",
           "--sanitizer, with racecheck or initcheck after its memcheck");
  command.callback([&] { device.sanitizer = device.sanitizer || !device.sanitizer_tools.empty(); });
}

void add_device(CLI::App& command, DeviceOptions& device) {
  command.add_option("--device", device.name, "By default cuda:0 if it can be used, else host")
      ->type_name("auto|host|virtual|cuda[:N]");
  add_suppress(command, device.suppressions);
}

// What the options are parsed into.
struct CommandLine {
  std::optional<Path> cases;
  bool as_json = false;
  std::string target;
  std::vector<std::string> targets;
  ReplayOptions replay;
  std::vector<std::string> sizes;
  RunOptions run;
  std::optional<std::string> memory;
  std::vector<Path> runs;
  MergeOptions merge;
  Path page;
  CompareOptions compare;
  std::string memory_tolerance = "5%", time_tolerance = "25%";
  std::optional<std::string> memory_floor;
  FitOptions fit;
  ImportOptions import;
  ShrinkOptions shrink;
  TriageOptions triage;
  NewOptions new_case;
  extension::BuildRequest build;
  bool for_ctest = false;
  std::vector<std::string> program;
};

Action set_up_list(CLI::App& command, CommandLine& given) {
  command.add_flag("--json", given.as_json, "For scripts");
  add_cases(command, given.cases);
  command.add_option("target", given.targets, "Only these cases, by name or path")->type_name("");
  return [&] { return list(given.cases, given.targets, given.as_json); };
}

Action set_up_show(CLI::App& command, CommandLine& given) {
  command.add_option("target", given.target, "CASE by name or path, FIXTURE.h5, or a capture's folder")
      ->required()
      ->type_name("");
  add_cases(command, given.cases);
  return [&] { return show(given.cases, given.target); };
}

Action set_up_replay(CLI::App& command, CommandLine& given) {
  ReplayOptions& options = given.replay;
  command.add_flag("--all", options.request.all, "Every quick case of recrash's own, or of --cases");
  command.add_flag("--full", options.request.full, "Also the cases on request, the slow scenarios, and every profile");
  add_device(command, options.device);
  add_execution_options(command, options.request, options.device.timeout, "By default the scenario's own profiles");
  command
      .add_option_function<std::string>(
          "--upstream", [&](const std::string& text) { options.request.upstream = parse_release(text); },
          "Take the originals of this package from another of its releases")
      ->type_name("PACKAGE==VERSION");
  add_list(command, "--memory", given.sizes, "SIZE", "Memory limits, such as 8GiB; by default each profile's own");
  add_output(command, options.output, "Where run.json and report.html go; by default a new folder in results/");
  command.add_flag("--snapshots", options.snapshots, "Also save each cell's trace for PyTorch's memory viewer");
  command.add_option("--repeat", options.repeat, "Run each cell N times, and count its outcomes")->type_name("N");
  add_seed(command, options.device.seed);
  command.add_flag("--require-gpu", options.device.require_gpu,
                   "Fail, and not skip, without a GPU, driver or sanitizer");
  add_sanitizer(command, options.device, "cell");
  command
      .add_option("-j,--jobs", options.jobs,
                  "Host executions at once; by default 1, or with --all as cores and RAM allow")
      ->check(CLI::Range(1, 1024))
      ->type_name("N");
  command.add_option("--shard", options.shard, "Run only part I of N, counting from 1")->type_name("I/N");
  return [&] {
    for (const std::string& size : given.sizes) options.request.memory.push_back(parse_size(size));
    return replay(options);
  };
}

Action set_up_run(CLI::App& command, CommandLine& given) {
  RunOptions& options = given.run;
  command.add_option("command", options.command, "After --, the program and its arguments")->required()->type_name("");
  command.add_option("--gpu", options.gpu, "The card")->type_name("PROFILE")->capture_default_str();
  command.add_option("--memory", given.memory, "Each card's memory; by default the profile's own")->type_name("SIZE");
  command.add_option("--gpus", options.gpus, "How many cards")->check(CLI::Range(1, 16))->type_name("N");
  add_list(command, "--checks", options.checks, "NAME", "bounds, sync, unwritten or race; by default all");
  add_suppress(command, options.suppressions);
  command.add_option("--repeat", options.repeat, "Try up to N schedules, until one fails")->type_name("N");
  add_seed(command, options.seed);
  command.add_option("--cases", options.cases, "A folder of cases, for the profiles in its gpus.toml")
      ->type_name("DIR");
  add_output(command, options.output, "Where run.json and report.html go; by default nothing is saved");
  command.positionals_at_end();
  return [&] {
    if (given.memory) options.memory = parse_size(*given.memory);
    return run_on_virtual_gpu(options);
  };
}

Action set_up_merge(CLI::App& command, CommandLine& given) {
  MergeOptions& options = given.merge;
  command.add_option("run", options.runs, "A run's folder, its run.json, or a folder of runs")
      ->required()
      ->type_name("");
  add_output(command, options.output, "Where the merged run goes")->required();
  command.add_flag("--allow-repeats", options.allow_repeats, "Of a cell that is in several runs, keep the worst");
  return [&] { return merge(options); };
}

Action set_up_report(CLI::App& command, CommandLine& given) {
  command.add_option("run", given.runs, "A run's folder, or its run.json; oldest first")->required()->type_name("");
  command.add_option("-o,--out", given.page, "The page to write")->required()->type_name("PAGE.html");
  return [&] { return report(given.runs, given.page); };
}

Action set_up_compare(CLI::App& command, CommandLine& given) {
  CompareOptions& options = given.compare;
  command.add_option("base", options.base, "The earlier run's folder, or its run.json")->required()->type_name("");
  command.add_option("new", options.now, "The later run's")->required()->type_name("");
  command.add_option("--html", options.html, "Also write a page, with the curves overlaid")->type_name("PAGE");
  command.add_option("--markdown", options.markdown, "Also write Markdown, for a pull request")->type_name("FILE");
  command.add_option("--memory-tolerance", given.memory_tolerance, "How far a peak may move")
      ->type_name("PERCENT")
      ->capture_default_str();
  command.add_option("--memory-floor", given.memory_floor, "A peak may always move by this much")->type_name("SIZE");
  command.add_option("--time-tolerance", given.time_tolerance, "How far an op's time may move before it is reported")
      ->type_name("PERCENT")
      ->capture_default_str();
  command.add_flag("--gate-time", options.rules.gate_time, "Count slower as a regression");
  command.add_flag("--across-machines", options.rules.across_machines, "Compare times from different machines");
  command.add_flag("--across-gpus", options.rules.across_gpus, "Compare cells from different GPUs, devices or limits");
  return [&] {
    options.rules.memory_tolerance = parse_percentage("--memory-tolerance", given.memory_tolerance);
    options.rules.time_tolerance = parse_percentage("--time-tolerance", given.time_tolerance);
    if (given.memory_floor && *given.memory_floor != "0") options.rules.memory_floor = parse_size(*given.memory_floor);
    return compare(options);
  };
}

Action set_up_fit(CLI::App& command, CommandLine& given) {
  FitOptions& options = given.fit;
  add_execution_options(command, options.request, options.timeout,
                        "By default every profile, or for a command a100-80g");
  command.get_option("target")->required()->description(
      "CASE[/SCENARIO], FIXTURE.h5, or after -- a command that holds {batch}");
  command
      .add_option("--max-batch", options.max_batch,
                  "The largest batch to run; for a scenario, by default one above its own")
      ->type_name("N");
  command.add_option("--steps", options.steps, "Stop a command after this many of its optimiser's steps; by default 3")
      ->check(CLI::Range(0, 1'000'000))
      ->type_name("N");
  command.add_flag("--json", options.as_json, "For scripts");
  return [&] { return RECRASH_FROM_PART("search", fit_batches)(options); };
}

Action set_up_import(CLI::App& command, CommandLine& given) {
  ImportOptions& options = given.import;
  command.add_option("source", options.sources, "A capture's folder; or .pt, .npz, .npy, .safetensors, spconv's files")
      ->required()
      ->type_name("");
  command.add_option("-o,--out", options.out, "The fixture to write")->required()->type_name("FIXTURE.h5");
  command.add_option("--op", options.op, "A built-in op, or any label for your own")->type_name("OP");
  command.add_option("--param", options.params, "An argument that is not a tensor")
      ->allow_extra_args(false)
      ->type_name("NAME=JSON");
  command.add_option("--take", options.take, "Which of the things found is the argument NAME, or expected/NAME")
      ->allow_extra_args(false)
      ->type_name("NAME=FOUND");
  command.add_option("--call", options.call, "Which captured call, such as rank0/17; by default the one that died")
      ->type_name("CALL");
  return [&] { return RECRASH_FROM_PART("import", import_fixture)(options); };
}

Action set_up_shrink(CLI::App& command, CommandLine& given) {
  ShrinkOptions& options = given.shrink;
  add_execution_options(command, options.request, options.device.timeout, "By default the scenario's own profiles");
  command.get_option("target")->required();
  command.get_option("--impl")->description("The one that fails; by default original")->type_name("NAME");
  command.add_option("-o,--out", options.out, "The fixture to write")->required()->type_name("SMALLER.h5");
  command.add_option("--passing", options.passing, "Also write the nearest input that passes")->type_name("FILE");
  add_device(command, options.device);
  add_list(command, "--memory", given.sizes, "SIZE", "A memory limit; by default the profile's own");
  add_seed(command, options.device.seed);
  add_sanitizer(command, options.device, "trial");
  command.add_option("--time-limit", options.time_limit, "For the whole search")
      ->type_name("SECONDS")
      ->capture_default_str();
  return [&] {
    for (const std::string& size : given.sizes) options.request.memory.push_back(parse_size(size));
    return RECRASH_FROM_PART("search", shrink_fixture)(options);
  };
}

Action set_up_triage(CLI::App& command, CommandLine& given) {
  TriageOptions& options = given.triage;
  command.add_option("capture", options.capture, "A capture's folder")->required()->type_name("");
  command.add_option("--python", options.python, "The interpreter; by default the job's own")->type_name("PYTHON");
  add_device(command, options.device);
  command.get_option("--device")->description("By default host for CPU tensors, and else cuda:0 or virtual");
  add_sanitizer(command, options.device, "call");
  add_output(command, options.output, "Where guilty.h5 and its run go; by default a new folder in results/");
  command.add_option("--timeout", options.device.timeout, "For each call")->type_name("SECONDS")->capture_default_str();
  command.add_option("--time-limit", options.time_limit, "For shrinking")->type_name("SECONDS")->capture_default_str();
  return [&] { return RECRASH_FROM_PART("triage", triage_capture)(options); };
}

Action set_up_new(CLI::App& command, CommandLine& given) {
  NewOptions& options = given.new_case;
  command.add_option("name", options.name, "The case's name")->required()->type_name("");
  command.add_option("fixture", options.fixture, "FIXTURE.h5, which is copied")->required()->type_name("");
  command.add_option("--cases", options.cases, "Your folder of cases; by default cases")->type_name("DIR");
  command.add_option("--title", options.title, "One line on the crash");
  add_list(command, "--impl", options.impls, "py:MODULE:FUNCTION", "Your own; by default the one that was captured");
  add_list(command, "--expect", options.expect, "[IMPL=]OUTCOME", "What your functions must give; by default ok");
  command.add_option("--memory", given.memory, "A memory limit for the case")->type_name("SIZE");
  add_device(command, options.device);
  return [&] {
    if (given.memory) options.memory = parse_size(*given.memory);
    return new_case(options);
  };
}

Action set_up_build(CLI::App& command, CommandLine& given) {
  extension::BuildRequest& request = given.build;
  command.add_option("source", request.sources, "The extension's .cu and .cpp files")->required()->type_name("");
  command.add_option("--name", request.name, "What Python imports it as")->required()->type_name("MODULE");
  command.add_option("--out", request.out, "The folder to put on PYTHONPATH")->required()->type_name("DIR");
  command.add_option("-I", request.includes, "A folder of headers")->allow_extra_args(false)->type_name("DIR");
  command.add_option("-D", request.defines, "A macro")->allow_extra_args(false)->type_name("NAME[=VALUE]");
  command.add_option("--std", request.standard, "The C++ standard")
      ->check(CLI::IsMember({"c++17", "c++20"}))
      ->capture_default_str();
  command.add_option("-j,--jobs", request.jobs, "Files to compile at once; by default as cores and RAM allow")
      ->check(CLI::Range(1, 1024))
      ->type_name("N");
  command.add_flag("--unchecked", request.unchecked, "Leave the checks out, to see what they cost");
  return [&] { return RECRASH_FROM_PART("build", build_extension)(request); };
}

Action set_up_gpus(CLI::App& command, CommandLine& given) {
  CLI::Option* const resources = command.add_flag("--ctest", given.for_ctest, "As a resource file for ctest");
  command.add_option("command", given.program, "After --, a command to run on only the GPUs that ctest gave")
      ->excludes(resources)
      ->type_name("");
  return [&] { return gpus(given.for_ctest, given.program); };
}

Action set_up_doctor(CLI::App& /*command*/, CommandLine& /*given*/) { return doctor; }

Action set_up_completion(CLI::App& command, CommandLine& given) {
  command.add_option("shell", given.target)->required()->check(CLI::IsMember({"bash", "zsh"}));
  return [&] {
    std::cout << completion_script(given.target);
    return 0;
  };
}

int run(int argc, char** argv) {
  CLI::App app(
      "Replays a CUDA crash from a tensor fixture: the fault in the original op, and its absence in the fixed one.",
      "recrash");
  app.set_version_flag("--version", "recrash " + installation::version());
  app.footer(examples_of(""));
  app.require_subcommand(0, 1);
  CommandLine given;
  std::map<std::string, Action> actions;
  const auto add = [&](const char* name, const char* help, Action (*set_up)(CLI::App&, CommandLine&)) {
    CLI::App* const command = app.add_subcommand(name, help);
    command->footer(examples_of(name));
    actions[name] = set_up(*command, given);
    return command;
  };
  add("list", "List the cases, their scenarios, and the profiles", set_up_list);
  add("show", "Describe a case or a fixture, or list a capture's calls", set_up_show);
  add("replay", "Run the original and the fixed op, and record what happens", set_up_replay);
  CLI::App* const running = add("run", "Run any command on a virtual GPU, and check its kernels", set_up_run);
  CLI::App* const merging = add("merge", "Make one run of all the shards of a replay, or of other runs", set_up_merge);
  CLI::App* const reporting = add("report", "Write a dashboard of one run, or of several", set_up_report);
  add("compare", "Say what changed between two runs, and fail on a regression", set_up_compare);
  CLI::App* const fitting =
      add("fit", "Find the memory that an op or a training step needs, and the largest batch", set_up_fit);
  app.add_subcommand("capture", "Run a training script, and keep its ops' last calls for when it crashes");
  add("triage", "Replay a capture's calls, and name the one that is guilty", set_up_triage);
  CLI::App* const importing = add("import", "Make a fixture of a capture, or of saved tensors", set_up_import);
  add("shrink", "Cut a failing fixture down while its fault stays the same", set_up_shrink);
  add("new", "Start a case of your own from a fixture", set_up_new);
  CLI::App* const building = add("build", "Compile a PyTorch CUDA extension for the host device", set_up_build);
  CLI::App* const finding = add("gpus", "List the GPUs that can be used", set_up_gpus);
  add("doctor", "Say what recrash has found on this machine, and what is missing", set_up_doctor);
  add("completion", "Print a script that makes a shell complete recrash's words", set_up_completion);

  if (argc > 1 && argv[1] == kCompleteCommand) {
    for (const std::string& word : completions(app, {argv + 2, argv + argc})) std::cout << word << '\n';
    return 0;
  }
  if (argc == 5 && argv[1] == std::string_view(kBuildAtenCommand)) return build_aten(argv[2], argv[3], argv[4]);
  actions["capture"] = [&] { return capture({argv + 2, argv + argc}); };
  if (argc > 1 && argv[1][0] != '-' && !actions.contains(argv[1]))
    throw BadInput("{}", unknown_name("command", argv[1], names_in(actions)));
  if (argc > 1 && argv[1] == std::string_view("capture")) return actions.at("capture")();  // its words are the script's
  try {
    app.parse(with_brackets_kept({argv + 1, argv + argc},
                                 {running, merging, reporting, fitting, importing, building, finding}));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw BadInput("{}; see --help", error.what());
  }
  if (!app.get_subcommands().empty()) return actions.at(app.get_subcommands().front()->get_name())();
  std::cerr << app.help();
  return kBadInput;
}

}  // namespace
}  // namespace recrash

int main(int argc, char** argv) {
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, no worker could be waited for
  std::signal(SIGXFSZ, SIG_IGN);  // a write past `ulimit -f` then fails as on a full disk
  recrash::handle_interruptions();
  int code = recrash::kBadInput;
  try {
    code = recrash::run(argc, argv);
  } catch (const recrash::Interrupted&) {
    std::cerr << "\nrecrash: interrupted\n";
  } catch (const std::exception& error) {
    std::cerr << "recrash: " << recrash::printable(error.what()) << '\n';
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    std::perror("recrash: cannot write to standard output");
    code = recrash::kBadInput;
  }
  recrash::end_if_interrupted();
  return code;
}
