#include "emulators/virtual/runtime/log.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <chrono>

namespace recrash::vgpu {
namespace {

// The user's frames, and a tensor whose storage starts at an address. Autograd's threads may have no frames, and
// then those of the thread that waits for them stand in.
constexpr const char* kPythonQuestion = R"(
import gc, json, sys, threading, traceback
libraries = ("torch", "triton", "_pytest", "pluggy", "pytest", "runpy", "threading")
top = sys._getframe().f_back or sys._current_frames()[threading.main_thread().ident]
frames = [frame for frame, _ in traceback.walk_stack(top)]
frames = [frame for frame in frames if frame.f_globals.get("__name__", "").split(".")[0] not in libraries]
is_captures = lambda frame: "_IS_RECRASH_CAPTURE" in frame.f_globals or frame.f_code.co_filename == "<recrash.capture>"
frames = [frame for frame in frames if not is_captures(frame)]

def candidates():
    for frame in frames:
        yield from frame.f_locals.items()
    for each in gc.get_objects():
        yield "a tensor", each

def tensor_name(torch):
    for name, value in candidates():
        if type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_cuda and torch._C._has_storage(value):
            if value.untyped_storage().data_ptr() == address:
                return "%s [%s] %s" % (name, ",".join(map(str, value.shape)), str(value.dtype)[6:])
    return ""

known = {"call_site": ["%s:%s" % (frame.f_code.co_filename, frame.f_lineno) for frame in frames[:12]], "tensor": ""}
answer = json.dumps(known)
if address and "torch" in sys.modules:
    answer = json.dumps({**known, "tensor": tensor_name(sys.modules["torch"])})
)";

template <class Result = void*, class... Arguments>
Result python(const char* function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, function))(arguments...);
}

// Runs a script, and returns what it last left in `answer`. That is empty if this process has no Python.
std::string ask_python(const std::string& script) {
  constexpr int kStatements = 257;
  if (dlsym(RTLD_DEFAULT, "PyRun_StringFlags") == nullptr || python<int>("Py_IsInitialized") == 0) return {};
  const int state = python<int>("PyGILState_Ensure");
  void* const names = python("PyDict_New");
  python<void>("Py_DecRef", python("PyRun_StringFlags", script.c_str(), kStatements, names, names, nullptr));
  python<void>("PyErr_Clear");
  void* const answer = python("PyDict_GetItemString", names, "answer");
  const std::string text = answer != nullptr ? python<const char*>("PyUnicode_AsUTF8", answer) : "";
  python<void>("PyDict_Clear", names);
  python<void>("Py_DecRef", names);
  python<void>("PyGILState_Release", state);
  return text;
}

Json known_to_python(std::uint64_t buffer_address) {
  return Json::parse(ask_python(fmt::format("address = {}{}", buffer_address, kPythonQuestion)), nullptr, false);
}

}  // namespace

const VirtualCard& card() {
  static const VirtualCard* const given = [] {
    const char* const text = std::getenv(kCardVariable);
    try {
      return new VirtualCard(Json::parse(text != nullptr ? text : "").get<VirtualCard>());
    } catch (const Json::exception&) {
      fmt::print(stderr, "recrash: {} describes no virtual GPU; start this program with `recrash run`\n",
                 kCardVariable);
      return new VirtualCard{.profile = "", .count = 0};
    }
  }();
  return *given;
}

double monotonic_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The file is opened each time, since a program may close every descriptor that it does not know.
void log_line(const char* kind, Json fields) {
  fields.update({{"kind", kind}, {"process", getpid()}, {"seconds", monotonic_seconds()}});
  const std::string line = dump(fields) + "\n";
  const int file = open(card().log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const bool is_written = file >= 0 && write(file, line.data(), line.size()) == std::ssize(line);
  if (file >= 0) close(file);
  if (is_written || !(fields.contains("verdict") || fields.contains("message"))) return;
  fmt::print(stderr, "recrash: {}", line);
  if (!card().log.empty()) _exit(2);  // or the run would pass without it
}

std::string calling_line() {
  const Json known = known_to_python(0);
  return known.is_object() && !known.at("call_site").empty() ? known.at("call_site").at(0).get<std::string>() : "";
}

void log_finding(LoggedFinding finding) {
  const Json known = known_to_python(finding.buffer_address);
  if (known.is_object()) {
    finding.call_site = known.at("call_site");
    const std::string tensor = known.at("tensor");
    if (std::optional<Fault>& fault = finding.verdict.fault; fault && !tensor.empty())
      fault->buffer =
          fault->buffer.value_or("").find("argument") != std::string::npos ? tensor + ", " + *fault->buffer : tensor;
  }
  if (const char* const test = std::getenv("PYTEST_CURRENT_TEST"))
    finding.test = std::string(test).substr(0, std::string_view(test).rfind(" ("));
  log_record(finding);
}

}  // namespace recrash::vgpu
