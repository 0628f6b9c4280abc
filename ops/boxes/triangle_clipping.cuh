// A reconstruction, from a written description, of the algorithm in pytorch3d's box3d_overlap.
// It is not upstream's code. Its thresholds and its unchecked lists are kept on purpose.
#pragma once

#include <cstddef>

#include "ops/boxes/vector.cuh"

namespace recrash::original {

using Vertex = Vector<float>;

template <int Count>
struct Facet {
  Vertex v[Count];
};
using Triangle = Facet<3>;
using Face = Facet<4>;

constexpr float kFlat = 1e-3F;

__device__ inline Vertex unit(Vertex v) { return v / fmaxf(length(v), 1e-8F); }

template <int Count>
__device__ Vertex mean(const Facet<Count>& facet) {
  Vertex sum = facet.v[0];
  for (int i = 1; i < Count; ++i) sum = sum + facet.v[i];
  return sum / static_cast<float>(Count);
}

// The length to beat is truncated to an integer, so on a small facet the last pair wins, even a collinear one.
template <int Count>
__device__ Vertex normal_of(const Facet<Count>& facet) {
  const Vertex centre = mean(facet);
  Vertex best{};
  float to_beat = -1;
  for (int i = 0; i < Count; ++i) {
    for (int j = i + 1; j < Count; ++j) {
      const Vertex product = cross(facet.v[i] - centre, facet.v[j] - centre);
      if (length(product) > to_beat) {
        to_beat = truncf(length(product));
        best = unit(product);
      }
    }
  }
  return best;
}

// The direction between the two vertices, one of each, that lie farthest apart.
template <int Count>
__device__ Vertex farthest_direction(const Triangle& triangle, const Facet<Count>& facet) {
  Vertex longest{};
  for (const Vertex& from : triangle.v) {
    for (const Vertex& to : facet.v) {
      if (length(from - to) > length(longest)) longest = from - to;
    }
  }
  return unit(longest);
}

__device__ inline bool parallel(Vertex a, Vertex b) { return fabsf(dot(a, b)) > 1 - kFlat; }
__device__ inline bool perpendicular(Vertex a, Vertex b) { return fabsf(dot(a, b)) < kFlat; }

struct Plane {
  Face face;
  Vertex point, inward;

  __device__ Plane(const Vertex* box, int index) {
    const char* const corners = "012332670154037415624567" + std::ptrdiff_t{4} * index;
    for (int i = 0; i < 4; ++i) face.v[i] = box[corners[i] - '0'];
    Facet<8> all;
    for (int i = 0; i < 8; ++i) all.v[i] = box[i];
    point = mean(face);
    inward = normal_of(face);
    if (dot(mean(all) - point, inward) < 0) inward = inward * -1.0F;
  }

  [[nodiscard]] __device__ Vertex cut(Vertex inside, Vertex outside) const {
    const Vertex edge = outside - inside;
    if (perpendicular(unit(edge), inward)) return (inside + outside) / 2.0F;
    return inside + edge * (dot(point - inside, inward) / dot(edge, inward));
  }

  // Returns how many triangles are left.
  __device__ int clip(const Triangle& triangle, Triangle (&pieces)[2]) const {
    Vertex in[3];
    Vertex out[3];
    int inside = 0;
    for (int i = 0; i < 3; ++i) {
      if (dot(triangle.v[i] - point, inward) >= 0) {
        in[inside++] = triangle.v[i];
      } else {
        out[i - inside] = triangle.v[i];
      }
    }
    if (inside == 3 ||
        (parallel(normal_of(triangle), inward) && perpendicular(farthest_direction(triangle, face), inward))) {
      pieces[0] = triangle;
    } else if (inside == 2) {
      pieces[0] = {{in[0], cut(in[0], out[0]), cut(in[1], out[0])}};
      pieces[1] = {{in[0], pieces[0].v[2], in[1]}};
      return 2;
    } else if (inside == 1) {
      pieces[0] = {{in[0], cut(in[0], out[0]), cut(in[0], out[1])}};
    } else {
      return 0;
    }
    return 1;
  }
};

// Fills `list` with the triangles of `box` that lie inside `other`, and returns how many there are.
template <class List>
__device__ __forceinline__ int clip_box(const Vertex* box, const Vertex* other, List& list, List& next) {
  int count = 12;
  for (int t = 0; t < count; ++t) {
    const char* const corners = "012032456467156162047073326367015045" + std::ptrdiff_t{3} * t;
    list.slot(t, __LINE__) = {{box[corners[0] - '0'], box[corners[1] - '0'], box[corners[2] - '0']}};
  }
  for (int face = 0; face < 6; ++face) {
    const Plane plane(other, face);
    int kept = 0;
    for (int t = 0; t < count; ++t) {
      Triangle pieces[2];
      const int made = plane.clip(list.slot(t, __LINE__), pieces);
      for (int p = 0; p < made; ++p) next.slot(kept++, __LINE__) = pieces[p];  // the clip list: never checked
    }
    for (int t = 0; t < kept; ++t) list.slot(t, __LINE__) = next.slot(t, __LINE__);
    count = kept;
  }
  return count;
}

__device__ inline bool duplicates(const Triangle& kept, const Triangle& other) {
  const float area = length(cross(kept.v[1] - kept.v[0], kept.v[2] - kept.v[0])) / 2;
  const Vertex apart = farthest_direction(kept, other);
  return area > 1e-4F && parallel(normal_of(kept), normal_of(other)) &&
         (perpendicular(apart, normal_of(kept)) || perpendicular(apart, normal_of(other)));
}

// Appends to `first` what `second` adds to it, and returns the new count.
template <class List>
__device__ __forceinline__ int merge(List& first, int first_count, List& second, int second_count) {
  int count = first_count;
  for (int s = 0; s < second_count; ++s) {
    const Triangle candidate = second.slot(s, __LINE__);
    bool known = false;
    for (int f = 0; f < first_count && !known; ++f) known = duplicates(first.slot(f, __LINE__), candidate);
    if (!known) first.slot(count++, __LINE__) = candidate;  // the merged list: never checked
  }
  return count;
}

template <class List>
__device__ __forceinline__ float enclosed_volume(List& list, int count) {
  Vertex centre{};
  for (int t = 0; t < count; ++t) centre = centre + mean(list.slot(t, __LINE__));
  centre = centre / static_cast<float>(count > 0 ? count : 1);
  float volume = 0;
  for (int t = 0; t < count; ++t) {
    const Triangle& triangle = list.slot(t, __LINE__);
    volume += fabsf(dot(triangle.v[0] - centre, cross(triangle.v[1] - centre, triangle.v[2] - centre))) / 6;
  }
  return volume;
}

__device__ inline float box_volume(const Vertex* box) {
  return fabsf(dot(box[1] - box[0], cross(box[3] - box[0], box[4] - box[0])));
}

}  // namespace recrash::original
