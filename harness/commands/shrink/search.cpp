#include "harness/commands/shrink/search.hpp"

#include <algorithm>
#include <numeric>

#include "harness/model/hazard.hpp"

namespace recrash {
namespace {

// A fault that needs more places than this is taken to come of their number, and no more are picked out.
constexpr std::size_t kMostPinned = 8;

std::string without_numbers(std::string text) {
  std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '-' || c == '.'; });
  return text;
}

// What one of the two could not tell is no difference.
bool alike(const std::optional<std::string>& a, const std::optional<std::string>& b) { return !a || !b || a == b; }

bool alike(const CodePlace& a, const CodePlace& b) {
  return alike(a.kernel, b.kernel) && alike(a.source, b.source) && alike(a.access, b.access);
}

bool same_places(const Verdict& fault, const Verdict& found) {
  const std::array<CodePlace, 2> a = places_of(fault);
  const std::array<CodePlace, 2> b = places_of(found);
  return (alike(a[0], b[0]) && alike(a[1], b[1])) ||
         (fault.outcome == Outcome::race && alike(a[0], b[1]) && alike(a[1], b[0]));
}

std::optional<std::string> buffer_kind(const Fault& fault) {
  return fault.buffer ? std::optional(without_numbers(*fault.buffer)) : std::nullopt;
}

std::string message_kind(const Verdict& verdict) {
  if (verdict.outcome == Outcome::mismatch) return verdict.message.substr(0, verdict.message.find_first_of("[ "));
  const bool only_a_message = verdict.outcome == Outcome::rejected || verdict.outcome == Outcome::crashed;
  if (!only_a_message) return "";
  // Which dimension an index is wrong for does not change with the sizes.
  const std::size_t at = verdict.message.find("for dimension ");
  return without_numbers(verdict.message) + (at == std::string::npos ? "" : verdict.message.substr(at, 15));
}

}  // namespace

Trial compare_with(const Verdict& fault, const Verdict& found) {
  if (found.outcome == Outcome::ok) return Trial::passes;
  const Fault a = fault.fault.value_or(Fault{});
  const Fault b = found.fault.value_or(Fault{});
  const bool same = fault.outcome == found.outcome && same_places(fault, found) &&
                    alike(buffer_kind(a), buffer_kind(b)) && message_kind(fault) == message_kind(found);
  return same ? Trial::same_fault : Trial::other;
}

Search::Search(const CutPlan& plan, Cut whole, Try attempt)
    : plan_(plan), best_(std::move(whole)), attempt_(std::move(attempt)) {}

Trial Search::tried(const Cut& cut) {
  std::size_t key = cut.dense ? 1 : 0;
  for (const Places& places : cut.kept) {
    const std::string_view bytes(reinterpret_cast<const char*>(places.data()), places.size() * sizeof(int64_t));
    key = key * 1'000'003 + std::hash<std::string_view>()(bytes);
  }
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  const Trial trial = attempt_(cut);
  return known_[key] = trial;
}

std::optional<std::pair<Cut, std::size_t>> Search::witness() const {
  if (!witness_) return std::nullopt;
  Cut cut = best_;
  cut.kept[witness_->first] = witness_->second;
  return std::pair(cut, witness_->first);
}

bool Search::keeps_fault(std::size_t axis, Places places) {
  Cut cut = best_;
  cut.kept[axis] = std::move(places);
  const Trial trial = tried(cut);
  if (trial == Trial::passes &&
      (!witness_ || (witness_->first == axis && cut.kept[axis].size() < witness_->second.size())))
    witness_.emplace(axis, cut.kept[axis]);
  if (trial != Trial::same_fault) return false;
  // A guessed axis may have others that should have shrunk with it. The cut then causes a fault of its own, which may
  // look like the true one, but would also fail what used to pass.
  if (plan_.guessed && witness_ && witness_->first != axis) {
    Cut innocent = cut;
    innocent.kept[witness_->first] = witness_->second;
    if (tried(innocent) != Trial::passes) return false;
  }
  best_ = std::move(cut);
  return true;
}

// Bisects for the fewest first places that keep the fault, besides the last `pinned`.
void Search::cut_end(std::size_t axis, std::size_t pinned) {
  const Places all = best_.kept[axis];
  const auto first = [&](int64_t count) {
    Places places = all;
    places.erase(places.begin() + count, places.end() - static_cast<int64_t>(pinned));
    return places;
  };
  int64_t enough = std::ssize(all) - static_cast<int64_t>(pinned);
  if (pinned > 0 && keeps_fault(axis, first(0))) return;
  if (enough < 2) return;
  if (pinned > 0 && !keeps_fault(axis, first(--enough))) return;
  for (int64_t too_few = 0; enough - too_few > 1;) {
    const int64_t middle = std::midpoint(too_few, enough);
    (keeps_fault(axis, first(middle)) ? enough : too_few) = middle;
  }
}

// Of many places, few of which are needed, one of these is all but sure not to be.
bool Search::can_spare_some(std::size_t axis) {
  return std::ranges::any_of(std::array{1, 2, 3}, [&](int64_t quarter) {
    Places places = best_.kept[axis];
    places.erase(places.begin() + std::ssize(places) * quarter / 4);
    return keeps_fault(axis, places);
  });
}

void Search::cut_axis(std::size_t axis) {
  const auto kept = [&]() -> const Places& { return best_.kept[axis]; };
  const bool any_places = !plan_.axes[axis].only_from_the_end;
  if (kept().size() > 1 && keeps_fault(axis, {kept().front()})) return;
  // Most faults come of one place, and each half takes half as long to run.
  while (kept().size() > 1) {
    const auto middle = kept().begin() + std::ssize(kept()) / 2;
    const Places second(middle, kept().end());
    if (!keeps_fault(axis, {kept().begin(), middle}) && !(any_places && keeps_fault(axis, second))) break;
  }
  // Each bisection ends on a place that is needed, which is then held on to.
  for (std::size_t pinned = 0; pinned < kept().size() && pinned <= (any_places ? kMostPinned : 0); ++pinned) {
    if (pinned == 1 && kept().size() > 2 * kMostPinned && !can_spare_some(axis)) return;
    cut_end(axis, pinned);
  }
}

// An axis of indices has innocent places. One that they point into has none, and cutting it first would make the
// innocent guilty.
std::vector<std::size_t> Search::axes_in_order() {
  std::vector<std::size_t> axes(plan_.axes.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!plan_.guessed || axes.size() < 2) return axes;
  std::ranges::stable_partition(axes, [&](std::size_t axis) {
    return std::ranges::any_of(std::array{best_.kept[axis].front(), best_.kept[axis].back()}, [&](int64_t place) {
      Cut cut = best_;
      cut.kept[axis] = {place};
      return tried(cut) == Trial::passes;
    });
  });
  return axes;
}

void Search::run(const std::function<void(std::size_t axis)>& improved) {
  Cut dense = best_;
  dense.dense = true;
  if (!best_.dense && tried(dense) == Trial::same_fault) best_ = dense;
  const std::vector<std::size_t> axes = axes_in_order();
  for (bool any = true; std::exchange(any, false);) {
    for (const std::size_t axis : axes) {
      const Places before = best_.kept[axis];
      cut_axis(axis);
      if (best_.kept[axis].size() == before.size()) continue;
      if (plan_.guessed && !witness_ && !plan_.axes[axis].only_from_the_end) {
        Cut other = best_;
        other.kept[axis] = {before.back()};
        if (tried(other) == Trial::passes) witness_.emplace(axis, other.kept[axis]);
      }
      any = true;
      improved(axis);
    }
  }
}

}  // namespace recrash
