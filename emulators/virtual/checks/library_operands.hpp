// The addresses of an operand of a copy, of cuBLAS or of ATen.
#pragma once

#include <algorithm>
#include <span>

#include "emulators/virtual/library_work.hpp"
#include "emulators/virtual/machine/device_memory.hpp"

namespace recrash::vgpu {

class OperandLayout {
 public:
  explicit OperandLayout(const LibraryOperand& operand)
      : start_(reinterpret_cast<uint64_t>(operand.address)), item_bytes_(operand.item_bytes) {
    for (std::size_t axis = 0; axis < operand.rank; ++axis)
      axes_.emplace_back(operand.strides[axis] * item_bytes_, operand.sizes[axis]);
  }

  [[nodiscard]] AddressRange hull() const {
    uint64_t bytes = item_bytes_;
    for (const auto& [stride, size] : axes_) {
      if (size == 0) return {start_, 0};
      bytes += (size - 1) * stride;
    }
    return {start_, bytes};
  }

  // In the order of their indices.
  template <class Visit>
  void for_each_element(const Visit& visit) const {
    walk(axes_, {start_, item_bytes_}, visit);
  }

  // Each run is as long as it can be.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    if (hull().bytes == 0) return;
    std::vector<Axis> axes = axes_;
    std::ranges::sort(axes, std::greater{});
    AddressRange run{start_, item_bytes_};
    for (; !axes.empty() && (axes.back().first <= run.bytes || axes.back().second == 1); axes.pop_back())
      run.bytes += (axes.back().second - 1) * axes.back().first;
    walk(axes, run, visit);
  }

 private:
  using Axis = std::pair<uint64_t, uint64_t>;  // its stride in bytes, and its size

  template <class Visit>
  static void walk(std::span<const Axis> axes, AddressRange part, const Visit& visit) {
    if (axes.empty()) return visit(part);
    for (uint64_t index = 0; index < axes[0].second; ++index, part.start += axes[0].first)
      walk(axes.subspan(1), part, visit);
  }

  uint64_t start_, item_bytes_;
  std::vector<Axis> axes_;
};

}  // namespace recrash::vgpu
