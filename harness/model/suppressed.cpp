#include "harness/model/suppressed.hpp"

#include <algorithm>
#include <map>

namespace recrash {
namespace {

template <class Combine>
void combine_counts(std::optional<Suppressed>& into, const std::optional<Suppressed>& from, Combine combine) {
  if (!from) return;
  if (!into) into.emplace();
  into->count = combine(into->count, from->count);
  std::map<std::pair<std::string, std::string>, std::size_t> known;
  for (std::size_t i = 0; i < into->rules.size(); ++i) known[{into->rules[i].place, into->rules[i].text}] = i;
  for (const auto& [place, text, count] : from->rules) {
    const auto [entry, added] = known.try_emplace({place, text}, into->rules.size());
    Suppressed::Rule& rule = added ? into->rules.emplace_back(place, text) : into->rules[entry->second];
    rule.count = combine(rule.count, count);
  }
}

}  // namespace

void add_suppressed(std::optional<Suppressed>& total, const std::optional<Suppressed>& more) {
  combine_counts(total, more, std::plus());
}

void keep_most_suppressed(std::optional<Suppressed>& most, const std::optional<Suppressed>& other) {
  combine_counts(most, other, std::ranges::max);
}

}  // namespace recrash
