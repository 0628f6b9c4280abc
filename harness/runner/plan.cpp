#include "harness/runner/plan.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"
#include "harness/fixture/check_call.hpp"
#include "harness/fixture/users_call.hpp"
#include "harness/runner/interpreter.hpp"
#include "harness/runner/upstream/choice.hpp"

namespace recrash {
namespace {

namespace fs = std::filesystem;

template <class T, class Key = std::identity>
std::vector<T> without_repeats(const std::vector<T>& items, Key key = {}) {
  std::vector<T> kept;
  std::set<std::remove_cvref_t<std::invoke_result_t<Key, const T&>>> seen;
  for (const T& item : items) {
    if (seen.insert(std::invoke(key, item)).second) kept.push_back(item);
  }
  return kept;
}

// Null if a bare fixture's op has none.
const Op::Original* original_for(const Case& owner, const Scenario& scenario, const Fixture& fixture) {
  const auto& originals = find_op(fixture.op)->originals;
  auto original = std::ranges::find(originals, owner.original.value_or(fixture.original), &Op::Original::name);
  if (!owner.original && original == originals.end()) original = originals.begin();
  if (original != originals.end()) return &*original;
  if (owner.file == scenario.fixture) return nullptr;
  throw BadInput("{}: scenario {} expects an original, but {}", owner.file.string(), scenario.name,
                 originals.empty() ? fixture.op + " has none"
                                   : "it names an " + unknown_name("original of " + fixture.op,
                                                                   owner.original.value_or(""), names_in(originals)));
}

// Unless the scenario names it, a user's implementation should end as the fixed op does, or else as mended does.
Expectation users_expectation(const Scenario& scenario, const std::string& impl) {
  Expectation otherwise{impl};
  for (const Expectation& expectation : scenario.expectations) {
    if (expectation.impl == impl) return expectation;
    const bool has_fixed = std::ranges::count(scenario.expectations, "fixed", &Expectation::impl) > 0;
    if (expectation.impl != (has_fixed ? "fixed" : kMended)) continue;
    otherwise.outcome = expectation.outcome;
    if (expectation.on_virtual)
      otherwise.on_virtual = std::make_shared<const Expectation>(Expectation{impl, expectation.on_virtual->outcome});
  }
  return otherwise;
}

Subject subject_of(const Case& owner, const Scenario& scenario, const Fixture& fixture) {
  constexpr std::size_t kMostInputs = 50;
  Subject subject{owner.title, owner.report, owner.file == scenario.fixture};
  for (const auto& [name, tensor] : fixture.inputs | std::views::take(kMostInputs))
    subject.inputs[name] = fmt::format("{} {}", to_text(tensor.shape), info(tensor.dtype).name);
  subject.call_site = read_users_call(fixture).callers;
  return subject;
}

class Planner {
 public:
  explicit Planner(const Request& request) : request_(request), cases_(request.cases) {
    std::ranges::for_each(request.impls, check_implementation);
    if (request.python && !request.impl_from_case && std::ranges::none_of(request.impls, is_users))
      throw BadInput("--python is for an --impl py:module:function, or for --impl-from-case");
  }

  std::vector<Task> plan() {
    if (request_.all) {
      for (const SelectedCase& selected : cases_.all()) {
        if (request_.full || !selected.found.on_request)
          add_case(selected, request_.full || std::ranges::count(request_.impls, kMended) > 0);
      }
    }
    for (const std::string& target : request_.targets) {
      std::error_code absent;
      if (cases_.names_a_fixture(target)) files_by_stem_[Path(target).stem()].insert(fs::canonical(target, absent));
    }
    for (const std::string& target : request_.targets) {
      const std::size_t before = asked_for_;
      if (cases_.names_a_fixture(target)) {
        add_fixture(target);
      } else {
        for (const SelectedCase& selected : cases_.select(target)) add_case(selected);
      }
      if (asked_for_ == before && request_.targets.size() > 1)
        fmt::print(stderr, "recrash: {} is left out: it is slow, or lacks that implementation\n", printable(target));
    }
    const auto is_moved = [&](const Task& task) {
      return task.upstream && task.upstream->name.package == request_.upstream->package &&
             task.expectation.impl != kMended;
    };
    if (request_.upstream && std::ranges::none_of(tasks_, is_moved)) {
      throw BadInput("--upstream replaces an original that is fetched from {}, but this replay runs no such original",
                     request_.upstream->package);
    }
    for (const std::string& impl : request_.impls) {
      if (!tasks_.empty() &&
          std::ranges::none_of(tasks_, [&](const Task& task) { return task.expectation.impl == impl; }))
        fmt::print(stderr, "recrash: no scenario here has the implementation {}\n", printable(impl));
    }
    return tasks_;
  }

 private:
  void add_case(const SelectedCase& selected, bool with_mended = true) {
    const Case& found = selected.found;
    const Path& earlier = case_files_.emplace(found.name, found.file).first->second;
    if (!equivalent(earlier, found.file))
      throw BadInput("one run cannot hold two cases named {}: {} and {}", found.name, earlier.string(),
                     found.file.string());
    for (const Scenario& scenario : found.scenarios) {
      if (request_.full || !scenario.slow || selected.by_scenario)
        add_scenario(found, scenario, selected.address + "/" + scenario.name, with_mended);
    }
  }

  void add_fixture(const Path& file) {
    require_readable(file);
    const Case bare{file.stem(), "", "", "unknown", std::nullopt, file, {}, cases_.profiles()};
    Scenario scenario;
    scenario.fixture = file;
    scenario.gpus = {bare.profiles->named(kDefaultProfile)};
    // Files that share a stem are told apart by their paths.
    scenario.name = files_by_stem_[file.stem()].size() > 1 ? file.lexically_normal().string() : "fixture";
    for (const std::string& impl : kImplementations) scenario.expectations.push_back({impl});
    add_scenario(bare, scenario, file.string().starts_with('-') ? "./" + file.string() : file.string());
  }

  [[nodiscard]] std::vector<Profile> gpus_for(const Case& owner, const Scenario& scenario) const {
    std::vector<Profile> gpus;
    gpus.reserve(request_.gpus.size());
    for (const std::string& name : request_.gpus) gpus.push_back(owner.profiles->named(name));
    if (gpus.empty()) gpus = request_.full || request_.every_profile ? owner.profiles->all() : scenario.gpus;
    return without_repeats(gpus, &Profile::name);
  }

  // What a case file names is never run for that reason alone.
  [[nodiscard]] std::vector<std::string> users_functions(const Scenario& scenario) const {
    std::vector<std::string> impls = request_.impls;
    for (const Expectation& expectation : scenario.expectations) {
      if (request_.impl_from_case) impls.push_back(expectation.impl);
    }
    std::erase_if(impls, std::not_fn(is_users));
    return impls;
  }

  [[nodiscard]] bool is_asked_for(const std::string& impl) const {
    return request_.impls.empty() || std::ranges::count(request_.impls, impl) > 0;
  }

  void add(Task task) {
    ++asked_for_;
    if (planned_.insert({task.case_name, task.scenario, task.expectation.impl}).second)
      tasks_.push_back(std::move(task));
  }

  // `task` has its expectation, which is for original, fixed or mended.
  void add_named(Task task, const Case& owner, const Scenario& scenario) {
    const Op* const op = find_op(task.fixture.op);
    const std::string impl = task.expectation.impl;
    if (impl == "fixed") {
      if (op != nullptr && !op->has_fixed && owner.file != scenario.fixture) {
        throw BadInput("{}: scenario {} expects a fixed op, but {} has none", owner.file.string(), scenario.name,
                       op->name);
      }
      task.provenance = "recrash's " + task.fixture.op;
      if (op != nullptr && op->has_fixed && is_asked_for(impl)) add(task);
      return;
    }
    const Op::Original* const original =
        op != nullptr && !owner.upstream ? original_for(owner, scenario, task.fixture) : nullptr;
    if (original == nullptr && !owner.upstream) return;
    if (original != nullptr) std::tie(task.original, task.provenance) = std::tie(original->name, original->provenance);
    if (choose_release(task, request_, owner, scenario, original) && is_asked_for(impl)) add(task);
  }

  // `with_mended` is false where a second release would be built that nobody named.
  void add_scenario(const Case& owner, const Scenario& scenario, const std::string& target, bool with_mended = true) {
    const std::vector<Profile> gpus = gpus_for(owner, scenario);
    const std::vector<std::string> functions = users_functions(scenario);
    if (!functions.empty() && python_.empty()) python_ = find_interpreter(request_.python);
    const Fixture fixture = Fixture::open_untrusted(scenario.fixture);
    const bool built_in = find_op(fixture.op) != nullptr;
    if (built_in) check_call(fixture);
    const Subject subject = subject_of(owner, scenario, fixture);
    const auto task_for = [&](const Expectation& expectation, const std::string& provenance = "") {
      Task task{owner.name,
                scenario.name,
                target,
                fixture,
                "",
                provenance,
                expectation,
                gpus,
                without_repeats(request_.memory.empty() ? scenario.memory : request_.memory),
                scenario.resident,
                is_users(expectation.impl) ? python_ : "",
                request_.full,
                std::nullopt,
                subject};
      if (request_.other_profiles) task.profiles = owner.profiles;
      return task;
    };
    const bool has_named = built_in || owner.upstream;
    if (!has_named && functions.empty()) {
      const std::string impl = missing_implementation(fixture, scenario);
      Task task = task_for(users_expectation(scenario, impl), "your own code");
      task.left_out = {Outcome::skipped, "its op runs only with --impl " + shell_word(impl)};
      if (is_asked_for(impl) || request_.impl_from_case) add(task);
    }
    for (const Expectation& expectation : scenario.expectations) {
      if (!is_users(expectation.impl)) {
        if (with_mended || expectation.impl != kMended) add_named(task_for(expectation), owner, scenario);
      } else if (has_named && request_.impls.empty() && functions.empty()) {
        fmt::print(stderr, "recrash: {} of {} is not run without --impl-from-case\n", printable(expectation.impl),
                   printable(target));
      }
    }
    for (const std::string& impl : functions)
      add(task_for(users_expectation(scenario, impl), "your own code, in " + python_));
  }

  // What --all would have to be given, to run a user's op.
  [[nodiscard]] std::string missing_implementation(const Fixture& fixture, const Scenario& scenario) const {
    const std::string function = read_users_call(fixture).function;
    const bool named = is_users(scenario.expectations.back().impl);
    const std::string impl =
        named ? scenario.expectations.back().impl : "py:" + (function.empty() ? "module:function" : function);
    const std::string option = fmt::format("--impl {}{}", shell_word(impl), named ? ", or --impl-from-case" : "");
    if (request_.all) {
      fmt::print(stderr, "recrash: {}\n",
                 printable(fmt::format("{} is left out: its op needs {}", fixture.path.string(), option)));
      return impl;
    }
    if (named)
      throw BadInput("{}: its op is your own code, which runs only if you ask: give {}", fixture.path.string(), option);
    throw BadInput("{}: {}. If it is your own, give {}", fixture.path.string(),
                   unknown_name("op", fixture.op, built_in_ops()), option);
  }

  const Request& request_;
  CaseLibrary cases_;
  std::string python_;  // empty until a user's implementation is asked for
  std::map<std::string, Path> case_files_;
  std::map<Path, std::set<Path>> files_by_stem_;
  std::set<std::vector<std::string>> planned_;
  std::vector<Task> tasks_;
  std::size_t asked_for_ = 0;  // tasks, with their repeats
};

}  // namespace

std::vector<Task> make_plan(const Request& request) { return Planner(request).plan(); }

}  // namespace recrash
