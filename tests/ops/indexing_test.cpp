#include <cstdint>

#include "tests/support/derivatives.hpp"

using lm::none;

namespace {

Tensor matrix() { return tensor({{1, 2}, {3, 4}, {5, 6}}); }

// Values below `limit` in no simple order.
Tensor scrambled(const lm::Shape& shape, std::int64_t limit) {
  const Tensor i = lm::arange(lm::zeros(shape).numel());
  return lm::reshape((i * i * 31 + i * 7) % 1009 % limit, shape);
}

// The same matrix, stored in other ways.
std::vector<Tensor> layouts(const Tensor& m) {
  return {m, lm::transpose(lm::transpose(m, 0, 1).contiguous(), 0, 1),
          lm::flip(lm::flip(m, {0, 1}).contiguous(), {0, 1}), lm::stack({m, m}, -1)(lm::ellipsis, 1)};
}

}  // namespace

TEST_CASE("gather, take_along_dim and index_select") {
  CHECK(equal(lm::gather(matrix(), 0, tensor({{2, 0}, {1, 1}})), tensor({{5, 2}, {3, 4}})));
  CHECK(equal(lm::gather(matrix(), -1, tensor({{1, 1, 0}}, lm::int32)), tensor({{2, 2, 1}})));
  CHECK(equal(lm::gather(tensor(7), 0, tensor(0)), tensor(7)));
  CHECK(equal(lm::take_along_dim(matrix(), tensor({{-1}}), 0), tensor({{5, 6}})));
  CHECK(equal(lm::take_along_dim(matrix(), tensor({{5}, {0}})), tensor({6, 1})));
  CHECK(equal(lm::index_select(matrix(), 0, tensor({2, 2, 0})), tensor({{5, 6}, {5, 6}, {1, 2}})));
  CHECK(equal(lm::index_select(matrix(), 1, tensor(1)), tensor({{2}, {4}, {6}})));

  CHECK(message_of<lm::IndexError>([] { lm::gather(matrix(), 1, tensor({{0, -1}})); }) ==
        "gather: index -1 is out of range for dim 1 of size 2");
  CHECK(throws<lm::ShapeError>([] { lm::gather(matrix(), 0, tensor({{0, 0, 0}})); }, "no larger than input in dim 1"));
  CHECK(throws<lm::DTypeError>([] { lm::gather(matrix(), 0, tensor({{true}})); }, "index must be int32 or int64"));
  CHECK(throws<lm::ShapeError>([] { lm::index_select(matrix(), 0, tensor({{0}})); }, "0-d or 1-d"));
}

TEST_CASE("the ops that write") {
  CHECK(
      equal(lm::scatter(matrix(), 0, tensor({{2}, {0}}), tensor({{7, 0}, {8, 0}})), tensor({{8, 2}, {3, 4}, {7, 6}})));
  CHECK(equal(lm::scatter(matrix(), 1, tensor({{1}, {0}}), 0.5), tensor({{1, 0}, {0, 4}, {5, 6}})));
  CHECK(equal(lm::scatter_add(matrix(), 1, tensor({{1, 1}}), tensor({{10, 20}})), tensor({{1, 32}, {3, 4}, {5, 6}})));
  CHECK(equal(lm::index_add(matrix(), 0, tensor({1, 1}), tensor({{1, 2}, {3, 4}})), tensor({{1, 2}, {7, 10}, {5, 6}})));
  CHECK(equal(lm::index_add(tensor({false, false}), 0, tensor({1, 1}), tensor({true, true})), tensor({false, true})));
  CHECK(equal(lm::index_fill(matrix(), 0, tensor({0, -1}), 9), tensor({{9, 9}, {3, 4}, {9, 9}})));
  CHECK(equal(lm::select_scatter(matrix(), tensor({7, 8, 9}), 1, -2), tensor({{7, 2}, {8, 4}, {9, 6}})));
  CHECK(equal(lm::slice_scatter(lm::arange(5), tensor({8, 9}), 0, 1, none, 2), tensor({0, 8, 2, 9, 4})));

  CHECK(
      throws<lm::ShapeError>([] { lm::scatter(matrix(), 0, tensor({{0, 0}}), tensor({{1}})); }, "no larger than src"));
  CHECK(throws<lm::DTypeError>([] { lm::scatter_add(matrix(), 0, tensor({{0}}), tensor({{1.0}})); }, "one dtype"));
  CHECK(throws<lm::ShapeError>([] { lm::index_add(matrix(), 0, tensor({0}), matrix()); }, "must have shape [1, 2]"));
  CHECK(throws<lm::IndexError>([] { lm::index_fill(matrix(), 1, tensor({2}), 0); }, "index_fill: index 2"));
  CHECK(throws<lm::ShapeError>([] { lm::select_scatter(matrix(), tensor({1}), 0, 0); }, "must have shape [2]"));
}

TEST_CASE("only the write that survives has a derivative") {
  const Tensor s = tensor({3.0, 7.0});
  const auto repeated = [](const Tensor& src) { return lm::scatter(lm::zeros({2}), 0, tensor({0, 0}), src); };
  CHECK(equal(repeated(s), tensor({7.0, 0.0})));
  CHECK(derivative_is(repeated, s, tensor({{0.0, 1.0}, {0.0, 0.0}})));
  CHECK(derivative_is([](const Tensor& x) { return lm::scatter(x, 0, tensor({0}), 1); }, s,
                      tensor({{0.0, 0.0}, {0.0, 1.0}})));
  CHECK(derivative_is([&](const Tensor& value) { return lm::index_fill(s, 0, tensor({1, 1}), value); }, tensor(2.0),
                      tensor({0.0, 1.0})));
}

TEST_CASE("derivatives accept a source larger than the index, and an empty index") {
  const Tensor s = tensor({3.0, 7.0});
  const auto partial = [](const Tensor& src) { return lm::scatter_add(lm::zeros({2}), 0, tensor({1}), src); };
  CHECK(equal(partial(s), tensor({0.0, 3.0})));
  CHECK(derivative_is(partial, s, tensor({{0.0, 0.0}, {1.0, 0.0}})));
  CHECK(derivative_is([](const Tensor& src) { return lm::scatter(lm::zeros({2}), 0, lm::zeros({0}, lm::int64), src); },
                      s, lm::zeros({2, 2})));
}

TEST_CASE("what where leaves out stays out through a gather and a scatter") {
  const Tensor x = tensor({-1.0, 4.0, 0.0});
  const auto through_gather = [](const Tensor& v) {
    return lm::sum(lm::where(tensor({false, true, true}), lm::gather(lm::sqrt(v), 0, tensor({0, 1, 1})), 0));
  };
  CHECK(derivative_is(through_gather, x, tensor({0.0, 0.5, 0.0})));
  CHECK(second_derivative_is(through_gather, x, lm::diag(tensor({0.0, -0.0625, 0.0}))));
  const auto through_scatter = [](const Tensor& v) {
    const Tensor sums = lm::index_add(lm::zeros({2}), 0, tensor({0, 1, 0}), lm::sqrt(v));
    return lm::sum(lm::where(tensor({false, true}), sums, 0));
  };
  CHECK(derivative_is(through_scatter, x, tensor({0.0, 0.25, 0.0})));
}

TEST_CASE("gather and scatter batch over any of their arguments") {
  const auto gather = [](const Tensor& x, const Tensor& i) { return lm::gather(x, 0, i); };
  const Tensor indices = tensor({{{2, 0}}, {{1, 1}}});
  const Tensor matrices = lm::stack({matrix(), -matrix()}, -1);
  CHECK(equal(lm::vmap(gather, {.in_dims = {none, 0}})(matrix(), indices), tensor({{{5, 2}}, {{3, 4}}})));
  CHECK(equal(lm::vmap(gather, {.in_dims = {-1, none}})(matrices, indices[0]), tensor({{{5, 2}}, {{-5, -2}}})));
  CHECK(equal(lm::vmap(gather, {.in_dims = {-1, 0}})(matrices, indices), tensor({{{5, 2}}, {{-3, -4}}})));
  CHECK(lm::vmap(gather, {.in_dims = {none, 0}})(matrix(), indices[lm::slice(0, 0)]).shape() == lm::Shape{0, 1, 2});

  const auto scatter = [](const Tensor& i, const Tensor& src) { return lm::scatter(tensor({1, 2}), 0, i, src); };
  const Tensor places = tensor({{0, 0}, {1, 0}});
  const Tensor sources = tensor({{5, 6}, {7, 8}});
  CHECK(equal(lm::vmap(scatter)(places, sources), tensor({{6, 2}, {8, 7}})));
  CHECK(equal(lm::vmap(scatter, {.in_dims = {0, none}})(places, sources[0]), tensor({{6, 2}, {6, 5}})));
  CHECK(equal(lm::vmap(scatter, {.in_dims = {none, 1}})(places[0], sources), tensor({{7, 2}, {8, 2}})));
}

TEST_CASE("gather and scatter_add match plain loops for every layout, on several threads too") {
  const std::int64_t columns = GENERATE(1, 2, 3, 5, 900);
  const std::int64_t dim = GENERATE(0, 1);
  const bool whole_rows = GENERATE(false, true);
  const lm::Shape shape{150, columns};
  const Tensor x = scrambled(shape, 1000).to(lm::float64);
  const Tensor index = whole_rows ? lm::expand(scrambled({150, 1}, shape[dim]), shape) : scrambled(shape, shape[dim]);

  const std::vector<double> values = x.to_vector<double>();
  const std::vector<std::int64_t> positions = index.to_vector<std::int64_t>();
  std::vector<double> gathered(values.size());
  std::vector<double> added = values;
  for (std::int64_t i = 0; i < x.numel(); ++i) {
    const std::int64_t at = dim == 0 ? positions[i] * columns + i % columns : i - i % columns + positions[i];
    gathered[i] = values[at];
    added[at] += values[i];
  }

  lm::set_num_threads(3);
  for (const Tensor& table : layouts(x)) {
    for (const Tensor& places : layouts(index)) {
      CHECK(lm::gather(table, dim, places).to_vector<double>() == gathered);
      CHECK(lm::scatter_add(x, dim, places, table).to_vector<double>() == added);
    }
  }
}

TEST_CASE("a long float32 sum into one element is accurate") {
  constexpr std::int64_t count = 300000;
  const Tensor index = lm::zeros({count}, lm::int64);
  const Tensor tenths = tensor(std::vector(count, 0.1F));
  const Tensor table = lm::zeros({2}, lm::float32);
  const Tensor want = tensor({30000.0F, 0.0F});
  const auto added = [](const Tensor& x, const Tensor& i, const Tensor& y) { return lm::index_add(x, 0, i, y); };
  const auto read = lm::grad([](const Tensor& x, const Tensor& i, const Tensor& y) { return lm::sum(x[i] * y); });
  CHECK(equal(added(table, index, tenths), want));
  CHECK(equal(lm::jit(added)(table, index, tenths), want));
  CHECK(equal(read(table, index, tenths), want));
  CHECK(equal(lm::jit(read)(table, index, tenths), want));
}
