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

// Unless the scenario names it, a user's implementation should end as the fixed op does.
Expectation users_expectation(const Scenario& scenario, const std::string& impl) {
  Expectation otherwise{impl};
  for (const Expectation& expectation : scenario.expectations) {
    if (expectation.impl == impl) return expectation;
    if (expectation.impl != "fixed") continue;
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
      for (const SelectedCase& selected : cases_.all()) add_case(selected);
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
    return tasks_;
  }

 private:
  void add_case(const SelectedCase& selected) {
    const Case& found = selected.found;
    const Path& earlier = case_files_.emplace(found.name, found.file).first->second;
    if (!equivalent(earlier, found.file))
      throw BadInput("one run cannot hold two cases named {}: {} and {}", found.name, earlier.string(),
                     found.file.string());
    for (const Scenario& scenario : found.scenarios) {
      if (request_.full || !scenario.slow || selected.by_scenario)
        add_scenario(found, scenario, selected.address + "/" + scenario.name);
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

  void add_scenario(const Case& owner, const Scenario& scenario, const std::string& target) {
    const std::vector<Profile> gpus = gpus_for(owner, scenario);
    const std::vector<std::string> functions = users_functions(scenario);
    if (!functions.empty() && python_.empty()) python_ = find_interpreter(request_.python);
    const Fixture fixture = Fixture::open_untrusted(scenario.fixture);
    const Op* const op = find_op(fixture.op);
    if (op != nullptr) check_call(fixture);
    const Subject subject = subject_of(owner, scenario, fixture);
    const auto add = [&](const Expectation& expectation, const std::string& original, const std::string& provenance,
                         const std::optional<std::string>& left_out = {}) {
      const std::string& impl = expectation.impl;
      const bool asked_for = request_.impls.empty() || std::ranges::count(request_.impls, impl) > 0 ||
                             std::ranges::count(functions, impl) > 0 || (left_out && request_.impl_from_case);
      asked_for_ += asked_for ? 1 : 0;
      if (!asked_for || !planned_.insert({owner.name, scenario.name, impl}).second) return;
      tasks_.push_back({owner.name, scenario.name, target, fixture, original, provenance, expectation, gpus,
                        without_repeats(request_.memory.empty() ? scenario.memory : request_.memory), scenario.resident,
                        is_users(impl) ? python_ : "", request_.full, left_out, subject});
      if (request_.other_profiles) tasks_.back().profiles = owner.profiles;
    };
    if (op == nullptr && functions.empty()) {
      const std::string impl = missing_implementation(fixture, scenario);
      add(users_expectation(scenario, impl), "", "your own code", "its op runs only with --impl " + shell_word(impl));
    }
    for (const Expectation& expectation : op != nullptr ? scenario.expectations : std::vector<Expectation>()) {
      if (expectation.impl == "fixed" && op->has_fixed) add(expectation, "", "recrash's " + fixture.op);
      if (expectation.impl == "fixed" && !op->has_fixed && owner.file != scenario.fixture) {
        throw BadInput("{}: scenario {} expects a fixed op, but {} has none", owner.file.string(), scenario.name,
                       op->name);
      }
      if (expectation.impl != "original") continue;
      if (const auto* const original = original_for(owner, scenario, fixture))
        add(expectation, original->name, original->provenance);
    }
    for (const Expectation& expectation : scenario.expectations) {
      if (op != nullptr && is_users(expectation.impl) && request_.impls.empty() && functions.empty())
        fmt::print(stderr, "recrash: {} of {} is not run without --impl-from-case\n", printable(expectation.impl),
                   printable(target));
    }
    for (const std::string& impl : functions)
      add(users_expectation(scenario, impl), "", "your own code, in " + python_);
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
