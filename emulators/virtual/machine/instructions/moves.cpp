// mov, addresses between state spaces, and the special registers.
#include <chrono>

#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {
namespace {

template <class Value>
Slot special(Emitter& e, Value /*value*/, int64_t axis = 0) {
  using T = std::invoke_result_t<Value, const Warp&, unsigned, int64_t>;
  const Handler read = [](const Step& step, Warp& warp, Lanes lanes) {
    write_lanes<T>(warp, step.slots[0], lanes, [&](unsigned lane) { return Value{}(warp, lane, step.immediate); });
    return &step + 1;
  };
  const Slot slot = e.emit_value(read, kWidthOf<T>);
  e.routine().steps.back().immediate = axis;
  return slot;
}

// One that is the same for every lane.
template <class Value>
Slot uniform(Emitter& e, Value /*value*/, int64_t axis = 0) {
  using T = std::invoke_result_t<Value, const Warp&, int64_t>;
  const Handler read = [](const Step& step, Warp& warp, Lanes lanes) {
    write_lanes<T>(warp, step.slots[0], lanes, [value = Value{}(warp, step.immediate)](unsigned) { return value; });
    return &step + 1;
  };
  const Slot slot = e.emit_value(read, kWidthOf<T>);
  e.routine().steps.back().immediate = axis;
  return slot;
}

uint32_t along(const Dim3& extent, int64_t axis) { return axis == 0 ? extent.x : axis == 1 ? extent.y : extent.z; }

// Each cluster is one block.
std::optional<Slot> read_coordinate(Emitter& e, std::string_view name, int64_t axis) {
  if (name == "%tid") {
    return special(
        e,
        [](const Warp& w, unsigned lane, int64_t on) {
          return (w.core().thread_indices[on].data() + w.first_thread())[lane];
        },
        axis);
  }
  if (name == "%ntid") return uniform(e, [](const Warp& w, int64_t on) { return along(w.core().run.block, on); }, axis);
  if (name == "%nctaid" || name == "%nclusterid")
    return uniform(e, [](const Warp& w, int64_t on) { return along(w.core().run.grid, on); }, axis);
  if (name == "%ctaid" || name == "%clusterid")
    return uniform(
        e,
        [](const Warp& w, int64_t on) { return static_cast<uint32_t>(w.core().run.grid.place_of(w.block_rank())[on]); },
        axis);
  if (name == "%cluster_ctaid" || name == "%cluster_nctaid") return e.constant(name == "%cluster_nctaid" ? 1 : 0);
  return std::nullopt;
}

std::optional<Slot> read_lane_mask(Emitter& e, std::string_view relation) {
  const bool below = relation == "lt" || relation == "le";
  const bool above = relation == "gt" || relation == "ge";
  if (!below && !above && relation != "eq") return std::nullopt;
  const auto mask = [](const Warp&, unsigned lane, int64_t parts) {
    const Lanes own = kLaneBits[lane];
    return ((parts & 1) != 0 ? own - 1 : 0) | ((parts & 2) != 0 ? own : 0) | ((parts & 4) != 0 ? ~(2 * own - 1) : 0);
  };
  return special(e, mask, (below ? 1 : 0) | (relation.ends_with('t') ? 0 : 2) | (above ? 4 : 0));
}

void move_parts(Emitter& e, Scalar type, bool packs) {
  const std::span parts = e.items(packs ? 1 : 0);
  Emitter::require((parts.size() == 1 || parts.size() == 2 || parts.size() == 4) &&
                   bits_of(type) >= 8 * std::ssize(parts));
  const int bits = bits_of(type) / static_cast<int>(parts.size());
  const Scalar part_type = *scalar_named("b" + std::to_string(bits));
  const SlotWidth width = width_of(type);
  Slot whole = packs ? e.constant(0, width) : e.in(1, type);
  std::vector<Slot> values;
  for (const Operand& part : parts) {
    const Slot shift = e.constant(values.size() * bits, width);
    values.push_back(with_bits(type, [&]<class T>(T) {
      if (!packs)
        return e.extended(e.compute([](T x, T by) { return x >> by; }, whole, shift), Scalar::b64, width_of(part_type));
      return whole = e.compute([](T x, T y, T by) { return x | y << by; }, whole,
                               e.extended(e.read(part, part_type), part_type, width), shift);
    }));
  }
  if (packs) return e.result(whole);
  for (std::size_t index = parts.size(); index-- > 0;) e.write(parts[index], values[index]);
}

void move_value(Emitter& e) {
  const Scalar type = e.take_type();
  const bool packs = e.operand(1).kind == Operand::Kind::list;
  packs || e.operand(0).kind == Operand::Kind::list ? move_parts(e, type, packs) : e.result(e.in(1, type));
}

void convert_address(Emitter& e) {
  const bool to_space = e.take("to");
  const uint64_t window = window_of(e.take_space()).start;
  Emitter::require(e.take_type() == Scalar::u64);
  const Slot address = e.in(1, Scalar::u64);
  if (window == 0) return e.result(address);
  e.result(e.compute([](uint64_t x, uint64_t y) { return x + y; }, address,
                     e.constant(to_space ? -window : window, SlotWidth::wide)));
}

StateSpace space_of(uint64_t address, const DeviceMemory& memory) {
  for (const StateSpace space : {StateSpace::shared, StateSpace::local, StateSpace::param}) {
    if (window_of(space).holds(address)) return space;
  }
  const DeviceBuffer* const buffer = memory.mapping_at(address);
  return buffer != nullptr && buffer->kind == DeviceBuffer::Kind::constant ? StateSpace::constant : StateSpace::global;
}

void is_in_space(Emitter& e) {
  const Slot address = e.in(1, Scalar::u64);
  const Slot answer = e.destination(e.operand(0), SlotWidth::predicate);
  e.emit_closure([=, space = e.take_space()](const Step& step, Warp& warp, Lanes lanes) {
    const uint64_t* const addresses = warp.values<uint64_t>(address.offset);
    write_lanes<bool>(warp, answer.offset, lanes,
                      [&](unsigned lane) { return space_of(addresses[lane], warp.core().run.memory) == space; });
    return &step + 1;
  });
}

}  // namespace

Slot read_special_register(Emitter& emitter, std::string_view name) {
  Emitter& e = emitter;
  std::optional<Slot> found;
  if (const std::size_t axis = std::string_view("xyz").find(name.back());
      axis < 3 && name.size() > 2 && name[name.size() - 2] == '.')
    found = read_coordinate(e, name.substr(0, name.size() - 2), static_cast<int64_t>(axis));
  if (name.starts_with("%lanemask_")) found = read_lane_mask(e, name.substr(name.find('_') + 1));
  if (found) return *found;
  if (name == "%laneid") return special(e, [](const Warp&, unsigned lane, int64_t) { return lane; });
  if (name == "%warpid") return uniform(e, [](const Warp& w, int64_t) { return w.first_thread() / kWarpLanes; });
  if (name == "%reserved_smem_offset_1") {  // cooperative groups' scratch, in the KiB that a card keeps for the system
    constexpr AddressRange kScratch{kSharedWindow.start + 256, 640};
    e.linker().program().shared_arrays[nullptr] = {AddressOrigin::Kind::shared, kScratch, "of cooperative groups"};
    return e.constant(kScratch.start - kSharedWindow.start);
  }
  if (name == "%nwarpid") return e.constant(64);
  if (name == "%cluster_ctarank" || name == "%cluster_nctarank") return e.constant(name == "%cluster_nctarank" ? 1 : 0);
  if (name == "%nsmid") return uniform(e, [](const Warp& w, int64_t) { return w.core().run.sms; });
  if (name == "%smid")
    return uniform(e, [](const Warp& w, int64_t) { return static_cast<int>(w.block_rank() % w.core().run.sms); });
  if (name == "%dynamic_smem_size")
    return uniform(e, [](const Warp& w, int64_t) { return w.core().run.dynamic_shared_bytes; });
  if (name == "%total_smem_size")
    return uniform(e, [](const Warp& w, int64_t) {
      return w.core().run.dynamic_shared_bytes + w.core().run.program.static_shared_bytes;
    });
  if (name == "%envreg1" || name == "%envreg2")  // where cooperative groups find their grid's barrier
    return uniform(
        e, [](const Warp& w, int64_t by) { return static_cast<uint32_t>(w.core().run.grid_workspace.start >> by); },
        name.ends_with('1') ? 32 : 0);
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer" || name == "%globaltimer_lo")
    return uniform(
        e, [](const Warp&, int64_t) -> int64_t { return std::chrono::steady_clock::now().time_since_epoch().count(); });
  throw Unrunnable("the virtual GPU does not know " + std::string(name));
}

void add_moves(InstructionSet& set) {
  set["mov"] = move_value;
  set["cvta"] = convert_address;
  set["isspacep"] = is_in_space;
}

}  // namespace recrash::vgpu
