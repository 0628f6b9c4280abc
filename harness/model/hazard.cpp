#include "harness/model/hazard.hpp"

#include <fmt/ranges.h>

#include <utility>

namespace recrash {

void weigh_hazard(const Verdict& hazard, Verdict& verdict, std::vector<std::string>& notes) {
  const Verdict lesser = yields_to_hazard(verdict.outcome) ? std::exchange(verdict, hazard) : hazard;
  if (lesser.outcome != Outcome::ok) notes.push_back("also, " + describe_in_a_line(lesser));
}

std::array<CodePlace, 2> places_of(const Verdict& verdict) {
  const Fault fault = verdict.fault.value_or(Fault{});
  const OtherPlace other = fault.other.value_or(OtherPlace{});
  std::array places{CodePlace{fault.kernel, fault.source, fault.access},
                    CodePlace{other.kernel, other.source, other.access}};
  if (verdict.outcome == Outcome::race) {
    for (CodePlace& place : places) place.access.reset();
    if (places[1] < places[0]) std::swap(places[0], places[1]);
  }
  return places;
}

std::string describe_in_a_line(const Verdict& verdict) {
  const Fault fault = verdict.fault.value_or(Fault{});
  std::vector<std::string> sources;
  if (fault.source) sources.push_back(*fault.source);
  if (fault.other && fault.other->source && fault.other->source != fault.source)
    sources.push_back(*fault.other->source);
  return fmt::format("{}: {}{}{}", to_text(verdict.outcome), verdict.message, sources.empty() ? "" : ", at ",
                     fmt::join(sources, " and "));
}

}  // namespace recrash
