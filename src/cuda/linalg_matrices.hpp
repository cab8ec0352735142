#pragma once

#include "src/cuda/devices.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/launch.hpp"

// What the linear algebra kernels share. A batch of matrices is one launch, with a thread or a block for each. Only
// matrices that are large, and few for their size, go to NVIDIA's libraries, one call each.
namespace lamina::detail::gpu {

// Column-major matrices in device memory, with no gaps.
class Matrices {
 public:
  // Uninitialised. The type's last two axes are the rows and the columns.
  explicit Matrices(const TensorType& type);
  static Matrices copy_of(const Tensor& x, DType dtype);
  // (a + a^T) / 2
  static Matrices symmetric_part_of(const Tensor& a, DType dtype);

  static bool suit_library(std::int64_t count, std::int64_t rows, std::int64_t columns);
  bool suits_library() const { return suit_library(count, rows, columns); }
  PackedMatrix operator[](std::int64_t number) const;
  Driver& driver() const { return driver_of(tensor.device()); }

  Argument data() const { return Argument::pointer(tensor); }
  Argument batch() const;
  // For FOR_EACH_MATRIX.
  Grid team_grid() const;

  // A fresh tensor with this shape for each matrix.
  Tensor empty_for_each(const Shape& core, DType dtype) const;

  Tensor tensor;
  std::int64_t count, rows, columns;

 private:
  bool is_tiny() const;
};

// The start of row `number` of a row-major tensor, whose rows have this length.
template <class T>
T* row_of(const Tensor& x, std::int64_t number, std::int64_t length = 1) {
  return dense(x).elements<T>() + number * length;
}

// A library of device code, after the part that all of linear algebra shares. It lasts until the process ends.
const std::string& linalg_library(std::string_view own);

}  // namespace lamina::detail::gpu
