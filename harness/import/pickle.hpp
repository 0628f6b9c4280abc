// Reads a pickle as data. Where Python would import a name or call it, this only notes the name and the arguments.
#pragma once

#include <deque>
#include <vector>

#include "harness/import/bytes.hpp"

namespace recrash {

struct PickleNode {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,
    huge_integer,
    real,
    text,
    bytes,
    list,
    tuple,
    dict,
    global,
    call,
    persistent
  };

  Kind kind = Kind::none;
  bool is_instance = false;  // of a call: it makes an object of a class, and is no function's
  int64_t integer = 0;
  double real = 0;
  Bytes data = {};                            // text, bytes, or a global's "module.name"
  std::vector<const PickleNode*> items = {};  // of a list or tuple, or appended to a call's result
  std::vector<const PickleNode*> pairs = {};  // keys and values in turn, of a dict or a call's result
  const PickleNode* callee = nullptr;
  const PickleNode* arguments = nullptr;  // of a call; or a persistent id
  const PickleNode* state = nullptr;

  // These throw BadInput if the node is of another kind, or too short.
  [[nodiscard]] const PickleNode& operator[](std::size_t index) const;
  [[nodiscard]] int64_t as_integer() const;
  [[nodiscard]] std::vector<int64_t> as_integers() const;
  [[nodiscard]] Bytes as_bytes() const;

  // A global's name, or that of what a call calls. Otherwise empty.
  [[nodiscard]] std::string_view name() const;
};

struct Pickle {
  std::deque<PickleNode> nodes;  // which may form cycles
  const PickleNode* root = nullptr;
};

// Takes one pickle, of any protocol, from the front of `input`. Throws BadInput.
std::unique_ptr<Pickle> take_pickle(Bytes& input);

}  // namespace recrash
