#include "harness/worker/report.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace recrash {
namespace {

std::chrono::steady_clock::time_point clock_start = std::chrono::steady_clock::now();

int open_event_pipe() {
  const char* const path = std::getenv(kEventPathVariable);
  if (path == nullptr) return kEventDescriptor;
  const int descriptor = open(path, O_WRONLY | O_CLOEXEC);
  // The parent's death does not reach through a launcher, but it leaves the pipe with no reader.
  std::thread([descriptor] {
    pollfd broken{descriptor, 0, 0};
    while (poll(&broken, 1, -1) <= 0) {
    }
    _exit(2);
  }).detach();
  return descriptor;
}

}  // namespace

void restart_clock() { clock_start = std::chrono::steady_clock::now(); }

double clock_seconds() { return std::chrono::duration<double>(std::chrono::steady_clock::now() - clock_start).count(); }

void report(const Event& event) {
  static std::recursive_mutex one_line_at_a_time;
  static const int descriptor = open_event_pipe();
  const std::string line = encode(event);
  const std::scoped_lock lock(one_line_at_a_time);
  write_whole(descriptor, line);
}

void finish(const Verdict& verdict) {
  report(Finished{clock_seconds(), verdict});
  _exit(0);
}

}  // namespace recrash
