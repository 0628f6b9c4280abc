#include <cerrno>
#include <cstring>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"
#include "harness/commands/commands.hpp"
#include "harness/runner/sanitizer/command.hpp"
#include "harness/runner/workers.hpp"

namespace recrash {

int gpus(bool for_ctest, const std::vector<std::string>& command) {
  const GivenGpus given(inherited_variables());
  if (!command.empty()) {
    become({command, given.all()});
    throw BadInput("{}: cannot be run: {}", command.front(), std::strerror(errno));
  }
  const GpuSearch search = find_gpus(given);
  if (const std::optional<std::string> lack = search.why_no_real_gpu()) {
    fmt::print(stderr, "recrash: {}\n", printable(*lack));
    return 77;
  }
  if (for_ctest) {
    fmt::print("{}", resource_file(search.gpus.size()));
    return 0;
  }
  std::vector<std::vector<std::string>> rows{{"device", "gpu", "memory", "CUDA"}};
  for (const DeviceOpened& gpu : search.gpus)
    rows.push_back({fmt::format("cuda:{}", rows.size() - 1), gpu.gpu_name, format_size(gpu.memory), gpu.cuda_versions});
  const std::optional<Path> sanitizer = find_sanitizer();
  fmt::print("{}{}\n", aligned(rows),
             printable(sanitizer ? "compute-sanitizer: " + sanitizer->string() : why_no_sanitizer()));
  return 0;
}

}  // namespace recrash
