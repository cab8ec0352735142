// The sparse derivatives of random programs and random patterns, against the dense ones.
#include "tests/compiler/random/generator.hpp"
#include "tests/sparse/dense_reference.hpp"

using namespace lm::testing;

namespace {

// One op that works on elements, on shapes or with constant indices. Each grows with every element that it reads, so
// no entry of the Jacobian can cancel.
Tensor structural_step(Generator& g, const Tensor& x, const Tensor& earlier) {
  const std::int64_t dim = g.dim(x);
  const std::int64_t size = x.size(dim);
  const auto indices = [&](const lm::Shape& shape) {
    return lm::random::randint(lm::random::key(g.between(0, 999)), 0, size, shape);
  };
  const Tensor other = reshape(flatten(earlier)[lm::arange(x.numel()) % earlier.numel()], x.shape());
  const Tensor mask = generic(x.shape(), g.between(0, 999)) > 1;
  switch (g.between(0, 17)) {
    case 0: return log1p(x) + other;
    case 1: return tanh(x * other);
    case 2: return where(mask, x, other);
    case 3: return mask * x;
    case 4: return roll(flip(x, {dim}), {g.between(-3, 3)}, {g.dim(x)});
    case 5: return transpose(x, dim, g.dim(x));
    case 6: return narrow(x, dim, size / 3, size - size / 3);
    case 7: return pad(x, {g.between(0, 2), g.between(0, 2)});
    case 8: return lm::cat({other, x}, dim);
    case 9: return x.ndim() > 2 ? flatten(x, 0, 1) : lm::stack({x, other}, dim);
    case 10: return index_select(x, dim, indices({g.between(1, 4)}));
    case 11: return gather(x, dim, indices(x.shape()));
    case 12: return scatter(x, dim, indices(x.shape()), other);
    case 13: return scatter_add(x, dim, indices(x.shape()), other);
    case 14: return index_put(x, {g.between(0, x.size(0) - 1)}, other[0]);
    case 15: return x.ndim() > 1 ? tril(x, g.between(-1, 1)) : diag(x);
    case 16: return x + mean(other, dim, true);
    default: return cumsum(x, dim) / size;
  }
}

Program structural_program(std::uint64_t seed) {
  return [seed](const Tensor& x, const Tensors&) {
    Generator g(seed, {});
    Tensors values{reshape(x, {3, 4})};
    for (std::int64_t i = g.between(1, 6); i > 0 && values.back().numel() < 200; --i) {
      const Tensor earlier = values[g.between(0, std::ssize(values) - 1)];
      values.push_back(structural_step(g, values.back(), earlier));
    }
    return flatten(values.back());
  };
}

// Any ops, control flow and transforms.
Program random_program(std::uint64_t seed) {
  Style style = Generator::draw_style(seed, false);
  style = {.extents = {2, 3, 4}, .is_differentiated = true, .max_numel = 48, .steps = style.steps, .depth = 2};
  return [seed, style](const Tensor& x, const Tensors& params) {
    Generator g(seed, style);
    g.add({params[0], reshape(x[lm::slice(0, 12)], {3, 4}), x[lm::slice(12, lm::none)]});
    g.grow();
    return as_vector(g.results());
  };
}

// Returns at how many of two points the dense derivative could be compared.
int compare_with_dense(std::uint64_t seed, bool is_hessian, bool compiles) {
  constexpr double precision = 1e-5;  // Some steps are in float32.
  const Program program = random_program(seed);
  // A recorded program may round its values otherwise than an eager one. The energy takes their sines, and the last
  // bit of a large value is many turns. asinh makes a relative error an absolute one.
  const Program tamed = [&](const Tensor& x, const Tensors& params) { return asinh(program(x, params)); };
  const Program f = is_hessian ? energy_of(tamed) : program;
  const SparseJacobian sparse = sparse_of(f, lm::zeros({16}), {lm::zeros({3})}, is_hessian);
  int compared = 0;
  for (const int point : {1, 2}) {
    const Tensor x = 4 * (generic({16}, point) - 1);
    const Tensors params{4 * (generic({3}, point + 2) - 1)};
    compared += expect_dense_values(sparse, f, x, params, is_hessian, compiles, precision) ? 1 : 0;
  }
  return compared;
}

// A mask with about three entries in a row, and up to two full rows and two full columns.
Tensor random_mask(Generator& g, std::int64_t height, std::int64_t width) {
  Tensor mask = generic({height, width}, g.between(0, 9999)) < 0.5 + g.uniform(0, 5) / static_cast<double>(width);
  for (std::int64_t i = g.between(0, 2); i > 0; --i) mask = index_put(mask, {g.between(0, height - 1)}, true);
  for (std::int64_t i = g.between(0, 2); i > 0; --i)
    mask = index_put(mask, {lm::ellipsis, g.between(0, width - 1)}, true);
  return mask;
}

void check_seeds(std::uint64_t count, const std::function<void(std::uint64_t)>& law) {
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    INFO("seed " << seed);
    CHECK_NOTHROW(law(seed));
  }
}

}  // namespace

TEST_CASE("the pattern is exact for elementwise, shape and constant-index ops") {
  check_seeds(600, [](std::uint64_t seed) {
    const Program f = structural_program(seed);
    const Tensor x = generic({12}) / 2;
    const SparseJacobian sparse = sparse_of(f, x, {}, false);
    expect_close(pattern_of(sparse), expect_dense_values(sparse, f, x, {}, false, seed % 20 == 0).value() != 0, {});
  });
}

TEST_CASE("the sparse derivatives of random programs equal the dense ones, wherever they are evaluated") {
  int compared = 0;
  check_seeds(300, [&](std::uint64_t seed) { compared += compare_with_dense(seed, seed % 3 == 0, seed % 20 == 1); });
  CHECK(compared > 500);
}

TEST_CASE("so does the Hessian of a program whose values reach 1e29") {
  for (const bool compiles : {false, true}) CHECK(compare_with_dense(960, true, compiles) == 2);
}

TEST_CASE("every entry of a random pattern is recovered from its colouring") {
  check_seeds(200, [](std::uint64_t seed) {
    Generator g(seed, {});
    const bool is_hessian = seed % 2 == 0;
    const std::int64_t width = g.between(1, 60);
    const std::int64_t height = is_hessian ? width : g.between(1, 60);
    const Tensor a = random_mask(g, height, width) * generic({height, width});
    const Program f = [&](const Tensor& x, const Tensors&) {
      return is_hessian ? dot(x, matmul(a, x)) : matmul(a, square(x));
    };
    const Tensor x = generic({width});
    const SparseJacobian sparse = sparse_of(f, x, {}, is_hessian);
    expect_close(pattern_of(sparse), expect_dense_values(sparse, f, x, {}, is_hessian, false).value() != 0, {});
  });
}
