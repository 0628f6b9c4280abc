#include "ops/sparse/reference.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <unordered_map>

namespace recrash::reference {
namespace {

using Site = std::array<int64_t, 4>;  // the batch, then the axes; a third axis that is absent is 0
using Places = std::unordered_map<Site, int64_t, boost::hash<Site>>;

std::vector<Site> read_sites(const Array& indices, const RulebookSettings& s) {
  require(indices.size(1) == 1 + std::ssize(s.spatial_shape) && indices.size(1) <= 4,
          "indices do not fit the grid's axes");
  std::vector<Site> sites(indices.size(0), Site{});
  for (int64_t index = 0; index < indices.count(); ++index) {
    const int64_t axis = index % indices.size(1);
    const int64_t position = indices.integer(index);
    require(position >= 0 && position < (axis == 0 ? s.batch_size : s.spatial_shape[axis - 1]),
            "a row is outside the grid");
    sites[index / indices.size(1)][axis] = position;
  }
  return sites;
}

Places places_of(const std::vector<Site>& sites) {
  Places places(2 * sites.size());
  for (const Site& site : sites) require(places.emplace(site, places.size()).second, "two rows are the same");
  return places;
}

// Calls visit(tap, row, site) for each output site that an input row could feed.
template <class Visit>
void for_each_contribution(const std::vector<Site>& inputs, const RulebookSettings& s, Visit visit) {
  const Shape limits = s.output_shape();
  const bool submanifold = s.mode == "submanifold";
  const bool strided = s.mode == "strided";
  for (int64_t tap = 0; tap < element_count(s.kernel_size); ++tap) {
    const Shape r = unravel(tap, s.kernel_size);
    for (int64_t row = 0; row < std::ssize(inputs); ++row) {
      Site o = inputs[row];
      bool lands = true;
      for (std::size_t a = 0; a < limits.size(); ++a) {
        int64_t& x = o[a + 1];
        if (submanifold) {
          x -= (r[a] - s.kernel_size[a] / 2) * s.dilation[a];
        } else if (strided) {
          x += s.padding[a] - r[a] * s.dilation[a];
          lands = lands && x % s.stride[a] == 0;
          x /= s.stride[a];
        } else {
          x = x * s.stride[a] - s.padding[a] + r[a] * s.dilation[a];
        }
        lands = lands && x >= 0 && x < limits[a];
      }
      if (lands) visit(tap, row, o);
    }
  }
}

int64_t check_convolution(const Array& features, const Array& weight, const Array& pairs) {
  const int64_t taps = element_count({weight.shape().begin() + 1, weight.shape().end() - 1});
  require(weight.shape().back() == features.size(1) && pairs.size(0) == taps, "weight does not fit features and pairs");
  for (int64_t index = 0; index < pairs.count(); ++index) {
    require(pairs.integer(index) >= -1 && pairs.integer(index) < features.size(0), "a pair is not a row of features");
  }
  return taps;
}

}  // namespace

Rulebook sparse_rulebook(const Array& indices, const RulebookSettings& settings) {
  const std::vector<Site> inputs = read_sites(indices, settings);
  require(std::ranges::min(settings.output_shape()) > 0, "the output has no size");
  std::vector<Site> outputs = inputs;
  Places places = places_of(inputs);
  if (settings.mode == "submanifold") {
    require(element_count(settings.kernel_size) % 2 == 1, "a submanifold kernel must be odd");
  } else {
    std::set<Site> found;
    for_each_contribution(inputs, settings,
                          [&](int64_t /*tap*/, int64_t /*row*/, const Site& site) { found.insert(site); });
    outputs.assign(found.begin(), found.end());
    places = places_of(outputs);
  }
  const int64_t sites = std::ssize(outputs);
  Rulebook book{{DType::int32, {sites, indices.size(1)}}, {DType::int32, {element_count(settings.kernel_size), sites}}};
  for (int64_t index = 0; index < book.out_indices.count(); ++index) {
    book.out_indices.set(index, static_cast<double>(outputs[index / indices.size(1)][index % indices.size(1)]));
  }
  for (int64_t index = 0; index < book.pairs.count(); ++index) book.pairs.set(index, -1);
  for_each_contribution(inputs, settings, [&](int64_t tap, int64_t row, const Site& site) {
    const auto place = places.find(site);
    if (place != places.end()) book.pairs.set(tap * sites + place->second, static_cast<double>(row));
  });
  return book;
}

std::pair<Array, Array> sparse_tap_order(const Array& pairs) {
  require(pairs.size(0) <= 63, "a mask has 63 bits");
  const int64_t sites = pairs.size(1);
  const Array masks(DType::int64, {sites});
  const Array order(DType::int64, {sites});
  auto* const mask = reinterpret_cast<int64_t*>(masks.data());
  auto* const place = reinterpret_cast<int64_t*>(order.data());
  for (int64_t index = 0; index < pairs.count(); ++index) {
    if (pairs[index] >= 0) mask[index % sites] += int64_t{1} << (index / sites);
  }
  std::iota(place, place + sites, 0);
  std::stable_sort(place, place + sites, [&](int64_t a, int64_t b) { return mask[a] < mask[b]; });
  return {masks, order};
}

Result sparse_conv(const Array& features, const Array& weight, const Array& pairs, const std::optional<Array>& bias) {
  const int64_t taps = check_convolution(features, weight, pairs);
  const int64_t channels = features.size(1);
  require(!bias || bias->count() == weight.size(0), "bias does not fit weight");
  const auto element = [=](const Shape& p) {
    Sum sum;
    if (bias) sum.add((*bias)[p[1]]);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = pairs.integer(tap * pairs.size(1) + p[0]);
      for (int64_t c = 0; c < channels && row >= 0; ++c) {
        sum.add(weight[(p[1] * taps + tap) * channels + c] * features.at(row, c));
      }
    }
    return sum.value(features.dtype());
  };
  return {{pairs.size(1), weight.size(0)}, taps * channels, element};
}

std::map<std::string, Result> sparse_conv_backward(const Array& features, const Array& weight, const Array& pairs,
                                                   const std::optional<Array>& bias, const Array& grad_output) {
  const Array& grad = grad_output;
  require(grad.shape() == sparse_conv(features, weight, pairs, bias).shape,
          "grad_output does not have the output's shape");
  const int64_t taps = pairs.size(0);
  const int64_t sites = pairs.size(1);
  const int64_t channels = features.size(1);
  const auto of_features = [=](const Shape& p) {
    Sum sum;
    for (int64_t pair = 0; pair < pairs.count(); ++pair) {
      for (int64_t out = 0; pairs.integer(pair) == p[0] && out < weight.size(0); ++out) {
        sum.add(weight[(out * taps + pair / sites) * channels + p[1]] * grad.at(pair % sites, out));
      }
    }
    return sum.value(features.dtype());
  };
  const auto of_weight = [=](const Shape& p) {
    int64_t tap = 0;
    for (std::size_t axis = 1; axis + 1 < p.size(); ++axis) tap = tap * weight.size(axis) + p[axis];
    Sum sum;
    for (int64_t site = 0; site < sites; ++site) {
      const int64_t row = pairs.integer(tap * sites + site);
      sum.add(grad.at(site, p[0]) * (row < 0 ? 0 : features.at(row, p.back())));
    }
    return sum.value(features.dtype());
  };
  const auto of_bias = [=](const Shape& p) {
    Sum sum;
    for (int64_t site = 0; site < sites; ++site) sum.add(grad.at(site, p[0]));
    return sum.value(features.dtype());
  };
  std::map<std::string, Result> results{{"grad_features", {features.shape(), pairs.count(), of_features}},
                                        {"grad_weight", {weight.shape(), sites, of_weight}}};
  if (bias) results["grad_bias"] = {bias->shape(), sites, of_bias};
  return results;
}

Array sparse_invert_pairs(const Array& pairs, int64_t rows) {
  Array inverse(DType::int32, {pairs.size(0), rows});
  for (int64_t index = 0; index < inverse.count(); ++index) inverse.set(index, -1);
  for (int64_t index = 0; index < pairs.count(); ++index) {
    const int64_t row = pairs.integer(index);
    if (row == -1) continue;
    const int64_t place = index / pairs.size(1) * rows + row;
    require(row >= 0 && row < rows && inverse.integer(place) == -1, "a pair is not a row, or repeats one in its tap");
    inverse.set(place, static_cast<double>(index % pairs.size(1)));
  }
  return inverse;
}

Array sparse_conv_whole(const Array& features, const Array& weight, const Array& pairs) {
  const int64_t taps = check_convolution(features, weight, pairs);
  const int64_t channels = features.size(1);
  const int64_t outputs = weight.size(0);
  Array result(DType::float64, {pairs.size(1), outputs});
  std::vector<double> matrix(channels * outputs);  // one tap's weights, by input channel
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t i = 0; i < channels * outputs; ++i)
      matrix[i] = weight[(i % outputs * taps + tap) * channels + i / outputs];
    for (int64_t site = 0; site < pairs.size(1); ++site) {
      const int64_t row = pairs.integer(tap * pairs.size(1) + site);
      double* const sums = reinterpret_cast<double*>(result.data()) + site * outputs;
      for (int64_t c = 0; c < channels && row >= 0; ++c) {
        const double feature = features.at(row, c);
        for (int64_t out = 0; out < outputs; ++out) sums[out] += feature * matrix[c * outputs + out];
      }
    }
  }
  return result;
}

}  // namespace recrash::reference
