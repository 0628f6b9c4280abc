#include "harness/report/junit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pugixml.hpp>

#include <algorithm>
#include <ctime>
#include <sstream>

#include "harness/base/json.hpp"
#include "harness/base/text.hpp"
#include "harness/report/summary.hpp"

namespace recrash {
namespace {

using JunitNode = pugi::xml_node;

// XML cannot hold control characters, broken UTF-8, U+FFFE or U+FFFF, even escaped.
std::string storable(const std::string& text) {
  const std::string utf8 = Json::parse(dump(text));
  std::vector<std::string> lines;
  for (const std::string_view line : split(utf8, '\n')) lines.push_back(printable(line));
  std::string valid = fmt::to_string(fmt::join(lines, "\n"));
  for (const char* const forbidden : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = 0; (at = valid.find(forbidden, at)) != std::string::npos;) valid[at + 2] = '\xBD';
  }
  return valid;
}

void set(JunitNode node, const char* name, const std::string& value) {
  node.append_attribute(name).set_value(storable(value).c_str());
}

std::string as_name(const std::string& text) { return trimmed(text).empty() ? "unnamed" : text; }
std::string as_time(double seconds) { return fmt::format("{:.3f}", std::max(seconds, 0.0)); }

std::string value_or(const Run& run, const std::string& name, const std::string& otherwise) {
  return run.environment.contains(name) ? run.environment.at(name) : otherwise;
}

// In UTC, but Ant's schema allows no zone.
std::string timestamp(const Run& run) {
  std::tm parts{};
  const bool known = strptime(value_or(run, "started", "").c_str(), "%Y-%m-%dT%H:%M:%S", &parts) != nullptr;
  const std::time_t started = known ? std::max<std::time_t>(timegm(&parts), 0) : 0;
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&started, &parts));
  return text.data();
}

// JUnit's word for a failure that is not the tested code's.
bool is_error(const Cell& cell) {
  return cell.status == Status::fail && (cell.verdict.outcome == Outcome::hardware_fault || cell.verdict.error);
}

void add_test(JunitNode suite, const Cell& cell) {
  JunitNode test = suite.append_child("testcase");
  set(test, "name", describe_key(cell));
  set(test, "classname", as_name(cell.case_name));
  set(test, "time", as_time(cell.seconds.value_or(0)));
  if (cell.status == Status::skip) set(test.append_child("skipped"), "message", cell.verdict.message);
  if (cell.status == Status::fail) {
    JunitNode failure = test.append_child(is_error(cell) ? "error" : "failure");
    set(failure, "message", cell.failure.value_or(cell.verdict.message));
    set(failure, "type", to_text(cell.verdict.outcome));
    failure.text().set(storable(describe_findings({cell})).c_str());
  }
  std::vector<std::string> limits;  // of what was checked
  if (cell.verdict.sampled) limits.push_back(cell.verdict.message);
  if (cell.suppressed && cell.suppressed->count > 0) limits.push_back(describe_suppressed({cell}).front());
  if (cell.virtual_command) limits.push_back(describe_host_limit(*cell.virtual_command));
  if (!limits.empty())
    test.append_child("system-out").text().set(storable(fmt::to_string(fmt::join(limits, "\n"))).c_str());
}

void add_suite(JunitNode suites, const Run& run, const std::vector<Cell>& cells, std::size_t id) {
  const auto count = [&](Status status) { return std::ranges::count(cells, status, &Cell::status); };
  const auto errors = std::ranges::count_if(cells, is_error);
  double seconds = 0;
  for (const Cell& cell : cells) seconds += cell.seconds.value_or(0);
  JunitNode suite = suites.append_child("testsuite");
  set(suite, "name", as_name(cells.front().case_name));
  set(suite, "package", "recrash");
  set(suite, "id", std::to_string(id));
  set(suite, "timestamp", timestamp(run));
  set(suite, "hostname", as_name(value_or(run, "node", "localhost")));
  set(suite, "tests", std::to_string(cells.size()));
  set(suite, "failures", std::to_string(count(Status::fail) - errors));
  set(suite, "errors", std::to_string(errors));
  set(suite, "skipped", std::to_string(count(Status::skip)));
  set(suite, "time", as_time(seconds));
  std::map<std::string, std::string> facts = run.environment;
  facts.insert({{"label", run.label}, {"version", run.version}, {"commit", run.commit.value_or("unknown")}});
  JunitNode properties = suite.append_child("properties");
  for (const auto& [name, value] : facts) {
    const JunitNode property = properties.append_child("property");
    set(property, "name", as_name(name));
    set(property, "value", value);
  }
  for (const Cell& cell : cells) add_test(suite, cell);
  // The faults that were expected are the evidence for a pass.
  suite.append_child("system-out").text().set(storable(describe_findings(cells)).c_str());
  suite.append_child("system-err");
}

// Or a CI service would show the cells that did run as a success.
void add_incompleteness(JunitNode suites, const Run& run, std::size_t id) {
  JunitNode suite = suites.append_child("testsuite");
  for (const auto& [name, value] :
       std::initializer_list<std::pair<const char*, std::string>>{{"name", "recrash"},
                                                                  {"package", "recrash"},
                                                                  {"id", std::to_string(id)},
                                                                  {"timestamp", timestamp(run)},
                                                                  {"hostname", "localhost"},
                                                                  {"tests", "1"},
                                                                  {"failures", "0"},
                                                                  {"errors", "1"},
                                                                  {"time", "0"}}) {
    set(suite, name, value);
  }
  suite.append_child("properties");
  JunitNode test = suite.append_child("testcase");
  set(test, "name", "the run is complete");
  set(test, "classname", "recrash");
  set(test, "time", "0");
  const JunitNode error = test.append_child("error");
  set(error, "message", "the run is incomplete: " + why_incomplete(run));
  set(error, "type", "incomplete");
  suite.append_child("system-out");
  suite.append_child("system-err");
}

}  // namespace

std::string to_junit(const Run& run) {
  std::map<std::string, std::vector<Cell>> cases;
  for (const Cell& cell : run.cells) cases[cell.case_name].push_back(cell);
  pugi::xml_document document;
  JunitNode declaration = document.append_child(pugi::node_declaration);
  set(declaration, "version", "1.0");
  set(declaration, "encoding", "UTF-8");
  const JunitNode suites = document.append_child("testsuites");
  std::size_t id = 0;
  for (const auto& [name, cells] : cases) add_suite(suites, run, cells, id++);
  if (!run.complete) add_incompleteness(suites, run, id);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace recrash
