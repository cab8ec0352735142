#include "src/cuda/products.hpp"

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/cuda/devices.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/launch.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr std::string_view product_code =
#include "cuda/products.inc"
    ;

// Up to this many multiplications for each matrix, cuBLAS's tiles would be mostly empty.
constexpr std::int64_t max_small_product = 512;

// [count, rows, columns] as cuBLAS sees it, if it can. The stride of an axis of size 1 means nothing.
std::optional<BlasMatrix> as_blas(const Tensor& x) {
  const Shape& shape = x.shape();
  const Dense& stored = dense(x);
  if (stored.is_splat || (shape[0] > 1 && stored.strides[0] <= 0)) return none;
  for (const std::size_t along : {1, 2}) {
    const std::size_t across = 3 - along;
    const std::int64_t leading = shape[across] == 1 ? shape[along] : stored.strides[across];
    if ((shape[along] == 1 || stored.strides[along] == 1) && leading >= shape[along])
      return BlasMatrix{stored.data, leading, shape[0] > 1 ? stored.strides[0] : leading * shape[across], along == 2};
  }
  return none;
}

Tensor for_blas(const Tensor& x) { return as_blas(x) ? x : row_major_copy(x); }

void call_gemm(const Tensor& c, const Tensor& a, const Tensor& b, bool accumulates) {
  if (as_blas(c)->is_transposed) return call_gemm(transposed(c), transposed(b), transposed(a), accumulates);
  driver_of(c.device())
      .gemm({c.dtype(), c.shape()[1], c.shape()[2], a.shape()[2], c.shape()[0], *as_blas(a), *as_blas(b), *as_blas(c),
             accumulates});
}

// The one matrix that is repeated over the batch, if that is so.
Tensor shared_matrix(const Tensor& x) {
  const std::int64_t batch_rank = x.ndim() - 2;
  for (std::int64_t axis = 0; axis < batch_rank; ++axis)
    if (x.shape()[axis] > 1 && dense(x).strides[axis] != 0) return {};
  return Dense::view(x, sublist(x.shape(), batch_rank), sublist(dense(x).strides, batch_rank));
}

}  // namespace

void multiply_into(const Tensor& c, const Tensor& a, const Tensor& b, const ProductSizes& sizes, bool accumulates) {
  const auto [count, m, n, k] = sizes;
  const Tensor left = for_blas(reshaped(a, {count, m, k}));
  const Tensor right = for_blas(reshaped(b, {count, k, n}));
  if (const Tensor out = view_of(Reshape{{count, m, n}}, c); out.defined() && as_blas(out))
    return call_gemm(out, left, right, accumulates);
  const Tensor product = empty({{count, m, n}, c.dtype(), c.device()});
  call_gemm(product, left, right, false);
  (accumulates ? add_into : copy_into)(c, reshaped(product, c.shape()));
}

Tensor kernel(const MatMul& op, const Tensor& a, const Tensor& b) {
  const TensorType type = result_type(op, type_of(a), type_of(b));
  if (a.numel() == 0 || b.numel() == 0) return filled_memory(type, 0);
  const std::int64_t m = a.shape()[a.ndim() - 2];
  const std::int64_t n = b.shape().back();
  const std::int64_t k = a.shape().back();
  const std::int64_t count = a.numel() / (m * k);
  const bool is_large = is_floating(type.dtype) && m * n > max_small_product / k;
  // A matrix that the batch shares makes one large product, with no copies of it.
  if (is_large && count > 1 && shared_matrix(a).defined() && !shared_matrix(b).defined())
    return transposed(kernel(op, transposed(b), transposed(a)));

  Tensor c = empty(type);
  if (!is_large) {
    const std::string zero = is_floating(type.dtype) ? text("0.0{}", traits_of(type.dtype).c_suffix) : "0ULL";
    launch(product_code, "multiply", grid_for(c.numel()),
           {Argument::pointer(c), c.numel(), a, b, Argument::divisor(m), Argument::divisor(n), k,
            Argument::compiled(zero)});
  } else if (const Tensor shared = shared_matrix(b); shared.defined()) {
    multiply_into(c, a, shared, {1, count * m, n, k}, false);
  } else {
    multiply_into(c, a, b, {count, m, n, k}, false);
  }
  return c;
}

}  // namespace lamina::detail::gpu
