#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/json.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/new_case.hpp"
#include "harness/fixture/check_call.hpp"
#include "harness/fixture/users_call.hpp"

namespace recrash {
namespace {

// The original is to go on failing as it does now. The fixed op is to work, or to refuse what it refuses now.
void add_built_in(const NewOptions& options, NewCase& about, TextRows& rows) {
  DeviceWorkers device(options.device, {});
  const std::unique_ptr<CardLock> lock = device.lock_card();
  Request request;
  request.targets = {absolute(options.fixture)};
  if (options.memory) request.memory = {*options.memory};
  for (const Task& task : make_plan(request)) {
    const Verdict verdict = device.cells_of(task, [](double) {}).front().verdict;
    if (!device.errors().empty()) throw BadInput("{}", *device.errors().begin());
    rows.push_back({task.expectation.impl, to_text(verdict.outcome) + ": " + verdict.message});
    Expectation expectation{task.expectation.impl};
    if (expectation.impl == "original") {
      if (verdict.outcome == Outcome::skipped || verdict.outcome == Outcome::hardware_fault) continue;
      const Fault fault = verdict.fault.value_or(Fault{});
      expectation = {expectation.impl, verdict.outcome, fault.kernel, fault.access};
      if (verdict.outcome == Outcome::race) expectation.access.reset();  // which varies with the schedule
      about.original = task.original;
    } else if (verdict.outcome == Outcome::rejected) {
      expectation.outcome = verdict.outcome;
    }
    about.expectations.push_back(expectation);
  }
  if (about.expectations.empty())
    throw BadInput("the op has only an original, which did not run: {}", rows.back().back());
}

// By implementation. The empty name is for one that was given without.
std::map<std::string, Outcome> parse_expectations(const std::vector<std::string>& words) {
  std::map<std::string, Outcome> wanted;
  for (const std::string& word : words) {
    const std::size_t sign = word.rfind('=');
    const std::string impl = sign == std::string::npos ? "" : word.substr(0, sign);
    const std::string name = word.substr(sign + 1);
    if (sign != std::string::npos) check_implementation(impl);
    const std::optional<Outcome> outcome = outcome_named(name);
    if (!outcome || outcome == Outcome::skipped)
      throw BadInput("--expect has an {}", unknown_name("outcome", name, expectable_outcomes()));
    if (!wanted.emplace(impl, *outcome).second)
      throw BadInput("--expect gives {} two outcomes; write each as IMPL=OUTCOME",
                     impl.empty() ? "one implementation" : impl);
  }
  return wanted;
}

// In place of what the built-in implementations were seen to do.
void override_built_in(const std::map<std::string, Outcome>& wanted, NewCase& about, TextRows& rows) {
  for (const std::string& impl : kImplementations) {
    if (!wanted.contains(impl)) continue;
    const auto expectation = std::ranges::find(about.expectations, impl, &Expectation::impl);
    if (expectation == about.expectations.end()) throw BadInput("--expect names {}, but this op has none to run", impl);
    if (expectation->outcome == wanted.at(impl)) continue;
    *expectation = {impl, wanted.at(impl)};
    rows.push_back({impl, "must give " + to_text(wanted.at(impl))});
  }
}

void add_commands(const NewOptions& options, const NewCase& about, bool built_in, bool names_functions,
                  TextRows& rows) {
  const Path folder = options.cases / options.name;
  const std::string where = options.cases == NewOptions().cases ? "" : " --cases " + shell_word(options.cases.string());
  std::string replay = fmt::format("{} replay {}{}", shell_word(installation::command()), options.name, where);
  std::string ctest = fmt::format("recrash_add_cases([[{}]]", folder.string());
  const auto add = [&](const std::string& to_replay, const std::string& to_ctest) {
    replay += " " + to_replay;
    ctest += " " + to_ctest;
  };
  if (names_functions) add("--impl-from-case", "IMPL_FROM_CASE");
  if (!built_in && !names_functions) add("--impl py:module:function", "IMPL py:module:function");
  if (std::ranges::any_of(about.expectations, is_hazard, &Expectation::outcome))
    add("--device virtual", "DEVICE virtual");
  if (const std::optional<Path>& rules = options.device.suppressions.file())
    add("--suppress " + shell_word(rules->string()), fmt::format("OPTIONS --suppress [[{}]]", rules->string()));
  rows.push_back({"replay", replay});
  rows.push_back({"ctest", ctest + ")"});
}

}  // namespace

int new_case(const NewOptions& options) {
  options.device.check();
  require_new_case(options.cases, options.name);
  std::vector<std::string> impls = options.impls;
  for (const std::string& impl : impls) {
    check_implementation(impl);
    if (!is_users(impl)) throw BadInput("--impl of new is for a py:module:function; {} is there without it", impl);
    if (std::ranges::count(impls, impl) > 1) throw BadInput("--impl names {} twice", impl);
  }
  std::map<std::string, Outcome> wanted = parse_expectations(options.expect);
  const Fixture fixture = Fixture::open_untrusted(options.fixture);
  const bool built_in = find_op(fixture.op) != nullptr;
  // TOML is UTF-8, which a label need not be.
  const auto as_utf8 = [](const std::string& text) { return Json::parse(dump(text)).get<std::string>(); };
  NewCase about{
      as_utf8(options.title.value_or("A crash in " + fixture.op)), options.fixture, {}, std::nullopt, options.memory};
  TextRows rows{{"case", (options.cases / options.name / "case.toml").string()}};
  if (built_in) {
    add_built_in(options, about, rows);
  } else if (const std::string function = read_users_call(fixture).function; impls.empty() && !function.empty()) {
    check_implementation(impls.emplace_back("py:" + function));
  }
  for (const auto& [impl, outcome] : wanted) {
    if (is_users(impl) && std::ranges::count(impls, impl) == 0) impls.push_back(impl);
  }
  if (!built_in && impls.empty()) about.expectations.push_back({"fixed"});  // which any function is held to
  if (impls.empty() && wanted.contains("")) wanted.emplace(built_in ? "original" : "fixed", wanted.at(""));
  override_built_in(wanted, about, rows);
  const auto fixed = std::ranges::find(about.expectations, "fixed", &Expectation::impl);
  wanted.emplace("", fixed == about.expectations.end() ? Outcome::ok : fixed->outcome);
  for (const std::string& impl : impls) {
    const Outcome outcome = wanted.at(wanted.contains(impl) ? impl : "");
    about.expectations.push_back({as_utf8(impl), outcome});
    rows.push_back({impl, fmt::format("must give {}; it has not been run", to_text(outcome))});
  }
  write_case(options.cases / options.name, about);
  add_commands(options, about, built_in, !impls.empty(), rows);
  fmt::print("{}", aligned(rows));
  return 0;
}

}  // namespace recrash
