#include "ops/core/op.hpp"
#include "ops/sparse/backbone.hpp"
#include "ops/sparse/judges.hpp"
#include "ops/sparse/spconv_log.hpp"

namespace recrash::sparse_family {
namespace {

using Is = Op::Input::Kind;
using As = Op::Param::Kind;
constexpr bool kOptional = true;

Op::Input indices(const std::string& axes) {
  return {.name = "indices", .axes = axes, .kind = Is::integer, .aliases = {"coors", "coords", "voxel_coords"}};
}

Op::Param batch_size() { return {.name = "batch_size", .kind = As::integer, .aliases = {"bs"}}; }

Op::Param spatial_shape() {
  return {.name = "spatial_shape", .kind = As::grid, .least = 1, .aliases = {"ss", "sparse_shape"}};
}

EntryPoint pair_builder(const std::string& function, const std::string& original) {
  return {.function = function,
          .original = original,
          .defaults = {{"ksize", int64_t{3}}, {"subm", false}},
          .typed = original.empty() ? "batch_size" : ""};
}

Op rulebook() {
  return {.name = "sparse_rulebook",
          .inputs = {indices("N,1+A")},
          .params = {batch_size(),
                     spatial_shape(),
                     {.name = "kernel_size", .kind = As::per_axis, .least = 1, .aliases = {"ksize"}},
                     {"stride", As::per_axis, 1, kOptional},
                     {"padding", As::per_axis, 0, kOptional},
                     {"dilation", As::per_axis, 1, kOptional},
                     {.name = "mode",
                      .kind = As::mode,
                      .modes = {{"submanifold", "subm"}, {"strided"}, {"transposed", "transpose"}}}},
          .outputs = {"out_indices", "pairs"},
          .originals = {{"spconv2", "a reconstruction of spconv 2.3", {{"spconv-cu126", "2.3.8", "rulebook"}}},
                        {"spconv1", "mmcv's own copy of spconv 1.0"}},
          .has_fixed = true,
          .judge = check_rulebook,
          .batch = {"N", "batch_size"},
          .cuts = cut_along({"N"}),
          .entry_points = {pair_builder("mmcv.ops.sparse_ops:get_indice_pairs", "spconv1"),
                           pair_builder("mmdet3d.ops.spconv.ops:get_indice_pairs", "spconv1"),
                           pair_builder("spconv.ops:get_indice_pairs", "spconv1"),
                           pair_builder("spconv.pytorch.ops:get_indice_pairs", ""),
                           pair_builder("spconv.pytorch.ops:get_indice_pairs_implicit_gemm", "")},
          .sites = "indices",
          .assumed = {{.name = "out_padding", .value = 0, .changes_results = true, .mode = "transposed"}},
          .log = spconv_log()};
}

Op backbone() {
  Op op{.name = "centerpoint_backbone",
        .inputs = {indices("N,4"), {"features", "N,C"}},
        .params = {batch_size(), spatial_shape()},
        .outputs = {"out_indices", "output"},
        .originals = {},
        .has_fixed = true,
        .judge = backbone_results,
        .batch = {"N", "batch_size"},
        .cuts = cut_along({"N"}),
        .entry_points = {},
        .sites = "indices"};
  for (int layer = 0; layer < kBackboneLayers; ++layer)
    op.inputs.push_back({backbone_weight(layer), "Cout,kz,ky,kx,Cin"});
  return op;
}

}  // namespace

std::vector<Op> describe() {
  const Op::Input pairs{"pairs", "taps,N", Is::integer};
  return {rulebook(),
          backbone(),
          {.name = "sparse_tap_order",
           .inputs = {pairs},
           .params = {},
           .outputs = {"masks", "order"},
           .originals = {},
           .has_fixed = true,
           .judge = check_tap_order,
           .batch = {},
           .cuts = cut_along({"N"}),
           .entry_points = {}},
          {.name = "sparse_invert_pairs",
           .inputs = {pairs},
           .params = {{"rows", As::integer}},
           .outputs = {"output"},
           .originals = {},
           .has_fixed = true,
           .judge = inverse_results,
           .batch = {},
           .cuts = cut_along({"N"}),
           .entry_points = {}},
          {.name = "sparse_conv",
           .inputs = {{"features", "N,Cin"},
                      {.name = "weight", .axes = "Cout,...,Cin", .aliases = {"weights", "filters"}},
                      {"pairs", "taps,Nout", Is::integer},
                      {"bias", "Cout", Is::floating, kOptional},
                      gradient_input("Nout,Cout")},
           .params = {},
           .outputs = {"output"},
           .originals = {},
           .has_fixed = true,
           .judge = convolution_results,
           .batch = {},
           .cuts = cut_along({"Nout", "Cout", "Cin"}),
           .entry_points = {}}};
}

}  // namespace recrash::sparse_family
