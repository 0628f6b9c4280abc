// The tensor cores' instructions. Products are summed in double and rounded once, where a card keeps fewer bits.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "emulators/virtual/machine/addressing.hpp"
#include "emulators/virtual/machine/instructions/floats.hpp"
#include "emulators/virtual/machine/instructions/warp_operations.hpp"

namespace recrash::vgpu {
namespace {

struct ProductShape {
  unsigned m = 0, n = 0, k = 0;
};

using MatrixValues = std::array<double, 1024>;  // row by row

// A matrix that is spread over a warp's registers.
struct Fragment {
  Scalar type;
  unsigned rows, columns;
  std::vector<Slot> registers = {};
  std::vector<uint16_t> places = {};  // in the matrix, for each of a lane's elements in turn, and for each lane

  [[nodiscard]] unsigned element_bytes() const { return bits_of(type) / 8; }
  [[nodiscard]] unsigned packed() const { return std::max(32 / bits_of(type), 1); }
  [[nodiscard]] unsigned elements() const { return registers.size() * packed(); }

  // Calls `visit` with each element's lane, bytes and place.
  template <class Visit>
  void for_each(const Warp& warp, const Visit& visit) const {
    const uint16_t* place = places.data();
    const std::size_t stride = std::max(element_bytes(), 4U);
    for (unsigned element = 0; element < elements(); ++element) {
      std::byte* const first = warp.values<std::byte>(registers[element / packed()].offset) +
                               std::size_t{element} % packed() * element_bytes();
      for (unsigned lane = 0; lane < kWarpLanes; ++lane) visit(lane, first + lane * stride, *place++);
    }
  }

  template <class T, class Convert>
  void read_as(const Warp& warp, MatrixValues& values, const Convert& convert) const {
    for_each(warp, [&](unsigned, const std::byte* at, unsigned place) {
      values[place] = convert(*reinterpret_cast<const T*>(at));
    });
  }

  void read(const Warp& warp, MatrixValues& values) const {
    if (type == Scalar::f16) return read_as<uint16_t>(warp, values, from_half);
    if (type == Scalar::bf16) return read_as<uint16_t>(warp, values, from_bfloat);
    if (type == Scalar::tf32)
      return read_as<uint32_t>(warp, values, [](uint32_t x) { return std::bit_cast<float>(x & ~0x1FFFU); });
    if (type == Scalar::f32) return read_as<float>(warp, values, std::identity{});
    if (type == Scalar::f64) return read_as<double>(warp, values, std::identity{});
    if (type == Scalar::s32) return read_as<int32_t>(warp, values, std::identity{});
    type == Scalar::s8 ? read_as<std::int8_t>(warp, values, std::identity{})
                       : read_as<uint8_t>(warp, values, std::identity{});
  }

  void write(const Warp& warp, const MatrixValues& values, bool saturates) const {
    for_each(warp, [&](unsigned, std::byte* at, unsigned place) {
      const double x = saturates ? std::clamp<double>(values[place], INT32_MIN, INT32_MAX) : values[place];
      if (type == Scalar::f32) *reinterpret_cast<float*>(at) = canonical(static_cast<float>(x));
      if (type == Scalar::f16) *reinterpret_cast<uint16_t*>(at) = to_half(rounded_to_odd(x));
      if (type == Scalar::f64) *reinterpret_cast<double*>(at) = x;
      if (type == Scalar::s32) *reinterpret_cast<uint32_t*>(at) = static_cast<int64_t>(x);
    });
  }
};

// `role` is a, b or c. Those of wmma may be laid out in any way; those of mma are as the ISA draws them.
Fragment fragment_at(Emitter& e, std::size_t index, char role, Scalar type, ProductShape shape) {
  Fragment made{type, role == 'b' ? shape.k : shape.m, role == 'a' ? shape.k : shape.n};
  Emitter::require(type == Scalar::s8 || type == Scalar::u8 || type == Scalar::s32 ||
                   (is_float(type) && !is_pair(type)));
  for (const Operand& item : e.items(index)) {
    const bool is_written = index == 0 && item.kind != Operand::Kind::address;
    made.registers.push_back(is_written ? e.destination(item, width_of(type))
                                        : e.read(item, type == Scalar::tf32 ? Scalar::f32 : type));
  }
  const unsigned size = made.rows * made.columns;
  const unsigned held = made.elements() * kWarpLanes;
  Emitter::require(e.verb() == "wmma" ? held >= size && held <= 4 * size : held == size);
  for (unsigned element = 0; element < made.elements(); ++element) {
    const unsigned reg = element / made.packed();
    for (unsigned lane = 0; lane < kWarpLanes; ++lane) {
      const unsigned group = lane / 4;
      const unsigned along_k = lane % 4 * made.packed() + element % made.packed();
      const unsigned place = e.verb() == "wmma" ? (lane * made.elements() + element) % size
                             : role == 'a' ? (group + reg % 2 * 8) * shape.k + along_k + reg / 2 * 4 * made.packed()
                             : role == 'b' ? (along_k + reg * 4 * made.packed()) * shape.n + group
                                           : (group + element / 2 * 8) * shape.n + lane % 4 * 2 + element % 2;
      Emitter::require(place < size);
      made.places.push_back(place);
    }
  }
  return made;
}

ProductShape take_shape(Emitter& e) {
  ProductShape shape;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): each number has two digits at most
  std::sscanf(std::string(e.take_starting("m")).c_str(), "m%2un%2uk%2u", &shape.m, &shape.n, &shape.k);
  for (const unsigned side : {shape.m, shape.n, shape.k}) Emitter::require(side >= 4 && side <= 32);
  return shape;
}

// Each of these needs every lane of the warp.
void emit_for_whole_warp(Emitter& e, const std::function<void(Warp&)>& act) {
  e.take("sync");
  e.take("aligned");
  emit_warp_barrier(e);
  e.emit_closure([act](const Step& step, Warp& warp, Lanes lanes) {
    if (lanes != kAllLanes)
      warp.trap(Trap::Kind::abort, step, std::countr_zero(lanes), "only part of a warp runs a matrix instruction");
    act(warp);
    return &step + 1;
  });
}

// The types are those of d, a, b and c.
void emit_product(Emitter& e, ProductShape shape, const std::array<Scalar, 4>& types) {
  const std::array fragments{fragment_at(e, 0, 'c', types[0], shape), fragment_at(e, 1, 'a', types[1], shape),
                             fragment_at(e, 2, 'b', types[2], shape), fragment_at(e, 3, 'c', types[3], shape)};
  const bool saturates = types[0] == Scalar::s32 && e.take("satfinite");
  if (types[0] == Scalar::f64) e.take("rn");
  Emitter::require(types[0] != Scalar::s32 || !(is_float(types[1]) || is_float(types[2]) || is_float(types[3])));
  emit_for_whole_warp(e, [=](Warp& warp) {
    MatrixValues a;
    MatrixValues b;
    MatrixValues sums;
    fragments[1].read(warp, a);
    fragments[2].read(warp, b);
    fragments[3].read(warp, sums);
    for (std::size_t row = 0; row < shape.m; ++row) {
      for (std::size_t k = 0; k < shape.k; ++k) {
        for (std::size_t column = 0; column < shape.n; ++column)
          sums[row * shape.n + column] =
              std::fma(a[row * shape.k + k], b[k * shape.n + column], sums[row * shape.n + column]);
      }
    }
    fragments[0].write(warp, sums, saturates);
  });
}

void multiply_matrices(Emitter& e) {
  Emitter::require(e.take_any({"row", "col"}) == "row" && e.take("col"));
  const ProductShape shape = take_shape(e);
  emit_product(e, shape, {e.take_type(), e.take_type(), e.take_type(), e.take_type()});
}

void move_fragment(Emitter& e, bool stores) {
  const std::string_view role = e.take_any({"a", "b", "c", "d"});
  const bool by_rows = e.take_any({"row", "col"}) == "row";
  Emitter::require(!role.empty());
  const StateSpace space = e.take_space();
  const ProductShape shape = take_shape(e);
  const Fragment fragment = fragment_at(e, stores ? 1 : 0, role == "d" ? 'c' : role[0], e.take_type(), shape);
  const Slot stride =
      e.operand_count() == 3 ? e.in(2, Scalar::u32) : e.constant(by_rows ? fragment.columns : fragment.rows);
  const unsigned bytes = fragment.element_bytes();
  const Step access = e.access(e.operand(stores ? 0 : 1), space, bytes, stores);
  emit_for_whole_warp(e, [=](Warp& warp) {
    const uint64_t step = *warp.values<uint32_t>(stride.offset);
    std::array<uint64_t, kWarpLanes> offsets;
    fragment.for_each(warp, [&](unsigned lane, std::byte* own, unsigned place) {
      const uint64_t row = place / fragment.columns;
      const uint64_t column = place % fragment.columns;
      offsets[lane] = (by_rows ? row * step + column : column * step + row) * bytes;
      std::byte* const stored = resolve_lane(access, warp, lane, offsets[lane], bytes);
      if (lane == kWarpLanes - 1) show_access(access, warp, kAllLanes, offsets, bytes);
      if (!stores || !is_read_only(warp, stored)) std::memcpy(stores ? stored : own, stores ? own : stored, bytes);
    });
  });
  emit_warp_barrier(e);  // no program can know which lane moved which element
}

void warp_matrix(Emitter& e) {
  const std::string_view kind = e.take_any({"load", "store", "mma"});
  if (kind != "mma") return move_fragment(e, kind == "store");
  Emitter::require(!e.take_any({"row", "col"}).empty() && !e.take_any({"row", "col"}).empty());
  const ProductShape shape = take_shape(e);
  const Scalar result = e.take_type();
  const Scalar second = e.take_type();
  if (second == Scalar::f16 || second == Scalar::f32)
    return emit_product(e, shape, {result, Scalar::f16, Scalar::f16, second});
  emit_product(e, shape, {result, second, e.take_type(), e.take_type()});
}

using Square = std::array<std::array<uint16_t, 8>, 8>;

// Four lanes hold each row.
void spread(const Square& square, bool transposed, uint32_t* out) {
  for (std::size_t lane = 0; lane < kWarpLanes; ++lane) {
    const auto at = [&](std::size_t column) -> uint32_t {
      return transposed ? square[column][lane / 4] : square[lane / 4][column];
    };
    out[lane] = at(lane % 4 * 2) | at(lane % 4 * 2 + 1) << 16;
  }
}

void load_matrices(Emitter& e) {
  const std::string_view count = e.take_any({"x1", "x2", "x4"});
  Emitter::require(e.take("m8n8") && e.take("b16") && !count.empty() && std::ssize(e.items(0)) == count[1] - '0');
  const bool transposed = e.take("trans");
  std::vector<Slot> results;
  for (const Operand& result : e.items(0)) results.push_back(e.destination(result, SlotWidth::narrow));
  const Step access = e.access(e.operand(1), e.take_space(), sizeof(Square{}[0]), false);
  emit_for_whole_warp(e, [=](Warp& warp) {
    LanePointers rows;
    const Lanes with_rows = kAllLanes >> (kWarpLanes - 8 * results.size());
    resolve(access, warp, with_rows, rows);
    show_access(access, warp, with_rows);
    for (std::size_t index = 0; index < results.size(); ++index) {
      Square square;
      for (std::size_t row = 0; row < square.size(); ++row)
        std::memcpy(&square[row], rows[8 * index + row], sizeof square[row]);
      spread(square, transposed, warp.values<uint32_t>(results[index].offset));
    }
  });
  emit_warp_barrier(e);  // each lane now has what others read
}

void transpose_matrix(Emitter& e) {
  Emitter::require(e.take("m8n8") && e.take("b16") && e.take("trans"));
  emit_for_whole_warp(e,
                      [from = e.in(1, Scalar::b32), to = e.destination(e.operand(0), SlotWidth::narrow)](Warp& warp) {
                        spread(Square(*warp.values<Square>(from.offset)), true, warp.values<uint32_t>(to.offset));
                      });
}

}  // namespace

void add_matrix_instructions(InstructionSet& set) {
  set["mma"] = multiply_matrices;
  set["wmma"] = warp_matrix;
  set["ldmatrix"] = load_matrices;
  set["movmatrix"] = transpose_matrix;
}

}  // namespace recrash::vgpu
