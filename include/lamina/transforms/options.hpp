#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "lamina/shape.hpp"

namespace lamina {

// Where the examples lie: one dim for all the arguments or results, or one for each. `none` means that they share it.
class BatchDims {
 public:
  template <detail::Integer T>
  BatchDims(T dim) : dims_{Dim(dim)} {}
  BatchDims(std::nullopt_t shared) : dims_{shared} {}
  BatchDims(std::initializer_list<std::optional<Dim>> dims) { dims_.append(dims); }
  template <class Range>
    requires std::convertible_to<detail::RangeValue<Range>, std::optional<std::int64_t>>
  BatchDims(const Range& dims) {
    dims_.append(dims);
  }

  std::size_t size() const { return dims_.size(); }
  const std::optional<std::int64_t>& operator[](std::size_t i) const { return dims_[i]; }

 private:
  detail::SmallVector<std::optional<std::int64_t>, 4> dims_;
};

struct VmapOptions {
  BatchDims in_dims = 0;
  BatchDims out_dims = 0;
  // At most this many examples at a time, to bound memory.
  std::optional<std::int64_t> chunk_size = none;
};

struct JacobianOptions {
  // At most this many rows (jacrev) or columns (jacfwd) at a time, to bound memory.
  std::optional<std::int64_t> chunk_size = none;
};

struct ScanOptions {
  // Steps from the last row to the first. The ys still line up with the rows.
  bool reverse = false;
};

struct WhileOptions {
  // Going on past this many steps is a ValueError. A Kernel and exported C need it for reverse mode, and keep room for
  // that many steps.
  std::optional<std::int64_t> max_steps = none;
};

}  // namespace lamina
