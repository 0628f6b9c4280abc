#include "emulators/virtual/checks/streams/stream_order.hpp"

#include <fmt/format.h>

#include <ranges>

namespace recrash::vgpu {
namespace {

void join_clocks(StreamClock& clock, const StreamClock& other) {
  for (const auto& [stream, turn] : other) clock[stream] = std::max(clock[stream], turn);
}

uint64_t turn_in(const StreamClock& clock, StreamId stream) {
  const auto found = clock.find(stream);
  return found == clock.end() ? 0 : found->second;
}

uint64_t ranges_in(const Footprint& footprint) {
  uint64_t count = footprint.parts.size();
  for (const ByteRanges& ranges : footprint.bytes) count += ranges.size();
  return count;
}

std::optional<Diagnosis> race_between(const Footprint& earlier, const Footprint& later, const DeviceMemory& memory,
                                      uint64_t tensors_made) {
  for (const Touch second : kTouches) {
    for (const Touch first : kTouches) {
      if (first == second && first != Touch::write) continue;
      const std::optional<uint64_t> address = first_shared_byte(earlier.bytes_of(first), later.bytes_of(second));
      if (!address) continue;
      Diagnosis found = describe_device_access(memory, later.user_of(*address, second), *address);
      Fault& fault = *found.verdict.fault;
      fault.other = as_other_place(earlier.user_of(*address, first));
      const DeviceBuffer* const buffer = memory.buffer_at(*address);
      fault.cause = buffer != nullptr && buffer->kind == DeviceBuffer::Kind::tensor && buffer->serial >= tensors_made
                        ? "the earlier one used a tensor that has been freed since, and PyTorch has given its memory "
                          "to this one; call record_stream on that tensor, or keep it until its stream is done"
                        : "neither stream waits for the other; order them with an event (cudaStreamWaitEvent, or "
                          "wait_stream in PyTorch), or synchronise";
      found.verdict.outcome = Outcome::race;
      found.verdict.message = fmt::format("in {}, a {} of {} races with a {} by {} on another stream", *fault.kernel,
                                          *fault.access, *fault.buffer, *fault.other->access, *fault.other->kernel);
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace

StreamOrder::Queue& StreamOrder::queue_for(StreamId stream) {
  Queue& own = queues_[stream];
  for (const auto& [other, queue] : queues_) {
    if (other.gpu == stream.gpu && other.is_blocking && stream.is_blocking &&
        (other.number == 0) != (stream.number == 0))
      join_clocks(own.clock, queue.clock);
  }
  return own;
}

void StreamOrder::drop_oldest(Queue& queue) {
  pending_ranges_ -= ranges_in(queue.pending.front().footprint);
  queue.pending.pop_front();
}

std::vector<Diagnosis> StreamOrder::add(StreamId stream, Footprint footprint, const DeviceMemory& memory) {
  constexpr uint64_t kMostPending = 1024, kMostRanges = 1 << 20;
  Queue& own = queue_for(stream);
  std::vector<Diagnosis> races;
  for (const auto& [other, queue] : queues_) {
    const uint64_t done = turn_in(own.clock, other);
    for (auto work = queue.pending.rbegin(); work != queue.pending.rend() && work->turn > done; ++work) {
      if (auto race = race_between(work->footprint, footprint, memory, work->tensors_made)) {
        races.push_back(std::move(*race));
        break;  // to wait for this one is to wait for those before it
      }
    }
  }
  while (own.pending.size() >= kMostPending || (pending_ranges_ > kMostRanges && !own.pending.empty()))
    drop_oldest(own);
  pending_ranges_ += ranges_in(footprint);
  own.clock[stream] = ++turns_;
  own.pending.emplace_back(turns_, memory.tensors_made(), std::move(footprint));
  return races;
}

void StreamOrder::wait(StreamId stream, const StreamClock& event) { join_clocks(queue_for(stream).clock, event); }

// What the host has waited for is before all later work, so it is forgotten.
void StreamOrder::wait_on_host(const StreamClock& event) {
  for (auto& [stream, queue] : queues_) {
    while (!queue.pending.empty() && queue.pending.front().turn <= turn_in(event, stream)) drop_oldest(queue);
  }
  for (Queue& queue : queues_ | std::views::values) {
    std::erase_if(queue.clock, [&](const auto& known) {
      const auto other = queues_.find(known.first);
      return other == queues_.end() || other->second.pending.empty() ||
             known.second < other->second.pending.front().turn;
    });
  }
  std::erase_if(queues_, [](const auto& entry) { return entry.second.clock.empty(); });
}

void StreamOrder::wait_on_host_for(int gpu) {
  StreamClock all;
  for (const auto& [stream, queue] : queues_) {
    if (stream.gpu == gpu) join_clocks(all, queue.clock);
  }
  wait_on_host(all);
}

}  // namespace recrash::vgpu
