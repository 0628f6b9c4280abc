// The packages whose own code recrash may download and run. Only recrash's upstream/packages.toml can list one.
#pragma once

#include <map>
#include <optional>

#include "harness/base/files.hpp"
#include "ops/core/upstream.hpp"

namespace recrash {

// All that the table says of one entry point in one release.
struct UpstreamEntry {
  UpstreamName name;
  std::size_t position = 0;         // of the release among its package's, oldest first
  std::vector<std::string> sha256;  // a wheel has one for each Python
  std::string source = {};          // empty for a wheel, which is not compiled and needs a GPU, real or virtual
  std::vector<std::string> includes = {}, defines = {}, functions = {};
  std::string call = {};  // module:function in upstream/calls; if empty, the first of `functions` is called
  std::map<std::string, std::string> kernels = {};  // upstream's, by their names in a reconstruction
  std::vector<std::string> cuda_python = {};        // what pip installs if no Python has PyTorch for CUDA

  [[nodiscard]] bool is_wheel() const { return source.empty(); }
  // "mmcv-full 1.4.7"
  [[nodiscard]] std::string release() const { return name.package + " " + name.version; }
};

// Throws BadInput, naming what the table lacks.
UpstreamEntry find_upstream_entry(const UpstreamName& name);

// From PACKAGE==VERSION, with no entry. Throws BadInput.
UpstreamName parse_release(const std::string& text);
inline std::string release_word(const UpstreamName& name) { return name.package + "==" + name.version; }

}  // namespace recrash
