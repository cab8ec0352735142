// The sizes and layouts at which a kernel changes its method, which the op table's small tensors do not reach.
#include "tests/compiler/looping_programs.hpp"
#include "tests/cuda/on_gpu.hpp"

namespace linalg = lm::linalg;

namespace {

Tensor with_special_values(const Tensor& x) {
  const Tensor coarse = round(x * 8);
  return where(coarse == 5, not_a_number, where(coarse == -5, -not_a_number, where(coarse == 7, -inf, coarse)));
}

Tensor positive_definite(const Tensor& a) {
  return matmul(a, transpose(a, -1, -2)) + lm::eye(a.size(-1), a.dtype(), a.device());
}

}  // namespace

TEST_CASE("reductions over threads, blocks and launches", "[kernels]") {
  const Function f = [](const Tensors& x) {
    const Tensor& a = x[0];
    return Tensors{sum(a),
                   sum(a, 0),
                   sum(a, 1),
                   amax(a, 0),
                   argmin(a, 1),
                   logsumexp(a, 0),
                   linalg::vector_norm(a),
                   any(a > 0.999, 0),
                   count_nonzero(a > 0),
                   a * 2};
  };
  for (const lm::Shape& shape : {lm::Shape{3, 9001}, {5003, 5}, {70, 130}}) {
    check_eager(f, {noise(shape)});
    check_fused(f, {noise(shape)});
  }
  check_eager([](const Tensors& x) { return Tensors{sum(x[0]), cumsum(x[0], 0)}; }, {noise({20001}, lm::float32)},
              1e-5);
}

TEST_CASE("long scans and sorts", "[kernels]") {
  const Function scans = [](const Tensors& x) {
    const Tensor back = lm::grad([](const Tensor& a) { return sum(cumsum(a, 1) * cumprod(1 + a / 64, 1)); })(x[0]);
    return Tensors{cumsum(x[0], 1), logcumsumexp(x[0], 1), cummax(x[0], 1).indices, back};
  };
  check_eager(scans, {noise({2, 4200, 3})});
  check_fused(scans, {noise({2, 130, 3})});
  const Function sorts = [](const Tensors& x) {
    return Tensors{argsort(x[0], 0), argsort(x[0], 0, true), argsort(flatten(x[0])), argsort(x[0].to(lm::int32), 0)};
  };
  for (const std::int64_t length : {128, 129}) check_eager(sorts, {with_special_values(noise({length, 3}))});
}

TEST_CASE("a long product overflows, underflows and meets zeros where the CPU's does", "[kernels]") {
  // Each row has these factors from place 130 or 250 on, among others near 1. A chunk is 64 long.
  using Factors = std::vector<double>;
  const std::vector<std::pair<Factors, Factors>> rows{{{}, {}},
                                                      {{1e-300}, {1e300, 1e300, 1e-300}},
                                                      {{1e300}, {1e-300, 1e-300, 1e300}},
                                                      {{1e300, 1e300, 1e-300}, {-1e-300}},
                                                      {{1e-300, 1e-300, 1e300}, {1e300}},
                                                      {{1e300}, {1e10, 0}},
                                                      {{0}, {inf}},
                                                      {{-inf}, {-2}},
                                                      {{not_a_number}, {}}};
  Tensors lines;
  for (const auto& [early, late] : rows) {
    Factors line = (1 + noise({400}) / 8).to_vector<double>();
    std::ranges::copy(early, line.begin() + 130);
    std::ranges::copy(late, line.begin() + 250);
    lines.push_back(tensor(line));
  }
  const Tensor x = lm::stack(lines);
  const Tensor got = cumprod(x.to(gpu), 1).to(lm::cpu);
  const Tensor want = cumprod(x, 1);
  CHECK(lm::all((got == want) | (isnan(got) & isnan(want)) | (abs(got / want - 1) < 1e-12)).item<bool>());

  const Function slopes = [](const Tensors& a) {
    return Tensors{lm::grad([](const Tensor& b) { return sum(cumprod(b, 1)); })(a[0]), cumprod(a[1], 0)};
  };
  const Tensor with_zeros = where(lm::arange(400) % 170 == 169, 0, x[0]);
  check_eager(slopes, {lm::stack({x[0], with_zeros}), lm::arange(300) % 3 * 2 + 1});
}

TEST_CASE("a large exponential is spread over the GPU", "[kernels]") {
  const Function f = [](const Tensors& x) {
    return Tensors{linalg::matrix_exp(x[0]), linalg::matrix_exp(x[0] * not_a_number),
                   lm::grad([&](const Tensor& a) { return sum(linalg::matrix_exp(a / 8) * x[0]); })(x[0])};
  };
  check_eager(f, {noise({64, 64}) - 3 * lm::eye(64)});
}

TEST_CASE("tensors with many axes that do not merge", "[kernels]") {
  const Function f = [](const Tensors& x) {
    const Tensor tangled = permute(x[0], {7, 6, 5, 4, 3, 2, 1, 0});
    return Tensors{tangled + x[0], sum(tangled, 3), lm::cat({tangled, x[0]}, 2)};
  };
  check_eager(f, {noise(lm::Shape(8, 2))});
}

TEST_CASE("scatters and overlapping slices from many threads", "[kernels]") {
  const Function f = [](const Tensors& x) {
    const auto loss = [&](const Tensor& a) {
      return sum(square(a[x[1]])) + sum(a[lm::slice(1, lm::none)] * a[lm::slice(0, -1)]);
    };
    return Tensors{lm::grad(loss)(x[0]), scatter(x[0], 0, x[1], x[2]), scatter_add(x[1], 0, x[1], x[1])};
  };
  const Tensors x{noise({100}), (noise({700}) * 49 + 50).to(lm::int64), noise({700})};
  check_eager(f, x);
  check_fused(f, x);
}

TEST_CASE("products in every layout that cuBLAS takes or must be given a copy of", "[kernels]") {
  const std::vector<std::function<Tensor(const Tensor&)>> layouts{
      [](const Tensor& x) { return x; },
      [](const Tensor& x) { return transpose(transpose(x, 1, 2).contiguous(), 1, 2); },
      [](const Tensor& x) { return transpose(transpose(x, 0, 1).contiguous(), 0, 1); },
      [](const Tensor& x) { return transpose(transpose(x, 0, 2).contiguous(), 0, 2); },
      [](const Tensor& x) { return narrow(lm::cat({x, x}, 2), 2, 1, x.size(2)); },
      [](const Tensor& x) { return flip(x, {0, 1}); },
      [](const Tensor& x) { return broadcast_to(x[0], x.shape()); },
      [](const Tensor& x) { return broadcast_to(narrow(x, 1, 0, 1), x.shape()); },
      [](const Tensor& x) { return full_like(x, 2); }};
  const Function all_pairs = [&](const Tensors& x) {
    Tensors products;
    for (const auto& left : layouts)
      for (const auto& right : layouts) products.push_back(matmul(left(x[0]), right(x[1])));
    return products;
  };
  for (const auto& [m, k, n] : {std::array{9, 10, 11}, {1, 30, 20}, {30, 20, 1}, {30, 1, 20}})
    check_eager(all_pairs, {noise({3, m, k}), noise({3, k, n})});
  const Function product = [](const Tensors& x) { return Tensors{matmul(x[0], x[1])}; };
  check_eager(product, {noise({2, 20, 9}, lm::float32), noise({2, 9, 30}, lm::float32)}, 1e-5);
  for (const auto& [m, k, n] : {std::array{0, 40, 40}, {40, 0, 40}, {40, 40, 0}})
    check_eager(product, {noise({m, k}), noise({k, n})});

  const Function contractions = [](const Tensors& x) {
    return Tensors{matmul(x[0], x[1]), lm::einsum("bmk,bkn->nbm", {x[0], x[1] * 2}),
                   lm::einsum("bmk,bkn->mn", {x[0] + 1, x[1]}), lm::einsum("amk,bkn->mban", {flip(x[0], 1), x[1]})};
  };
  check_fused(contractions, {noise({3, 18, 20}), noise({3, 20, 22})});

  // The 5 by 5 positions are unrolled, which would cut each product into 25.
  const Function dense_layer = [](const Tensors& x) {
    const auto loss = [&](const Tensor& w) { return sum(square(matmul(flatten(lm::nn::avg_pool2d(x[0], 2), 1), w))); };
    return Tensors{lm::grad(loss)(x[1])};
  };
  check_fused(dense_layer, {noise({20, 16, 10, 10}), noise({400, 24})});
}

// A thread for each matrix, a block for each, and a call of cuSOLVER for each.
// Their source is one, and nothing in it is contracted.
TEST_CASE("tiny factorisations round as on the CPU", "[kernels]") {
  const Function all = [](const Tensors& x) {
    const auto [q, r] = linalg::qr(x[0]);
    const auto [u, s, vh] = linalg::svd(x[0]);
    const auto [w, v] = linalg::eigh(x[0]);
    return Tensors{q, r, u, s, vh, w, v, linalg::matrix_exp(x[0]), linalg::inv(x[0]), linalg::det(x[0])};
  };
  check_eager(all, {noise({20, 3, 3})}, 0);
}

TEST_CASE("a thread runs a loop to its end", "[kernels]") {
  const Function all = [](const Tensors& x) {
    Tensors results = small_factorisations({reshape(x[0], {-1, 2, 2})});
    for (const LoopingProgram& program : looping_programs())
      if (program.is_in_nests) results.push_back(program.f(x[0]));
    return results;
  };
  check_fused(all, {noise({40, 4}) / 2 + 1});
}

TEST_CASE("factorisations of each size", "[kernels]") {
  const std::int64_t n = GENERATE(0, 5, 11, 34);
  CAPTURE(n);
  const Function systems = [](const Tensors& x) {
    const Tensor a = positive_definite(x[0]);
    const auto [lu, pivots] = linalg::lu_factor(x[0]);
    const auto solved = [&](const Tensor& b) { return sum(square(linalg::solve(a + x[0] / 2, b))); };
    return Tensors{lu,
                   pivots,
                   linalg::cholesky(a),
                   lm::grad(solved)(x[1]),
                   linalg::slogdet(x[0]).logabsdet,
                   linalg::solve_triangular(a, x[1], true),
                   linalg::matrix_exp(x[0])};
  };
  check_eager(systems, {noise({2, n, n}), noise({2, n, 3})}, 1e-9);
  check_eager(systems, {noise({2, n, n}, lm::float32), noise({2, n, 3}, lm::float32)}, 1e-3);

  const Function orthogonal = [](const Tensors& x) {
    const auto [q, r] = linalg::qr(x[0]);
    const auto [u, s, vh] = linalg::svd(x[0], false);
    const Tensor gram = matmul(transpose(x[0], -1, -2), x[0]) + matmul(transpose(x[1], -1, -2), x[1]);
    const auto [w, v] = linalg::eigh(gram);
    const Tensor full = linalg::svd(x[0], true).U;
    return Tensors{
        q, r, u, s, vh, w, v, linalg::svdvals(x[0]), linalg::eigvalsh(gram), matmul(transpose(full, -1, -2), full)};
  };
  check_eager(orthogonal, {noise({2, n + 3, n}), noise({2, n, n})}, 1e-8);
  check_eager(orthogonal, {noise({2, n, n + 2}), noise({2, n, n + 2})}, 1e-8);

  if (n == 0) return;
  // The second matrix is singular and indefinite, and the third is not finite.
  const Function failing = [n](const Tensors& x) {
    const Tensor kept = lm::arange(n, lm::int64, x[0].device()) != 3;
    const Tensor a = lm::stack({x[0], x[0] * kept, x[0] * not_a_number});
    const Tensor finite = a[lm::slice(0, 2)];
    const Tensor u = linalg::svd(finite).U;
    const auto determinant = [](const Tensor& m) { return linalg::det(m / 8); };
    return Tensors{linalg::cholesky_ex(where(kept, a, -abs(a))).info,
                   linalg::inv_ex(finite).info,
                   linalg::svdvals(a),
                   linalg::eigvalsh(a),
                   linalg::qr(a).R[2],
                   matmul(u, transpose(u, -1, -2)),
                   lm::grad(determinant)(a[1])};
  };
  check_eager(failing, {positive_definite(noise({n, n}))}, 1e-8);
}
