#include "src/cpu/simd/products.hpp"

#include <algorithm>
#include <array>

#include "src/core/buffer_pool.hpp"
#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/kernels.hpp"
#include "src/cpu/repeats.hpp"
#include "src/cpu/strided_loop.hpp"

namespace lamina::detail::host {
namespace {

// A result this large has left the caches by the time it is read.
constexpr std::int64_t uncached_bytes = std::int64_t{16} << 20;

// One thread's scratch memory for products of these sizes.
class Scratch {
 public:
  Scratch(const Gemm& gemm, DType dtype)
      : bytes_(gemm_scratch_bytes(gemm.m, gemm.n, gemm.k, dtype)),
        data_(bytes_ <= small_.size() ? small_.data() : allocate_buffer(bytes_)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != small_.data()) free_buffer(data_, bytes_);
  }

  void* data() const { return data_; }

 private:
  alignas(64) std::array<std::byte, 8192> small_;
  std::size_t bytes_;
  void* data_;
};

// Offsets and strides of a batch are in this order.
enum Role : std::uint8_t { A, B, C };
using BatchLoop = StridedLoop<3>;

// The products of one MatMul: the same Gemm at each position of a batch.
struct Products {
  Gemm gemm;
  Shape batch;
  const Dense &a, &b, &c;

  void run(const Gemm& part, const BatchLoop::Offsets& offsets, const Scratch& scratch) const {
    const std::int64_t bytes = element_bytes(c.type.dtype);
    gemm_function(c.type.dtype)(part, a.data + offsets[A] * bytes, b.data + offsets[B] * bytes,
                                c.data + offsets[C] * bytes, scratch.data());
  }
};

// Uninitialised and row-major, but stored once along a batch axis on which both operands repeat.
Tensor allocate_result(const Dense& a, const Dense& b, const Shape& shape, Shape& batch) {
  const Shape whole_batch = batch;
  for (std::size_t axis = 0; axis < batch.size(); ++axis)
    if (a.strides[axis] == 0 && b.strides[axis] == 0) batch[axis] = 1;
  if (batch == whole_batch) return Dense::empty(shape, a.type.dtype);

  Strides strides = row_major_strides(joined(batch, sublist(shape, rank_of(batch))));
  for (std::size_t axis = 0; axis < batch.size(); ++axis)
    if (batch[axis] == 1) strides[axis] = 0;
  return Dense::empty_strided(shape, a.type.dtype, strides);
}

// Extends a matrix axis, with the given strides in an operand and in the result, by a batch axis that continues it.
bool try_extend(std::int64_t& size, std::int64_t& stride, std::int64_t& result_stride, std::int64_t batch_size,
                std::int64_t batch_stride, std::int64_t result_batch_stride) {
  if (size == 1) {
    stride = batch_stride;
    result_stride = result_batch_stride;
  } else if (batch_stride != size * stride || result_batch_stride != size * result_stride) {
    return false;
  }
  size *= batch_size;
  return true;
}

// A batch axis along which one operand repeats is more rows, or more columns, of the other.
void fold_shared_axes(Products& products) {
  Gemm& g = products.gemm;
  for (std::size_t axis = products.batch.size(); axis-- > 0;) {
    std::int64_t& size = products.batch[axis];
    const std::int64_t a = products.a.strides[axis];
    const std::int64_t b = products.b.strides[axis];
    const std::int64_t c = products.c.strides[axis];
    if (size == 1) continue;
    if ((b == 0 && try_extend(g.m, g.a.row, g.c.row, size, a, c)) ||
        (a == 0 && try_extend(g.n, g.b.column, g.c.column, size, b, c)))
      size = 1;
  }
}

// In the units of parallel_for.
std::int64_t cost_of(const Gemm& g) {
  const std::int64_t depth = std::min(g.k, max_numel / (g.m * g.n));
  return 4 + g.m * g.n * depth / 16 + (g.m * g.k + g.k * g.n + g.m * g.n) / 2;
}

// Each thread takes whole products.
void split_batch(const Products& products, const BatchLoop& loop) {
  parallel_for(loop.numel(), cost_of(products.gemm), [&](std::int64_t first, std::int64_t last) {
    const Scratch scratch(products.gemm, products.c.type.dtype);
    Gemm run = products.gemm;
    run.a.batch = loop.steps()[A];
    run.b.batch = loop.steps()[B];
    run.c.batch = loop.steps()[C];
    loop.for_each_run(first, last, [&](const BatchLoop::Offsets& offsets, std::int64_t count) {
      run.count = count;
      products.run(run, offsets, scratch);
    });
  });
}

// Each thread takes some rows of one product or, if there are more of them, some columns.
void split_product(const Products& products, const BatchLoop::Offsets& offsets) {
  const Gemm& g = products.gemm;
  const bool by_rows = g.m >= g.n;
  const std::int64_t size = by_rows ? g.m : g.n;
  const std::int64_t unit = by_rows ? 4 : 16;
  const std::int64_t units = ceil_div(size, unit);
  parallel_for(units, cost_of(g) / units, [&](std::int64_t first, std::int64_t last) {
    const std::int64_t start = first * unit;
    Gemm part = g;
    (by_rows ? part.m : part.n) = std::min(last * unit, size) - start;
    BatchLoop::Offsets moved = offsets;
    moved[by_rows ? A : B] += start * (by_rows ? g.a.row : g.b.column);
    moved[C] += start * (by_rows ? g.c.row : g.c.column);
    products.run(part, moved, Scratch(part, products.c.type.dtype));
  });
}

MatrixStrides matrix_strides(const Dense& x) { return {x.strides.end()[-2], x.strides.back()}; }

// Whether every term of each sum is the same, as broadcasts make it. A short sum is not worth a second pass.
bool repeats_its_terms(const Dense& a, const Dense& b) {
  return matrix_strides(a).column == 0 && matrix_strides(b).row == 0 && a.type.shape.back() > 64;
}

}  // namespace

GemmFunction gemm_function(DType dtype) {
  static const auto choose = for_best_isa([]<Isa isa>() { return &gemm_function_for<isa>; });
  return choose(dtype);
}

// The product may be done transposed, and rows are padded to the widest vector.
std::size_t gemm_scratch_bytes(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype) {
  const auto padded = [&](std::int64_t size) {
    return round_up(size, std::max<std::int64_t>(16, 64 / element_bytes(dtype)));
  };
  const std::int64_t depth_bytes = std::min(padded(k) * element_bytes(dtype), gemm_block_depth_bytes);
  const std::int64_t side = padded(std::max(m, n));
  return static_cast<std::size_t>(std::min(depth_bytes * side, gemm_block_bytes) +
                                  depth_bytes * std::min(side, gemm_block_rows));
}

Tensor kernel(const MatMul& op, const Tensor& a, const Tensor& b) {
  const Dense& left = dense(a);
  const Dense& right = dense(b);
  const TensorType type = result_type(op, left.type, right.type);
  require_valid_shape(type.shape);
  if (left.numel == 0 || right.numel == 0) return Dense::splat(type.shape, type.dtype, 0);
  if (repeats_its_terms(left, right)) {
    const Tensor term =
        kernel(op, kernel(SliceAxis{a.ndim() - 1, {.size = 1}}, a), kernel(SliceAxis{b.ndim() - 2, {.size = 1}}, b));
    return sum_of_copies(term, a.shape().back());
  }

  Shape batch = sublist(type.shape, 0, rank_of(type.shape) - 2);
  Tensor result = batch.empty() ? Dense::empty(type) : allocate_result(left, right, type.shape, batch);
  const Dense& out = dense(result);
  Products products{{.m = type.shape.end()[-2],
                     .n = type.shape.back(),
                     .k = left.type.shape.back(),
                     .a = matrix_strides(left),
                     .b = matrix_strides(right),
                     .c = matrix_strides(out),
                     .bypass_cache = out.numel * element_bytes(type.dtype) >= uncached_bytes},
                    std::move(batch),
                    left,
                    right,
                    out};
  fold_shared_axes(products);

  const std::int64_t count = numel_of(products.batch);
  if (count == 1) {
    split_product(products, {});
    return result;
  }
  const BatchLoop loop(products.batch, {&left.strides, &right.strides, &out.strides});
  const std::int64_t threads = num_threads();
  if (count % threads == 0 || count > 8 * threads || cost_of(products.gemm) < parallel_threshold) {
    split_batch(products, loop);
  } else {
    for (std::int64_t i = 0; i < count; ++i)
      loop.for_each_run(i, i + 1, [&](const auto& offsets, std::int64_t) { split_product(products, offsets); });
  }
  return result;
}

}  // namespace lamina::detail::host
