// The rules of the primitives whose derivatives are the user's to say.
#include <algorithm>

#include "src/core/fail.hpp"
#include "src/dispatch/control.hpp"
#include "transforms/jvp.hpp"
#include "transforms/taylor/rules.hpp"
#include "transforms/taylor/taylor_layer.hpp"

namespace lamina::detail {

// y' = jvp(x, x'), on series of one order less. The user's closures do not outlive their call, so nothing here is lazy:
// a rule that binds its primitive again recurses, down to order 0.
SeriesList integrate_jvp_rule(const Primitive& primitive, const SeriesList& operands, std::size_t order) {
  SeriesList arguments;
  SeriesLayouts inputs;
  for (const Series& x : operands) {
    inputs.push_back({x.varies() ? 1U : 0U, x.mask.defined()});
    arguments.push_back(truncated(x, order - 1));
    if (x.varies()) arguments.push_back(derivative_of(x));
    if (x.mask.defined()) arguments.push_back({{x.mask}});
  }

  const ScopedValue counted_by_forward_layer(tracing.pending_derivatives, tracing.pending_derivatives - 1);
  SeriesLayouts outputs;
  const SeriesList jvp = run_taylor(order - 1, arguments, [&](const TensorList& packed) {
    const SeriesList duals = to_first_order(unpack_series(packed, inputs), [&](const Duals& x) {
      return run_forward(taylor_name, x, [&](const TensorList& tracers) { return bind_all(primitive, tracers); });
    });
    outputs = layouts_of(duals);
    return pack_series(duals, outputs);
  });

  SeriesList results;
  const Series* next = jvp.data();
  for (const SeriesLayout& layout : outputs) {
    Series& y = results.emplace_back(Series{{next++->value()}});
    if (layout.degree == 0) continue;
    for (const Tensor& term : next++->terms) y.terms.push_back(*over_count(term, y.terms.size()));
    if (layout.has_mask) y.mask = next++->value();
  }
  return results;
}

// With an inverse A, A_0 y_k is b_k less term k of A times the earlier terms of y.
SeriesList series_rule(const LinearCall& op, const SeriesList& operands, std::size_t order) {
  const Graph& forward = forward_graph(op);
  const auto [linear, known] = parts_of(operands, op.backward->outputs.size());
  const bool map_varies = std::ranges::any_of(known, &Series::varies);
  if (map_varies && !op.inverse)
    return run_taylor(order, operands, [&](const TensorList& x) { return run(forward, x); });

  auto y = list_of<SeriesList>(bind_all(op, values_of(operands)), [](const Tensor& value) { return Series{{value}}; });
  for (std::size_t k = 1; k <= order; ++k) {
    SeriesList products;
    if (map_varies) {
      const auto map = list_of<SeriesList>(known, [&](const Series& x) { return truncated(x, k); });
      products = run_taylor(k, chain(y, map), [&](const TensorList& x) { return run(*op.inverse, x); });
    }
    TensorList inputs = copies_of(values_of(operands));
    for (std::size_t i = 0; i < linear.size(); ++i)
      inputs[i] = (linear[i].term(k) - (map_varies ? products[i].term(k) : Tangent())).or_zeros(type_of(inputs[i]));
    for (std::size_t i = 0; const Tensor& term : bind_all(op, inputs)) y[i++].append(term);
  }
  return y;
}

}  // namespace lamina::detail
