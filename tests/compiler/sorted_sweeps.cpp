// Batched gradients of while loops whose examples take different numbers of steps.
#include "transforms/control/sorted_sweeps.hpp"

#include "src/graph/text.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "tests/compiler/stages.hpp"

namespace lamina::detail::compiler {
namespace {

// In no order, and some already below 1, where a loop takes no step.
Tensor starts(std::int64_t count) { return exp(1 + 1.5 * sin(2.4 * arange(static_cast<double>(count)))); }

// One step too many would take the root of a negative number.
Tensor descend(const Tensor& x, const Tensor& rate) {
  const auto step = [&](const Tensor& y) { return stack({y[0] - rate * sqrt(y[0] - 1) - 0.05, sin(y[1] + y[0])}); };
  return sum(while_loop([](const Tensor& y) { return y[0] > 1; }, step, stack({x, -x})));
}

Tensor descend_slowly(const Tensor& x) { return descend(x, tensor(0.2)); }

bool is_sorted_in_chunks(const UnaryFunction& f, const Tensor& x) {
  CHECK(near(jit(f)(x), f(x), 1e-9));
  return to_text(*with_sorted_sweeps(recorded(f, x.shape()))).find("argsort") != std::string::npos;
}

}  // namespace

TEST_CASE("a ragged batch of loop gradients runs in sorted chunks, and each result stays with its example") {
  const UnaryFunction slopes = vmap(grad(descend_slowly));
  CHECK(is_sorted_in_chunks(slopes, starts(256)) == has_compiler(cpu));
  CHECK(is_sorted_in_chunks(slopes, starts(601)) == has_compiler(cpu));
  CHECK_FALSE(is_sorted_in_chunks(slopes, starts(100)));
  const Tensor x = starts(601);
  const Tensor all = jit(slopes)(x);
  for (const int i : {0, 2, 300, 600}) CHECK(near(all[i], grad(descend_slowly)(x[i]), 1e-9));
}

TEST_CASE("sorted chunks serve shared parameters, second derivatives, branches and tables") {
  const Tensor x = starts(260);
  const UnaryFunction by_rate = [&](const Tensor& rate) {
    return vmap([&](const Tensor& own) { return grad([&](const Tensor& r) { return descend(own, r); })(rate); })(x);
  };
  CHECK(is_sorted_in_chunks(by_rate, tensor(0.3)) == has_compiler(cpu));
  CHECK(is_sorted_in_chunks(vmap(grad(grad(descend_slowly))), x) == has_compiler(cpu));

  const UnaryFunction branching = [](const Tensor& own) {
    return cond(own < 9, [&] { return descend_slowly(own); }, [&] { return own * own; });
  };
  CHECK(is_sorted_in_chunks(vmap(grad(branching)), x) == has_compiler(cpu));

  const UnaryFunction filling = [](const Tensor& own) {
    using Carry = std::pair<Tensor, Tensor>;
    const auto step = [&](const Carry& c) {
      const auto& [y, i] = c;
      return Carry{index_put(y, {i + 1}, sin(y[i] + own)), i + 1};
    };
    return sum(while_loop([&](const Carry& c) { return c.second < own; }, step, Carry{zeros({20}), tensor(0)}).first);
  };
  CHECK(is_sorted_in_chunks(vmap(grad(filling)), x) == has_compiler(cpu));
}

TEST_CASE("a compiled ragged batch can be transformed again") {
  const Tensor x = starts(260);
  const UnaryFunction slopes = vmap(grad(descend_slowly));
  const UnaryFunction compiled = jit(slopes);
  CHECK(near(grad([&](const Tensor& y) { return sum(compiled(y)); })(x), vmap(grad(grad(descend_slowly)))(x), 1e-9));
  CHECK(near(vmap(compiled)(stack({x, x / 2})), stack({slopes(x), slopes(x / 2)}), 1e-9));
}

}  // namespace lamina::detail::compiler
