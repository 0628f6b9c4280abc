// The one way in which recrash starts another program.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace recrash {

using Variables = std::map<std::string, std::string>;
// A variable with no value is to be unset.
using VariableChanges = std::map<std::string, std::optional<std::string>>;

Variables inherited_variables();

struct Command {
  std::vector<std::string> words;  // the first is looked for on PATH
  VariableChanges variables = {};
  bool is_launcher = false;  // it starts a worker as a process of its own
};

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  // Throws std::system_error, naming `call`, if that call failed and gave -1.
  Descriptor(int number, const char* call);
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_ = -1;
};

struct Pipe {
  Pipe();

  // Adds what one read gives, which is at most the pipe's capacity. At the pipe's end, the reader is closed.
  void read_into(std::string& text);

  Descriptor reader, writer;
};

// A child process. It outlives neither this object nor the thread that started it.
class Process {
 public:
  // For each of the child's descriptors, the one of ours that it is to be.
  using Descriptors = std::map<int, int>;

  // `prepare` runs in the child. A program that cannot be run says why, and exits with 127.
  explicit Process(const Command& command, const Descriptors& descriptors = {}, void (*prepare)() = nullptr);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  // As waitpid gives it, or nothing while the process runs.
  std::optional<int> status();
  int wait();
  // Once it has ended: whether the 127 was for that reason, and not the program's own.
  [[nodiscard]] bool could_not_start() const { return *could_not_start_; }
  [[nodiscard]] std::int64_t peak_resident_bytes() const { return std::int64_t{usage_.ru_maxrss} << 10; }

 private:
  void reap(int options);

  std::shared_ptr<bool> could_not_start_;  // in memory that the child shares until its exec
  pid_t id_;
  std::optional<int> status_;
  rusage usage_{};
};

struct Printed {
  bool succeeded;
  std::string text;  // its stdout and stderr
};

Printed run_to_its_end(const Command& command);

// Replaces this process. Returns only if that fails, with errno set.
void become(const Command& command);

// While one of these lives, this process adopts what its children leave behind. The last one to go kills all of that.
class Subreaper {
 public:
  Subreaper();
  Subreaper(const Subreaper&) = delete;
  Subreaper& operator=(const Subreaper&) = delete;
  ~Subreaper();
};

}  // namespace recrash
