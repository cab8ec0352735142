// Batched gradients of while loops whose examples take different numbers of steps.
#include "transforms/control/sorted_sweeps.hpp"

#include "src/graph/text.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "tests/compiler/stages.hpp"

namespace lamina::detail::compiler {
namespace {

// In no order, and some already below 1, where a loop takes no step. One takes thousands, so the batch is sorted.
Tensor starts(std::int64_t count) {
  return index_put(exp(1 + 1.5 * sin(2.4 * arange(static_cast<double>(count)))), {7}, 1e5);
}

// One step too many would take the root of a negative number.
Tensor descend(const Tensor& x, const Tensor& rate) {
  const auto step = [&](const Tensor& y) { return stack({y[0] - rate * sqrt(y[0] - 1) - 0.05, sin(y[1]) / 2 + y[0]}); };
  return sum(while_loop([](const Tensor& y) { return y[0] > 1; }, step, stack({x, -x})));
}

Tensor descend_slowly(const Tensor& x) { return descend(x, tensor(0.2)); }

// The results must be those of batches that are too small to sort.
bool is_sorted_in_chunks(const UnaryFunction& f, const Tensor& x) {
  const auto compiled = jit(f);
  CHECK(
      near(compiled(x), cat({compiled(x(slice(0, x.size(0) / 2))), compiled(x(slice(x.size(0) / 2, none)))}, 0), 1e-9));
  return to_text(*with_sorted_sweeps(recorded(f, x.shape()))).find("argsort") != std::string::npos;
}

}  // namespace

TEST_CASE("a ragged batch of loop gradients runs in sorted chunks, and each result stays with its example") {
  const UnaryFunction slopes = vmap(grad(descend_slowly));
  CHECK(is_sorted_in_chunks(slopes, starts(256)) == has_compiler(cpu));
  CHECK(is_sorted_in_chunks(slopes, starts(458)) == has_compiler(cpu));
  CHECK_FALSE(is_sorted_in_chunks(slopes, starts(100)));
  const Tensor x = starts(601);
  const auto compiled = jit(slopes);
  const Tensor all = compiled(x);
  for (const int i : {0, 2, 300, 600}) CHECK(near(all[i], grad(descend_slowly)(x[i]), 1e-9));

  const Tensor quick = minimum(x, tensor(3.0));
  CHECK(near(compiled(quick), slopes(quick), 1e-9));
  CHECK(compiled.compilations() == 1);
}

TEST_CASE("sorted chunks serve shared parameters, second derivatives, branches and tables") {
  const Tensor x = starts(260);
  const UnaryFunction by_rate = [](const Tensor& own) {
    return grad([&](const Tensor& rate) { return descend(own, rate); })(tensor(0.2));
  };
  CHECK(is_sorted_in_chunks(vmap(by_rate), x) == has_compiler(cpu));
  CHECK(is_sorted_in_chunks(vmap(grad(grad(descend_slowly))), x) == has_compiler(cpu));

  const UnaryFunction branching = [](const Tensor& own) {
    return cond(own > 2, [&] { return descend_slowly(own); }, [&] { return own * own; });
  };
  CHECK(is_sorted_in_chunks(vmap(grad(branching)), x) == has_compiler(cpu));

  const UnaryFunction filling = [](const Tensor& own) {
    using Carry = std::pair<Tensor, Tensor>;
    const auto step = [&](const Carry& c) {
      const auto& [y, i] = c;
      return Carry{index_put(y, {(i + 1) % 20}, sin(y[i % 20] + own)), i + 1};
    };
    return sum(while_loop([&](const Carry& c) { return c.second < sqrt(own) * 9; }, step, Carry{zeros({20}), tensor(0)})
                   .first);
  };
  CHECK(is_sorted_in_chunks(vmap(grad(filling)), x) == has_compiler(cpu));
}

TEST_CASE("a ragged batch whose bodies hold constants is recorded once") {
  const auto halvings = jit(vmap(grad([](const Tensor& x) {
    return while_loop([](const Tensor& y) { return y > 1; }, [](const Tensor& y) { return y * 0.5; }, x);
  })));
  for (int call = 0; call < 2; ++call) CHECK(near(halvings(tensor({0.5, 3.0})), tensor({1.0, 0.25})));
  CHECK(halvings.compilations() == 1);
}

TEST_CASE("a compiled ragged batch can be transformed again") {
  const Tensor x = starts(260);
  const UnaryFunction compiled = jit(vmap(grad(descend_slowly)));
  const Tensor curvatures = jit(vmap(grad(grad(descend_slowly))))(x);
  CHECK(near(grad([&](const Tensor& y) { return sum(compiled(y)); })(x), curvatures, 1e-9));
  CHECK(near(vmap(compiled)(stack({x, x / 2})), stack({compiled(x), compiled(x / 2)}), 1e-9));
}

}  // namespace lamina::detail::compiler
