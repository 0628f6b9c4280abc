#include "harness/runner/warm_python.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>

#include "harness/events/protocol.hpp"

namespace recrash {

void WarmPython::start(Command worker) {
  std::array ends{-1, -1};
  socket_ = {socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0 ? ends[0] : -1, "socketpair"};
  const Descriptor theirs(ends[1], "socketpair");
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
  const Process::Descriptors descriptors{
      {0, nothing.number()}, {1, nothing.number()}, {2, nothing.number()}, {kEventDescriptor, theirs.number()}};
  worker.words.insert(worker.words.begin() + 1, {"warm", warmth_ == Warmth::packages ? "packages" : "torch"});
  process_.emplace(worker, descriptors, prepare_worker);
}

ProcessResult WarmPython::run(Command worker, ProcessLimits limits, const std::function<void(double)>& tick) {
  if (!process_) start(worker);
  worker.variables[kWarmPythonVariable] = std::to_string(kEventDescriptor + 1);
  limits.warm_python = process_ ? process_->id() : 0;
  return run_process(worker, limits, tick, {{kEventDescriptor + 1, socket_.number()}});
}

}  // namespace recrash
