#include "harness/events/protocol.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "harness/events/outcome_json.hpp"

namespace recrash {

RECRASH_JSON_FIELDS(DeviceOpened, torch_version, gpu_name, memory, threads, uuid, cuda_versions)
RECRASH_JSON_FIELDS(OpStarted, seconds)
RECRASH_JSON_FIELDS(OpReturned, seconds)
RECRASH_JSON_FIELDS(Allocation, seconds, id, bytes, made_by)
RECRASH_JSON_FIELDS(Release, seconds, id)
RECRASH_JSON_FIELDS(SharedMemoryOptIn, dynamic_bytes, opted_in_bytes, static_bytes, source, asked_for_limit)
RECRASH_JSON_FIELDS(Measurement, seconds, allocated, reserved, driver_reserved)
RECRASH_JSON_FIELDS(Scratch, id)
RECRASH_JSON_FIELDS(BufferNamed, address, name)
RECRASH_JSON_FIELDS(Note, text)
RECRASH_JSON_FIELDS(BadFixture, message)
RECRASH_JSON_FIELDS(Frames, file, addresses)
RECRASH_JSON_FIELDS(PartNeeded, part)
RECRASH_JSON_FIELDS(ModulesImported, python, packages, checked)
RECRASH_JSON_FIELDS(Loading, seconds)
RECRASH_JSON_FIELDS(NoRoom, seconds, bytes)
RECRASH_JSON_FIELDS(StrayAccess, address, write, found_late, buffer, only_nearest, function, file)
RECRASH_JSON_FIELDS(Raised, message, source, deliberate, from_cuda, wants_gpu)
RECRASH_JSON_FIELDS(PlacedTensor, name, dtype, shape, place)
RECRASH_JSON_FIELDS(ResultsSaved, results, changed_inputs, returned_inputs)

inline void to_json(Json& json, const Finished& finished) {
  json = {{"seconds", finished.seconds}, {"verdict", finished.verdict}};
  if (finished.callers.empty()) return;
  json["callers"] = finished.callers;
  json["own_files"] = finished.own_files;
  json["earlier"] = finished.earlier;
}

inline void from_json(const Json& json, Finished& finished) {
  json.at("seconds").get_to(finished.seconds);
  json.at("verdict").get_to(finished.verdict);
  if (!json.contains("callers")) return;
  json.at("callers").get_to(finished.callers);
  json.at("own_files").get_to(finished.own_files);
  finished.earlier = json.at("earlier").get<std::optional<Verdict>>();
}

// Nearly every launch has no opt-in, and leaves its fields out.
inline void to_json(Json& json, const KernelLaunch& launch) {
  json = {{"seconds", launch.seconds},
          {"kernel", launch.kernel},
          {"symbol", launch.symbol},
          {"local_bytes", launch.local_bytes},
          {"local_bytes_basis", launch.local_bytes_basis}};
  if (!launch.opt_in) return;
  json["opt_in"] = *launch.opt_in;
  json["is_amendment"] = launch.is_amendment;
}

inline void from_json(const Json& json, KernelLaunch& launch) {
  json.at("seconds").get_to(launch.seconds);
  json.at("kernel").get_to(launch.kernel);
  json.at("symbol").get_to(launch.symbol);
  json.at("local_bytes").get_to(launch.local_bytes);
  json.at("local_bytes_basis").get_to(launch.local_bytes_basis);
  if (!json.contains("opt_in")) return;
  launch.opt_in = json.at("opt_in").get<SharedMemoryOptIn>();
  json.at("is_amendment").get_to(launch.is_amendment);
}

namespace {

// In the order of Job::Mode, and of Event's alternatives.
constexpr std::array kModeNames{"probe", "guarded", "plain", "sanitized", "racecheck", "initcheck"};
constexpr std::array kEventNames{"device",      "started",      "returned",    "allocation", "release",
                                 "launch",      "measurement",  "scratch",     "buffer",     "note",
                                 "bad_fixture", "finished",     "part_needed", "imported",   "loading",
                                 "no_room",     "stray_access", "raised",      "results"};
static_assert(kEventNames.size() == std::variant_size_v<Event>);

template <std::size_t Index = 0>
Event event_named(const std::string& name, const Json& fields) {
  if constexpr (Index < kEventNames.size()) {
    if (name != kEventNames[Index]) return event_named<Index + 1>(name, fields);
    return fields.get<std::variant_alternative_t<Index, Event>>();
  }
  throw std::invalid_argument("unknown event " + name);
}

}  // namespace

std::vector<std::string> to_arguments(const Job& job) {
  return {kModeNames.at(static_cast<std::size_t>(job.mode)),
          job.fixture,
          job.impl,
          job.original,
          std::to_string(job.available),
          job.every_value ? "every_value" : "may_sample"};
}

Job job_from(const std::vector<std::string>& arguments) {
  const auto* const mode = arguments.size() == 6 ? std::ranges::find(kModeNames, arguments[0]) : kModeNames.end();
  if (mode == kModeNames.end()) throw std::invalid_argument("this program is started by `recrash replay`, not by hand");
  return {.mode = static_cast<Job::Mode>(mode - kModeNames.begin()),
          .fixture = arguments[1],
          .impl = arguments[2],
          .original = arguments[3],
          .available = std::stoll(arguments[4]),
          .every_value = arguments[5] == "every_value"};
}

std::string encode(const Event& event) {
  Json fields = std::visit([](const auto& alternative) { return Json(alternative); }, event);
  fields["event"] = kEventNames.at(event.index());
  return dump(fields) + "\n";
}

void write_whole(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count < 0 && errno != EINTR) _exit(2);
    if (count > 0) text.remove_prefix(count);
  }
}

Event decode(const std::string& line) {
  const Json fields = Json::parse(line);
  return event_named(fields.at("event").get<std::string>(), fields);
}

// Inside a JSON string these quotes would be escaped.
bool has_op_returned(std::string_view lines) { return lines.find(R"("event":"returned")") != std::string_view::npos; }

}  // namespace recrash
