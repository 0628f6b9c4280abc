#include <fmt/format.h>

#include <set>

#include "ops/boxes/reference.hpp"
#include "ops/core/compare.hpp"
#include "ops/core/op.hpp"

namespace recrash::nms_family {
namespace {

// Of height 1, so that their IoUs are the rectangles'.
Array prisms_of(const Array& dets) {
  std::vector<double> boxes;
  for (int64_t row = 0; row < dets.size(0); ++row) {
    boxes.insert(boxes.end(),
                 {dets.at(row, 0), dets.at(row, 1), 0, dets.at(row, 2), dets.at(row, 3), 1, dets.at(row, 4), 0, 0});
  }
  return reference::box_corners({DType::float64, {dets.size(0), 9}, boxes});
}

// Rounding may decide a close call either way.
std::string check_nms_rotated(const Arrays& inputs, const Arrays& outputs, const Params& params) {
  const Array& scores = inputs.at("scores");
  const Array& keep = outputs.at("keep");
  const Array prisms = prisms_of(inputs.at("dets"));
  reference::require(scores.count() == prisms.size(0), "dets and scores differ in length");
  require_shape("keep", keep, {keep.count()}, "the reference");
  const auto iou = reference::ious(prisms, prisms);
  const double threshold = params.reals.at("iou_threshold").front();
  const double slack = 10 * reference::kIouTolerance;
  std::set<int64_t> kept;
  for (int64_t place = 0; place < keep.count(); ++place) {
    const int64_t box = keep.integer(place);
    if (box < 0 || box >= scores.count() || kept.contains(box) ||
        (place > 0 && scores[box] > scores[keep.integer(place - 1)])) {
      throw Mismatch(fmt::format("keep[{}] is {}, which is out of range, out of order or kept twice", place, box));
    }
    const auto rival = std::ranges::find_if(kept, [&](int64_t k) { return iou(k, box) > threshold + slack; });
    if (rival != kept.end()) throw Mismatch(fmt::format("box {} is kept, though box {} suppresses it", box, *rival));
    kept.insert(box);
  }
  for (int64_t box = 0; box < scores.count(); ++box) {
    const auto suppresses = [&](int64_t k) { return scores[k] >= scores[box] && iou(k, box) > threshold - slack; };
    if (!kept.contains(box) && std::ranges::none_of(kept, suppresses)) {
      throw Mismatch(fmt::format("box {} is dropped, though no box that is kept suppresses it", box));
    }
  }
  return fmt::format("{} of {} boxes are rightly kept", kept.size(), scores.count());
}

}  // namespace

std::vector<Op> describe() {
  return {{.name = "mmcv_nms_rotated",
           .inputs = {{"dets", "N,5"}, {"scores", "N"}, {"labels", "N", Op::Input::Kind::any}},
           .params = {{"iou_threshold", Op::Param::Kind::real}},
           .outputs = {"keep"},
           .originals = {{"mmcv1.4", "", {{"mmcv-full", "1.4.7", "nms_rotated"}}}},
           .has_fixed = false,
           .judge = check_nms_rotated,
           .batch = {},
           .cuts = cut_along({"N"}),
           .entry_points = {}}};
}

}  // namespace recrash::nms_family
