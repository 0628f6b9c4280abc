#include "harness/commands/shrink/search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "harness/base/random.hpp"

namespace recrash {
namespace {

struct Found {
  Places kept;
  int trials = 0;
};

Found search_one_axis(int64_t size, const std::function<bool(const Places&)>& fails) {
  const CutPlan plan{{{"N", size}}, {}};
  Cut whole{{Places(size)}, true};
  std::iota(whole.kept[0].begin(), whole.kept[0].end(), 0);
  Found found;
  Search search(plan, whole, [&](const Cut& cut) {
    ++found.trials;
    return fails(cut.kept[0]) ? Trial::same_fault : Trial::passes;
  });
  search.run([](std::size_t) {});
  found.kept = search.best().kept[0];
  return found;
}

TEST(Shrinking, FindsExactlyThePlacesThatTheFaultNeeds) {
  Random random(1);
  for (int turn = 0; turn < 300; ++turn) {
    const int64_t size = 2 + random.below(turn % 2 == 0 ? 12 : 5000);
    std::set<int64_t> needed;
    for (int64_t count = 1 + random.below(5); count > 0; --count) needed.insert(random.below(size));
    const Found found = search_one_axis(size, [&](const Places& kept) { return std::ranges::includes(kept, needed); });
    ASSERT_EQ(found.kept, Places(needed.begin(), needed.end())) << "of " << size;
    EXPECT_LE(found.trials, 30 * std::ssize(needed));
  }
}

TEST(Shrinking, FindsTheLeastSizeThatFailsInFewTrials) {
  for (const std::size_t least : {1, 2, 9, 4097, 99'999, 100'000}) {
    const Found found = search_one_axis(100'000, [&](const Places& kept) { return kept.size() >= least; });
    EXPECT_EQ(found.kept.size(), least);
    EXPECT_LE(found.trials, 45);
  }
}

TEST(Shrinking, AGuessedCutMayNotCauseAFaultOfItsOwn) {
  const Places indices{5, 6, 900, 7};
  const CutPlan plan{{{"index", 4}, {"table", 8}}, {}, true};
  Search search(plan, {{{0, 1, 2, 3}, {0, 1, 2, 3, 4, 5, 6, 7}}, true}, [&](const Cut& cut) {
    const auto strays = [&](int64_t row) { return indices[row] >= std::ssize(cut.kept[1]); };
    return std::ranges::any_of(cut.kept[0], strays) ? Trial::same_fault : Trial::passes;
  });
  search.run([](std::size_t) {});
  EXPECT_EQ(search.best().kept[0], Places{2});
  EXPECT_EQ(search.best().kept[1].size(), 6);
}

TEST(Shrinking, AFaultIsTheSameOnlyInItsNumbers) {
  const Fault fault{.kernel = "a", .source = "a.cu:1", .access = "read", .buffer = "x [9] float32", .byte_offset = 40};
  const auto trial = [&](std::optional<std::string> Fault::* field, const char* value) {
    Fault other = fault;
    other.*field = value;
    return compare_with(illegal_access(fault), illegal_access(other));
  };
  EXPECT_EQ(trial(&Fault::buffer, "x [1] float32"), Trial::same_fault);
  EXPECT_EQ(trial(&Fault::buffer, "y [9] float32"), Trial::other);
  EXPECT_EQ(trial(&Fault::kernel, "b"), Trial::other);
  EXPECT_EQ(trial(&Fault::source, "a.cu:2"), Trial::other);
  EXPECT_EQ(trial(&Fault::access, "write"), Trial::other);
  EXPECT_EQ(compare_with({Outcome::rejected, "row 17 is repeated"}, {Outcome::rejected, "row 1 is repeated"}),
            Trial::same_fault);
  EXPECT_EQ(compare_with({Outcome::rejected, "row 17 is repeated"}, {Outcome::rejected, "N is 0"}), Trial::other);
}

TEST(ShrinkTrials, KeepBothPlacesOfAHazardAndThoseOfARaceInEitherOrder) {
  const auto between = [](Outcome outcome, const char* source, const char* other) {
    return Verdict{outcome, "", Fault{.kernel = "scan", .source = source, .other = OtherPlace{"scan", other}}};
  };
  const Verdict race = between(Outcome::race, "a.cu:1", "a.cu:2");
  EXPECT_EQ(compare_with(race, between(Outcome::race, "a.cu:2", "a.cu:1")), Trial::same_fault);
  EXPECT_EQ(compare_with(race, between(Outcome::race, "a.cu:1", "a.cu:3")), Trial::other);
  const Verdict unwritten = between(Outcome::unwritten_read, "a.cu:1", "a.cu:2");
  EXPECT_EQ(compare_with(race, unwritten), Trial::other);
  EXPECT_EQ(compare_with(unwritten, between(Outcome::unwritten_read, "a.cu:2", "a.cu:1")), Trial::other);
}

}  // namespace
}  // namespace recrash
