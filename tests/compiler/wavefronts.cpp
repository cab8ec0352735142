// Nested scans that fill tables: which of them run as wavefronts, and that their results stay the same.
#include "transforms/control/wavefronts.hpp"

#include <random>

#include "src/dispatch/bind.hpp"
#include "src/graph/text.hpp"
#include "tests/compiler/stages.hpp"

namespace lamina::detail::compiler {
namespace {

using Cell = std::function<Tensor(const Tensor& table, const Tensor& i, const Tensor& j)>;

Tensor ripples(const Shape& shape) { return reshape(sin(1.3 * arange(static_cast<double>(numel_of(shape)))), shape); }

Tensor filled_by(const Tensor& start, const Shape& steps, const Cell& cell, bool up = false, bool left = false) {
  const auto row = [&](const Tensor& rows, const Tensor& i) {
    const auto step = [&](const Tensor& table, const Tensor& j) { return std::pair{cell(table, i, j), std::tuple{}}; };
    return scan(step, rows, steps[1], {.reverse = left});
  };
  return scan(row, start, steps[0], {.reverse = up}).first;
}

// How many nests of a function are skewed. On the same kernels, the skewed graph must give the very same bits.
std::size_t skewed_nests(const UnaryFunction& f, const Tensor& x) {
  const GraphPtr graph = recorded(f, x.shape());
  const GraphPtr skewed = with_wavefronts(graph);
  const Tensor want = run(*graph, Inputs::of(x))[0];
  CHECK(equal(run(*skewed, Inputs::of(x))[0], want));
  CHECK(near(jit(f)(x), want, 1e-10));
  return std::ranges::count_if(skewed->nodes, [&](const Node& node) {
    const auto* op = std::get_if<Scan>(&node.primitive);
    return op != nullptr && op->body->depth == 1 && to_text(*op->body).find("int64[8]") != std::string::npos;
  });
}

}  // namespace

TEST_CASE("a table that is filled from its neighbours runs as a wavefront, and so does its gradient") {
  const Tensor x = ripples({12, 21});
  const UnaryFunction warping = [](const Tensor& costs) {
    return filled_by(full({13, 22}, 3.0), costs.shape(), [&](auto& r, auto& i, auto& j) {
      return index_put(r, {i + 1, j + 1}, costs(i, j) - logsumexp(-stack({r(i, j), r(i, j + 1), r(i + 1, j)}), 0));
    })(-1, -1);
  };
  CHECK(skewed_nests(warping, x) == 1);
  CHECK(skewed_nests(grad(warping), x) == 2);
  CHECK(near(grad(jit(warping))(x), grad(warping)(x)));
  CHECK(near(compile(grad(warping), x)(x)[0], grad(warping)(x)));

  const UnaryFunction in_time = [](const Tensor& line) {
    return filled_by(line, {9, 38},
                     [](auto& u, auto&, auto& j) { return index_put(u, {j + 1}, sin(u[j] + u[j + 2])); });
  };
  CHECK(skewed_nests(in_time, ripples({40})) == 1);
}

TEST_CASE("a wavefront keeps the order of reads and writes at any offsets, in either direction") {
  const Tensor x = ripples({15, 44});
  std::size_t skewed = 0;
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    INFO(seed);
    std::minstd_rand draw(7919 * seed);
    std::array<int, 8> by{};
    for (int& offset : by) offset = static_cast<int>(draw() % 4);
    const Cell cell = [&](const Tensor& r, const Tensor& i, const Tensor& j) {
      const Tensor value = sin(r(i + by[0], j + by[1]) - 2 * r(i + by[2], j + by[3]));
      return index_put(index_put(r, {i + by[4], j + by[5]}, value), {i + by[6], j + by[7]}, value / 2, seed % 3 == 0);
    };
    skewed +=
        skewed_nests([&](const Tensor& y) { return filled_by(y, {11, 41}, cell, seed % 2 == 0, seed % 4 < 2); }, x);
  }
  CHECK(skewed >= 9);
}

TEST_CASE("the rows of a wavefront have their own carries, sequences and outputs") {
  const bool reverse = GENERATE(false, true);
  const UnaryFunction f = [&](const Tensor& x) {
    const auto row = [&](const std::vector<Tensor>& outer, const Tensor& gains) {
      const Tensor& i = outer[1];
      const auto cell = [&](const std::vector<Tensor>& c, const std::vector<Tensor>& given) {
        const Tensor& j = c[1];
        const Tensor value = tanh(c[0](i, j + 1) * given[0] + c[2] * given[1]);
        return std::pair{std::vector{index_put(c[0], {i + 1, j + 1}, value), j + 1, value},
                         std::vector{stack({value, given[0]}), 3 * j - i}};
      };
      const auto [last, cells] =
          scan(cell, std::vector{outer[0], tensor(0), cos(i * 1.0)}, std::vector{gains, x[0]}, {.reverse = reverse});
      return std::pair{std::vector{last[0], i + 1, outer[2] / 2 + last[2]}, cells};
    };
    const auto [last, cells] = scan(row, std::vector{ones({11, 20}), tensor(0), x(0, 0)}, x, {.reverse = reverse});
    return cat({flatten(last[0]), flatten(last[2]), flatten(cells[0]), flatten(cells[1]) * 1.0});
  };
  CHECK(skewed_nests(f, ripples({10, 19})) == 1);
}

TEST_CASE("rows that need the whole row before, or whose indices are unknown, stay in order") {
  const Tensor x = ripples({11, 21});
  const auto nest_of = [](const Cell& cell) -> UnaryFunction {
    return [cell](const Tensor& y) { return filled_by(y, {10, 20}, cell); };
  };
  const std::vector<Cell> cells{
      [](auto& r, auto& i, auto& j) { return index_put(r, {i + 1, j}, r(i, 20 - j) + r(i + 1, j)); },
      [](auto& r, auto& i, auto& j) { return index_put(r, {i + 1, j}, r(i, j - 1) + 1); },  // It wraps round.
      [](auto& r, auto& i, auto& j) { return index_put(r, {i + 1, j}, r(i, j + (r(i, j) > 0))); },
      [](auto& r, auto&, auto&) { return index_put(r, {0, 0}, cos(r(0, 0))); }};
  for (const Cell& cell : cells) CHECK(skewed_nests(nest_of(cell), x) == 0);

  const UnaryFunction chained = [](const Tensor& y) {
    const auto row = [](const std::vector<Tensor>& outer, const Tensor& i) {
      const auto cell = [&](const std::vector<Tensor>& c, const Tensor& j) {
        return std::pair{std::vector{index_put(c[0], {i + 1, j}, c[1]), sin(c[1] + c[0](i, j))}, std::tuple{}};
      };
      return scan(cell, outer, 20);
    };
    return scan(row, std::vector{y, y(0, 0)}, 10).first[0];
  };
  CHECK(skewed_nests(chained, x) == 0);
  const UnaryFunction beyond = nest_of([](auto& r, auto& i, auto& j) { return index_put(r, {i + 1, j + 2}, r(i, j)); });
  CHECK(throws<IndexError>([&] { jit(beyond)(x); }, "index 21 is out of range"));
}

}  // namespace lamina::detail::compiler
