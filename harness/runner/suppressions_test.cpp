#include "harness/runner/suppressions.hpp"

#include <gmock/gmock.h>

#include "harness/base/bad_input.hpp"
#include "harness/base/scratch_folder.hpp"

namespace recrash {
namespace {

Suppressions suppressions_of(const std::string& text) {
  const ScratchFolder scratch;
  write_text(scratch.path() / "known.supp", text);
  return Suppressions(scratch.path() / "known.supp");
}

const std::array kRacingPlaces{CodePlace{"scan<float, 2>", "/home/me/my ops/build/../src/scan#2.cu:12"},
                               CodePlace{"aten::add", "/home/me/[old]/add.cu:40"}};

TEST(SuppressionRules, MatchEitherPlaceByKernelOrByTheEndOfItsPath) {
  for (const char* const rule :
       {"scan", "scan<float, 2>", "sc*", "aten::add", "aten::*", "race scan", "Race\tscan", "race:scan", "race: scan",
        "scan#2.cu:12", "./src/scan#2.cu:12", "my ops/src/scan#2.cu:12", "race my ops/*:10-12", "add.cu:*",
        "/home/me/[old]/add.cu:40", "  add.cu : 40  # known", "\xEF\xBB\xBFscan\r\n", "# why\r\n\r\nscan"}) {
    EXPECT_TRUE(suppressions_of(rule).hide(Outcome::race, kRacingPlaces)) << rule;
  }
}

TEST(SuppressionRules, MatchNothingElse) {
  for (const char* const rule : {"", "# scan", "sca", "can", "Scan", "add", "race", "scan<int*", "unwritten_read scan",
                                 "unwritten scan", "dd.cu:40", "add.cu:4", "add.cu:12", "add.cu:41-50", "/add.cu:40"}) {
    EXPECT_FALSE(suppressions_of(rule).hide(Outcome::race, kRacingPlaces)) << rule;
  }
  EXPECT_FALSE(suppressions_of("*:*").hide(Outcome::race, {CodePlace{"scan"}, CodePlace{}}));
}

TEST(SuppressionRules, AreEachCreditedWithAFindingThatIsCountedOnce) {
  Suppressions suppressions = suppressions_of("scan\n\nadd.cu:40\ngather\n");
  suppressions.hide(Outcome::race, kRacingPlaces);
  const Suppressed hidden = suppressions.hidden().value();
  EXPECT_EQ(std::tuple(hidden.count, hidden.rules.at(0).count, hidden.rules.at(1).count, hidden.rules.at(2).count),
            std::tuple(1, 1, 1, 0));
  EXPECT_THAT(hidden.rules.at(2).place, testing::EndsWith("known.supp:4"));
  EXPECT_FALSE(Suppressions().hidden());
}

TEST(SuppressionRules, ThatAreBadAreRefusedByLine) {
  for (const auto& [rule, words] : std::initializer_list<std::pair<std::string, std::string>>{
           {"illegal_access scan", "only race and unwritten_read"},
           {"rase scan", "not one kernel's name"},
           {"scan, gather", "not one kernel's name"},
           {"race:", "not one kernel's name"},
           {"scan.cu", "has no line"},
           {"scan.cu:", "is not a line"},
           {"scan.cu:0", "is not a line"},
           {"scan.cu:9-3", "is not a line"},
           {"scan.cu:12:5", "more than a file and a line"},
           {":12", "has no file"},
           {"\"my ops/scan.cu\":12", "without quotes"},
           {"# why\rscan", "control character"}}) {
    EXPECT_THAT([&] { suppressions_of("gather\n" + rule); },
                testing::ThrowsMessage<BadInput>(
                    testing::AllOf(testing::HasSubstr("known.supp:2: "), testing::HasSubstr(words))))
        << rule;
  }
}

}  // namespace
}  // namespace recrash
