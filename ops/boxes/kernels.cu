#include "ops/boxes/kernels.hpp"
#include "ops/boxes/overlap.cuh"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

static_assert(sizeof(Box) == kFitValues * sizeof(double));

// Which end of each edge a corner is at, as -1 or 1. Corners 0-3 go round one face; 4-7 lie opposite.
__device__ Point corner_signs(int corner) {
  return {(corner & 4) != 0 ? 1.0 : -1.0, (corner & 2) != 0 ? 1.0 : -1.0, ((corner + 1) & 2) != 0 ? 1.0 : -1.0};
}

__global__ void box_fit(const Point* __restrict__ corners, const int64_t count, const double roundoff,
                        Box* __restrict__ fits, double* __restrict__ misfit) {
  const int64_t index = work_item();
  if (index >= count) return;
  const Point* const given = corners + 8 * index;
  Box box{};
  Point centre{};  // from the first corner, so that a far-off box loses no digits
  for (int corner = 0; corner < 8; ++corner) {
    const Point signs = corner_signs(corner);
    const Point point = given[corner] - given[0];
    centre = centre + point / 8.0;
    box.edges[0] = box.edges[0] + point * (signs.x / 4);
    box.edges[1] = box.edges[1] + point * (signs.y / 4);
    box.edges[2] = box.edges[2] + point * (signs.z / 4);
  }
  const auto fitted = [&](Point signs) {
    return centre + (box.edges[0] * signs.x + box.edges[1] * signs.y + box.edges[2] * signs.z) / 2.0;
  };
  double worst = 0;
  for (int corner = 0; corner < 8; ++corner) {
    worst = fmax(worst, length(given[corner] - given[0] - fitted(corner_signs(corner))));
  }
  const double size = length(box.edges[0]) + length(box.edges[1]) + length(box.edges[2]);
  box.origin = given[0] + fitted({-1, -1, -1});
  fits[index] = box;
  misfit[index] = worst > 2e-4 + 4 * roundoff * (length(given[0]) + size) ? worst : 0;
}

// A total order, so that IoU(a, b) and IoU(b, a) do the same arithmetic.
__device__ bool is_larger(const Box& a, const Box& b) {
  const double difference = fabs(a.signed_volume()) - fabs(b.signed_volume());
  if (difference != 0) return difference > 0;
  for (int i = 0; i < 4; ++i) {
    const Point step = i == 3 ? a.origin - b.origin : a.edges[i] - b.edges[i];
    if (step.x != 0) return step.x > 0;
    if (step.y != 0) return step.y > 0;
    if (step.z != 0) return step.z > 0;
  }
  return true;
}

template <class T>
__global__ void box_overlap(const Box* __restrict__ boxes1, const Box* __restrict__ boxes2, const int64_t count2,
                            const int64_t items, T* __restrict__ volume, T* __restrict__ iou) {
  const int64_t item = work_item();
  if (item >= items) return;
  const Box& first = boxes1[item / count2];
  const Box& second = boxes2[item % count2];
  const bool in_order = is_larger(first, second);
  const Box& large = in_order ? first : second;
  const Box& small = in_order ? second : first;
  const double large_volume = fabs(large.signed_volume());
  const double small_volume = fabs(small.signed_volume());

  double shared = 0;
  double ratio = 0;
  if (!isfinite(large_volume + small_volume + length(large.origin - small.origin))) {
    shared = ratio = NAN;
  } else if (small_volume > 0) {
    shared = fmin(shared_fraction(large, small) * large_volume, small_volume);
    ratio = shared / (large_volume + (small_volume - shared));
  }
  volume[item] = static_cast<T>(static_cast<Wide<T>>(shared));
  iou[item] = static_cast<T>(static_cast<Wide<T>>(ratio));
}

__device__ void turn(double& a, double& b, double angle) {
  const double turned = a * cos(angle) - b * sin(angle);
  b = a * sin(angle) + b * cos(angle);
  a = turned;
}

__global__ void box_corners(const double* __restrict__ boxes, const int64_t items, Point* __restrict__ corners) {
  const int64_t item = work_item();
  if (item >= items) return;
  const double* const box = boxes + item / 8 * 9;
  const Point signs = corner_signs(static_cast<int>(item % 8));
  Point p = Point{signs.x * box[3], signs.y * box[4], signs.z * box[5]} / 2.0;
  turn(p.z, p.x, box[8]);
  turn(p.y, p.z, box[7]);
  turn(p.x, p.y, box[6]);
  corners[item] = Point{box[0], box[1], box[2]} + p;
}

__global__ void match_cost(const MatchCostCall call) {
  const int64_t item = work_item();
  if (item >= call.queries * call.truths) return;
  const int64_t query = item / call.truths;
  const int64_t truth = item % call.truths;
  double cost = -2 * call.iou[item];
  for (int i = 0; i < 9; ++i) cost += 2 * fabs(call.boxes[query * 9 + i] - call.gt_boxes[truth * 9 + i]);
  for (int64_t token = 0; token < call.tokens; ++token) {
    if (!call.token_mask[token]) continue;
    const double p = 1 / (1 + exp(-call.logits[query * call.tokens + token]));
    const double y = call.positive_map[truth * call.tokens + token];
    cost -= 0.25 * y * (1 - p) * (1 - p) * log(p + 1e-12) + 0.75 * (1 - y) * p * p * log(1 - p + 1e-12);
  }
  constexpr double kWorstCost = 100;
  if (!isfinite(cost)) cost = cost < 0 ? -kWorstCost : kWorstCost;
  call.cost[item] = cost;
}

}  // namespace

void fit_boxes(const double* corners, int64_t count, double roundoff, double* fits, double* misfit, Stream stream) {
  box_fit<<<blocks_for(count), kBlockThreads, 0, stream>>>(reinterpret_cast<const Point*>(corners), count, roundoff,
                                                           reinterpret_cast<Box*>(fits), misfit);
  check_launch("box_fit");
}

template <class T>
void overlap_boxes(const double* fits1, int64_t count1, const double* fits2, int64_t count2, T* volume, T* iou,
                   Stream stream) {
  const int64_t items = count1 * count2;
  box_overlap<T><<<blocks_for(items), kBlockThreads, 0, stream>>>(
      reinterpret_cast<const Box*>(fits1), reinterpret_cast<const Box*>(fits2), count2, items, volume, iou);
  check_launch("box_overlap");
}

void corners_of_boxes(const double* boxes, int64_t count, double* corners, Stream stream) {
  box_corners<<<blocks_for(8 * count), kBlockThreads, 0, stream>>>(boxes, 8 * count, reinterpret_cast<Point*>(corners));
  check_launch("box_corners");
}

void compute_match_cost(const MatchCostCall& call, Stream stream) {
  match_cost<<<blocks_for(call.queries * call.truths), kBlockThreads, 0, stream>>>(call);
  check_launch("match_cost");
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): T is a type
#define RECRASH_INSTANTIATE(T) \
  template void overlap_boxes(const double*, int64_t, const double*, int64_t, T*, T*, Stream);
RECRASH_EACH_FLOAT_TYPE(RECRASH_INSTANTIATE)

}  // namespace recrash::ops::inline RECRASH_TARGET
