#include <fmt/format.h>

#include "harness/base/json.hpp"
#include "harness/base/text.hpp"
#include "harness/commands/commands.hpp"

namespace recrash {
namespace {

Json describe(const Case& entry) {
  Json scenarios = Json::array();
  for (const Scenario& scenario : entry.scenarios) {
    Json expect = Json::object();
    Json on_virtual = Json::object();
    for (const Expectation& expectation : scenario.expectations) {
      expect[expectation.impl] = to_text(expectation.outcome);
      if (expectation.on_virtual) on_virtual[expectation.impl] = to_text(expectation.on_virtual->outcome);
    }
    scenarios.push_back({{"name", scenario.name},
                         {"about", scenario.about},
                         {"fixture", scenario.fixture.string()},
                         {"gpus", names_in(scenario.gpus)},
                         {"slow", scenario.slow},
                         {"expect", expect},
                         {"expect_on_virtual", on_virtual}});
  }
  Json upstream;
  if (const auto& name = entry.upstream)
    upstream = {{"package", name->package}, {"version", name->version}, {"entry", name->entry}};
  return {{"name", entry.name},           {"title", entry.title},       {"report", entry.report},
          {"cause", entry.cause},         {"original", entry.original}, {"upstream", upstream},
          {"mended_in", entry.mended_in}, {"fix", entry.fix},           {"on_request", entry.on_request},
          {"scenarios", scenarios},       {"file", entry.file.string()}};
}

std::string as_json_text(const std::vector<Case>& cases, const Profiles& profiles) {
  Json all{{"cases", Json::array()}, {"profiles", Json::array()}};
  for (const Case& entry : cases) all["cases"].push_back(describe(entry));
  for (const Profile& gpu : profiles.all()) {
    all["profiles"].push_back({{"name", gpu.name},
                               {"memory", gpu.memory},
                               {"sms", gpu.sms},
                               {"threads_per_sm", gpu.threads_per_sm},
                               {"context", gpu.context}});
  }
  return dump(all, 2) + "\n";
}

std::string as_tables(const std::vector<Case>& cases, const Profiles& profiles) {
  std::string text;
  for (const Case& entry : cases) {
    const std::string report = entry.report.empty() ? "" : entry.report + "; ";
    const std::string place = entry.file.is_relative() ? "; in " + entry.file.parent_path().string() : "";
    const std::string fix = entry.fix ? "; fix: " + describe_fix(entry) : "";
    text += printable(fmt::format("{}: {} ({}cause {}{}{}{})", entry.name, entry.title, report, entry.cause, fix,
                                  entry.on_request ? "; on request" : "", place)) +
            "\n";
    std::vector<std::vector<std::string>> rows;
    rows.reserve(entry.scenarios.size());
    for (const Scenario& scenario : entry.scenarios) {
      rows.push_back({entry.name + "/" + scenario.name, scenario.about + (scenario.slow ? " (slow)" : "")});
    }
    text += aligned(rows, "  ") + "\n";
  }
  std::vector<std::vector<std::string>> rows{{"profile", "memory", "SMs x threads"}};
  for (const Profile& gpu : profiles.all()) {
    rows.push_back({gpu.name, format_size(gpu.memory), fmt::format("{} x {}", gpu.sms, gpu.threads_per_sm)});
  }
  return text + aligned(rows);
}

}  // namespace

int list(const std::optional<Path>& cases, const std::vector<std::string>& targets, bool as_json) {
  const CaseLibrary library(cases);
  std::vector<Case> loaded;
  for (const std::string& target : targets.empty() ? library.names() : targets) {
    for (const SelectedCase& selected : library.select(target)) loaded.push_back(selected.found);
  }
  fmt::print("{}", (as_json ? as_json_text : as_tables)(loaded, *loaded.front().profiles));
  return 0;
}

}  // namespace recrash
