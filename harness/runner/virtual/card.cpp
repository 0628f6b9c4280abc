#include "harness/runner/virtual/card.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"

namespace recrash {
namespace {

constexpr const char* kPreload = "LD_PRELOAD";

// The user's own entries, in their order.
std::vector<std::string> other_preloads() {
  std::string all = inherited_variables()[kPreload];
  std::ranges::replace(all, ':', ' ');
  std::vector<std::string> others;
  for (const std::string_view entry : split(all, ' ')) {
    if (!entry.empty() && !entry.ends_with("/virtual/libcuda.so.1")) others.emplace_back(entry);
  }
  return others;
}

// The loader splits LD_PRELOAD at spaces and colons, and expands a dollar sign. It has no way to quote them.
Path preloadable_library(const ScratchFolder& scratch) {
  const auto is_plain = [](const Path& path) { return path.string().find_first_of(" :$") == std::string::npos; };
  Path library = installation::virtual_gpu();
  if (!exists(library)) throw BadInput("{}: the virtual GPU is not built", library.string());
  if (is_plain(library)) return library;
  const Path link = absolute(scratch.path()) / "programs";
  if (!is_plain(link)) {
    throw BadInput("LD_PRELOAD cannot name {}, or a link to it in {}; set TMPDIR to a folder with no space, colon or $",
                   library.string(), scratch.path().parent_path().string());
  }
  if (!exists(link)) std::filesystem::create_directory_symlink(installation::programs(), link);
  return link / library.lexically_relative(installation::programs());
}

}  // namespace

vgpu::VirtualCard virtual_card(const Profile& profile, int64_t memory) {
  return {.profile = profile.name,
          .memory = memory,
          .context = profile.context,
          .sms = static_cast<int>(profile.sms),
          .threads_per_sm = static_cast<int>(profile.threads_per_sm),
          .shared_memory_per_block = profile.shared_memory_per_block.value_or(kDefaultSharedBytes),
          .capability = profile.compute_capability,
          .aten_builder = {installation::programs() / "recrash", kBuildAtenCommand, installation::cache()}};
}

std::vector<Outcome> unchecked_on(const vgpu::VirtualCard& card) {
  std::vector<Outcome> unchecked;
  if (!card.check_race) unchecked.push_back(Outcome::race);
  if (!card.check_unwritten) unchecked.push_back(Outcome::unwritten_read);
  return unchecked;
}

std::optional<vgpu::VirtualCard> inherited_card() try {
  const std::string text = inherited_variables()[vgpu::kCardVariable];
  return text.empty() ? std::nullopt : std::optional(Json::parse(text).get<vgpu::VirtualCard>());
} catch (const Json::exception&) {
  throw BadInput("{} is not as `recrash run` sets it", vgpu::kCardVariable);
}

std::optional<std::string> virtual_profile(const DeviceOpened& gpu) {
  constexpr std::string_view kLead = "recrash virtual";
  if (!gpu.gpu_name.starts_with(kLead)) return std::nullopt;
  return std::string(trimmed(std::string_view(gpu.gpu_name).substr(kLead.size())));
}

VariableChanges on_card(const vgpu::VirtualCard& card, const ScratchFolder& scratch) {
  const Path library = preloadable_library(scratch);
  std::vector<std::string> preloads = other_preloads();
  preloads.push_back(library);  // last, since a sanitizer's runtime must come first
  return {{kPreload, fmt::to_string(fmt::join(preloads, " "))},
          {"TRITON_LIBCUDA_PATH", library.parent_path()},
          {vgpu::kCardVariable, dump(card)}};
}

VariableChanges off_card() {
  if (!inherited_variables().contains(vgpu::kCardVariable)) return {};
  return {{kPreload, fmt::to_string(fmt::join(other_preloads(), " "))}, {vgpu::kCardVariable, std::nullopt}};
}

}  // namespace recrash
