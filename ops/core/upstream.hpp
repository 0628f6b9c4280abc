// How upstream's libraries call an op and log it, so that `import` can tell their calls from a user's own.
#pragma once

#include <variant>

#include "ops/core/array.hpp"
#include "ops/core/params.hpp"

namespace recrash {

// Arguments that are not tensors, by upstream's names.
using Settings = std::vector<std::pair<std::string, std::variant<bool, int64_t, Shape>>>;

// An entry point of one release of a package, as upstream/packages.toml lists them.
struct UpstreamName {
  std::string package, version, entry;
};

// One of upstream's functions, as a capture names it.
struct EntryPoint {
  // The op's inputs that the function leaves out, and works out from its argument `from`.
  struct Implied {
    std::string from;
    Arrays (*inputs)(const Array& argument);  // empty if the argument is malformed
  };

  std::string function;                           // module:name
  std::string original = {};                      // where it is not the op's first
  std::string type_from = {};                     // the input to whose dtype it casts the others
  std::vector<std::string> made_contiguous = {};  // the inputs that it copies before its kernel sees them
  bool float32_under_autocast = false;
  Settings defaults = {};
  std::string typed = {};  // an integer param that may come as a tensor, whose dtype then matters
  std::optional<Implied> implied = {};
  std::string note = {};  // for the user who imports such a call
};

// One of upstream's arguments that the op lacks, and takes to have this value.
struct AssumedSetting {
  std::string name;
  int64_t value;
  bool changes_results;   // so another value is refused, and not only noted
  std::string mode = {};  // in which it matters; empty for all
};

// The line that a library logs when the op fails. It gives the settings, but only the shape of the op's one input.
struct LogFormat {
  struct Line {
    Shape shape;
    Settings settings;
  };

  struct MadeUp {
    std::string fault;  // what is wrong, whatever the values are
    Array input;
  };

  std::string library;
  bool (*has_line)(std::string_view log);
  // The whole ones, in order. Throws BadInput if there are lines, but none is whole.
  std::vector<Line> (*read_lines)(std::string_view log);
  // Nothing if the shapes are sound. Throws BadInput.
  std::optional<MadeUp> (*make_up)(const Shape& shape, const Params& params);
  // These say what to do about a log of that library's, and about sound shapes. `capture` is the command for one.
  std::optional<std::string> (*advice_for_log)(std::string_view log, const std::string& capture);
  std::string (*advice_for_sound_shapes)(const std::string& capture);
};

}  // namespace recrash
