#include "harness/worker/python/python_call.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>

#include "harness/base/installation.hpp"
#include "harness/base/poison.hpp"
#include "harness/base/text.hpp"
#include "harness/worker/python/request.hpp"

namespace recrash {
namespace {

// Descriptors of the request, the events, the inputs, the results and the traceback.
using CallFiles = std::array<int, 5>;

VariableChanges variables_for(PythonCall::Setting setting, Job::Mode mode) {
  VariableChanges variables{
      {kEventPathVariable, std::nullopt}, {kOtherPoisonVariable, std::nullopt}, {kWarmPythonVariable, std::nullopt}};
  if (setting == PythonCall::Setting::host_with_other_poison) variables[kOtherPoisonVariable] = "1";
  if (setting != PythonCall::Setting::gpu) {
    // By descriptor, since LD_PRELOAD cannot hold a path with a space.
    const int library = open(installation::guard_library().c_str(), O_RDONLY);
    variables["LD_PRELOAD"] = fmt::format("/proc/self/fd/{} {}", library, inherited_variables()["LD_PRELOAD"]);
    variables["CUDA_VISIBLE_DEVICES"] = "";
  } else if (mode != Job::Mode::plain) {
    variables["CUDA_LAUNCH_BLOCKING"] = "1";
    variables["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1";
  }
  return variables;
}

// Until `status` gives one, and the pipe is empty. Processes that the Python started may keep the pipe open.
int receive_until_it_ends(Pipe& events, const std::function<std::optional<int>()>& status,
                          const PythonCall::Receive& receive) {
  std::string text;
  for (std::optional<int> ended;;) {
    pollfd waiting{events.reader.number(), POLLIN, 0};
    if (poll(&waiting, 1, ended ? 0 : 5) > 0) {
      events.read_into(text);
      const std::size_t whole = text.rfind('\n') + 1;
      for (const std::string_view line : split(std::string_view(text).substr(0, whole), '\n')) {
        if (!line.empty()) receive(std::string(line));
      }
      text.erase(0, whole);
    } else if (ended) {
      return *ended;
    } else {
      ended = status();
    }
  }
}

bool send_descriptors(int socket, const std::vector<int>& descriptors) {
  const std::size_t bytes = descriptors.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(bytes));
  char byte = 0;
  iovec data{&byte, 1};
  const msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(bytes);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), bytes);
  return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

// Nothing if there is no warm Python to take the call. It answers with a + as it forks, and then with the status. If
// this worker is killed first, it sees that pipe break, and kills the fork.
std::optional<int> call_in_warm_python(const CallFiles& files, Pipe& events, const PythonCall::Receive& receive) {
  const std::optional<int> socket = whole_number(inherited_variables()[kWarmPythonVariable]);
  Pipe answer;
  std::vector<int> descriptors(files.begin(), files.end());
  descriptors.insert(descriptors.end(), {STDERR_FILENO, answer.writer.number()});
  if (!socket || !send_descriptors(*socket, descriptors)) return std::nullopt;
  answer.writer = {};
  std::string text;
  answer.read_into(text);
  if (text.empty()) return std::nullopt;
  const auto status = [&]() -> std::optional<int> {
    pollfd waiting{answer.reader.number(), POLLIN, 0};
    if (poll(&waiting, 1, 0) > 0) answer.read_into(text);
    if (answer.reader.number() >= 0 && !text.ends_with('\n')) return std::nullopt;
    return whole_number(trimmed(text.substr(1))).value_or(SIGKILL);
  };
  return receive_until_it_ends(events, status, receive);
}

}  // namespace

Path python_scripts() { return installation::root() / "harness/python/worker"; }

PythonCall::PythonCall(const Job& job, const Fixture& fixture, Setting setting, const Receive& receive) {
  const SharedFile inputs;
  const SharedFile request_file;
  Pipe events;
  Json request = request_for(fixture, inputs);
  request.update({{"function", job.impl.substr(3)},
                  {"device", setting == Setting::gpu ? "cuda" : "cpu"},
                  {"available", job.mode == Job::Mode::plain ? Json(job.available) : Json()}});
  const std::string text = dump(request);
  std::memcpy(request_file.map(std::ssize(text)).get(), text.data(), text.size());
  const CallFiles files{request_file.descriptor(), events.writer.number(), inputs.descriptor(), results.descriptor(),
                        traceback.descriptor()};
  if (const auto ended =
          setting != Setting::host_with_other_poison ? call_in_warm_python(files, events, receive) : std::nullopt) {
    status = *ended;
    return;
  }
  Command command{{job.python, python_scripts(), "call"}, variables_for(setting, job.mode)};
  Process::Descriptors kept;
  for (const int file : files) {
    command.words.push_back(std::to_string(file));
    kept[file] = file;
  }
  Process python(command, kept);
  status = receive_until_it_ends(events, [&] { return python.status(); }, receive);
}

void become_warm_python(const Job& job, bool on_gpu, const std::string& kept) {
  become({{job.python, python_scripts(), "serve", std::to_string(kEventDescriptor), kept},
          variables_for(on_gpu ? PythonCall::Setting::gpu : PythonCall::Setting::host, job.mode)});
  _exit(127);
}

}  // namespace recrash
