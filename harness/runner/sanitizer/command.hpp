// Finds compute-sanitizer, and puts a worker under it.
#pragma once

#include "harness/base/files.hpp"
#include "harness/events/protocol.hpp"
#include "harness/runner/supervisor.hpp"

namespace recrash {

// The one that RECRASH_SANITIZER names, if that is set.
std::optional<Path> find_sanitizer();
std::string why_no_sanitizer();

inline const std::vector<std::string> kSanitizerTools{"memcheck", "racecheck", "initcheck"};

// The most records that racecheck or initcheck saves. initcheck has one for each thread.
constexpr int kMostHazardRecords = 1000;

bool is_sanitized(Job::Mode mode);

// Of a sanitized mode.
const std::string& tool_of(Job::Mode mode);

// The modes that run memcheck, and then those tools. Throws BadInput for a name that is none of kSanitizerTools.
std::vector<Job::Mode> sanitized_modes(const std::vector<std::string>& tools);

// The mode's tool saves its report to `report`, as XML.
Command under_sanitizer(const Path& sanitizer, Job::Mode mode, const Path& report, Command worker);

}  // namespace recrash
