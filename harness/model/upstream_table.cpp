#include "harness/model/upstream_table.hpp"

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"
#include "harness/model/strict_table.hpp"

namespace recrash {
namespace {

StrictTable open_upstream_table() {
  StrictTable root = StrictTable::open(installation::root() / "upstream/packages.toml", 1);
  root.allow_only({"format_version", "cuda_python", "package"});
  return root;
}

// The place of `name` among the table's keys.
std::size_t require_listed(const StrictTable& table, const std::string& kind, const std::string& name) {
  const std::vector<std::string> listed = table.keys();
  const auto found = std::ranges::find(listed, name);
  if (found == listed.end())
    throw BadInput("recrash runs only what its upstream/packages.toml lists: {}", unknown_name(kind, name, listed));
  return found - listed.begin();
}

StrictTable package_with_release(const StrictTable& root, const UpstreamName& name) {
  require_listed(root.table("package"), "package", name.package);
  StrictTable package = root.table("package").table(name.package);
  package.allow_only({"includes", "defines", "release", "entry"});
  require_listed(package.table("release"), "release of " + name.package, name.version);
  return package;
}

}  // namespace

UpstreamEntry find_upstream_entry(const UpstreamName& name) {
  const StrictTable root = open_upstream_table();
  const StrictTable package = package_with_release(root, name);
  require_listed(package.table("entry"), "entry of " + name.package, name.entry);
  const StrictTable entry = package.table("entry").table(name.entry);
  entry.allow_only({"source", "functions", "call", "kernels"});
  const StrictTable releases = package.table("release");
  UpstreamEntry found{name, require_listed(releases, "release", name.version), releases.texts(name.version)};
  found.cuda_python = root.texts("cuda_python");
  if (package.has("includes")) found.includes = package.texts("includes");
  if (package.has("defines")) found.defines = package.texts("defines");
  if (entry.has("source")) {
    found.source = entry.text("source");
    found.functions = entry.texts("functions");
  }
  if (entry.has("call") || found.is_wheel()) found.call = entry.text("call");
  if (entry.has("kernels")) {
    const StrictTable kernels = entry.table("kernels");
    for (const std::string& ours : kernels.keys()) found.kernels[ours] = kernels.text(ours);
  }
  return found;
}

UpstreamName parse_release(const std::string& text) {
  const std::size_t sign = text.find("==");
  if (sign == std::string::npos)
    throw BadInput("--upstream is '{}'; it must be PACKAGE==VERSION, such as mmcv-full==1.4.8", text);
  UpstreamName name{text.substr(0, sign), text.substr(sign + 2), ""};
  package_with_release(open_upstream_table(), name);
  return name;
}

}  // namespace recrash
