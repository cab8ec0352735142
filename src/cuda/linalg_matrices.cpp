#include "src/cuda/linalg_matrices.hpp"

#include <cmath>

#include "src/core/fail.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr std::string_view matrix_code =
#include "cuda/linalg.inc"
    ;

constexpr std::int64_t max_tiny_elements = 64;  // Such a matrix gets one thread, and a larger one a block.
constexpr double max_small_side = 32;           // Such a matrix never goes to the libraries.

}  // namespace

Matrices::Matrices(const TensorType& type)
    : count(numel_of(batch_shape(type.shape))), rows(rows_of(type.shape)), columns(columns_of(type.shape)) {
  tensor = transposed(empty(with_core_shape(type, {columns, rows})));
}

Matrices Matrices::copy_of(const Tensor& x, DType dtype) {
  Matrices copy({x.shape(), dtype, x.device()});
  copy_into(transposed(copy.tensor), transposed(x));
  return copy;
}

Matrices Matrices::symmetric_part_of(const Tensor& a, DType dtype) {
  Matrices part({a.shape(), dtype, a.device()});
  launch(matrix_code, "symmetrise", grid_for(a.numel()), {part.data(), a.numel(), a, part.rows});
  return part;
}

bool Matrices::is_tiny() const { return rows * columns <= max_tiny_elements; }

bool Matrices::suit_library(std::int64_t count, std::int64_t rows, std::int64_t columns) {
  const double side = std::sqrt(rows * columns);
  return side > max_small_side && static_cast<double>(count) <= side;
}

PackedMatrix Matrices::operator[](std::int64_t number) const {
  return {tensor.dtype(), dense(tensor).data + number * rows * columns * size_of(tensor.dtype()), rows, columns};
}

Argument Matrices::batch() const { return {"Batch", {count, rows, columns, int{!is_tiny()}}}; }

Grid Matrices::team_grid() const {
  return is_tiny() ? grid_for(count) : compiler::cuda_c::blocks_for(count, std::max(rows, columns));
}

Tensor Matrices::empty_for_each(const Shape& core, DType dtype) const {
  return empty({joined(batch_shape(tensor.shape()), core), dtype, tensor.device()});
}

const std::string& linalg_library(std::string_view own) { return *new std::string(text("{}\n{}", matrix_code, own)); }

}  // namespace lamina::detail::gpu
