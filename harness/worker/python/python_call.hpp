// Runs harness/python/worker in a user's Python: a new one, or a fork of one that is kept warm.
#pragma once

#include <functional>

#include "harness/events/protocol.hpp"
#include "harness/fixture/fixture.hpp"
#include "harness/worker/python/shared_file.hpp"

namespace recrash {

Path python_scripts();

// One call of the job's function. It has ended once this is constructed.
class PythonCall {
 public:
  enum class Setting : std::uint8_t { host, host_with_other_poison, gpu };
  using Receive = std::function<void(const std::string& line)>;

  PythonCall(const Job& job, const Fixture& fixture, Setting setting, const Receive& receive);

  SharedFile results, traceback;
  int status = 0;  // as waitpid gives it
};

// Turns this process into the warm Python, which reads its requests from the socket at kEventDescriptor.
[[noreturn]] void become_warm_python(const Job& job, bool on_gpu, const std::string& kept);

}  // namespace recrash
