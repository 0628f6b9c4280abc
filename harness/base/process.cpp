#include "harness/base/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include "harness/base/sizes.hpp"
#include "harness/base/text.hpp"

namespace recrash {
namespace {

// The children that no subreaper may kill.
struct Children {
  std::mutex mutex;
  std::set<pid_t> started, from_before;
  int subreapers = 0;
};

Children& own_children() {
  static Children children;
  return children;
}

std::set<pid_t> all_children() {
  std::set<pid_t> found;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const std::optional<int> process = whole_number(entry.path().filename().string());
    siginfo_t state{};
    if (process && waitid(P_PID, *process, &state, WEXITED | WNOHANG | WNOWAIT) == 0) found.insert(*process);
  }
  return found;
}

std::shared_ptr<bool> flag_shared_with_children() {
  void* const page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {static_cast<bool*>(page), [](bool* flag) { munmap(flag, 1); }};
}

// A command in exec's form, made before the fork: the child of a process with threads may not allocate.
class ExecArguments {
 public:
  explicit ExecArguments(const Command& command) : words_(command.words) {
    Variables variables = inherited_variables();
    for (const auto& [name, value] : command.variables) {
      variables.erase(name);
      if (value) variables.emplace(name, *value);
    }
    for (const auto& [name, value] : variables) settings_.emplace_back(name).append("=").append(value);
    for (std::string& word : words_) arguments_.push_back(word.data());
    for (std::string& setting : settings_) environment_.push_back(setting.data());
    arguments_.push_back(nullptr);
    environment_.push_back(nullptr);
  }

  void exec() const { execvpe(arguments_.front(), arguments_.data(), environment_.data()); }

 private:
  std::vector<std::string> words_, settings_;
  std::vector<char*> arguments_, environment_;
};

}  // namespace

Variables inherited_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::size_t sign = setting.find('=');
    if (sign != std::string_view::npos) variables.emplace(setting.substr(0, sign), setting.substr(sign + 1));
  }
  return variables;
}

Descriptor::Descriptor(int number, const char* call) : number_(number) {
  if (number < 0) throw std::system_error(errno, std::generic_category(), call);
}

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Pipe::Pipe() {
  std::array ends{-1, -1};
  reader = {pipe2(ends.data(), O_CLOEXEC) == 0 ? ends[0] : -1, "pipe"};
  writer = {ends[1], "pipe"};
}

void Pipe::read_into(std::string& text) {
  if (reader.number() < 0) return;
  std::array<char, 64_KiB> buffer{};
  const ssize_t count = read(reader.number(), buffer.data(), buffer.size());
  if (count > 0) text.append(buffer.data(), count);
  if (count == 0) reader = {};
}

Process::Process(const Command& command, const Descriptors& descriptors, void (*prepare)())
    : could_not_start_(flag_shared_with_children()) {
  const ExecArguments arguments(command);
  std::vector<std::pair<int, int>> moves(descriptors.begin(), descriptors.end());
  const pid_t parent = getpid();
  const std::scoped_lock lock(own_children().mutex);
  id_ = fork();
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (id_ > 0) {
    own_children().started.insert(id_);
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // Each is moved clear first, in case its number is one that another is to have.
  for (auto& [theirs, ours] : moves) ours = fcntl(ours, F_DUPFD_CLOEXEC, moves.back().first + 1);
  for (const auto& [theirs, ours] : moves) dup2(ours, theirs);
  if (prepare != nullptr) prepare();
  arguments.exec();
  *could_not_start_ = true;
  std::perror(command.words.front().c_str());
  _exit(127);
}

Process::~Process() {
  if (!status_) kill(id_, SIGKILL);
  wait();
  const std::scoped_lock lock(own_children().mutex);
  own_children().started.erase(id_);
}

void Process::reap(int options) {
  int status = -1;
  if (!status_ && TEMP_FAILURE_RETRY(wait4(id_, &status, options, &usage_)) != 0) status_ = status;
}

std::optional<int> Process::status() {
  reap(WNOHANG);
  return status_;
}

int Process::wait() {
  reap(0);
  return *status_;
}

Printed run_to_its_end(const Command& command) {
  Pipe output;
  Process process(command, {{STDOUT_FILENO, output.writer.number()}, {STDERR_FILENO, output.writer.number()}});
  output.writer = {};
  std::string text;
  while (output.reader.number() >= 0) output.read_into(text);
  return {process.wait() == 0, text};
}

void become(const Command& command) { ExecArguments(command).exec(); }

Subreaper::Subreaper() {
  Children& children = own_children();
  const std::scoped_lock lock(children.mutex);
  if (children.subreapers++ > 0) return;
  children.from_before = all_children();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Subreaper::~Subreaper() {
  Children& children = own_children();
  const std::scoped_lock lock(children.mutex);
  if (--children.subreapers > 0) return;
  for (bool any = true; std::exchange(any, false);) {
    for (const pid_t child : all_children()) {
      if (children.started.contains(child) || children.from_before.contains(child)) continue;
      any = kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child;
    }
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace recrash
