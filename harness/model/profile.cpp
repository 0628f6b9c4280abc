#include "harness/model/profile.hpp"

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"
#include "harness/model/strict_table.hpp"

namespace recrash {
namespace {

int capability_in(const StrictTable& gpu) {
  const std::string text = gpu.text("compute_capability");
  const std::vector<std::string_view> parts = split(text, '.');
  const int major = whole_number(parts.front()).value_or(0);
  const std::optional<int> minor = parts.size() == 2 ? whole_number(parts.back()) : std::nullopt;
  if (major < 1 || major > 99 || !minor || *minor > 9)
    gpu.fail("compute_capability", R"(compute_capability must be a version such as "8.6")");
  return 10 * major + *minor;
}

}  // namespace

void Profiles::load(const Path& file) {
  const StrictTable root = StrictTable::open(file, 1);
  root.allow_only({"format_version", "gpu"});
  const StrictTable gpus = root.table("gpu");
  for (const std::string& name : gpus.keys()) {
    const StrictTable gpu = gpus.table(name);
    gpu.allow_only({"memory", "sms", "threads_per_sm", "context", "shared_memory_per_block", "compute_capability"});
    Profile profile{lower_case(name), gpu.size("memory"), gpu.integer("sms", 1, 100'000),
                    gpu.integer("threads_per_sm", 1, 100'000),
                    gpu.has("context") ? gpu.size("context") : kAssumedContext};
    if (profile.memory <= profile.context)
      gpu.fail("memory", "memory must be more than the context's " + format_size(profile.context));
    if (const auto known = std::ranges::find(profiles_, profile.name, &Profile::name); known != profiles_.end()) {
      profile.shared_memory_per_block = known->shared_memory_per_block;
      profile.compute_capability = known->compute_capability;
      profiles_.erase(known);
    }
    if (gpu.has("compute_capability")) profile.compute_capability = capability_in(gpu);
    if (gpu.has("shared_memory_per_block")) {
      profile.shared_memory_per_block = gpu.size("shared_memory_per_block");
      if (*profile.shared_memory_per_block < kDefaultSharedBytes) {
        gpu.fail("shared_memory_per_block",
                 "shared_memory_per_block must be at least " + format_size(kDefaultSharedBytes));
      }
    }
    profiles_.push_back(profile);
  }
}

const Profile& Profiles::named(const std::string& name) const {
  const auto found = std::ranges::find(profiles_, lower_case(trimmed(name)), &Profile::name);
  if (found == profiles_.end()) throw BadInput("{}", unknown_name("profile", name, names_in(profiles_)));
  return *found;
}

}  // namespace recrash
