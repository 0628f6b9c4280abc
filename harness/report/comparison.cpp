#include "harness/report/comparison.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "harness/base/bad_input.hpp"
#include "harness/base/files.hpp"
#include "harness/base/sizes.hpp"
#include "harness/base/text.hpp"
#include "harness/model/hazard.hpp"

namespace recrash {
namespace {

using Kind = Change::Kind;

// Below this, a difference in time is the machine's noise.
constexpr double kLeastTimeChange = 0.05;

std::string what_happened(const Cell& cell) {
  const std::string& message = cell.verdict.message;
  return describe_outcome(cell) + (message.empty() || cell.verdict.outcome == Outcome::ok ? "" : ": " + message);
}

std::string why_it_fails(const Cell& cell) {
  return cell.failure ? fmt::format("{} ({})", *cell.failure, what_happened(cell)) : what_happened(cell);
}

// One device may know what another does not, and that is no difference.
template <class T>
bool known_to_differ(const std::optional<T>& a, const std::optional<T>& b) {
  return a && b && a != b;
}

bool known_to_differ(const CodePlace& a, const CodePlace& b) {
  return known_to_differ(a.kernel, b.kernel) || known_to_differ(a.access, b.access);
}

// Lines move with edits, so findings are told apart by kind and kernel, and by how many there are of each.
const Finding* finding_only_in(const Cell& cell, const Cell& other) {
  const auto kind_of = [](const Finding& finding) {
    const auto [first, second] = places_of(finding.verdict);
    return std::tuple(finding.verdict.outcome, first.kernel, first.access, second.kernel, second.access);
  };
  std::map<std::invoke_result_t<decltype(kind_of), Finding>, int> unmatched;
  for (const Finding& finding : other.findings) ++unmatched[kind_of(finding)];
  for (const Finding& finding : cell.findings) {
    if (--unmatched[kind_of(finding)] < 0) return &finding;
  }
  return nullptr;
}

// A hazard that is no longer looked for, or that is hidden, need not have been mended.
std::string why_it_may_remain(const Cell& base, const Cell& now) {
  const Outcome outcome = base.verdict.outcome;
  if (std::ranges::count(now.unchecked, outcome) > 0)
    return fmt::format("; but its checks could have missed the {}", to_text(outcome));
  const bool hid_any = is_hazard(outcome) && now.suppressed && now.suppressed->count > 0;
  return hid_any ? "; but --suppress hid " + counted(now.suppressed->count, "finding") : "";
}

// Each release did what the case expects of it, and the later one no longer faults.
bool is_mended_upstream(const Cell& base, const Cell& now) {
  return base.status == Status::pass && now.status == Status::pass && base.provenance != now.provenance &&
         base.verdict.outcome != Outcome::ok && now.verdict.outcome == Outcome::ok && base.expected != now.expected;
}

std::string fact_of(const Run& run, const std::string& name) {
  return run.environment.contains(name) ? run.environment.at(name) : "";
}

bool compares_times(const Comparison& comparison, const ComparisonOptions& options, const std::string& device) {
  const auto agree = [&](const char* name) {
    return fact_of(*comparison.base, name) == fact_of(*comparison.now, name);
  };
  return options.across_machines || options.gate_time ||
         (agree("processor") && agree("cores") && (device != "cuda" || agree("gpu")));
}

// The user's own project first.
std::vector<Difference> differences_between(const Run& base, const Run& now) {
  std::set<std::string> names;
  for (const Run* const run : {&base, &now}) {
    for (const auto& [name, value] : run->environment) names.insert(name);
  }
  std::vector<Difference> differences;
  const auto add = [&](const std::string& name, const std::string& before, const std::string& after) {
    if (before != after)
      differences.push_back({name, before.empty() ? "none" : before, after.empty() ? "none" : after});
  };
  for (const std::string& name : names) {
    if (name != "started") add(name, fact_of(base, name), fact_of(now, name));
  }
  add("recrash", base.version, now.version);
  add("recrash_commit", base.commit.value_or(""), now.commit.value_or(""));
  std::ranges::stable_partition(differences, [](const Difference& each) { return each.name.starts_with("project_"); });
  return differences;
}

class Comparer {
 public:
  Comparer(Comparison& comparison, const ComparisonOptions& options) : comparison_(comparison), options_(options) {
    for (const Cell& cell : comparison.now->cells) {
      if (cell.status != Status::skip) still_run_.emplace(cell.case_name, cell.scenario, cell.impl);
      gpus_now_.emplace(cell.device, cell.gpu);
    }
  }

  void compare(const CellPair& pair) {
    pair_ = pair;
    if (pair.now == nullptr) {
      add(Kind::missing, pair.base->status != Status::skip && !only_its_size_is_gone(*pair.base),
          "it was " + describe_outcome(*pair.base));
    } else if (pair.now->status == Status::fail && (pair.base == nullptr || pair.base->status != Status::fail)) {
      add(Kind::newly_failing, true, (pair.base == nullptr ? "a new cell: " : "") + why_it_fails(*pair.now));
    } else if (pair.base == nullptr) {
      add(Kind::added, false, what_happened(*pair.now));
    } else {
      compare_both(*pair.base, *pair.now);
    }
  }

 private:
  void add(Kind kind, bool regression, const std::string& text) {
    const Cell& cell = pair_.newest();
    const auto ending = [&](const Cell* each) {
      return each == nullptr || kind == Kind::slower || kind == Kind::faster ? "" : to_text(each->verdict.outcome);
    };
    const std::vector<std::string> execution{
        cell.case_name,     cell.scenario,    cell.impl, to_text(kind), regression ? "regression" : "",
        ending(pair_.base), ending(pair_.now)};
    if (cell.device == "host") {
      const auto [line, added] = lines_.try_emplace(execution, comparison_.changes.size());
      if (!added) return join(comparison_.changes[line->second], text);
    }
    comparison_.changes.push_back({kind, regression, {pair_}, text});
  }

  void join(Change& change, const std::string& text) const {
    const std::string whose = fmt::format("; these figures are for {}", describe_place(change.cell()));
    if (text != change.text && !change.text.ends_with(whose)) change.text += whose;
    change.cells.push_back(pair_);
  }

  // Another GPU has other limits, so it cannot have every cell of the first.
  [[nodiscard]] bool only_its_size_is_gone(const Cell& cell) const {
    return options_.across_gpus && still_run_.contains({cell.case_name, cell.scenario, cell.impl}) &&
           !gpus_now_.contains({cell.device, cell.gpu});
  }

  void compare_both(const Cell& base, const Cell& now) {
    const bool was_skipped = base.verdict.outcome == Outcome::skipped || base.status == Status::skip;
    if (now.status == Status::skip) {
      if (base.status != Status::skip) add(Kind::newly_skipped, true, now.verdict.message);
    } else if (base.status == Status::fail && now.status == Status::pass &&
               base.verdict.outcome == now.verdict.outcome && base.expected != now.expected) {
      add(Kind::new_expectation, false,
          fmt::format("it is still {}, which its case now expects", describe_outcome(now)));
    } else if (base.status == Status::fail && now.status == Status::pass) {
      add(Kind::fixed, false,
          fmt::format("it was {}, and is now {}{}", describe_outcome(base), describe_outcome(now),
                      why_it_may_remain(base, now)));
    } else if (is_mended_upstream(base, now)) {
      add(Kind::fixed, false,
          fmt::format("it was {} in {}, and is now ok in {}{}", describe_outcome(base), base.provenance, now.provenance,
                      why_it_may_remain(base, now)));
    } else if (was_skipped && now.status == Status::pass) {
      add(Kind::added, false, "it was skipped, and is now " + describe_outcome(now));
    } else if (!compare_faults(base, now)) {
      compare_memory(base.memory, now.memory, base.gpu == now.gpu);
      compare_time(base, now);
    }
  }

  // True if the two ended so differently that their memory and times cannot be compared.
  bool compare_faults(const Cell& base, const Cell& now) {
    const std::array<CodePlace, 2> before = places_of(base.verdict);
    const std::array<CodePlace, 2> after = places_of(now.verdict);
    const Outcome outcome = now.verdict.outcome;
    if (base.verdict.outcome != outcome || known_to_differ(before[0], after[0]) ||
        known_to_differ(before[1], after[1]) || exception_of(base) != exception_of(now)) {
      const bool same_room = base.gpu == now.gpu && base.memory_limit == now.memory_limit;
      const bool gained_room = base.verdict.outcome == Outcome::out_of_memory && now.status == Status::pass;
      const bool other_size = !same_room && outcome == Outcome::out_of_memory && now.status == Status::pass;
      add(Kind::different_fault, !gained_room && !other_size,
          fmt::format("it was {}; it is now {}", what_happened(base), what_happened(now)));
      return true;
    }
    if (const Finding* const added = finding_only_in(now, base)) {
      add(Kind::different_fault, true, "there is a new finding: " + added->verdict.message);
      return true;
    }
    // An edit above a line moves it, so this is only reported. Another checkout has it in another folder.
    for (std::size_t i = 0; i < before.size(); ++i) {
      const std::optional<std::string>& from = before.at(i).source;
      const std::optional<std::string>& to = after.at(i).source;
      if (!from || !to || Path(*from).filename() == Path(*to).filename()) continue;
      add(Kind::different_fault, false, fmt::format("it moved from {} to {}", *from, *to));
      break;
    }
    return outcome == Outcome::out_of_memory && base.memory_limit != now.memory_limit;
  }

  void compare_memory(const MemoryUsage& base, const MemoryUsage& now, bool same_gpu) {
    if (!base.is_known() || !now.is_known() || base.basis != now.basis) return;
    struct Figure {
      const char* name;
      double before, after;
    };
    const auto figure = [](const char* name, int64_t before, int64_t after) {
      return Figure{name, static_cast<double>(before), static_cast<double>(after)};
    };
    // The pool grows in steps of up to 20 MiB, which can hide a growth in tensors.
    std::vector figures{figure("PyTorch's pool", base.peak_reserved(), now.peak_reserved()),
                        figure("tensors", base.peak_allocated(), now.peak_allocated())};
    if (same_gpu && base.local_bytes_basis == now.local_bytes_basis) {
      figures.push_back(figure("the pool with the driver's reservation", base.peak_reserved() + base.driver_reserved,
                               now.peak_reserved() + now.driver_reserved));
    }
    for (const int sign : {1, -1}) {
      for (const auto& [name, before, after] : figures) {
        if (sign * (after - before) <=
            std::max(options_.memory_tolerance * before, static_cast<double>(options_.memory_floor)))
          continue;
        add(sign > 0 ? Kind::more_memory : Kind::less_memory, sign > 0,
            fmt::format("the peak in {} went from {} to {}{} ({})", name, format_size(static_cast<int64_t>(before)),
                        format_size(static_cast<int64_t>(after)), as_percentage(before, after), now.basis));
        return;
      }
    }
  }

  void compare_time(const Cell& base, const Cell& now) {
    if (!base.seconds || !now.seconds || base.device != now.device) return;
    if (!compares_times(comparison_, options_, now.device)) return;
    const auto took_longer = [&](const Cell& cell, const Cell& other) {
      const double alone = *cell.seconds / cell.jobs;  // at the best
      return alone - *other.seconds > std::max(options_.time_tolerance * *other.seconds, kLeastTimeChange);
    };
    const bool slower = took_longer(now, base);
    if (!slower && !took_longer(base, now)) return;
    add(slower ? Kind::slower : Kind::faster, slower && options_.gate_time,
        fmt::format("from {:.3g} s to {:.3g} s{}", *base.seconds, *now.seconds,
                    as_percentage(*base.seconds, *now.seconds)));
  }

  static std::string as_percentage(double before, double after) {
    return before > 0 ? fmt::format(", {:+.1f}%", 100 * (after - before) / before) : "";
  }

  Comparison& comparison_;
  const ComparisonOptions& options_;
  std::set<std::tuple<std::string, std::string, std::string>> still_run_;
  std::set<std::pair<std::string, std::string>> gpus_now_;  // each with its device
  std::map<std::vector<std::string>, std::size_t> lines_;   // the change that an execution has of each kind
  CellPair pair_{};
};

std::string gpus_of(const Run& run) {
  std::set<std::string> names;
  for (const Cell& cell : run.cells)
    names.insert(cell.device == "host" ? "the host" : cell.device == "virtual" ? "the virtual GPU" : cell.gpu);
  return names.empty() ? "nothing" : fmt::to_string(fmt::join(names, ", "));
}

std::vector<std::string> warnings_for(const Comparison& comparison, const ComparisonOptions& options) {
  std::set<std::string> warnings;
  if (!comparison.base->complete) warnings.insert("the base run is incomplete: " + why_incomplete(*comparison.base));
  if (!comparison.now->complete) warnings.insert("the new run is incomplete: " + why_incomplete(*comparison.now));
  for (const auto& [base, now] : comparison.pairs) {
    if (base == nullptr || now == nullptr) continue;
    if (!compares_times(comparison, options, now->device))
      warnings.insert("times are not compared, since the machines differ; --across-machines compares them");
    if (options.gate_time && std::max(base->jobs, now->jobs) > 1)
      warnings.insert("executions ran side by side, which can hide a slowdown; replay with -j 1 to gate time closely");
    if (base->key() != now->key()) {
      warnings.insert(
          fmt::format("these runs are from different GPUs or limits ({}; then {}), which may explain a change",
                      gpus_of(*comparison.base), gpus_of(*comparison.now)));
      break;
    }
  }
  for (const auto& [base, now] : comparison.pairs) {
    if (base == nullptr || now == nullptr || !base->memory.is_known() || !now->memory.is_known()) continue;
    if (base->memory.basis != now->memory.basis) {
      const auto [first, second] = std::minmax(base->memory.basis, now->memory.basis);
      warnings.insert(fmt::format("{} memory is not compared with {} memory", second, first));
    } else if (base->memory.local_bytes_basis && now->memory.local_bytes_basis &&
               base->memory.local_bytes_basis != now->memory.local_bytes_basis) {
      warnings.insert("the driver's reservation is not compared where only one run had nvcc's figures");
    }
  }
  return {warnings.begin(), warnings.end()};
}

bool ran_nothing(const Run& run) {
  return std::ranges::all_of(run.cells, [](const Cell& cell) { return cell.status == Status::skip; });
}

}  // namespace

std::string to_text(Change::Kind kind) {
  return std::array{"newly failing",
                    "a different fault",
                    "more memory",
                    "newly skipped",
                    "missing",
                    "slower",
                    "a new expectation",
                    "fixed",
                    "faster",
                    "less memory",
                    "new"}
      .at(static_cast<std::size_t>(kind));
}

std::size_t Comparison::regressions() const { return std::ranges::count(changes, true, &Change::regression); }

bool Comparison::passes() const { return regressions() == 0 && base->complete && now->complete && !ran_nothing(*now); }

std::string Comparison::verdict() const {
  const std::size_t others = changes.size() - regressions();
  const auto in_both = [&](Status status, const char* word) {
    const auto count = std::ranges::count_if(pairs, [&](const CellPair& pair) {
      return pair.base != nullptr && pair.now != nullptr && pair.base->status == status && pair.now->status == status;
    });
    return count == 0 ? "" : fmt::format("; {} {} in both runs", count, word);
  };
  return fmt::format("{}{}{} and {} in {}{}{}", base->complete && now->complete ? "" : "A run is INCOMPLETE. ",
                     ran_nothing(*now) ? "The new run ran NOTHING. " : "",
                     regressions() == 0 ? "No regression" : counted(regressions(), "regression"),
                     others == 0 ? "no other change" : counted(others, "other change"), counted(pairs.size(), "cell"),
                     in_both(Status::fail, "failed"), in_both(Status::skip, "skipped"));
}

Comparison compare_runs(const Run& base, const Run& now, const ComparisonOptions& options) {
  Comparison comparison{&base, &now, pair_cells(base, now, options.across_gpus),
                        {},    {},   differences_between(base, now)};
  const auto in_both = [](const CellPair& pair) { return pair.base != nullptr && pair.now != nullptr; };
  if (base.complete && now.complete && std::ranges::none_of(comparison.pairs, in_both)) {
    throw BadInput("the two runs have no cell in common{}",
                   std::ranges::any_of(pair_cells(base, now, true), in_both)
                       ? fmt::format(": the first ran on {}, and the second on {}. --across-gpus compares them "
                                     "regardless of GPU and limit",
                                     gpus_of(base), gpus_of(now))
                       : "");
  }
  Comparer comparer(comparison, options);
  for (const CellPair& pair : comparison.pairs) comparer.compare(pair);
  std::ranges::stable_sort(comparison.changes, {},
                           [](const Change& change) { return std::pair(!change.regression, change.kind); });
  comparison.warnings = warnings_for(comparison, options);
  return comparison;
}

}  // namespace recrash
