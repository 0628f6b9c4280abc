// A GPU model, as data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/base/files.hpp"
#include "harness/base/sizes.hpp"

namespace recrash {

constexpr int64_t kAssumedContext = 512_MiB;
constexpr int64_t kMostLocalBytes = 512_KiB;
constexpr int64_t kDefaultSharedBytes = 48_KiB;  // what every GPU gives a block that does not opt in to more
constexpr const char* kDefaultProfile = "a100-80g";

struct Profile {
  std::string name;
  int64_t memory = 0;  // what a process can use
  int64_t sms = 0, threads_per_sm = 0;
  int64_t context = kAssumedContext;
  std::optional<int64_t> shared_memory_per_block = {};  // the most that a kernel can opt in to
  int compute_capability = 80;                          // as in sm_80

  [[nodiscard]] int64_t threads() const { return sms * threads_per_sm; }
};

class Profiles {
 public:
  // Adds the file's profiles, in place of any with the same names.
  void load(const Path& file);

  [[nodiscard]] const std::vector<Profile>& all() const { return profiles_; }
  // Ignores case. Throws BadInput, with the nearest name.
  [[nodiscard]] const Profile& named(const std::string& name) const;

 private:
  std::vector<Profile> profiles_;
};

}  // namespace recrash
