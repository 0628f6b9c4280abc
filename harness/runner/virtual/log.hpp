// Reads the log in which processes on the virtual GPU answer, while they are still writing it.
#pragma once

#include <functional>
#include <variant>

#include "emulators/virtual/protocol.hpp"
#include "harness/base/files.hpp"
#include "harness/base/process.hpp"

namespace recrash {

struct LogRecord {
  int64_t process = 0;
  double seconds = 0;  // on the system's monotonic clock
  std::variant<vgpu::LoggedFinding, vgpu::LoggedRefusal, vgpu::LoggedMemory, vgpu::LoggedNoRoom, vgpu::LoggedLaunch>
      what;
  std::string line = {};  // as it was written
};

// A line that is no record comes as a refusal, since it may have been a finding.
class VirtualLog {
 public:
  using Listener = std::function<void(const LogRecord&)>;

  // Creates the file in `folder`, or empties it.
  VirtualLog(const Path& folder, Listener listener);

  [[nodiscard]] const Path& file() const { return file_; }

  // Gives the listener each whole line that is new.
  void follow();
  // The same, once the writers have ended.
  void finish();

 private:
  Path file_;
  Descriptor reader_;
  Listener listener_;
  std::string unfinished_line_;
};

}  // namespace recrash
