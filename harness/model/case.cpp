#include "harness/model/case.hpp"

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"
#include "harness/model/strict_table.hpp"

namespace recrash {
namespace {

namespace fs = std::filesystem;

bool is_present(const Path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

// The outcome and its details.
Expectation read_ending(const std::string& impl, const StrictTable& table) {
  Expectation expectation{impl, outcome_named(table.choice("outcome", expectable_outcomes())).value_or(Outcome::ok)};
  if (table.has("kernel")) expectation.kernel = table.text("kernel");
  if (table.has("access")) expectation.access = table.choice("access", {"read", "write"});
  if (table.has("mentions")) expectation.mentions = table.texts("mentions");
  return expectation;
}

Expectation read_expectation(const std::string& impl, const StrictTable& table) {
  table.allow_only({"outcome", "kernel", "access", "mentions", "needs", "on_virtual", "host_misses"});
  Expectation expectation = read_ending(impl, table);
  if (table.has("host_misses")) expectation.host_misses = table.text("host_misses");
  if (table.has("needs")) {
    const StrictTable needs = table.table("needs");
    needs.allow_only({"bytes", "local_bytes_per_thread"});
    const bool local = needs.has("local_bytes_per_thread");
    expectation.needs = {needs.size("bytes"), local ? needs.integer("local_bytes_per_thread", 0, kMostLocalBytes) : 0};
  }
  if (table.has("on_virtual")) {
    const StrictTable own = table.table("on_virtual");
    own.allow_only({"outcome", "kernel", "access", "mentions"});
    Expectation on_virtual = read_ending(impl, own);
    on_virtual.needs = expectation.needs;
    expectation.on_virtual = std::make_shared<const Expectation>(on_virtual);
  }
  return expectation;
}

// Beside the case; else in the fixtures/ beside the folder of cases; else among recrash's own.
Path locate_fixture(const Path& name, const Path& case_folder) {
  for (const Path& folder : {case_folder, case_folder / ".." / ".." / "fixtures", installation::root() / "fixtures"}) {
    if (is_present(folder / name)) return fs::weakly_canonical(folder / name);
  }
  return case_folder / name;  // reported when a command needs it, so that the case can still be listed
}

Scenario read_scenario(const std::string& name, const StrictTable& table, const Path& case_folder,
                       const Profiles& profiles) {
  table.allow_only({"about", "fixture", "gpus", "memory", "slow", "resident", "expect"});
  Scenario scenario;
  scenario.name = name;
  scenario.fixture = locate_fixture(table.text("fixture"), case_folder);
  if (table.has("about")) scenario.about = table.text("about");
  if (table.has("memory")) scenario.memory = table.sizes("memory");
  if (table.has("slow")) scenario.slow = table.flag("slow");
  if (table.has("resident")) scenario.resident = table.size("resident");
  for (const std::string& gpu : table.has("gpus") ? table.texts("gpus") : std::vector<std::string>{kDefaultProfile}) {
    try {
      scenario.gpus.push_back(profiles.named(gpu));
    } catch (const BadInput& error) {
      table.fail("gpus", error.what());
    }
  }
  const StrictTable expect = table.table("expect");
  std::vector<std::string> impls = kNamedImplementations;
  for (const std::string& key : expect.keys()) {
    if (!is_users(key)) continue;
    try {
      check_implementation(impls.emplace_back(key));
    } catch (const BadInput& error) {
      expect.fail(key, error.what());
    }
  }
  expect.allow_only(impls);
  for (const std::string& impl : impls) {
    if (expect.has(impl)) scenario.expectations.push_back(read_expectation(impl, expect.table(impl)));
  }
  if (scenario.expectations.empty()) table.fail("expect", "expect must name original, fixed or a py:module:function");
  return scenario;
}

void read_origin_and_fix(const StrictTable& root, Case& loaded) {
  if (root.has("upstream")) {
    if (loaded.original) root.fail("upstream", "give either upstream or original, since each chooses the original");
    const StrictTable upstream = root.table("upstream");
    upstream.allow_only({"package", "version", "entry"});
    loaded.upstream = {upstream.text("package"), upstream.text("version"), upstream.text("entry")};
  }
  if (root.has("mended_in")) loaded.mended_in = root.text("mended_in");
  if (root.has("fix")) loaded.fix = root.choice("fix", {"op", "release", "refusal", "none"});
  if (loaded.fix == "release" && !loaded.mended_in) root.fail("fix", "a fix by a release needs mended_in, to name it");
  if (root.has("on_request")) loaded.on_request = root.flag("on_request");
}

}  // namespace

std::string describe_fix(const Case& entry) {
  const std::string release = "release " + entry.mended_in.value_or("");
  if (entry.fix != "op" && entry.fix != "refusal") return entry.fix == "release" ? release : "none yet";
  return (entry.fix == "op" ? "recrash's op" : "a refusal") + (entry.mended_in ? ", or " + release : "");
}

std::vector<std::string> expectable_outcomes() {
  std::vector<std::string> names(kOutcomeNames.begin(), kOutcomeNames.end());
  std::erase(names, to_text(Outcome::skipped));
  return names;
}

void check_implementation(const std::string& impl) {
  if (std::ranges::count(kNamedImplementations, impl) > 0) return;
  if (impl.find(':') == std::string::npos)
    throw BadInput("{}", unknown_name("implementation", impl, kNamedImplementations));
  const std::vector<std::string_view> parts = split(impl, ':');
  const auto is_name = [](std::string_view name) {
    return !name.empty() && !name.starts_with('.') && name.find_first_of("/ \t\n") == std::string_view::npos;
  };
  const auto is_library = [](std::string_view name) { return name.starts_with('/') && name.ends_with(".so"); };
  if (!is_users(impl) || parts.size() != 3 || !(is_name(parts[1]) || is_library(parts[1])) || !is_name(parts[2]))
    throw BadInput("the implementation '{}' must be py:module:function, with the module as `import` names it", impl);
}

Case read_case(const std::string& name, const Path& folder, const std::shared_ptr<const Profiles>& profiles) {
  const Path file = folder / "case.toml";
  const StrictTable root = StrictTable::open(file, 1);
  root.allow_only({"format_version", "title", "report", "cause", "original", "upstream", "mended_in", "fix",
                   "on_request", "scenario"});
  Case loaded{name,
              root.text("title"),
              root.has("report") ? root.text("report") : "",
              root.has("cause") ? root.choice("cause", {"confirmed", "probable", "unknown"}) : "unknown",
              root.has("original") ? std::optional(root.text("original")) : std::nullopt,
              file,
              {},
              profiles};
  read_origin_and_fix(root, loaded);
  const StrictTable scenarios = root.table("scenario");
  for (const std::string& key : scenarios.keys()) {
    if (key.empty() || key.find('/') != std::string::npos)
      scenarios.fail(key, "a scenario's name cannot be empty or hold '/'");
    loaded.scenarios.push_back(read_scenario(key, scenarios.table(key), folder, *profiles));
    if (!loaded.mended_in && scenarios.table(key).table("expect").has(kMended))
      scenarios.table(key).table("expect").fail(kMended, "expect.mended needs the case's mended_in, such as \"1.4.8\"");
  }
  if (loaded.scenarios.empty()) root.fail("scenario", "a case needs at least one scenario");
  return loaded;
}

}  // namespace recrash
