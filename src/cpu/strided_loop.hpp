#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "src/core/shapes.hpp"
#include "src/cpu/parallel.hpp"

namespace lamina::detail::host {

// Walks N strided operands of one shape as runs along a single axis, after merging all the axes that it can.
template <std::size_t N>
class StridedLoop {
 public:
  using Offsets = std::array<std::int64_t, N>;  // In elements, one for each operand.

  struct Axis {
    std::int64_t size;
    Offsets strides;
  };

  enum class Order : std::uint8_t { RowMajor, ByFirstOperand };

  // ByFirstOperand follows the memory of operand 0, where the order of visits does not matter.
  StridedLoop(const Shape& shape, const std::array<const Strides*, N>& strides, Order order = Order::RowMajor)
      : numel_(numel_of(shape)) {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      Axis& added = axes_.emplace_back(Axis{shape[axis], {}});
      for (std::size_t k = 0; k < N; ++k) added.strides[k] = (*strides[k])[axis];
    }
    if (order == Order::ByFirstOperand) sort_axes();
    merge_axes();
  }

  std::int64_t numel() const { return numel_; }
  // Innermost first; never empty.
  const SmallVector<Axis, 4>& axes() const { return axes_; }
  // The strides within a run.
  const Offsets& steps() const { return axes_[0].strides; }

  // Calls run(offsets, count) for the elements numbered first to last - 1.
  template <class Run>
  void for_each_run(std::int64_t first, std::int64_t last, const Run& run) const {
    if (first >= last) return;
    IntList position(axes_.size(), 0);
    Offsets offsets{};
    std::int64_t rest = first;
    for (std::size_t axis = 0; rest > 0; rest /= axes_[axis++].size)
      move(position, offsets, axis, rest % axes_[axis].size);

    while (true) {
      const std::int64_t count = std::min(axes_[0].size - position[0], last - first);
      run(offsets, count);
      first += count;
      if (first == last) return;
      std::size_t axis = 0;
      do move(position, offsets, axis, -position[axis]);
      while (++axis, position[axis] + 1 == axes_[axis].size);
      move(position, offsets, axis, 1);
    }
  }

  template <class Run>
  void for_each_run(const Run& run) const {
    for_each_run(0, numel_, run);
  }

  // The same on several threads, so no two elements may write to one place.
  template <class Run>
  void parallel_for_each_run(std::int64_t cost_per_element, const Run& run) const {
    parallel_for(numel_, cost_per_element,
                 [&](std::int64_t first, std::int64_t last) { for_each_run(first, last, run); });
  }

 private:
  void move(IntList& position, Offsets& offsets, std::size_t axis, std::int64_t by) const {
    position[axis] += by;
    for (std::size_t k = 0; k < N; ++k) offsets[k] += by * axes_[axis].strides[k];
  }

  void sort_axes() {
    for (std::size_t i = 1; i < axes_.size(); ++i)
      for (std::size_t j = i; j > 0 && std::abs(axes_[j].strides[0]) < std::abs(axes_[j - 1].strides[0]); --j)
        std::swap(axes_[j], axes_[j - 1]);
  }

  void merge_axes() {
    if (axes_.empty()) axes_.push_back({1, {}});
    std::size_t kept = 0;
    for (std::size_t i = 1; i < axes_.size(); ++i) {
      bool continues = true;
      for (std::size_t k = 0; k < N; ++k) continues &= axes_[i].strides[k] == axes_[kept].strides[k] * axes_[kept].size;
      if (continues) axes_[kept].size *= axes_[i].size;
      else axes_[++kept] = axes_[i];
    }
    axes_.resize(kept + 1);
  }

  SmallVector<Axis, 4> axes_;
  std::int64_t numel_;
};

}  // namespace lamina::detail::host
