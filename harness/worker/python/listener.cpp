#include "harness/worker/python/listener.hpp"

#include <utility>

#include "emulators/host/heap/heap_reports.hpp"
#include "harness/base/bad_input.hpp"
#include "harness/events/kernel_names.hpp"
#include "harness/events/report.hpp"
#include "harness/events/source_lines.hpp"
#include "harness/worker/raised.hpp"

namespace recrash {
namespace {

std::uint64_t address_of(int64_t guards_id) { return -static_cast<std::uint64_t>(guards_id); }

std::optional<Event> whole_event(const std::string& line) try { return decode(line); } catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

template <class Other>
void Listener::take(const Other& event) {
  report(event);
}

void Listener::receive(const std::string& line) {
  std::optional<Event> event = whole_event(line);
  if (!event) return;
  if (const auto* const loading = std::get_if<Loading>(&*event)) start_ = loading->seconds;
  const auto take_in_time = [&](auto& each) {
    if constexpr (requires { each.seconds; })
      each.seconds = std::max(each.seconds - start_.value_or(each.seconds), 0.0);
    take(std::as_const(each));
  };
  std::visit(take_in_time, *event);
}

// What the user's module still holds from its import, such as a model's weights, is in memory during the call.
void Listener::take(const Loading& /*event*/) {
  restart_clock();
  std::map<int64_t, int64_t, std::greater<>> in_order;
  for (const auto& [address, buffer] : buffers_) {
    if (!buffer.freed) in_order[buffer.id] = buffer.bytes;
  }
  for (const auto& [id, bytes] : in_order) report(Allocation{0, id, bytes, kMadeByImport});
}

void Listener::take(const OpStarted& event) {
  started_ = true;
  report(event);
}

int64_t Listener::report_allocation(double seconds, int64_t bytes) {
  if (began()) report(Allocation{seconds, next_id_, bytes, started_ ? "the user's op" : ""});
  return next_id_--;
}

void Listener::take(const Allocation& event) {
  if (event.id >= 0) return report(event);
  buffers_[address_of(event.id)] = {report_allocation(event.seconds, event.bytes),
                                    std::clamp<int64_t>(event.bytes, 0, kLargestSize),
                                    began() ? "" : "a tensor made by importing the module"};
}

void Listener::take(const Release& event) {
  const auto held = buffers_.find(address_of(event.id));
  if (event.id >= 0) return report(event);
  if (held == buffers_.end()) return;
  held->second.freed = true;
  if (began()) report(Release{event.seconds, held->second.id});
}

void Listener::take(const NoRoom& event) {
  report_allocation(event.seconds, event.bytes);  // the model can still say which GPUs it would exhaust
  fail(no_room_for(std::clamp<int64_t>(event.bytes, 0, kLargestSize)));
}

void Listener::take(const BufferNamed& event) {
  report(event);
  if (const auto held = buffers_.find(event.address); held != buffers_.end()) held->second.name = event.name;
}

void Listener::take(const StrayAccess& event) {
  Fault fault{.access = event.write ? "write" : "read"};
  if (const auto held = buffers_.find(event.buffer); held != buffers_.end()) {
    fault.buffer = held->second.name.empty() ? "a tensor that the op made" : held->second.name;
    if (event.only_nearest) *fault.buffer += kOnlyNearest;
    fault.buffer_bytes = held->second.bytes;
    fault.byte_offset = static_cast<int64_t>(event.address - event.buffer);
    if (held->second.freed) fault.cause = "the buffer had been freed";
  }
  if (event.found_late) fault = found_late(fault, event.write);
  if (!event.function.empty()) {
    const std::string instance = kernel_instance(demangle(event.function));
    fault.kernel = instance.substr(0, instance.find('<'));
  }
  fail(stray_access(fault, fault.kernel.value_or(event.file.empty() ? "the op" : "code in " + event.file)));
}

void Listener::take(const Raised& event) {
  if (event.wants_gpu && !failure_)
    report(
        Note{"on the host the op is given CPU tensors; one that has only CUDA kernels needs --device cuda or virtual"});
  fail(verdict_for(event));
}

void Listener::take(const Finished& event) { fail(located(event)); }

void Listener::take(const PartNeeded& event) {
  report(event);
  fail({Outcome::skipped, "recrash's part '" + event.part + "' is not built"});
}

void Listener::take(const BadFixture& event) { throw BadInput("{}", event.message); }

std::optional<Verdict> Listener::failure(const std::optional<std::string>& source) const {
  std::optional<Verdict> verdict = failure_;
  if (verdict && verdict->fault && !verdict->fault->source) verdict->fault->source = source;
  return verdict;
}

}  // namespace recrash
