// The ops of random programs, by family.
#include <algorithm>
#include <numeric>

#include "src/core/shapes.hpp"
#include "tests/compiler/random/generator.hpp"

namespace lamina::testing {
namespace {

using detail::replaced;
using UnaryOp = Tensor (*)(const Tensor&);
using BinaryOp = Tensor (*)(const Operand&, const Operand&);

// These keep a value within a domain, and away from where the sign of a zero or of a NaN would show.
Tensor positive(Generator& g, const Tensor& x) { return (g.chance(0.5) ? abs(x) : square(x)) + 0.3; }
Tensor nonzero_real(const Tensor& x) { return where(x < 0.137, x - 0.637, nan_to_num(x) + 0.363); }
Tensor bounded(Generator& g, const Tensor& x) { return g.chance(0.5) ? tanh(x) * 0.9 : clamp(x * 0.4, -0.9, 0.9); }
Tensor unless_wild(Generator& g, const Tensor& x, const Tensor& tamed) { return g.style().is_wild ? x : tamed; }

// A tensor with at least one element along each dim.
Tensor filled(Generator& g, const Tensor& x) {
  Shape shape = x.shape();
  for (std::int64_t& size : shape) size = std::max<std::int64_t>(size, 1);
  return g.fitted(x, shape);
}

Tensor unary_op(Generator& g) {
  const Tensor x = g.real();
  switch (g.between(0, 9)) {
    case 0:
    case 1:
    case 2: return g.one_of<UnaryOp>({sin, cos, tanh, atan, sigmoid, erf, erfc, asinh, sinc, nn::relu, nn::silu})(x);
    case 3: return g.one_of<UnaryOp>({exp, exp2, expm1, sinh, cosh})(unless_wild(g, x, clamp(x, -3, 2)));
    case 4: return g.one_of<UnaryOp>({sqrt, log, log2, log10, log1p})(unless_wild(g, x, positive(g, x)));
    case 5: return g.one_of<UnaryOp>({asin, acos, atanh, erfinv, tan})(unless_wild(g, x, bounded(g, x)));
    case 6: return g.one_of<UnaryOp>({floor, ceil, trunc, round, sign})(x * 2 + 0.137);
    case 7: return g.one_of<UnaryOp>({acosh, lgamma, digamma, reciprocal, rsqrt})(positive(g, x) + 1);
    case 8: return g.one_of<UnaryOp>({isnan, isinf, isfinite, stop_gradient, neg})(x);
    default: return g.one_of<UnaryOp>({abs, neg, square})(x);
  }
}

Tensor binary_op(Generator& g) {
  const Tensor a = g.real();
  const Tensor b = g.partner(a);
  switch (g.between(0, 13)) {
    case 0: return a / nonzero_real(b);
    case 1: return g.one_of<BinaryOp>({maximum, minimum, hypot, logaddexp})(b, a);
    case 2: return g.one_of<BinaryOp>({atan2, copysign, fmod, remainder})(nonzero_real(a), nonzero_real(b * 0.7));
    case 3: return pow(positive(g, a), bounded(g, b));
    case 4: return pow(positive(g, a), g.one_of({2.0, 3.0, 0.5, -1.0, -2.0, 1.5, -0.5, 6.0, 1.0, 0.0}));
    case 5: return g.one_of<BinaryOp>({lt, le, gt, ge})(a, b);
    case 6: return where(g.partner(a, boolean), a, b);
    case 7: return where(a > 0.137, sqrt(a), b);
    case 8: return a * b + g.partner(a);
    case 9: return a * g.uniform(-2, 2) + g.uniform(-1, 1);
    default:
      return g.chance(0.5) ? g.one_of<BinaryOp>({add, sub, mul, mul})(a, b) : g.one_of<BinaryOp>({add, sub, mul})(b, a);
  }
}

Tensor exact_op(Generator& g) {
  const Tensor x = g.any();
  if (g.chance(0.25)) return g.converted(x, g.one_of({boolean, int32, int64, float32, float64}));
  if (g.chance(0.3)) {
    const Tensor a = g.converted(x, boolean);
    return g.one_of<BinaryOp>({logical_and, logical_or, logical_xor, eq, lt, ge, add, mul, maximum})(
        g.chance(0.3) ? !a : a, g.partner(a));
  }
  const Tensor a = g.converted(x, g.one_of({int32, int64}));
  const Tensor b = g.partner(a);
  switch (g.between(0, 5)) {
    case 0: return g.one_of<UnaryOp>({abs, neg, square, sign, bitwise_not})(a);
    case 1: return g.one_of<BinaryOp>({floor_divide, remainder, fmod})(a, g.style().may_fail ? b : b | 1);
    case 2: return pow(a, b & 7);
    case 3: return g.one_of<BinaryOp>({eq, ne, lt, le})(a, b);
    default: return g.one_of<BinaryOp>({add, sub, mul, maximum, minimum, bitwise_and, bitwise_or, bitwise_xor})(a, b);
  }
}

Tensor view_op(Generator& g) {
  const Tensor x = g.any(1);
  const std::int64_t d = g.dim(x);
  const std::int64_t size = x.size(d);
  const std::int64_t start = g.between(0, std::min<std::int64_t>(size - 1, 5));
  switch (g.between(0, 9)) {
    case 0: return transpose(x, d, g.dim(x));
    case 1: return movedim(x, d, g.dim(x));
    case 2: return flatten(x, d, g.between(d, x.ndim() - 1));
    case 3: {  // Splits a dim, or regroups all of them.
      const std::int64_t factor = std::gcd(size, g.one_of({2, 3, 4, 6, 10, 35}));
      Shape shape = detail::inserted(replaced(x.shape(), d, size / factor), d + g.between(0, 1), factor);
      if (g.chance(0.4)) std::ranges::reverse(shape);
      return x.ndim() < 5 ? reshape(x, shape) : flatten(x);
    }
    case 4: return flip(x, g.dims(x));
    case 5: return size == 0 ? x : select(x, d, g.between(0, size - 1));
    case 6: return narrow(x, d, start, g.between((size - start) / 2, size - start));
    case 7: return movedim(movedim(x, d, 0)[slice(start, none, g.between(1, 3))], 0, d);
    case 8: return x.ndim() < 2 ? diag_embed(x(slice(0, 70)), g.between(-1, 1)) : diagonal(x, g.between(-1, 1), -2, -1);
    default: {
      const std::int64_t at = g.between(0, x.ndim());
      return x.ndim() < 4 ? broadcast_to(unsqueeze(x, at), detail::inserted(x.shape(), at, g.extent())) : squeeze(x);
    }
  }
}

Tensor assembling_op(Generator& g) {
  const Tensor x = g.any(1);
  const std::int64_t d = g.dim(x);
  switch (g.between(0, 7)) {
    case 0: return cat({x, g.of_type(replaced(x.shape(), d, g.between(0, 4)), x.dtype()), g.like(x)}, d);
    case 1: return x.ndim() < 4 ? stack({x, g.like(x), g.like(x)}, g.between(0, x.ndim())) : cat({x, g.like(x)}, d);
    case 2: return pad(x, {g.between(0, 3), g.between(0, 2)}, g.between(0, 1));
    case 3: return roll(x, g.between(-3, 3), d);
    case 4: return g.chance(0.5) ? tile(x, g.between(1, 3)) : repeat_interleave(x, g.between(1, 3), d);
    case 5: return x.ndim() < 2 ? diff(x) : g.one_of({tril, triu})(x, g.between(-1, 1));
    case 6: return x.size(d) == 0 ? x : select_scatter(x, g.like(select(x, d, 0)), d, g.between(0, x.size(d) - 1));
    default: {
      const Slice part = slice(g.between(0, 2), none, g.between(1, 3));
      return index_put(x, {ellipsis, part}, g.like(x(ellipsis, part)), x.dtype() != boolean && g.chance(0.5));
    }
  }
}

Tensor reduction_op(Generator& g) {
  const Tensor x = g.chance(0.7) ? g.real(1) : g.numeric(1);
  const Dims dims = g.chance(0.15) ? Dims{} : g.dims(x);
  const bool keepdim = g.chance(0.4);
  const Tensor real = is_floating(x.dtype()) ? x : g.converted(x, g.style().real);
  switch (g.between(0, 15)) {
    case 0: return g.one_of({amax, amin})(filled(g, x), dims, keepdim);
    case 1: return g.one_of({argmax, argmin})(filled(g, x), g.dim(x), keepdim);
    case 2: return g.one_of({all, any})(g.converted(x, boolean), dims, keepdim);
    case 3: return logsumexp(real, dims, keepdim);
    case 4: return prod(is_floating(x.dtype()) ? 1 + bounded(g, x) * 0.2 : x, g.dim(x), keepdim);
    case 5: return linalg::vector_norm(real, g.one_of({2.0, 2.0, 1.0}), dims, keepdim);
    case 6: return g.one_of({softmax, log_softmax})(real, g.dim(x));
    case 7: return var(filled(g, real), dims, 0, keepdim);
    case 8: return real - mean(filled(g, real), dims, true);
    case 9: return cumsum(x, g.dim(x));
    case 10: return g.chance(0.5) ? cumprod(1 + bounded(g, real) * 0.2, g.dim(x)) : logcumsumexp(real, g.dim(x));
    case 11: return g.chance(0.5) ? cummax(x, g.dim(x)).values : count_nonzero(g.converted(x, boolean), dims);
    case 12: return mean(filled(g, real), dims, keepdim);
    default: return sum(x, dims, keepdim);
  }
}

Tensor indexing_op(Generator& g) {
  const Tensor x = filled(g, g.chance(0.8) ? g.numeric(1) : g.any(1));
  const std::int64_t d = g.dim(x);
  const std::int64_t size = x.size(d);
  const std::int64_t count = std::min(g.extent(), 1 + g.style().max_numel / (x.numel() / size));
  const Shape picked = replaced(x.shape(), d, count);
  const auto updates = [&] { return g.of_type(picked, x.dtype()); };
  switch (g.between(0, 8)) {
    case 0: return index_select(x, d, g.indices({count}, size));
    case 1: return gather(x, d, g.indices(picked, size));
    case 2: return scatter(x, d, g.indices(picked, size), updates());
    case 3: return scatter_add(x, d, g.indices(picked, size), updates());
    case 4: return index_add(x, d, g.indices({count}, size), updates());
    case 5: return x[g.indices({}, x.size(0)) - (g.chance(0.3) ? x.size(0) : 0)];
    case 6: return index_put(x, {g.indices({}, x.size(0))}, g.like(x[0]), g.chance(0.5));
    case 7:
      return x.ndim() < 2 ? x[g.indices(g.shape(2, 2), size)]
                          : x(ellipsis, g.indices({count}, x.size(-2)), g.indices({count}, x.size(-1)));
    default: return g.chance(0.5) ? masked_fill(x, g.partner(x, boolean), 1) : one_hot(g.indices(g.shape(0, 2), 4), 4);
  }
}

Tensor product_op(Generator& g) {
  const Tensor a = g.chance(0.9) ? g.real(g.style().is_dense ? 2 : 1) : g.numeric(1);
  const std::int64_t inner = a.size(-1);
  const std::int64_t rows = a.numel() / std::max<std::int64_t>(1, inner);
  const std::int64_t columns = std::min(g.extent(), 1 + g.style().max_numel / std::max({rows, inner, std::int64_t{1}}));
  const auto other = [&](const Shape& shape) {
    return g.chance(0.4) ? g.constant(shape, a.dtype()) : g.of_type(shape, a.dtype());
  };
  const auto scaled = [&](const Tensor& x) { return is_floating(x.dtype()) && inner > 8 ? x / std::sqrt(inner) : x; };
  switch (g.between(0, 7)) {
    case 0: return scaled(matmul(a, other({inner})));
    case 1: return scaled(matmul(a, transpose(other({columns, inner}), 0, 1)));
    case 2:
      return a.ndim() < 2 ? outer(a, other({columns})) : matmul(other({std::min(columns, a.size(-2)), a.size(-2)}), a);
    case 3:
      return a.ndim() < 3 ? dot(flatten(a), flatten(g.like(a)))
                          : scaled(matmul(a, other({a.size(-3), inner, std::min(columns, a.size(-2))})));
    case 4:
      return a.ndim() < 2 || inner > 130 ? scaled(sum(a * g.like(a), -1)) : einsum("...ki,...kj->...ij", a, g.like(a));
    case 5: return tanh(scaled(matmul(a, other({inner, columns}))) + other({columns}));
    default: return scaled(matmul(a, other({inner, columns})));
  }
}

Tensor linalg_op(Generator& g) {
  const DType dtype = g.style().real;
  const std::int64_t n = g.style().is_exportable || g.chance(0.9) ? g.between(1, 4) : g.between(5, 18);
  Shape batch = g.shape(0, 1);
  if (detail::numel_of(batch) * n * n > g.style().max_numel) batch = {};
  // The diagonal dominates, so it is well conditioned.
  const Tensor small = bounded(g, nan_to_num(g.of_type(detail::joined(batch, Shape{n, n}), dtype)));
  const Tensor dominant = small + eye(n, dtype) * (g.style().may_fail && g.chance(0.3) ? -n : n);
  const Tensor symmetric = dominant + transpose(dominant, -1, -2);
  const Tensor a = g.chance(0.5) ? dominant : flip(dominant, -2);  // The flip calls for pivoting.
  const auto right = [&] {
    return g.of_type(detail::joined(g.chance(0.7) ? batch : Shape{}, Shape{n, g.between(1, 3)}), dtype);
  };
  switch (g.between(0, g.style().is_exportable ? 7 : 11)) {
    case 0: return linalg::solve(a, right());
    case 1: return linalg::inv(a);
    case 2: return linalg::cholesky(symmetric, g.chance(0.5));
    case 3: return linalg::solve_triangular(dominant, right(), g.chance(0.5), true, g.chance(0.3));
    case 4: return g.chance(0.5) ? linalg::det(a / n) : linalg::slogdet(a).logabsdet;
    case 5: return linalg::cholesky_solve(right(), linalg::cholesky(symmetric));
    case 6: return g.chance(0.5) ? linalg::lu_factor(a).LU : linalg::cholesky_ex(symmetric - n).info;
    case 7: {
      const Tensor u = g.of_type(detail::inserted(batch, detail::rank_of(batch), 3), dtype);
      return linalg::cross(u, g.like(u));
    }
    case 8: return linalg::eigvalsh(symmetric + diag(arange(n, dtype)) * n);
    case 9: return linalg::svdvals(dominant + diag(arange(n, dtype)) * n);
    case 10: return abs(linalg::qr(dominant).R);
    default: return linalg::matrix_exp(small / n);
  }
}

Tensor sorting_op(Generator& g) {
  const Tensor x = filled(g, g.numeric(1));
  const std::int64_t d = g.dim(x);
  switch (g.between(0, 3)) {
    case 0: return sort(x, d, g.chance(0.5)).values;
    case 1: return argsort(x, d, g.chance(0.5));
    case 2: return topk(x, g.between(1, x.size(d)), d).values;
    default: return searchsorted(sort(g.constant({g.extent()}, x.dtype())).values, x, g.chance(0.5));
  }
}

Tensor network_op(Generator& g) {
  const Tensor x = filled(g, g.real(2));
  const Tensor image = reshape(x, {-1, 1, x.size(-2), x.size(-1)});
  switch (g.between(0, 5)) {
    case 0: return nn::layer_norm(x, {x.size(-1)}, none, none, 0.01);
    case 1: return g.chance(0.5) ? nn::gelu(x) : nn::softplus(x);
    case 2: return nn::cross_entropy(flatten(x, 0, -2), g.indices({x.numel() / x.size(-1)}, x.size(-1)));
    case 3: return nn::conv1d(flatten(image, 1, 2), g.of_type({2, x.size(-2), 3}, x.dtype()), none, g.between(1, 2), 1);
    case 4: return nn::conv2d(image, g.of_type({2, 1, 2, 2}, x.dtype()), none, g.between(1, 2), 1);
    default: return g.chance(0.5) ? nn::max_pool2d(image, 2, 2, 1) : nn::avg_pool2d(image, 2, 1, 1);
  }
}

Tensor random_op(Generator& g) {
  const Tensor key = random::fold_in(random::key(1), g.of_type({}, int64));
  switch (g.between(0, 2)) {
    case 0: return random::uniform(key, g.shape(), g.style().real);
    case 1: return random::normal(key, g.shape(), g.style().real);
    default: return random::randint(key, -5, 6, g.shape());
  }
}

Tensor checked(Generator& g) {
  const Tensor x = g.real();
  check(!(x > (g.style().may_fail ? g.uniform(0, 3) : 1e30)), "limit " + std::to_string(g.between(0, 999)));
  return x + 1;
}

}  // namespace

void apply_op(Generator& g) {
  if (g.style().is_dense && g.chance(0.35)) return g.add(product_op(g));
  using Family = Tensor (*)(Generator&);
  const auto rare = [&] {
    return g.one_of<Family>({linalg_op, linalg_op, linalg_op, network_op, random_op, checked,
                             g.style().is_exportable ? checked : sorting_op});
  };
  g.add(
      g.one_of<Family>({unary_op, unary_op, binary_op, binary_op, binary_op, exact_op, view_op, view_op, assembling_op,
                        reduction_op, reduction_op, indexing_op, product_op, product_op, rare(), rare()})(g));
}

}  // namespace lamina::testing
