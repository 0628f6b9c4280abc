#include "harness/worker/report.hpp"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <mutex>

namespace recrash {
namespace {

std::chrono::steady_clock::time_point clock_start = std::chrono::steady_clock::now();

}  // namespace

void restart_clock() { clock_start = std::chrono::steady_clock::now(); }

double clock_seconds() { return std::chrono::duration<double>(std::chrono::steady_clock::now() - clock_start).count(); }

void report(const Event& event) {
  static std::recursive_mutex one_line_at_a_time;
  const std::string line = encode(event);
  const std::scoped_lock lock(one_line_at_a_time);
  for (std::size_t sent = 0; sent < line.size();) {
    const ssize_t count = write(kEventDescriptor, line.data() + sent, line.size() - sent);
    if (count < 0 && errno != EINTR) _exit(2);  // nobody is listening
    if (count > 0) sent += count;
  }
}

void finish(const Verdict& verdict) {
  report(Finished{clock_seconds(), verdict});
  _exit(0);
}

}  // namespace recrash
