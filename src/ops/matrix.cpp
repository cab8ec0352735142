#include "lamina/detail/eigen/matrix_shape.hpp"
#include "src/dispatch/complex.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {

Shape matrix_shape(const char* caller, const Tensor& tensor, std::int64_t rows, std::int64_t columns) {
  const OpScope op(caller, tensor);
  if (tensor.ndim() > 2) fail<ShapeError>("a matrix has at most 2 dims, got shape {}", tensor.shape());
  Shape shape = tensor.shape();
  if (shape.size() < 2) shape = rows == 1 ? Shape{1, tensor.numel()} : Shape{tensor.numel(), 1};
  if ((rows >= 0 && rows != shape[0]) || (columns >= 0 && columns != shape[1])) {
    const auto print = [](std::int64_t size) { return size < 0 ? "any" : std::to_string(size); };
    fail<ShapeError>("the matrix must be {} by {}, got shape {}", print(rows), print(columns), tensor.shape());
  }
  return shape;
}

Tensor read_matrix(const Tensor& tensor, std::int64_t rows, std::int64_t columns) {
  const OpScope op("to_eigen", tensor);
  const Shape shape = matrix_shape("to_eigen", tensor, rows, columns);
  return reshape_to(
      from_stored(read_value(tensor, "the tensor's values are needed", "return it and convert it outside")), shape);
}

}  // namespace lamina::detail
