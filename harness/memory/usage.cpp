#include "harness/memory/usage.hpp"

#include <algorithm>
#include <set>

namespace recrash {

int64_t MemoryUsage::peak_allocated() const {
  return curve.empty() ? 0 : std::ranges::max(curve, {}, &CurvePoint::allocated).allocated;
}

int64_t MemoryUsage::peak_reserved() const {
  return curve.empty() ? 0 : std::ranges::max(curve, {}, &CurvePoint::reserved).reserved;
}

void MemoryUsage::close(bool op_finished) {
  constexpr std::size_t kMostPoints = 500;
  lower_bound = !op_finished;
  if (op_finished && !curve.empty()) workspace = peak_allocated() - curve.back().allocated;
  curve = thinned(curve, kMostPoints);
}

std::vector<CurvePoint> thinned(const std::vector<CurvePoint>& curve, std::size_t most) {
  if (curve.size() <= most) return curve;
  const auto stretches = static_cast<std::ptrdiff_t>((most - 2) / 3);
  std::set kept{curve.begin(), curve.end() - 1};
  for (std::ptrdiff_t stretch = 0; stretch < stretches; ++stretch) {
    const auto first = curve.begin() + std::ssize(curve) * stretch / stretches;
    const auto last = curve.begin() + std::ssize(curve) * (stretch + 1) / stretches;
    kept.insert({std::ranges::max_element(first, last, {}, &CurvePoint::allocated),
                 std::ranges::min_element(first, last, {}, &CurvePoint::allocated),
                 std::ranges::max_element(first, last, {}, &CurvePoint::reserved)});
  }
  std::vector<CurvePoint> points;
  points.reserve(kept.size());
  for (const auto point : kept) points.push_back(*point);
  return points;
}

}  // namespace recrash
