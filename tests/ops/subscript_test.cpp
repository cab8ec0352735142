#include <array>
#include <cstdint>

#include "tests/support/derivatives.hpp"

using lm::ellipsis;
using lm::none;
using lm::slice;

namespace {

// Writing to the result of a subscript would change only a temporary.
template <class T>
concept AssignsToElement = requires(T x, T y) { x[0] = y; };
template <class T>
concept AddsToElement = requires(T x, T y) { x(0, 1) += y; };
template <class T>
concept Rebinds = requires(T x, T y) {
  x = y[0];
  x += y(0, 1);
};
static_assert(!AssignsToElement<Tensor> && !AddsToElement<Tensor> && Rebinds<Tensor>);

template <class I>
concept Indexes = requires(Tensor x, I i) { x[i]; } || requires(Tensor x, I i) { x(i, i); };
static_assert(Indexes<int> && Indexes<std::size_t> && Indexes<Tensor> && Indexes<lm::Slice>);
static_assert(!Indexes<bool> && !Indexes<double> && !Indexes<const char*>);

template <class I>
concept IndexesInBraces = requires(Tensor x, I i, I j) {
  lm::index(x, {i, j});
  lm::index_put(x, {i, j}, x);
};
static_assert(IndexesInBraces<int> && IndexesInBraces<std::size_t> && IndexesInBraces<Tensor>);

// cube(i, j, k) is 12 i + 4 j + k.
Tensor cube() { return lm::reshape(lm::arange(24), {2, 3, 4}); }

}  // namespace

TEST_CASE("integers, slices, new axes and an ellipsis") {
  const Tensor x = cube();
  CHECK(equal(x[1][-1][2], tensor(22)));
  CHECK(equal(x(1, 2, 3), tensor(23)));
  CHECK(equal(x(0, slice(1), slice(none, none, 3)), tensor({{4, 7}, {8, 11}})));
  CHECK(equal(x(ellipsis, -1, slice(-2, 100)), tensor({{10, 11}, {22, 23}})));
  CHECK(equal(x(0, 0, slice(INT64_MIN, INT64_MAX, INT64_MAX)), tensor({0})));
  CHECK(x(none, ellipsis, none, 0).shape() == lm::Shape{1, 2, 3, 1});
  CHECK(x[slice(2, 1)].shape() == lm::Shape{0, 3, 4});
  CHECK(equal(x(), x));
  CHECK(equal(tensor(5)[none], tensor({5})));
}

TEST_CASE("a list of indices may be braced, or any range") {
  const Tensor x = cube();
  CHECK(equal(lm::index(x, {1, 2}), tensor({20, 21, 22, 23})));
  CHECK(equal(lm::index(x, {0, 0}), tensor({0, 1, 2, 3})));
  CHECK(equal(lm::index(x, std::array{1, 2, 3}), tensor(23)));
  CHECK(equal(lm::index(x, std::vector{tensor({0, 1}), tensor({2, 0}), tensor({1, 1})}), tensor({9, 13})));
}

TEST_CASE("the dims of adjacent tensor indices stay in place, and others go first") {
  const Tensor x = cube();
  const Tensor i = tensor({1, 0});
  CHECK(equal(x(slice(), i, tensor({-1, 2}, lm::int32)), tensor({{7, 2}, {19, 14}})));
  CHECK(equal(x(i, slice(), tensor({0, 3})), tensor({{12, 16, 20}, {3, 7, 11}})));
  CHECK(equal(x(0, tensor({{0}, {2}}), i), tensor({{1, 0}, {9, 8}})));
  CHECK(x(slice(0, 1), i, none, i).shape() == lm::Shape{2, 1, 1});
  CHECK(equal(x(1, slice(), i), tensor({{13, 12}, {17, 16}, {21, 20}})));
  CHECK(equal(x(tensor(1), slice(), i), tensor({{13, 12}, {17, 16}, {21, 20}})));
  CHECK(x[lm::zeros({0, 5}, lm::int64)].shape() == lm::Shape{0, 5, 3, 4});
}

TEST_CASE("a bool tensor stands for the coordinates of its true elements") {
  const Tensor x = cube();
  CHECK(equal(x[x % 11 == 0], tensor({0, 11, 22})));
  CHECK(equal(x(tensor({{true, false, false}, {false, false, true}}), 1), tensor({1, 21})));
  CHECK(equal(x(0, tensor({true, false, true}), tensor({3, 0})), tensor({3, 8})));
  CHECK(x(slice(), tensor(true)).shape() == lm::Shape{2, 1, 3, 4});
  CHECK(x[tensor(false)].shape() == lm::Shape{0, 2, 3, 4});
}

TEST_CASE("bad indices are typed errors") {
  const Tensor x = cube();
  CHECK(message_of<lm::IndexError>([&] { x[2]; }) == "index: index 2 is out of range for dim 0 of size 2");
  CHECK(message_of<lm::IndexError>([&] { x(0, none, ellipsis, tensor({0, -5})); }) ==
        "index: index -5 is out of range for dim 2 of size 4");
  CHECK(throws<lm::IndexError>([&] { x(tensor({0}), tensor({3})); }, "dim 1 of size 3"));
  CHECK(throws<lm::IndexError>([&] { x[SIZE_MAX]; }, "out of range"));
  CHECK(throws<lm::IndexError>([&] { x[tensor({INT64_MIN})]; }, "index -9223372036854775808"));
  CHECK(throws<lm::IndexError>([] { lm::zeros({0})[tensor({0})]; }, "size 0"));
  CHECK(throws<lm::ShapeError>([&] { x(0, 0, 0, 0); }, "too many for shape [2, 3, 4]"));
  CHECK(throws<lm::ShapeError>([] { tensor(1)[0]; }, "too many for shape []"));
  CHECK(throws<lm::ShapeError>([&] { x[tensor({true})]; }, "a mask of shape [1]"));
  CHECK(throws<lm::ShapeError>([&] { x(tensor({0, 1}), tensor({0, 1, 2})); }, "do not broadcast"));
  CHECK(throws<lm::DTypeError>([&] { x[tensor({0.0})]; }, "got float64"));
  CHECK(throws<lm::ValueError>([&] { x[slice(none, none, -1)]; }, "flip"));
  CHECK(throws<lm::ValueError>([&] { x(ellipsis, ellipsis); }, "only one ellipsis"));
  CHECK(throws<lm::ValueError>([&] { x[Tensor()]; }, "undefined"));
}

TEST_CASE("an index out of range is the same error under every transform") {
  const auto f = [](const Tensor& x, const Tensor& i) { return lm::sum(x[i]); };
  const Tensor x = tensor({1.0, 2.0, 3.0});
  const Tensor xs = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  const std::string message = "index: index 3 is out of range for dim 0 of size 3";
  CHECK(message_of<lm::IndexError>([&] { f(x, tensor({3})); }) == message);
  CHECK(message_of<lm::IndexError>([&] { lm::grad(f)(x, tensor({3})); }) == message);
  CHECK(message_of<lm::IndexError>([&] { lm::jacfwd(f)(x, tensor({3})); }) == message);
  CHECK(message_of<lm::IndexError>([&] { lm::vmap(f)(xs, tensor({{3}, {0}})); }) == message);
  CHECK(message_of<lm::IndexError>([&] { lm::vmap(lm::grad(f), {.in_dims = {none, 0}})(x, tensor({{0}, {3}})); }) ==
        message);
}

TEST_CASE("index_put writes where the same indices read") {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
  CHECK(equal(lm::index_put(x, {1, slice(0, 2)}, tensor({8, 9})), tensor({{1, 2, 3}, {8, 9, 6}})));
  CHECK(equal(lm::index_put(x, {ellipsis, none, slice(none, none, 2)}, 0), tensor({{0, 2, 0}, {0, 5, 0}})));
  CHECK(equal(lm::index_put(x, {0}, tensor({{7, 8, 9}}), true), tensor({{8, 10, 12}, {4, 5, 6}})));
  CHECK(equal(lm::index_put(x, {slice(1), tensor({-1, 0})}, tensor({7, 8})), tensor({{1, 2, 3}, {8, 5, 7}})));
  CHECK(equal(lm::index_put(x, {tensor({0, 0, 1}), tensor({1, 1, 2})}, 10, true), tensor({{1, 22, 3}, {4, 5, 16}})));
  CHECK(equal(lm::index_put(x, {x > 4}, 0), tensor({{1, 2, 3}, {4, 0, 0}})));
  CHECK(equal(lm::index_put(x, {x % 2 == 0}, tensor({7, 8, 9})), tensor({{1, 7, 3}, {8, 5, 9}})));
  CHECK(equal(lm::index_put(x, {slice(), tensor({true, false, true})}, tensor({{10}, {20}}), true),
              tensor({{11, 2, 13}, {24, 5, 26}})));
  CHECK(equal(lm::index_put(x, {tensor({true, true}), tensor({2, 0})}, 0), tensor({{1, 2, 0}, {0, 5, 6}})));
  CHECK(equal(x, tensor({{1, 2, 3}, {4, 5, 6}})));

  const std::vector<lm::Index> apart{tensor({1, 0}), slice(1), tensor({0, 3})};
  const Tensor written = lm::index_put(lm::zeros_like(cube()), apart, tensor({{1, 2}, {3, 4}}));
  CHECK(equal(lm::index(written, apart), tensor({{1, 2}, {3, 4}})));
  CHECK(equal(lm::count_nonzero(written), tensor(4)));

  CHECK(throws<lm::ShapeError>([&] { lm::index_put(x, {0}, tensor({1, 2})); }, "index_put: values has shape [2]"));
  CHECK(throws<lm::ShapeError>([&] { lm::index_put(x, {x > 5}, tensor({1, 2})); }, "the mask selects 1 places"));
  CHECK(throws<lm::DTypeError>([&] { lm::index_put(x, {0}, tensor({0.5})); }, "int64 and float64"));
}

TEST_CASE("of repeated indices the last write wins, and only it has a derivative") {
  const auto put = [](const Tensor& values) { return lm::index_put(lm::zeros({3}), {tensor({2, 0, -1})}, values); };
  CHECK(equal(put(tensor({3.0, 5.0, 7.0})), tensor({5.0, 0.0, 7.0})));
  CHECK(derivative_is(put, tensor({3.0, 5.0, 7.0}), tensor({{0.0, 1.0, 0.0}, {0.0, 0.0, 0.0}, {0.0, 0.0, 1.0}})));
}

TEST_CASE("an overwritten element or a lost write adds no NaN to a derivative") {
  const Tensor x = tensor({-1.0, 4.0});
  const Tensor want = tensor({0.0, 0.25});
  for (const lm::Index& first : std::vector<lm::Index>{0, tensor({0}), tensor({true, false})})
    CHECK(derivative_is([&](const Tensor& v) { return lm::sum(lm::index_put(lm::sqrt(v), {first}, 0)); }, x, want));
  CHECK(derivative_is(
      [](const Tensor& v) { return lm::sum(lm::index_put(lm::zeros({1}), {tensor({0, 0})}, lm::sqrt(v))); }, x, want));
}

TEST_CASE("index_put with one mask batches over the mask") {
  const Tensor masks = tensor({{true, true, false}, {false, true, true}});
  const auto put = [](const Tensor& values) {
    return lm::vmap([=](const Tensor& mask) { return lm::index_put(tensor({1, 2, 3}), {mask}, values); });
  };
  CHECK(equal(put(tensor(0))(masks), tensor({{0, 0, 3}, {1, 0, 0}})));
  CHECK(equal(put(tensor({8, 9}))(masks), tensor({{8, 9, 3}, {1, 8, 9}})));
}

TEST_CASE("a batched index does not repeat a shared tensor for each example") {
  const Tensor table = lm::expand(tensor({1.0, 2.0}), {1 << 30, 2});
  const auto read = [&](const Tensor& i) { return table[i]; };
  CHECK(equal(lm::sum(lm::vmap(read)(lm::arange(1000)), 0), tensor({1000.0, 2000.0})));
}

TEST_CASE("repeated reads add up in every derivative") {
  const auto f = [](const Tensor& x) { return lm::prod(x[tensor({0, 0, 2})]) + x[1] * x(-1); };
  const Tensor x = tensor({2.0, 3.0, 5.0});
  CHECK(derivative_is(f, x, tensor({20.0, 5.0, 7.0})));
  CHECK(second_derivative_is(f, x, tensor({{10.0, 0.0, 4.0}, {0.0, 0.0, 1.0}, {4.0, 1.0, 0.0}})));
}

TEST_CASE("a batched position beside slices and integers picks what a plain one does") {
  using Indices = std::function<std::vector<lm::Index>(const Tensor&)>;
  const std::vector<Indices> forms{
      [](const Tensor& i) -> std::vector<lm::Index> { return {i, lm::slice(1, 4, 2)}; },
      [](const Tensor& i) -> std::vector<lm::Index> { return {lm::slice(2, 4), lm::none, i, -1}; },
      [](const Tensor& i) -> std::vector<lm::Index> { return {i, lm::slice(), i - 1}; },
      [](const Tensor& i) -> std::vector<lm::Index> { return {lm::ellipsis, i}; },
      [](const Tensor& i) -> std::vector<lm::Index> { return {1, lm::slice(3, 4), i, lm::none}; }};
  const Tensor x = reshape(lm::arange(120.0), {6, 5, 4});
  const Tensor places = tensor({0, 3, -2});
  for (const Indices& form : forms) {
    const auto f = [&](const Tensor& i) {
      const Tensor picked = lm::index(x, form(i));
      return std::vector{picked, lm::index_put(x, form(i), -picked), lm::index_put(x, form(i), 0.5, true)};
    };
    const std::vector<Tensor> got = lm::vmap(f)(places);
    for (std::int64_t k = 0; k < places.numel(); ++k)
      for (std::size_t result = 0; result < got.size(); ++result) CHECK(equal(got[result][k], f(places[k])[result]));
    CHECK_THROWS_AS(lm::vmap(f)(places + 6), lm::IndexError);
  }
}
