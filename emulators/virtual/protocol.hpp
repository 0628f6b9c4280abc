// What recrash tells a process that is to run on the virtual GPU, and the log in which that process answers.
#pragma once

#include <string>
#include <vector>

#include "harness/events/outcome_json.hpp"

namespace recrash::vgpu {

// Holds the VirtualCard, as JSON.
constexpr const char* kCardVariable = "RECRASH_VIRTUAL_GPU";

struct VirtualCard {
  std::string profile;  // CUDA names the card "recrash virtual PROFILE"
  int count = 1;        // of cards, before CUDA_VISIBLE_DEVICES chooses among them
  int64_t memory = 0, context = 0;
  int sms = 0, threads_per_sm = 0;
  int64_t shared_memory_per_block = 0;  // the most that a kernel can opt in to
  int capability = 80;                  // as in sm_80
  bool check_bounds = true, check_sync = true, check_race = true, check_unwritten = true;
  int64_t schedule_seed = 0;  // shuffles the order of blocks and warps; with 0 they run in order
  std::string log = {};       // a file that every process appends to. Without one, findings go to standard error.
  // Builds the library that runs ATen's ops on the CPU, and prints its path as the last line of standard output.
  // It is given two more words: the paths of the process's libtorch_cuda.so and libstdc++.so.
  std::vector<std::string> aten_builder = {};
};

RECRASH_JSON_FIELDS(VirtualCard, profile, count, memory, context, sms, threads_per_sm, shared_memory_per_block,
                    capability, check_bounds, check_sync, check_race, check_unwritten, schedule_seed, log, aten_builder)

// The log has one JSON object a line. Each has "kind", "process", and "seconds" on the system's monotonic clock.
// The rest are the fields of the struct of that kind.

// A defect in the program. A process logs each place once.
struct LoggedFinding {
  static constexpr const char* kKind = "finding";
  Verdict verdict;
  std::uint64_t buffer_address = 0;         // where the fault's buffer starts, or 0
  std::vector<std::string> call_site = {};  // Python's file:line, innermost first, without PyTorch's and Triton's own
  std::string test = {};                    // that pytest was running
  bool is_note = false;                     // It is harmless on this card, as a race between equal values is.
};

// What the virtual GPU cannot run, and the way out. Every later call into CUDA fails.
struct LoggedRefusal {
  static constexpr const char* kKind = "refusal";
  std::string message;
};

// How one card's memory stands in one process: at each new peak, every few milliseconds of change, and at the end.
struct LoggedMemory {
  static constexpr const char* kKind = "memory";
  int gpu = 0;
  int64_t allocated = 0, reserved = 0;  // in tensors and other buffers; and taken from the driver for them
  int64_t driver_reserved = 0;          // for kernels' local memory
};

// An allocation failed, and PyTorch had nothing left to free. The program may yet catch the error.
struct LoggedNoRoom {
  static constexpr const char* kKind = "no_room";
  int gpu = 0;
  int64_t bytes = 0;
};

// A kernel's first launch in a process.
struct LoggedLaunch {
  static constexpr const char* kKind = "launch";
  std::string kernel;
  int64_t local_bytes = 0;  // a thread
};

RECRASH_JSON_FIELDS(LoggedFinding, verdict, buffer_address, call_site, test, is_note)
RECRASH_JSON_FIELDS(LoggedRefusal, message)
RECRASH_JSON_FIELDS(LoggedMemory, gpu, allocated, reserved, driver_reserved)
RECRASH_JSON_FIELDS(LoggedNoRoom, gpu, bytes)
RECRASH_JSON_FIELDS(LoggedLaunch, kernel, local_bytes)

}  // namespace recrash::vgpu
