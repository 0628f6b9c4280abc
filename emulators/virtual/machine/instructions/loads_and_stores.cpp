// ld, st and fences.
#include <atomic>
#include <cstring>

#include "emulators/virtual/machine/addressing.hpp"
#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {
namespace {

template <class T>
using RegisterFor = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// A vector moves as a whole, since blocks pass each other a flag and a value in one.
template <class T, int kCount>
struct MemoryVector {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T)), aligned(1)));  // NOLINT(modernize-use-using)
};

template <class Visit>
[[gnu::always_inline]] inline void for_lanes(Lanes lanes, const Visit& visit) {
  if (lanes != kAllLanes) return for_each_lane(lanes, visit);
#pragma GCC unroll 8
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) visit(lane);
}

template <class To, class From>
void copy_run(To* __restrict to, const From* __restrict from) {
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) to[lane] = static_cast<To>(from[lane]);
}

template <class T, int kCount>
std::array<RegisterFor<T>*, kCount> registers_of(const Step& step, const Warp& warp) {
  std::array<RegisterFor<T>*, kCount> registers;
  for (int index = 0; index < kCount; ++index) registers[index] = warp.values<RegisterFor<T>>(step.slots[index + 1]);
  return registers;
}

template <class T, int kCount>
const Step* load(const Step& step, Warp& warp, Lanes lanes) {
  if (const std::byte* const run = kCount == 1 && lanes == kAllLanes ? resolve_run(step, warp) : nullptr) {
    show_access(step, warp, lanes);
    copy_run(warp.values<RegisterFor<T>>(step.slots[1]), reinterpret_cast<const T*>(run));
    return &step + 1;
  }
  LanePointers pointers;
  resolve(step, warp, lanes, pointers);
  show_access(step, warp, lanes);
  const std::array registers = registers_of<T, kCount>(step, warp);
  for_lanes(lanes, [&](unsigned lane) {
    const auto loaded = *reinterpret_cast<const volatile typename MemoryVector<T, kCount>::Type*>(pointers[lane]);
    for (int index = 0; index < kCount; ++index) registers[index][lane] = loaded[index];
  });
  return &step + 1;
}

template <class T, int kCount>
void show_store(const Step& step, Warp& warp, Lanes lanes) {
  if (warp.observers().empty()) return;
  const std::array registers = registers_of<T, kCount>(step, warp);
  if (kCount == 1 && sizeof(T) >= 4) return show_access(step, warp, lanes, registers[0]);
  std::array<std::array<T, kCount>, kWarpLanes> stored;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) {
    for (int index = 0; index < kCount; ++index) stored[lane][index] = registers[index][lane];
  }
  show_access(step, warp, lanes, stored.data());
}

template <class T, int kCount>
const Step* store(const Step& step, Warp& warp, Lanes lanes) {
  using Whole = typename MemoryVector<T, kCount>::Type;
  warp.wrote |= warp.core().windows[step.detail].backing <= Backing::host;
  const bool may_be_a_run = kCount == 1 && lanes == kAllLanes && warp.core().watch == nullptr;
  if (std::byte* const run = may_be_a_run ? resolve_run(step, warp) : nullptr) {
    show_store<T, kCount>(step, warp, lanes);
    copy_run(reinterpret_cast<T*>(run), warp.values<RegisterFor<T>>(step.slots[1]));
    return &step + 1;
  }
  LanePointers pointers;
  resolve(step, warp, lanes, pointers);
  show_store<T, kCount>(step, warp, lanes);
  if (warp.core().watch != nullptr)
    for_each_lane(lanes,
                  [&](unsigned lane) { lanes &= is_read_only(warp, pointers[lane]) ? ~kLaneBits[lane] : kAllLanes; });
  const std::array registers = registers_of<T, kCount>(step, warp);
  for_lanes(lanes, [&](unsigned lane) {
    Whole stored{};
    for (int index = 0; index < kCount; ++index) stored[index] = registers[index][lane];
    *reinterpret_cast<volatile Whole*>(pointers[lane]) = stored;
  });
  return &step + 1;
}

template <class T>
Handler mover_of(bool writes, std::size_t count) {
  return count == 1   ? (writes ? store<T, 1> : load<T, 1>)
         : count == 2 ? (writes ? store<T, 2> : load<T, 2>)
                      : (writes ? store<T, 4> : load<T, 4>);
}

Handler mover(bool writes, Scalar type, std::size_t count) {
  const int bits = bits_of(type);
  return (bits == 8    ? mover_of<uint8_t>
          : bits == 16 ? mover_of<uint16_t>
          : bits == 32 ? mover_of<uint32_t>
                       : mover_of<uint64_t>)(writes, count);
}

template <class T>
const Step* load_parameter(const Step& step, Warp& warp, Lanes lanes) {
  T value;
  std::memcpy(&value, warp.core().run.parameters.data() + step.immediate, sizeof value);  // they are padded
  write_lanes<T>(warp, step.slots[0], lanes, [&](unsigned) { return value; });
  return &step + 1;
}

const Step* mark_polling(const Step& step, Warp& warp, Lanes /*lanes*/) {
  warp.polled = true;
  return &step + 1;
}

// Takes what only tells a cache what to do.
void take_cache_hints(Emitter& e, std::size_t policy) {
  if (e.take("L2::cache_hint")) e.operand(policy);
  while (!e.take_starting("L1::").empty() || !e.take_starting("L2::").empty() ||
         !e.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "weak"}).empty()) {
  }
}

// x86 orders loads and stores at least as strongly as these ask.
bool take_ordering(Emitter& e) {
  e.take_any({"cta", "cluster", "gpu", "sys"});
  return !e.take_any({"volatile", "relaxed", "acquire", "release", "cg", "cv"}).empty();
}

std::span<const Operand> take_vector(Emitter& e, std::size_t index) {
  const std::string_view vector = e.take_any({"v2", "v4"});
  Emitter::require(std::ssize(e.items(index)) == (vector.empty() ? 1 : vector[1] - '0'));
  return e.items(index);
}

void load_kernel_parameters(Emitter& e, Scalar type, std::span<const Operand> results) {
  const Operand& address = e.operand(1);
  const AddressRange parameter = e.linker().locate(e.routine(), address.items[0]).range;
  const uint64_t bytes = bits_of(type) / 8;
  uint64_t offset = parameter.start + address.value;
  Emitter::require(parameter.holds(offset));
  for (const Operand& result : results) {
    const Slot value = e.emit_value(bytes == 8 ? load_parameter<uint64_t> : load_parameter<uint32_t>, width_of(type));
    e.routine().steps.back().immediate = static_cast<int64_t>(std::exchange(offset, offset + bytes));
    e.write(result, e.extended(value, type, e.width_of_register(result, type)));
  }
}

void emit_load(Emitter& e) {
  if (take_ordering(e)) e.emit(mark_polling);
  take_cache_hints(e, 2);
  const StateSpace space = e.take_space();
  const Scalar type = e.take_type();
  const std::span results = take_vector(e, 0);
  const Operand& address = e.operand(1);
  Emitter::require(type != Scalar::pred && address.kind == Operand::Kind::address && !address.items.empty());
  if (ProgramLinker::is_kernel_parameter(e.routine(), address.items[0]))
    return load_kernel_parameters(e, type, results);
  const auto is_ready = [&](const Operand& result) {  // as the load leaves it, extended by zeros
    return e.width_of_register(result, type) == width_of(type) && (bits_of(type) >= 32 || !is_signed(type));
  };
  std::vector<Slot> values;
  for (const Operand& result : results)
    values.push_back(is_ready(result) ? e.destination(result, width_of(type)) : e.temporary(width_of(type)));
  Step& step =
      e.emit_access(mover(false, type, results.size()), address, space, results.size() * bits_of(type) / 8, false);
  for (std::size_t index = 0; index < values.size(); ++index) step.slots.at(index + 1) = values[index].offset;
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (!is_ready(results[index]))
      e.write(results[index], e.extended(values[index], type, e.width_of_register(results[index], type)));
  }
}

void emit_store(Emitter& e) {
  take_ordering(e);
  take_cache_hints(e, 2);
  const StateSpace space = e.take_space();
  const Scalar type = e.take_type();
  Emitter::require(type != Scalar::pred);
  std::vector<Slot> values;
  for (const Operand& value : take_vector(e, 1))
    values.push_back(value.kind == Operand::Kind::sink ? e.constant(0, width_of(type)) : e.read_low_bits(value, type));
  Step& step =
      e.emit_access(mover(true, type, values.size()), e.operand(0), space, values.size() * bits_of(type) / 8, true);
  for (std::size_t index = 0; index < values.size(); ++index) step.slots.at(index + 1) = values[index].offset;
}

void fence(Emitter& e) {
  e.take_any({"sc", "acq_rel", "acquire", "release"});
  Emitter::require(!e.take_any({"cta", "cluster", "gl", "gpu", "sys"}).empty());
  e.emit([](const Step& step, Warp& warp, Lanes lanes) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const auto& observer : warp.observers()) observer->fence(warp, step, lanes);
    return mark_polling(step, warp, lanes);
  });
}

void hint(Emitter& e) {
  while (!e.take_starting("").empty()) {
  }
  if (e.operand_count() > 0) e.operand(e.operand_count() - 1);
}

}  // namespace

void add_loads_and_stores(InstructionSet& set) {
  set["ld"] = set["ldu"] = emit_load;
  set["st"] = emit_store;
  set["membar"] = set["fence"] = fence;
  // Kernels run one after another, so one that depends on the last never has to wait.
  set["prefetch"] = set["prefetchu"] = set["createpolicy"] = set["griddepcontrol"] = hint;
  set["nanosleep"] = [](Emitter& e) {
    hint(e);
    e.emit(mark_polling);
  };
}

}  // namespace recrash::vgpu
