// Forward mode: running a function on dual numbers.
#include "transforms/jvp.hpp"

#include "src/dispatch/executor.hpp"
#include "src/dispatch/seed.hpp"
#include "transforms/arguments.hpp"
#include "transforms/forward_layer.hpp"
#include "transforms/provenance/splitting.hpp"

namespace lamina::detail {
namespace {

Duals run_under(const ForwardLayer& layer, const Duals& arguments, ListFunctionRef f) {
  TensorList tracers;
  for (const Dual& argument : arguments) tracers.push_back(layer.wrap(Dual(argument)));
  Duals results;
  for (const Tensor& result : f(tracers)) results.push_back(layer.unwrap(result));
  return results;
}

}  // namespace

Duals run_forward(const char* transform, const Duals& arguments, ListFunctionRef f) {
  const ForwardLayer layer(transform, ForwardLayer::Over::Function);
  return run_under(layer, arguments, f);
}

Duals run_forward_on_body(const char* transform, const Duals& arguments, const Graph& body) {
  const ForwardLayer layer(transform, ForwardLayer::Over::Body);
  return run_under(layer, arguments, [&](const TensorList& x) { return leave_body(layer, run(body, x)); });
}

ValuesAndTangents run_forward_with_aux(const char* transform, const Duals& arguments, FlatFunction f) {
  std::size_t count = 0;
  Duals duals = run_forward(transform, arguments, [&](const TensorList& tracers) {
    FlatResult result = call_user(transform, f, tracers);
    count = result.values.size();
    result.values.append(result.aux);
    return std::move(result.values);
  });
  ValuesAndTangents out;
  for (std::size_t i = 0; i < duals.size(); ++i) {
    if (i < count) out.tangents.push_back(duals[i].tangent_or_zeros());
    (i < count ? out.result.values : out.result.aux).push_back(std::move(duals[i].primal));
  }
  return out;
}

ValuesAndTangents flat_jvp(const char* transform, FlatFunction f, const TensorList& primals,
                           const TensorList& tangents) {
  require_differentiable(transform, primals);
  const ErrorContext context(transform);
  require_like(transform, "tangent", tangents, "primal", types_of(primals));
  Duals arguments;
  for (std::size_t i = 0; i < primals.size(); ++i)
    arguments.push_back({primals[i], deferred_seed(tangents[i], primals)});
  return run_forward_with_aux(transform, arguments, f);
}

}  // namespace lamina::detail
