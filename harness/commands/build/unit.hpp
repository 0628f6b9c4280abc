// One source file of an extension: compiled for the host, unless ccache has it.
#pragma once

#include <set>

#include "harness/commands/build/toolchain.hpp"

namespace recrash::extension {

struct Unit {
  Path object;
  std::string digest = {};  // of the object
  std::set<std::string> own_files = {};
  std::string binding = {};  // the Python module that it defines, if any
  bool compiled = false;
  std::optional<std::string> errors = {};
};

// Safe to call from several threads, for different sources.
Unit build_unit(const Toolchain& tools, const BuildRequest& request, const Path& source);

}  // namespace recrash::extension
