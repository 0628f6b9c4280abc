#include "harness/model/stored_run.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "harness/base/bad_input.hpp"
#include "harness/base/limits.hpp"
#include "harness/base/sizes.hpp"
#include "harness/base/users_json.hpp"
#include "harness/events/outcome_json.hpp"

namespace recrash {
namespace {

constexpr int64_t kLargestRun = 256_MiB;
constexpr int64_t kLargestCount = int64_t{1} << 62;  // so that two can be added

// A JSON object, whose errors name the field.
class Fields {
 public:
  Fields(const Json& object, std::string place) : object_(object), place_(std::move(place)) {
    if (!object.is_object()) throw BadInput("{} must be an object, not {}", place_, object.type_name());
  }

  // Absent and null are alike. Either leaves `value` as it is.
  template <class T>
  bool read(const char* name, T& value) const {
    if (!has(name)) return false;
    try {
      convert(object_.at(name), value);
    } catch (const std::exception&) {
      throw BadInput("{} cannot have {} as its {}", place_, dump(object_.at(name)).substr(0, 60), name);
    }
    return true;
  }

  template <class T>
  void require(const char* name, T& value) const {
    if (!read(name, value)) throw BadInput("{} has no {}", place_, name);
  }

  [[nodiscard]] std::optional<Fields> inner(const char* name) const {
    return has(name) ? std::optional(Fields(object_.at(name), fmt::format("{}: {}", place_, name))) : std::nullopt;
  }

  [[nodiscard]] std::vector<Fields> each_of(const char* name) const {
    std::vector<Fields> items;
    if (!has(name)) return items;
    if (!object_.at(name).is_array()) throw BadInput("{}: {} must be a list", place_, name);
    for (const Json& item : object_.at(name)) items.emplace_back(item, fmt::format("{}: one of its {}", place_, name));
    return items;
  }

  [[nodiscard]] const Json& json() const { return object_; }

 private:
  [[nodiscard]] bool has(const char* name) const { return object_.contains(name) && !object_.at(name).is_null(); }

  static void expect(bool condition) {
    if (!condition) throw std::invalid_argument("");
  }

  template <class T>
  static void convert(const Json& json, T& value) {
    json.get_to(value);
    if constexpr (std::is_same_v<T, int64_t>) expect(-kLargestCount < value && value < kLargestCount);
  }
  template <class T>
  static void convert(const Json& json, std::optional<T>& value) {
    convert(json, value.emplace());
  }
  static void convert(const Json& json, Status& status) {
    const std::array all{Status::pass, Status::fail, Status::skip};
    const auto* const found = std::ranges::find(all, json.get<std::string>(), [](Status s) { return to_text(s); });
    expect(found != all.end());
    status = *found;
  }
  static void convert(const Json& json, std::vector<CurvePoint>& curve) {
    expect(json.is_array());
    for (const Json& point : json) {
      CurvePoint& added = curve.emplace_back(CurvePoint{point.at(0).get<double>(), 0, 0});
      convert(point.at(1), added.allocated);
      convert(point.at(2), added.reserved);
    }
  }
  static void convert(const Json& json, std::vector<LaunchMark>& launches) {
    expect(json.is_array());
    for (const Json& launch : json) {
      launches.push_back({launch.at(0).get<double>(), launch.at(1).get<std::string>(), 0});
      convert(launch.at(2), launches.back().local_bytes);
    }
  }
  static void convert(const Json& json, std::vector<Excerpt>& excerpts) {
    expect(json.is_array());
    for (const Json& excerpt : json)
      excerpts.push_back({excerpt.at("source"), excerpt.at("first_line"), excerpt.at("lines")});
  }
  static void convert(const Json& json, std::vector<OtherProfile>& others) {
    expect(json.is_array());
    for (const Json& other : json) {
      OtherProfile& added = others.emplace_back(OtherProfile{other.at(0)});
      convert(other.at(1), added.gpu_memory);
      convert(other.at(2), added.outcome);
      convert(other.at(3), added.peak_reserved);
      convert(other.at(4), added.driver_reserved);
    }
  }
  static void convert(const Json& json, std::map<Outcome, int>& counts) {
    expect(json.is_object());
    for (const auto& [name, count] : json.items()) convert(count, counts[Json(name).get<Outcome>()]);
  }

  const Json& object_;
  std::string place_;
};

OtherPlace other_place_from(const Fields& fields) {
  OtherPlace other;
  fields.read("kernel", other.kernel);
  fields.read("source", other.source);
  fields.read("access", other.access);
  fields.read("block", other.block);
  fields.read("thread", other.thread);
  return other;
}

Fault fault_from(const Fields& fields) {
  Fault fault;
  fields.read("kernel", fault.kernel);
  fields.read("source", fault.source);
  fields.read("access", fault.access);
  fields.read("buffer", fault.buffer);
  fields.read("buffer_bytes", fault.buffer_bytes);
  fields.read("byte_offset", fault.byte_offset);
  fields.read("block", fault.block);
  fields.read("thread", fault.thread);
  fields.read("cause", fault.cause);
  if (const auto other = fields.inner("other")) fault.other = other_place_from(*other);
  return fault;
}

Finding finding_from(const Fields& fields) {
  Finding finding;
  fields.require("outcome", finding.verdict.outcome);
  fields.read("message", finding.verdict.message);
  fields.read("call_site", finding.call_site);
  fields.read("test", finding.test);
  if (const auto fault = fields.inner("fault")) finding.verdict.fault = fault_from(*fault);
  return finding;
}

Suppressed suppressed_from(const Fields& fields) {
  const auto count_in = [](const Fields& counted) {
    std::uint32_t count = 0;  // so that every cell's can be added up
    counted.require("count", count);
    return count;
  };
  Suppressed suppressed{count_in(fields)};
  for (const Fields& each : fields.each_of("rules")) {
    Suppressed::Rule& rule = suppressed.rules.emplace_back();
    each.require("place", rule.place);
    each.require("text", rule.text);
    rule.count = count_in(each);
  }
  return suppressed;
}

ModelCheck model_from(const Fields& fields) {
  ModelCheck model;
  fields.read("peak_reserved", model.peak_reserved);
  fields.read("driver_reserved", model.driver_reserved);
  fields.read("out_of_memory", model.out_of_memory);
  fields.read("library_scratch", model.library_scratch);
  fields.require("error", model.error);
  fields.require("error_scratch_aside", model.error_scratch_aside);
  fields.read("curve_error_scratch_aside", model.curve_error_scratch_aside);
  return model;
}

MemoryUsage memory_from(const Fields& fields) {
  MemoryUsage memory;
  fields.read("basis", memory.basis);
  fields.read("curve", memory.curve);
  fields.read("launches", memory.launches);
  fields.read("peak_allocated", memory.stated_allocated);
  fields.read("peak_reserved", memory.stated_reserved);
  fields.read("context", memory.context);
  fields.read("resident", memory.resident);
  fields.read("driver_reserved", memory.driver_reserved);
  fields.read("local_bytes_per_thread", memory.local_bytes_per_thread);
  fields.read("local_bytes_basis", memory.local_bytes_basis);
  fields.read("workspace", memory.workspace);
  fields.read("lower_bound", memory.lower_bound);
  fields.read("request", memory.request);
  if (const auto model = fields.inner("model")) memory.model = model_from(*model);
  return memory;
}

Cell cell_from(const Fields& fields) {
  Cell cell;
  fields.require("case", cell.case_name);
  fields.require("scenario", cell.scenario);
  fields.require("impl", cell.impl);
  fields.require("device", cell.device);
  fields.read("gpu", cell.gpu);
  fields.read("memory_limit", cell.memory_limit);
  if (cell.memory_limit < 0 || cell.memory_limit > kLargestSize)
    throw BadInput("no GPU has a memory_limit of {}", cell.memory_limit);
  fields.require("outcome", cell.verdict.outcome);
  fields.require("status", cell.status);
  fields.read("expected", cell.expected);
  fields.read("message", cell.verdict.message);
  fields.read("failure", cell.failure);
  fields.read("error", cell.verdict.error);
  fields.read("sampled", cell.verdict.sampled);
  fields.read("notes", cell.notes);
  fields.read("repeats", cell.repeats);
  fields.read("seconds", cell.seconds);
  fields.read("worker_seconds", cell.worker_seconds);
  fields.read("jobs", cell.jobs);
  if (cell.jobs < 1) throw BadInput("no cell can have {} jobs", cell.jobs);
  fields.read("worker_peak_rss", cell.worker_peak_rss);
  fields.read("title", cell.subject.title);
  fields.read("report", cell.subject.report);
  fields.read("bare_fixture", cell.subject.bare_fixture);
  fields.read("inputs", cell.subject.inputs);
  fields.read("call_site", cell.subject.call_site);
  fields.read("checks", cell.checks);
  fields.read("unchecked", cell.unchecked);
  fields.read("virtual_command", cell.virtual_command);
  fields.read("seed", cell.seed);
  if (const auto suppressed = fields.inner("suppressed")) cell.suppressed = suppressed_from(*suppressed);
  fields.read("gpu_memory", cell.gpu_memory);
  fields.read("excerpts", cell.excerpts);
  fields.read("other_profiles", cell.other_profiles);
  fields.read("fixture", cell.fixture);
  fields.read("fixture_origin", cell.fixture_origin);
  fields.read("provenance", cell.provenance);
  fields.read("command", cell.command);
  fields.read("kernels", cell.kernels);
  fields.read("sanitizer_log", cell.sanitizer_log);
  fields.read("snapshot", cell.snapshot);
  if (const auto fault = fields.inner("fault")) cell.verdict.fault = fault_from(*fault);
  for (const Fields& finding : fields.each_of("findings")) cell.findings.push_back(finding_from(finding));
  if (const auto memory = fields.inner("memory")) cell.memory = memory_from(*memory);
  return cell;
}

Shard shard_from(const Fields& fields) {
  Shard shard;
  fields.require("index", shard.index);
  fields.require("count", shard.count);
  fields.require("plan", shard.plan);
  if (!shard.is_possible()) throw BadInput("there can be no shard {}/{}", shard.index, shard.count);
  return shard;
}

Run run_from(const Json& document) {
  if (!document.is_object() || !document.contains("format_version") || !document.contains("cells"))
    throw BadInput("is not a run: it needs a format_version and cells");
  const Fields fields(document, "the run");
  int64_t version = 0;
  fields.require("format_version", version);
  if (version != kRunVersion) {
    throw BadInput("has format_version {}, and this recrash reads only {}{}", version, kRunVersion,
                   version > kRunVersion ? "; use a newer recrash" : "");
  }
  Run run;
  fields.read("label", run.label);
  fields.read("version", run.version);
  fields.read("commit", run.commit);
  fields.read("complete", run.complete);
  fields.read("unfinished", run.unfinished);
  if (const auto shard = fields.inner("shard")) run.shard = shard_from(*shard);
  if (const auto environment = fields.inner("environment")) {
    for (const auto& [name, value] : environment->json().items())
      run.environment[name] = value.is_string() ? value.get<std::string>() : dump(value);
  }
  if (!document["cells"].is_array()) throw BadInput("its cells must be a list, not {}", document["cells"].type_name());
  std::set<Cell::Key> keys;
  for (const Json& entry : document["cells"]) {
    const Cell& cell = run.cells.emplace_back(cell_from({entry, fmt::format("cell {}", run.cells.size() + 1)}));
    if (!keys.insert(cell.key()).second) throw BadInput("holds {} twice", describe_key(cell));
  }
  return run;
}

Json parsed(const std::string& text, Curves curves) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) throw BadInput("is UTF-16; save it as UTF-8");
  JsonLimits limits{kDeepestNesting, SIZE_MAX};
  if (curves == Curves::skip) limits.emptied = {"curve", "launches", "other_profiles"};
  JsonFlaw flaw;
  Json document = parse_users_json(text, "the run", limits, &flaw);
  if (!document.is_discarded()) return document;
  if (flaw.number_too_large) throw BadInput("holds a number that is too large");
  if (flaw.byte > text.size()) throw BadInput("is cut short: it ends after {} bytes", text.size());
  const auto lines = std::ranges::count(std::string_view(text).substr(0, flaw.byte - 1), '\n');
  throw BadInput("is not JSON, from line {}", lines + 1);
}

}  // namespace

Path run_file(const Path& folder_or_file) {
  std::error_code absent;
  return std::filesystem::is_directory(folder_or_file, absent) ? folder_or_file / "run.json" : folder_or_file;
}

StoredRun read_run(const Path& folder_or_file, Curves curves) {
  const Path file = run_file(folder_or_file);
  const std::string text = read_text(file, kLargestRun);
  try {
    StoredRun stored{file, {}, parsed(text, curves)};
    stored.run = run_from(stored.document);
    return stored;
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", file.string(), error.what());
  }
}

// One cell a line: short enough to diff, and long curves stay out of the way.
std::string to_json_text(const Json& document) {
  std::string text = "{\n";
  for (const auto& [name, value] : document.items()) {
    if (name != "cells") text += fmt::format("  {}: {},\n", dump(name), dump(value));
  }
  text += "  \"cells\": [";
  const char* separator = "\n    ";
  for (const Json& cell : document.at("cells")) text += std::exchange(separator, ",\n    ") + dump(cell);
  return text + "\n  ]\n}\n";
}

}  // namespace recrash
