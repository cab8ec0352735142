// Forward mode: running a function on dual numbers.
#include "transforms/jvp.hpp"

#include "src/dispatch/anchors.hpp"
#include "src/dispatch/bind.hpp"
#include "transforms/arguments.hpp"
#include "transforms/mask_layer.hpp"
#include "transforms/provenance/provenance_layer.hpp"
#include "transforms/provenance/splitting.hpp"

namespace lamina::detail {
namespace {

Duals run_under(const ForwardLayer& layer, const Duals& arguments, ListFunctionRef f) {
  const auto tracers = list_of<TensorList>(arguments, [&](const Dual& x) { return layer.wrap(Dual(x)); });
  const Anchors anchors(tracers);
  return list_of<Duals>(f(tracers), [&](const Tensor& result) -> Dual { return layer.unwrap(result); });
}

}  // namespace

Duals run_forward(const char* transform, const Duals& arguments, ListFunctionRef f) {
  const ProvenanceLayer layer(transform, ForwardLayer::Over::Function);
  return run_under(layer, arguments, f);
}

Duals run_forward_on_body(const char* transform, const Duals& arguments, const Graph& body) {
  const ProvenanceLayer layer(transform, ForwardLayer::Over::Body);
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

TensorList run_with_masks(const char* transform, std::span<const Masked> tangents, ListFunctionRef f) {
  const MaskLayer layer(transform);
  const auto tracers = list_of<TensorList>(tangents, [&](const Masked& tangent) { return layer.wrap(tangent); });
  return list_of<TensorList>(f(tracers), [&](const Tensor& result) { return layer.dense(result); });
}

ValuesAndTangents masked_jvp(const char* transform, FlatFunction f, const TensorList& primals,
                             std::span<const Masked> tangents) {
  std::size_t count = 0;
  const TensorList all = run_with_masks(transform, tangents, [&](const TensorList& tracers) {
    const ValuesAndTangents out = run_forward_with_aux(transform, duals_of(primals, tracers), f);
    count = out.tangents.size();
    return chain(out.tangents, out.result.values, out.result.aux);
  });
  return {{part_of(all, count, 2 * count), part_of(all, 2 * count)}, part_of(all, 0, count)};
}

std::vector<Masked> unmasked_seeds(const TensorList& seeds, const TensorList& point) {
  return list_of<std::vector<Masked>>(seeds, [&](const Tensor& seed) { return Masked{deferred_seed(seed, point)}; });
}

ValuesAndTangents flat_jvp(const char* transform, FlatFunction f, const TensorList& primals,
                           const TensorList& tangents) {
  require_differentiable(transform, primals);
  const ErrorContext context(transform);
  require_like(transform, "tangent", tangents, "primal", types_of(primals));
  return masked_jvp(transform, f, primals, unmasked_seeds(tangents, primals));
}

}  // namespace lamina::detail
