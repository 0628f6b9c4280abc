// What a file or a capture holds, whatever its format.
#pragma once

#include <functional>
#include <vector>

#include "harness/base/json.hpp"
#include "harness/base/limits.hpp"
#include "harness/fixture/layout.hpp"
#include "harness/import/bytes.hpp"

namespace recrash {

constexpr int64_t kMostSavedItems = 2'000'000;

struct SavedTensor {
  std::string dtype;  // as PyTorch names it; a fixture need not have it
  Shape shape;
  Layout layout = {};                   // as the op saw it
  std::function<Bytes()> storage = {};  // empty if the values were not saved
  std::optional<Layout> stored = {};    // in `storage`, where that is not `layout`
  bool big_endian = false;
  std::string why_missing = {};
  bool on_gpu = false, requires_grad = false;

  // 0 for a type that cannot be read.
  [[nodiscard]] int64_t element_bytes() const;
  // In row-major order. Unsigned types that a fixture lacks are widened. Throws BadInput.
  [[nodiscard]] Array read() const;
};

// `value` is JSON in which every object is a tag, as in a capture: {"tensor": index}, {"tuple": [...]},
// {"dict": {...}}, {"float": "inf"}, {"dtype": name}, {"device": type}, {"slice": "1:9:"}, {"numpy": [type, shape,
// values]} or
// {"object": type}. A dict whose keys are not all text also has "keys", a list of them, and a named tuple has
// "names". An object from a pickle may also have "fields", a value that holds what was saved of it.
struct Saved {
  Json value;
  std::vector<SavedTensor> tensors;

  Json add(SavedTensor tensor);
};

inline bool is_tagged(const Json& value, const char* tag) { return value.is_object() && value.contains(tag); }

// Duplicate keys are not looked for, so that a large dict takes linear time.
Json dict_of(std::vector<std::pair<std::string, Json>> items);
Json number_value(double number);

// Without tags, and with keys as text. Nothing if the value holds what plain JSON cannot.
std::optional<Json> as_plain(const Json& value);

// The reverse.
Json tagged(const Json& plain);

// Throws BadInput if `text` is not JSON, or is nested too deep.
Json parse_shallow(std::string_view text, const std::string& what);

}  // namespace recrash
