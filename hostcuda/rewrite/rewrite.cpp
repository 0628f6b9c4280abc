#include "hostcuda/rewrite/rewrite.hpp"

#include <utility>

#include "hostcuda/rewrite/passes.hpp"

namespace hostcuda {
namespace {

void run_passes(Source& source) {
  rewrite_kernels(source);
  rewrite_launches(source);
  rewrite_shared_variables(source);
  swap_devices(source);
}

}  // namespace

std::string rewrite(const std::string& source, const std::string& label) {
  Source text(source, label, Source::Form::as_written);
  run_passes(text);
  return "#line 1 " + string_literal(label) + "\n" + text.edited();
}

RewrittenUnit rewrite_preprocessed(std::string text, bool is_cuda) {
  Source source(std::move(text), "<input>", Source::Form::preprocessed);
  if (is_cuda) refuse_assembly(source);
  run_passes(source);
  RewrittenUnit unit{source.edited(), {}, {}};
  for (const Source::Marker& marker : source.markers()) {
    if (marker.file.starts_with('<') || marker.file.ends_with('/')) continue;  // built-ins, and the working folder
    unit.files.insert(marker.file);
    if (!marker.library) unit.own_files.insert(marker.file);
  }
  return unit;
}

}  // namespace hostcuda
