#include "harness/report/dashboard/dashboard.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <unordered_map>

#include "harness/model/hazard.hpp"
#include "harness/model/stored_run.hpp"
#include "harness/report/dashboard/assets.hpp"

namespace recrash {
namespace {

// Inside a script element only `<` can begin markup, and in JSON it can be spelled without one.
std::string as_script_text(const Json& data) {
  std::string text;
  for (const char c : dump(data)) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

// What is filled in is never searched for markers itself.
std::string page_with(const Json& data) {
  const std::string json = as_script_text(data);
  std::string_view rest = assets::page();
  std::string page;
  for (const auto& [marker, contents] : {std::pair<std::string_view, std::string_view>{"@STYLE@", assets::style()},
                                         {"@DATA@", json},
                                         {"@CHARTS@", assets::chart_library()},
                                         {"@SCRIPT@", assets::script()}}) {
    const std::size_t at = rest.find(marker);
    page.append(rest.substr(0, at)).append(contents);
    rest.remove_prefix(at + marker.size());
  }
  return page.append(rest);
}

Json head_of(const Run& run) {
  Json head{{"label", run.label}, {"version", run.version}, {"commit", run.commit}, {"environment", run.environment}};
  if (run.shard) head["shard"] = {run.shard->index, run.shard->count};
  if (!run.complete) head["incomplete"] = why_incomplete(run);
  return head;
}

Json shown(const Cell& cell) {
  Json json = to_json(cell);
  json["reading"] = to_text(reading_of(cell));
  return json;
}

Json cells_of(const Run& run) {
  Json cells = Json::array();
  for (const Cell& cell : run.cells) cells.push_back(shown(cell));
  return cells;
}

// What two failures share if they are the same one. Lines move, and so do offsets.
std::string way_of(const Cell& cell) {
  std::string way = to_text(cell.verdict.outcome);
  for (const CodePlace& place : places_of(cell.verdict))
    way += " " + place.kernel.value_or("") + " " + place.access.value_or("");
  return way + exception_of(cell);
}

// Takes runs from the newest back.
class History {
 public:
  explicit History(std::size_t runs) : heads_(runs), past_(runs) {}

  void add(std::size_t index, const Path& file, const Run& brief) {
    heads_[index] = head_of(brief);
    if (!std::ranges::all_of(brief.cells, [&](const Cell& cell) { return places_.contains(cell.key()); })) {
      for (const Cell& cell : read_run(file).run.cells) {
        if (!places_.emplace(cell.key(), cells_.size()).second) continue;
        cells_.emplace_back(shown(cell))["run"] = index;
      }
    }
    past_[index] = Json::array();
    for (const Cell& cell : brief.cells) {
      const auto place = places_.find(cell.key());
      if (place == places_.end()) continue;  // the file was replaced between the two readings
      const MemoryUsage& memory = cell.memory;
      past_[index].push_back({place->second, number_of(to_text(cell.status)), number_of(describe_outcome(cell)),
                              memory.is_known() ? Json(memory.peak_reserved()) : Json(), cell.seconds,
                              number_of(cell.verdict.outcome == Outcome::ok ? "" : cell.verdict.message),
                              number_of(to_text(reading_of(cell))), number_of(way_of(cell)), memory.driver_reserved});
    }
  }

  Json data() && {
    Json data{{"runs", std::move(heads_)}, {"cells", std::move(cells_)}};
    if (past_.size() > 1) data["history"] = {{"texts", std::move(texts_)}, {"runs", std::move(past_)}};
    return data;
  }

 private:
  // Most texts are the same from one run to the next.
  std::size_t number_of(const std::string& text) {
    const auto [entry, added] = numbers_.emplace(text, texts_.size());
    if (added) texts_.push_back(text);
    return entry->second;
  }

  std::vector<Json> heads_, past_;
  Json cells_ = Json::array();
  std::map<Cell::Key, std::size_t> places_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string, std::size_t> numbers_;
};

}  // namespace

std::string page_of_run(const Run& run) {
  return page_with({{"runs", Json::array({head_of(run)})}, {"cells", cells_of(run)}});
}

std::string page_of_runs(const std::vector<Path>& runs) {
  const std::size_t at_once = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  std::vector<std::future<Run>> readings(runs.size());
  History history(runs.size());
  for (std::size_t done = 0, begun = 0; done < runs.size(); ++done) {
    for (; begun < std::min(done + at_once + 1, runs.size()); ++begun) {
      const Path& file = runs[runs.size() - 1 - begun];
      readings[begun] = std::async(std::launch::async, [&file] { return read_run(file, Curves::skip).run; });
    }
    const std::size_t index = runs.size() - 1 - done;
    history.add(index, runs[index], readings[done].get());
  }
  return page_with(std::move(history).data());
}

std::string page_of_comparison(const Comparison& comparison) {
  const auto places = [&](const CellPair& pair) {
    return Json{pair.base != nullptr ? Json(pair.base - comparison.base->cells.data()) : Json(),
                pair.now != nullptr ? Json(pair.now - comparison.now->cells.data()) : Json()};
  };
  Json pairs = Json::array();
  for (const CellPair& pair : comparison.pairs) pairs.push_back(places(pair));
  Json changes = Json::array();
  for (const Change& change : comparison.changes) {
    Json changed = Json::array();
    for (const CellPair& pair : change.cells) changed.push_back(places(pair));
    changes.push_back(
        {{"kind", to_text(change.kind)}, {"regression", change.regression}, {"pairs", changed}, {"text", change.text}});
  }
  Json differences = Json::array();
  for (const auto& [name, base, now] : comparison.differences) differences.push_back({name, base, now});
  return page_with({{"runs", Json::array({head_of(*comparison.base), head_of(*comparison.now)})},
                    {"cells", cells_of(*comparison.now)},
                    {"comparison",
                     {{"verdict", comparison.verdict()},
                      {"passes", comparison.passes()},
                      {"warnings", comparison.warnings},
                      {"differences", differences},
                      {"cells", cells_of(*comparison.base)},
                      {"pairs", pairs},
                      {"changes", changes}}}});
}

}  // namespace recrash
