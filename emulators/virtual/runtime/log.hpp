// The card that this process was given, and its log.
#pragma once

#include "emulators/virtual/protocol.hpp"

namespace recrash::vgpu {

// It has no GPUs if the library was loaded without recrash.
const VirtualCard& card();

double monotonic_seconds();

void log_line(const char* kind, Json fields);

template <class Record>
void log_record(const Record& record) {
  log_line(Record::kKind, record);
}

// These two take Python's own lock, so the caller must not hold the driver's.
// The user's innermost line of Python, or empty.
std::string calling_line();
// Adds what Python knows of it.
void log_finding(LoggedFinding finding);

}  // namespace recrash::vgpu
