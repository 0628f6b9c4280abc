#include "harness/import/captured_call.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <map>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"

namespace recrash {
namespace {

using CallState = CapturedCall::State;

constexpr std::uint32_t kCaptureVersion = 1;
constexpr int64_t kCallHeaderBytes = 1024;

struct NewerCapture : BadInput {
  using BadInput::BadInput;
};

SavedTensor captured_tensor(const Json& about, const Json& place, const Bytes& payload,
                            const std::string& why_missing) {
  SavedTensor tensor{about.at("dtype"), about.at("shape"), {about.at("strides"), about.at("offset")}};
  tensor.on_gpu = about.at("cuda");
  tensor.requires_grad = about.at("requires_grad");
  tensor.stored = Layout{about.value("dense", false) ? Shape() : tensor.layout.strides, 0};
  if (place.is_null()) {
    tensor.why_missing = about.value("missing", why_missing.empty() ? "the capture was light" : why_missing);
  } else {
    tensor.storage = [payload, first = place.get<int64_t>()] {
      return payload.part(first, payload.size() - std::max<int64_t>(first, 0));
    };
  }
  return tensor;
}

bool is_sound(const Json& value, std::size_t tensors) {
  const auto all_sound = [&](const Json& items) {
    return std::all_of(items.begin(), items.end(), [&](const Json& item) { return is_sound(item, tensors); });
  };
  if (!value.is_object()) return !value.is_array() || all_sound(value);
  if (is_tagged(value, "keys")) {
    const Json& keys = value.at("keys");
    return value.size() == 2 && value.begin().key() == "dict" && value.front().is_object() && keys.is_array() &&
           keys.size() == value.front().size() && all_sound(value.front()) && is_sound(keys, 0);
  }
  if (is_tagged(value, "names")) {
    return value.size() == 2 && value.begin().key() == "tuple" && value.front().is_array() &&
           value.at("names").get<std::vector<std::string>>().size() == value.front().size() && all_sound(value.front());
  }
  if (value.size() != 1) return false;
  const std::string& tag = value.begin().key();
  const Json& inner = value.front();
  if (tag == "tensor") return inner.get<std::size_t>() < tensors;
  if (tag == "tuple") return inner.is_array() && all_sound(inner);
  if (tag == "numpy") return inner.is_array() && inner.size() == 3 && inner[0].is_string() && all_sound(inner);
  if (tag == "dict") return inner.is_object() && all_sound(inner);
  return inner.is_string();
}

bool any_share_memory(const Json& tensors) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans;  // each one's address and bytes
  for (const Json& about : tensors) {
    if (about.contains("memory")) spans.push_back(about.at("memory"));
  }
  std::ranges::sort(spans);
  const auto overlap = [](const auto& first, const auto& next) { return next.first - first.first < first.second; };
  return std::ranges::adjacent_find(spans, overlap) != spans.end();
}

void read_record(const Json& record, const Bytes& payload, CapturedCall& call) {
  call.function = record.at("function");
  call.time = record.at("time");
  call.number = record.at("number");
  call.thread = record.value("thread", Json()).get<std::optional<std::uint64_t>>();
  call.step = record.value("step", Json()).get<std::optional<int64_t>>();
  call.step_began = record.value("step_began", int64_t{0});
  call.callers = record.at("callers");
  call.autocast = record.at("autocast").get<std::optional<std::string>>();
  for (const Json& about : record.at("tensors")) {
    const Json& place = record.at("places").at(call.saved.tensors.size());
    call.saved.add(captured_tensor(about, place, payload, record.at("missing")));
  }
  std::vector<std::pair<std::string, Json>> arguments;
  const std::vector<std::string> names = record.at("names");
  for (const Json& value : record.at("arguments")) {
    const std::size_t index = arguments.size();
    arguments.emplace_back(index < names.size() ? names[index] : fmt::format("arg{}", index), value);
  }
  for (const auto& [name, value] : record.at("keywords").items()) {
    arguments.emplace_back(name, value);
    call.keywords.push_back(name);
  }
  call.saved.value = dict_of(std::move(arguments));
  // A gradient may lie where an argument lay before it was freed.
  Json given = record.at("tensors");
  for (const Json& index : record.value("gradients", Json::array())) {
    if (!index.is_null()) given.at(index.get<std::size_t>()) = Json::object();
  }
  call.arguments_share_memory = any_share_memory(given);
  for (const Json& index : record.value("gradients", Json::array()))
    call.gradients.push_back(index.is_null() ? Json() : Json{{"tensor", index}});
  if (!is_sound(Json::array({call.saved.value, call.gradients}), call.saved.tensors.size()))
    throw BadInput("is damaged: an argument is malformed, or refers to a tensor that it lacks");
}

// Nothing if the process died while saving it, and so before the call began.
std::optional<CapturedCall> read_call(Bytes file) {
  if (file.size() == 0) return std::nullopt;
  const bool cut_while_saving =
      file.size() < kCallHeaderBytes && file.text().substr(std::min<int64_t>(file.size(), 12), 1) == "S";
  if (cut_while_saving) return std::nullopt;
  Bytes header = file.take(kCallHeaderBytes);
  if (header.take(8).text() != "RECRASHC") throw BadInput("is not a captured call");
  if (const auto version = header.take_number<std::uint32_t>(); version != kCaptureVersion)
    throw NewerCapture("has format version {}, but this recrash reads only {}", version, kCaptureVersion);
  CapturedCall call;
  const std::string_view states = header.take(4).text();
  const char state = states[0];
  if (state == 'S') return std::nullopt;
  if (std::string_view("RDX").find(state) == std::string_view::npos) throw BadInput("is damaged: it has no state");
  call.state = static_cast<CallState>(state);
  if (state == 'R' && (states[1] == 'Q' || states[1] == 'F'))
    call.device = static_cast<CapturedCall::Device>(states[1]);
  const Bytes record = file.take(header.take_number<int64_t>());
  call.error = trimmed(header.text());
  read_record(parse_shallow(record.text(), "its record"), file, call);
  return call;
}

std::vector<Path> sorted_members(const Path& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator members(folder, error);
  if (error) throw BadInput("{}: cannot be read: {}", folder.string(), error.message());
  std::vector<Path> paths(begin(members), end(members));
  std::ranges::sort(paths);
  return paths;
}

void read_ring(const Path& folder, Capture& capture) {
  const std::vector<Path> files = sorted_members(folder);
  const CapturedProcess process = read_process(folder);
  const std::size_t earlier_calls = capture.calls.size();
  for (const Path& file : files) {
    if (file.extension() != ".call" || file.filename().string().starts_with("._")) continue;
    try {
      if (std::optional<CapturedCall> call = read_call(Bytes::of_file(file))) {
        call->address = fmt::format("{}/{}", process.name, call->number);
        call->process = capture.processes.size();
        call->process_lives = process.end == CapturedProcess::End::running;
        capture.calls.push_back(std::move(*call));
      } else {
        capture.notes.push_back(file.string() + " was still being saved, so its call had not begun");
      }
    } catch (const NewerCapture& error) {
      throw BadInput("{}: {}", file.string(), error.what());
    } catch (const BadInput& error) {
      capture.notes.push_back(file.string() + " " + error.what());
    } catch (const std::exception& error) {
      capture.notes.push_back(file.string() + " is damaged: " + error.what());
    }
  }
  if (capture.calls.size() > earlier_calls || std::ranges::count(files, folder / "process.jsonl") > 0)
    capture.processes.push_back(process);
}

}  // namespace

std::string CapturedCall::title() const { return function + (gradients.empty() ? "" : " backward"); }

std::string CapturedCall::local_time() const {
  std::tm local{};
  const auto seconds = static_cast<std::time_t>(std::clamp(time, 0.0, 1e11));
  localtime_r(&seconds, &local);
  return fmt::format("{:%F %T}", local);
}

std::string CapturedCall::describe_state() const {
  if (state == State::done) return "finished";
  if (state == State::raised) return fmt::format("raised {:.200}", error);
  if (device == Device::failed) return "never finished: the GPU failed first";
  return fmt::format("{}{}", process_lives ? "still running" : "never finished",
                     device == Device::queued ? " on the GPU" : "");
}

bool tells_of_failed_device(const std::string& error) {
  const auto says = [&](const char* words) { return error.find(words) != std::string::npos; };
  return says("illegal memory access") || (says("CUDA error") && !says("out of memory"));
}

bool CapturedCall::shows_failed_device() const { return device == Device::failed || tells_of_failed_device(error); }

std::string CapturedCall::describe() const {
  return fmt::format("{} {}, {}, {}", address, title(), local_time(), describe_state());
}

std::vector<const CapturedCall*> Capture::unfinished() const {
  std::map<std::pair<std::size_t, std::optional<std::uint64_t>>, int64_t> last_done;  // by process and thread
  for (const CapturedCall& call : calls) {
    int64_t& last = last_done.try_emplace({call.process, call.thread}, -1).first->second;
    if (call.state == CallState::done) last = std::max(last, call.number);
  }
  std::vector<const CapturedCall*> found;
  for (const CapturedCall& call : calls) {
    const bool went_on = last_done.at({call.process, call.thread}) > call.number;
    if (call.state == CallState::running || (call.state == CallState::raised && !went_on)) found.push_back(&call);
  }
  return found;
}

Capture read_capture(const Path& folder) {
  Capture capture;
  read_ring(folder, capture);
  for (const Path& member : sorted_members(folder)) {
    if (member.filename().string().starts_with("rank") && std::filesystem::is_directory(member))
      read_ring(member, capture);
  }
  std::ranges::stable_sort(capture.calls, {}, &CapturedCall::time);
  return capture;
}

}  // namespace recrash
