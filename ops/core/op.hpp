// An op's descriptor: all that the harness knows of it. It needs no LibTorch.
// A field with no default here must be given, since families are compiled with -Werror=missing-field-initializers.
#pragma once

#include <variant>

#include "ops/core/cuts.hpp"
#include "ops/core/params.hpp"
#include "ops/core/reference.hpp"
#include "ops/core/upstream.hpp"

namespace recrash {

using Names = std::vector<std::string>;

struct Op {
  struct Input {
    enum class Kind : std::uint8_t { floating, integer, any };
    // What `import` may put in place of floating-point values that a capture did not keep.
    enum class StandIn : std::uint8_t { normal, from_0_to_1, none };

    std::string name;
    std::string axes;  // a pattern for fits()
    Kind kind = Kind::floating;
    bool optional = false;
    Names aliases = {};        // what upstream libraries call it
    bool is_position = false;  // autocast may leave it in float32 while it casts the rest
    StandIn stand_in = StandIn::normal;
  };

  struct Param {
    enum class Kind : std::uint8_t { integer, grid, per_axis, mode, real };
    // Upstream may have a flag for each mode but one.
    struct Mode {
      std::string name, flag = {};
    };

    std::string name;
    Kind kind;
    int64_t least = 0;
    bool optional = false;  // and then `least` is its default
    Names aliases = {};
    std::size_t reals = 1;  // how many values a real one has
    std::vector<Mode> modes = {};
  };

  struct Original {
    std::string name;
    std::string provenance;                     // of the family's own build of it; empty if there is none
    std::optional<UpstreamName> upstream = {};  // runs in place of that build, on each device where it can
  };

  // What `fit` varies. All of it is empty for an op that has no batch.
  struct Batch {
    std::string axis = {};  // in the inputs' patterns: their samples, or a sparse op's sites
    std::string size = {};  // a sparse op's param that counts the samples
  };

  // For results that each have one right form. It is given grad_output for a backward pass. Throws Undefined.
  using Reference = reference::Results (*)(const Arrays& inputs, const Params& params);
  // For indices, which may have several. It throws Mismatch, or says what it compared.
  using Check = std::string (*)(const Arrays& inputs, const Arrays& outputs, const Params& params);

  std::string name;
  std::vector<Input> inputs;
  std::vector<Param> params;
  Names outputs;
  std::vector<Original> originals;  // the first is a bare fixture's
  bool has_fixed;
  std::variant<Reference, Check> judge;
  Batch batch;
  PlanCuts cuts;
  std::vector<EntryPoint> entry_points;

  // The input [N,1+A] that gives each site's sample and its place on A axes. An op without one has 2 axes.
  std::string sites = {};
  Names argument_order = {};             // of the forward call, where that is not its inputs and then its params
  std::vector<DType> other_dtypes = {};  // that a floating-point result may have, besides the reference's
  // What upstream's functions take besides, where that follows from the call.
  Settings (*derived_arguments)(const InputShapes& shapes, const Params& params) = nullptr;
  std::vector<AssumedSetting> assumed = {};
  std::optional<LogFormat> log = {};
  std::string family = {};  // the catalogue fills this in

  [[nodiscard]] Names call_order() const;
};

inline std::optional<Array> optional_input(const Arrays& inputs, const std::string& name) {
  return inputs.contains(name) ? std::optional(inputs.at(name)) : std::nullopt;
}

// The input that makes a call a backward pass.
inline Op::Input gradient_input(const std::string& axes) {
  return {.name = "grad_output", .axes = axes, .optional = true, .aliases = {"grad_out", "out_bp"}};
}

}  // namespace recrash
