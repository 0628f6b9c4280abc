#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace recrash {

using std::int64_t;

// Bytes in tensors, and bytes that PyTorch's allocator holds from the driver.
struct CurvePoint {
  double seconds;
  int64_t allocated, reserved;
};

struct MemoryUsage {
  std::string basis;  // modelled or measured
  std::vector<CurvePoint> curve;
  int64_t context = 0, resident = 0;
  int64_t driver_reserved = 0;  // for kernels' local memory; what was asked for, if the launch failed
  int64_t local_bytes_per_thread = 0;
  std::optional<std::string> local_bytes_basis;  // ptxas, estimate or driver
  std::optional<int64_t> workspace;              // the peak, less inputs and outputs
  bool lower_bound = false;                      // the op did not finish

  [[nodiscard]] int64_t peak_allocated() const;
  [[nodiscard]] int64_t peak_reserved() const;

  // Call once the curve is complete: works out what follows from it, and thins it.
  void close(bool op_finished);
};

// At most `most` points, which include both ends and every stretch's highest and lowest.
std::vector<CurvePoint> thinned(const std::vector<CurvePoint>& curve, std::size_t most);

}  // namespace recrash
