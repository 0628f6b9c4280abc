#include "harness/runner/plan.hpp"

#include <algorithm>

#include "harness/fixture/signature.hpp"
#include "harness/support/bad_input.hpp"
#include "harness/support/installation.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

namespace fs = std::filesystem;

template <class T, class Key = std::identity>
std::vector<T> without_repeats(const std::vector<T>& items, Key key = {}) {
  std::vector<T> kept;
  for (const T& item : items) {
    if (std::ranges::count(kept, std::invoke(key, item), key) == 0) kept.push_back(item);
  }
  return kept;
}

class Planner {
 public:
  explicit Planner(const Request& request) : request_(request), cases_(open_cases(request.cases)) {
    for (const std::string& impl : request.impls) {
      if (std::ranges::count(kImplementations, impl) == 0)
        throw BadInput("{}", unknown_name("implementation", impl, kImplementations));
    }
    for (const std::string& name : request.gpus) gpus_.push_back(cases_.profiles().named(name));
    if (gpus_.empty() && request.full) gpus_ = cases_.profiles().all();
  }

  std::vector<Task> plan() {
    if (request_.all) {
      for (const std::string& name : cases_.names()) add_case(name);
    }
    for (const std::string& target : request_.targets) {
      names_a_fixture(target, cases_) ? add_fixture(target) : add_case(target);
    }
    return tasks_;
  }

 private:
  void add_case(const std::string& target) {
    const Case loaded = select_scenarios(cases_, target);
    for (const Scenario& scenario : loaded.scenarios) {
      const std::string address = loaded.name + "/" + scenario.name;
      if (request_.full || !scenario.slow || target == address) add_scenario(loaded, scenario, address);
    }
  }

  void add_fixture(const Path& file) {
    require_readable(file);
    Case bare{file.stem(), "", "", "unknown", std::nullopt, file, {}};
    Scenario scenario;
    scenario.fixture = file;
    scenario.gpus = {cases_.profiles().named(kDefaultProfile)};
    // Files that share a stem are told apart by their paths.
    const auto clashes = [&](const std::string& other) {
      std::error_code absent;
      return names_a_fixture(other, cases_) && Path(other).stem() == file.stem() &&
             !fs::equivalent(other, file, absent);
    };
    scenario.name = std::ranges::any_of(request_.targets, clashes) ? file.lexically_normal().string() : "fixture";
    for (const std::string& impl : kImplementations) scenario.expectations.push_back({impl});
    add_scenario(bare, scenario, file.string().starts_with('-') ? "./" + file.string() : file.string());
  }

  void add_scenario(const Case& owner, const Scenario& scenario, const std::string& target) {
    const Fixture fixture = Fixture::open(scenario.fixture);
    check_call(fixture);
    const auto& originals = find_signature(fixture.op)->originals;
    const auto original =
        owner.original ? std::ranges::find(originals, *owner.original, &Signature::Original::name) : originals.begin();
    const bool bare = owner.file == scenario.fixture;
    for (const Expectation& expectation : scenario.expectations) {
      const std::string& impl = expectation.impl;
      if (impl == "original" && original == originals.end()) {
        if (bare) continue;
        throw BadInput("{}: scenario {} expects an original, but {}", owner.file.string(), scenario.name,
                       originals.empty()
                           ? fixture.op + " has none"
                           : "it names an " + unknown_name("original of " + fixture.op, owner.original.value_or(""),
                                                           names_in(originals)));
      }
      const auto planned = [&](const Task& task) {
        return task.case_name == owner.name && task.scenario == scenario.name && task.expectation.impl == impl;
      };
      const bool asked_for = request_.impls.empty() || std::ranges::count(request_.impls, impl) > 0;
      if (!asked_for || std::ranges::any_of(tasks_, planned)) continue;
      tasks_.push_back({owner.name, scenario.name, target, fixture, impl == "original" ? original->name : "",
                        impl == "original" ? original->provenance : "recrash's " + fixture.op, expectation,
                        without_repeats(gpus_.empty() ? scenario.gpus : gpus_, &Profile::name),
                        without_repeats(request_.memory.empty() ? scenario.memory : request_.memory),
                        scenario.resident});
    }
  }

  const Request& request_;
  CaseFolder cases_;
  std::vector<Profile> gpus_;
  std::vector<Task> tasks_;
};

}  // namespace

CaseFolder open_cases(const std::optional<Path>& folder) {
  return CaseFolder(folder.value_or(installation::root() / "cases"));
}

Case select_scenarios(const CaseFolder& cases, const std::string& target) {
  const std::size_t slash = std::min(target.find('/'), target.size());
  Case loaded = cases.load(target.substr(0, slash));
  const std::string wanted = target.substr(std::min(slash + 1, target.size()));
  if (wanted.empty()) return loaded;
  const std::vector<std::string> names = names_in(loaded.scenarios);
  std::erase_if(loaded.scenarios, [&](const Scenario& scenario) { return scenario.name != wanted; });
  if (loaded.scenarios.empty()) throw BadInput("{}", unknown_name("scenario", wanted, names));
  return loaded;
}

bool names_a_fixture(const std::string& target, const CaseFolder& cases) {
  const std::string extension = lower_case(Path(target).extension().string());
  if (extension == ".h5" || extension == ".hdf5") return true;
  std::error_code absent;
  return std::ranges::count(cases.names(), target.substr(0, target.find('/'))) == 0 &&
         fs::is_regular_file(target, absent);
}

std::vector<Task> make_plan(const Request& request) { return Planner(request).plan(); }

}  // namespace recrash
