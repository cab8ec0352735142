// Taylor mode: running a function on truncated power series.
#include "lamina/transforms/taylor.hpp"

#include "src/core/dtypes.hpp"
#include "src/dispatch/seed.hpp"
#include "src/graph/identity.hpp"
#include "transforms/arguments.hpp"
#include "transforms/taylor/taylor_layer.hpp"

namespace lamina::detail {

ValuesAndSeries flat_taylor(FlatFunction f, const TensorList& x, const std::vector<TensorList>& series) {
  require_differentiable(taylor_name, x);
  const ErrorContext context(taylor_name);
  const std::size_t order = series.size();
  auto arguments = list_of<SeriesList>(x, [](const Tensor& value) { return Series{{value}}; });
  for (std::size_t k = 0; k < order; ++k) {
    require_like(taylor_name, text("coefficient series[{}]", k), series[k], "value in x", types_of(x));
    for (std::size_t i = 0; const Tensor& term : series[k]) {
      const bool is_zero = !is_floating(term.dtype()) || repeated_number(term) == 0;
      arguments[i++].append(is_zero ? Tensor() : deferred_seed(term, x));
    }
  }

  const ScopedValue all_orders(tracing.pending_derivatives, tracing.pending_derivatives + static_cast<int>(order));
  std::size_t count = 0;
  const SeriesList results = run_taylor(order, arguments, [&](const TensorList& tracers) {
    const FlatResult result = call_user(taylor_name, f, tracers);
    count = result.values.size();
    return chain(result.values, result.aux);
  });

  const TensorList values = copies_of(values_of(results));
  ValuesAndSeries out{{part_of(values, 0, count), part_of(values, count)}, std::vector<TensorList>(order)};
  for (std::size_t k = 0; k < order; ++k)
    for (std::size_t i = 0; i < count; ++i) out.series[k].push_back(results[i].term_or_zeros(k + 1));
  return out;
}

}  // namespace lamina::detail
