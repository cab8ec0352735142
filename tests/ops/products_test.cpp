#include <cstdint>
#include <string>

#include "tests/support/testing.hpp"

namespace {

// Small integers with no pattern that a wrong index would keep, so every product is exact in every dtype.
Tensor sample(const lm::Shape& shape, lm::DType dtype = lm::float64) {
  std::vector<int> values(lm::zeros(shape).numel());
  unsigned state = values.size();
  for (int& value : values) {
    state = state * 1664525U + 1013904223U;
    value = static_cast<int>(state >> 29U) - 3;
  }
  return tensor(values, shape, dtype);
}

// The definition, for operands with the same batch dims.
Tensor naive_product(const Tensor& a, const Tensor& b) {
  const std::int64_t m = a.size(-2);
  const std::int64_t k = a.size(-1);
  const std::int64_t n = b.size(-1);
  lm::Shape shape = a.shape();
  shape.back() = n;
  const std::vector<double> left = a.to_vector<double>();
  const std::vector<double> right = b.to_vector<double>();
  std::vector<double> out(lm::zeros(shape).numel());
  for (std::int64_t at = 0; at < std::ssize(out); ++at) {
    const double* row = left.data() + at / n * k;
    const double* column = right.data() + at / n / m * k * n + at % n;
    double sum = 0;
    for (std::int64_t p = 0; p < k; ++p) sum += row[p] * column[p * n];
    out[at] = sum;
  }
  return tensor(out, shape, a.dtype());
}

// Row-major, column-major, strided both ways, reversed, and one row repeated.
std::vector<Tensor> layouts(std::int64_t rows, std::int64_t columns, lm::DType dtype) {
  const lm::Slice even = lm::slice(0, lm::none, 2);
  return {sample({rows, columns}, dtype), transpose(sample({columns, rows}, dtype), 0, 1),
          sample({2 * rows, 2 * columns}, dtype)(even, even), flip(sample({rows, columns}, dtype), {0, 1}),
          expand(sample({1, columns}, dtype), {rows, columns})};
}

bool matches_definition(const Tensor& a, const Tensor& b) {
  return matmul(a, b).to_vector<double>() == naive_product(a, b).to_vector<double>();
}

}  // namespace

TEST_CASE("matmul takes vectors, matrices and batches") {
  const Tensor a = tensor({{1.0, 2.0}, {3.0, 4.0}});
  const Tensor x = tensor({5.0, 6.0});
  CHECK(equal(matmul(a, a), tensor({{7.0, 10.0}, {15.0, 22.0}})));
  CHECK(equal(matmul(a, x), tensor({17.0, 39.0})));
  CHECK(equal(matmul(x, a), tensor({23.0, 34.0})));
  CHECK(equal(matmul(x, x), tensor(61.0)));
  CHECK(equal(matmul(x, lm::stack({a, -a})), tensor({{23.0, 34.0}, {-23.0, -34.0}})));
  CHECK(equal(matmul(lm::stack({a, -a}), x), tensor({{17.0, 39.0}, {-17.0, -39.0}})));
}

TEST_CASE("matmul matches its definition across the kernel's methods, edges and blocks") {
  const lm::DType dtype = GENERATE(lm::float64, lm::float32, lm::int32, lm::int64);
  const lm::Shape sizes =
      GENERATE(lm::Shape{1, 1, 1}, lm::Shape{3, 3, 3}, lm::Shape{2, 9, 5}, lm::Shape{9, 35, 1}, lm::Shape{1, 1, 4500},
               lm::Shape{11, 1, 70}, lm::Shape{1, 300, 40}, lm::Shape{7, 2, 600}, lm::Shape{13, 67, 19},
               lm::Shape{140, 5, 40}, lm::Shape{14, 150, 35}, lm::Shape{7, 800, 3}, lm::Shape{8, 17, 530},
               lm::Shape{2, 75, 33}, lm::Shape{256, 52, 35});
  CAPTURE(dtype, sizes);
  for (const Tensor& a : layouts(sizes[0], sizes[2], dtype))
    for (const Tensor& b : layouts(sizes[2], sizes[1], dtype)) CHECK(matches_definition(a, b));
}

TEST_CASE("matmul gives the same on any number of threads") {
  const int saved = lm::num_threads();
  lm::set_num_threads(GENERATE(1, 2, 3));
  CHECK(matches_definition(sample({203, 50}), sample({50, 70})));
  CHECK(matches_definition(sample({30, 50}), sample({50, 333})));
  CHECK(matches_definition(sample({5, 90, 60}), sample({5, 60, 90})));
  CHECK(matches_definition(sample({4001, 3, 3}), sample({4001, 3, 2})));
  lm::set_num_threads(saved);
}

TEST_CASE("outer products too large for the cache are right") {
  const Tensor a = sample({70, 256, 1}, lm::float32);
  const Tensor b = sample({70, 1, 256}, lm::float32);
  CHECK(all(matmul(a, b) == a * b).item<bool>());
}

TEST_CASE("matmul broadcasts batch dims, whether they are missing, of size 1 or repeated views") {
  const lm::Shape left = GENERATE(lm::Shape{1, 1}, lm::Shape{2, 1}, lm::Shape{1, 3}, lm::Shape{2, 3});
  const lm::Shape right = GENERATE(lm::Shape{1, 1}, lm::Shape{2, 1}, lm::Shape{1, 3}, lm::Shape{2, 3});
  for (const int m : {1, 5}) {
    for (const int n : {1, 2, 6}) {
      CAPTURE(left, right, m, n);
      const Tensor a = sample({left[0], left[1], m, 4});
      const Tensor b = sample({right[0], right[1], 4, n});
      const Tensor wide_a = expand(a, {2, 3, m, 4});
      const Tensor wide_b = expand(b, {2, 3, 4, n});
      const Tensor want = naive_product(wide_a, wide_b);
      CHECK(equal(expand(matmul(a, b), want.shape()), want));
      CHECK(equal(matmul(wide_a, wide_b), want));
    }
  }
}

TEST_CASE("a product over no elements is zero") {
  CHECK(equal(matmul(lm::ones({2, 0}), lm::ones({0, 3})), lm::zeros({2, 3})));
  CHECK(equal(matmul(lm::ones({0, 2, 4}), lm::ones({4, 3})), lm::zeros({0, 2, 3})));
  CHECK(equal(dot(lm::ones({0}), lm::ones({0})), tensor(0.0)));
  CHECK(equal(lm::einsum("iz,z->i", lm::ones({2, 0}), lm::ones({1})), lm::zeros({2})));
}

TEST_CASE("integer products wrap, and an infinity spoils only its own row") {
  CHECK(equal(dot(tensor({65536, 3}, lm::int32), tensor({65536, 2}, lm::int32)), tensor(6, lm::int32)));
  const Tensor a = lm::cat({lm::full({1, 21}, inf), lm::ones({8, 21})});
  CHECK(equal(matmul(a, lm::ones({21, 19})), lm::cat({lm::full({1, 19}, inf), lm::full({8, 19}, 21.0)})));
}

TEST_CASE("dot, outer, kron, tensordot and cross") {
  const Tensor u = tensor({1, 2, 3});
  const Tensor v = tensor({4, 5, 6});
  CHECK(equal(dot(u, v), tensor(32)));
  CHECK(equal(outer(tensor({0.5, 2.0}), v), tensor({{2.0, 2.5, 3.0}, {8.0, 10.0, 12.0}})));
  CHECK(equal(kron(tensor({{1, 2}, {3, 4}}), tensor({1, -1})), tensor({{1, -1, 2, -2}, {3, -3, 4, -4}})));
  CHECK(equal(kron(tensor(2), tensor(3)), tensor(6)));
  CHECK(equal(lm::linalg::cross(u, v), tensor({-3, 6, -3})));
  CHECK(equal(lm::linalg::cross(lm::stack({u, v}, 1), unsqueeze(v, 1), 0), tensor({{-3, 0}, {6, 0}, {-3, 0}})));

  const Tensor a = tensor({{1, 2, 3}, {4, 5, 6}});
  CHECK(equal(tensordot(a, a, {0}, {0}), tensor({{17, 22, 27}, {22, 29, 36}, {27, 36, 45}})));
  CHECK(equal(tensordot(a, transpose(a, 0, 1), {1, 0}, {0, -1}), tensor(91)));
  CHECK(equal(tensordot(u, v, {}, {}), outer(u, v)));
  CHECK(equal(tensordot(a, tensor({10}), {1}, {0}), tensor({60, 150})));
}

TEST_CASE("einsum reads diagonals, ellipses and implicit outputs") {
  const Tensor a = tensor({{1, 2}, {3, 4}});
  CHECK(equal(lm::einsum("ii", a), tensor(5)));
  CHECK(equal(lm::einsum("ji", a), tensor({{1, 3}, {2, 4}})));
  CHECK(equal(lm::einsum("aB", a), tensor({{1, 3}, {2, 4}})));
  CHECK(equal(lm::einsum(" i j , j k -> k i ", a, a), tensor({{7, 15}, {10, 22}})));
  CHECK(equal(lm::einsum("iii->i", reshape(lm::arange(8), {2, 2, 2})), tensor({0, 7})));
  CHECK(equal(lm::einsum("...i,...i->...", unsqueeze(a, 1), a), tensor({{5, 11}, {11, 25}})));
  CHECK(equal(lm::einsum("...j->j", a), tensor({4, 6})));
  CHECK(equal(lm::einsum(",ij", tensor(2), a), tensor({{2, 4}, {6, 8}})));
  CHECK(equal(lm::einsum("i,i,i->", a[0], a[1], a[1]), tensor(41)));
  CHECK(equal(lm::einsum("i->", tensor({true, true})), tensor(2)));
}

TEST_CASE("einsum finds an order whose intermediates fit in memory") {
  // From left to right, the first product would have 10^12 elements.
  const Tensor x = lm::ones({1000000});
  CHECK(equal(lm::einsum("i,j,i,j", x, x, x, x), tensor(1e12)));
  CHECK(near(lm::einsum("a,b,c,d,e,a,b,c,d,e", std::vector<Tensor>(10, x)), tensor(1e30)));
}

TEST_CASE("einsum of a chain of matrices is their product, in either search") {
  const int count = GENERATE(3, 8, 9, 20);
  std::vector<Tensor> matrices;
  std::string equation;
  Tensor want = lm::eye(2, lm::int64);
  for (int i = 0; i < count; ++i) {
    matrices.push_back(sample({2 + i % 3, 2 + (i + 1) % 3}, lm::int64));
    want = matmul(want, matrices.back());
    equation += {',', static_cast<char>('a' + i), static_cast<char>('b' + i)};
  }
  CHECK(equal(lm::einsum(equation.substr(1), matrices), want));
}

TEST_CASE("products refuse what does not fit") {
  const Tensor a = lm::ones({2, 3});
  const Tensor x = lm::ones({3});
  const Tensor flags = lm::ones({3}, lm::boolean);
  const Tensor tall = lm::ones({std::int64_t{1} << 30, 1});
  CHECK(message_of<lm::ShapeError>([&] { matmul(a, a); }) ==
        "matmul: input must be [..., m, k] or [k], and other [..., k, n] or [k], got shapes [2, 3] and [2, 3]");
  CHECK(throws<lm::ShapeError>([&] { matmul(tensor(1.0), x); }, "at least one dim"));
  CHECK(throws<lm::ShapeError>([&] { matmul(lm::ones({2, 1, 1}), lm::ones({3, 1, 1})); }, "do not broadcast"));
  CHECK(throws<lm::ShapeError>([&] { matmul(tall, transpose(tall, 0, 1)); }, "too large"));
  CHECK(throws<lm::ShapeError>([&] { kron(tall, tall); }, "too large"));
  CHECK(throws<lm::DTypeError>([&] { matmul(a, x.to(lm::float32)); }, "float64 and float32"));
  CHECK(throws<lm::DTypeError>([&] { dot(flags, flags); }, "dot: input and other must be numbers"));
  CHECK(throws<lm::ShapeError>([&] { dot(x, lm::ones({1})); }, "got 3 and 1"));
  CHECK(throws<lm::ShapeError>([&] { outer(a, x); }, "outer: input and other must have one dim each"));
  CHECK(throws<lm::ValueError>([&] { tensordot(a, a, {0, 1}, {0}); }, "one length"));
  CHECK(throws<lm::ValueError>([&] { tensordot(a, a, {0, 0}, {0, 1}); }, "more than once"));
  CHECK(throws<lm::ShapeError>([&] { tensordot(a, a, {0}, {1}); }, "size 2 but dim 1 of other has size 3"));
  CHECK(throws<lm::ShapeError>([&] { tensordot(tensor(1.0), x, {0}, {0}); }, "none to contract"));
  CHECK(throws<lm::ShapeError>([&] { lm::linalg::cross(a, a, 0); }, "linalg::cross: dim 0 must have size 3"));
  CHECK(throws<lm::ShapeError>([&] { lm::linalg::cross(a, x); }, "as many dims"));
  CHECK(throws<lm::ShapeError>([&] { lm::linalg::cross(a, lm::ones({4, 3})); }, "[2, 3] and [4, 3]"));
}

TEST_CASE("einsum refuses a malformed equation, or one that does not fit") {
  const Tensor a = lm::ones({2, 3});
  for (const char* equation : {"i1", "i.j", "......", "ij->i->j", "ij-", "ij->i,j"})
    CHECK(throws<lm::ValueError>([&] { lm::einsum(equation, a); }, "subscripts are letters"));
  CHECK(throws<lm::ValueError>([&] { lm::einsum("ij->k", a); }, "subscript k is in no operand"));
  CHECK(throws<lm::ValueError>([&] { lm::einsum("ij->ii", a); }, "subscript i appears more than once"));
  CHECK(throws<lm::ValueError>([&] { lm::einsum("ij,jk", a); }, "2 operands, got 1"));
  CHECK(throws<lm::ValueError>([&] { lm::einsum("", std::vector<Tensor>()); }, "got 0"));
  CHECK(throws<lm::ShapeError>([&] { lm::einsum("i", a); }, "one for each dim"));
  CHECK(throws<lm::ShapeError>([&] { lm::einsum("ii", a); }, "sizes 2 and 3"));
  CHECK(throws<lm::ShapeError>([&] { lm::einsum("ij,jk", a, a); }, "subscript j has size 2 in operand 1 but 3"));
  CHECK(throws<lm::ShapeError>([&] { lm::einsum("...,...", a, lm::ones({2})); }, "a dim of \"...\""));
  CHECK(throws<lm::DTypeError>([&] { lm::einsum("ij,ij", a, a.to(lm::int64)); }, "float64 and int64"));
}
