#pragma once

#include "harness/base/json.hpp"
#include "harness/events/outcome.hpp"

namespace recrash {

inline void to_json(Json& json, Outcome outcome) { json = to_text(outcome); }

inline void from_json(const Json& json, Outcome& outcome) {
  const auto named = outcome_named(json.get<std::string>());
  if (!named) throw std::invalid_argument("unknown outcome " + dump(json));
  outcome = *named;
}

RECRASH_JSON_FIELDS(OtherPlace, kernel, source, access, block, thread)

#define RECRASH_FAULT_FIELDS kernel, source, access, buffer, buffer_bytes, byte_offset, block, thread, cause

// `other` is left out where there is none, as it is from a run that an earlier release saved.
inline void to_json(Json& nlohmann_json_j, const Fault& nlohmann_json_t) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, RECRASH_FAULT_FIELDS))
  if (nlohmann_json_t.other) nlohmann_json_j["other"] = *nlohmann_json_t.other;
}

inline void from_json(const Json& nlohmann_json_j, Fault& nlohmann_json_t) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, RECRASH_FAULT_FIELDS))
  nlohmann_json_t.other = nlohmann_json_j.value("other", Json()).get<std::optional<OtherPlace>>();
}

inline void to_json(Json& json, const Verdict& verdict) {
  json = {{"outcome", verdict.outcome},         {"message", verdict.message},         {"fault", verdict.fault},
          {"unavailable", verdict.unavailable}, {"unsupported", verdict.unsupported}, {"sampled", verdict.sampled}};
}

// Whether a skip is an error is for the parent to say.
inline void from_json(const Json& json, Verdict& verdict) {
  verdict = {.outcome = json.at("outcome"),
             .message = json.at("message"),
             .fault = json.at("fault").get<std::optional<Fault>>(),
             .unavailable = json.value("unavailable", false),
             .unsupported = json.value("unsupported", false),
             .sampled = json.value("sampled", false)};
}

}  // namespace recrash
