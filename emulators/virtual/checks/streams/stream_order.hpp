// Races between streams. Work is done at once here, so this keeps what a card might not have finished yet.
#pragma once

#include "emulators/virtual/checks/diagnosis.hpp"
#include "emulators/virtual/checks/streams/footprint.hpp"

namespace recrash::vgpu {

struct StreamId {
  int gpu = 0;
  uint64_t number = 0;      // 0 for the legacy default stream
  bool is_blocking = true;  // It waits for that one, and that one for it.

  auto operator<=>(const StreamId&) const = default;
};

// How much of each stream's work is known to be done.
using StreamClock = std::map<StreamId, uint64_t>;

class StreamOrder {
 public:
  // Returns the work's races with earlier work.
  std::vector<Diagnosis> add(StreamId stream, Footprint footprint, const DeviceMemory& memory);

  // What an event that is recorded now stands for.
  StreamClock record(StreamId stream) { return queue_for(stream).clock; }
  void wait(StreamId stream, const StreamClock& event);
  void wait_on_host(const StreamClock& event);
  void wait_on_host_for(int gpu);

 private:
  struct Work {
    uint64_t turn;
    uint64_t tensors_made;
    Footprint footprint;
  };

  struct Queue {
    StreamClock clock;
    std::deque<Work> pending;
  };

  Queue& queue_for(StreamId stream);
  void drop_oldest(Queue& queue);

  std::map<StreamId, Queue> queues_;  // of streams that the host has not waited for
  uint64_t turns_ = 0, pending_ranges_ = 0;
};

}  // namespace recrash::vgpu
