// One source file of an extension: preprocessed, rewritten for the host, and compiled, unless the cache has it.
#pragma once

#include <set>

#include "harness/extension/toolchain.hpp"

namespace recrash::extension {

struct Unit {
  Path object;
  std::string digest;  // of all that the object was compiled from
  std::set<std::string> own_files;
  std::string binding;  // the Python module that it defines, if any
  bool compiled = false;
  std::optional<std::string> errors;
};

std::string digest_of(const Words& words);

// Safe to call from several threads, for different sources.
Unit build_unit(const Toolchain& tools, const Request& request, const Path& source);

}  // namespace recrash::extension
