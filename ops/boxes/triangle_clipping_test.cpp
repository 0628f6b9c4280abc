// The reconstruction is faithful if its lists grow exactly as upstream's do.
#include "ops/boxes/triangle_clipping.cuh"

#include <gtest/gtest.h>

#include <map>

#include "harness/fixture/fixture.hpp"
#include "ops/boxes/overflow_pairs.hpp"

namespace recrash::original {
namespace {

struct UnboundedList {
  std::map<int, Triangle> triangles;

  Triangle& slot(int index, int /*line*/) { return triangles[index]; }
};

std::vector<Vertex> vertices_of(const Array& corners, int64_t box) {
  const auto at = [&](int corner, int axis) { return static_cast<float>(corners.at(box, corner, axis)); };
  std::vector<Vertex> vertices(8);
  for (int corner = 0; corner < 8; ++corner) vertices[corner] = {at(corner, 0), at(corner, 1), at(corner, 2)};
  return vertices;
}

struct Clipping {
  std::array<int, 3> lengths;  // each list's peak, then the merged length
  double iou;
};

Clipping clip_pair(const std::vector<Vertex>& a, const std::vector<Vertex>& b) {
  UnboundedList first;
  UnboundedList second;
  UnboundedList next;
  const int first_count = clip_box(a.data(), b.data(), first, next);
  const int first_peak = static_cast<int>(first.triangles.size());
  const int merged = merge(first, first_count, second, clip_box(b.data(), a.data(), second, next));
  const float shared = enclosed_volume(first, merged);
  return {{first_peak, static_cast<int>(second.triangles.size()), merged},
          shared / (box_volume(a.data()) + box_volume(b.data()) - shared)};
}

TEST(TriangleClipping, GivesUpstreamsListLengthsAndIou) {
  const std::vector<OverflowPair> pairs = overflow_pairs();
  ASSERT_EQ(pairs.size(), 10);
  for (const OverflowPair& pair : pairs) {
    const Clipping found = clip_pair(vertices_of(pair.corners, 0), vertices_of(pair.corners, 1));
    EXPECT_EQ(found.lengths, (std::array{pair.predicted_peak, pair.truth_peak, pair.merged}));
    EXPECT_NEAR(found.iou, pair.original_iou, 1e-5);
  }
}

TEST(TriangleClipping, GivesUpstreamsListLengthsOnThePublishedPair) {
  const Fixture fixture = Fixture::open(RECRASH_SOURCE_DIR "/fixtures/embodiedscan-matcher/published-pair.h5");
  const auto box = [&](const char* name) { return vertices_of(fixture.read(fixture.inputs.at(name)), 0); };
  EXPECT_EQ(clip_pair(box("corners1"), box("corners2")).lengths, (std::array{31, 109, 140}));
}

}  // namespace
}  // namespace recrash::original
