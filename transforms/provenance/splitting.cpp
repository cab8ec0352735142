#include "transforms/provenance/splitting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <range/v3/view/zip.hpp>

#include "lamina/ops/reduction.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/reduction.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"
#include "transforms/derivative_rules/spectrum.hpp"

namespace lamina::detail {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

// Where x changes with a gap by more than rounding does, as a symmetric function of the values does not.
Tensor changes_with_gap(const Tensor& x, const Tensor& splitting) {
  return !(abs(splitting) <= 256 * epsilon_of(x.dtype()) * abs(as_constant(x)));
}

Dual spoiled(const Dual& x, const std::optional<Tensor>& splitting) {
  if (!x.tangent || !splitting) return x;
  return {x.primal, *x.tangent * where(changes_with_gap(x.primal, *splitting), unknown, filled_like(x.primal, 1))};
}

// Whether the result is linear in the operands that come from a decomposition, and so multiplies none by another.
bool keeps_apart(const Primitive& primitive, const Flags& is_derived) {
  return graphs_in(primitive).empty() && is_linear_in(primitive, is_derived);
}

bool computes_vectors(const Primitive& primitive) {
  if (const auto* op = std::get_if<Eigh>(&primitive)) return op->vectors;
  if (const auto* op = std::get_if<Svd>(&primitive))
    return is_decomposition(*op) && op->vectors != SingularVectors::None;
  return std::ranges::any_of(bodies_of(primitive), [](const Graph* body) {
    return std::ranges::any_of(body->nodes, computes_vectors, &Node::primitive);
  });
}

// `along` holds the operands with their splittings as tangents.
Duals splittings_of_results(const ForwardLayer& layer, const Primitive& primitive, const Duals& along, Duals results) {
  if (signature_of(primitive).effect == Effect::None) return layer.apply(primitive, along);

  // It must not run twice, so every result is taken to change if any operand does.
  Tensor changes;
  for (const Dual& operand : along) {
    if (!operand.tangent) continue;
    const Tensor own = any(changes_with_gap(operand.primal, *operand.tangent));
    changes = changes.defined() ? changes | move_to(own, changes.device()) : own;
  }
  for (Dual& result : results)
    if (result.tangent)
      result.tangent = where(move_to(changes, result.primal.device()), unknown, filled_like(result.primal, 0));
  return results;
}

}  // namespace

FollowedResults apply_and_watch_splitting(const ForwardLayer& layer, const Primitive& primitive, const Inputs& inputs) {
  bool has_splitting = false;
  bool has_vectors = false;
  Flags is_derived;
  for (const Tensor& input : inputs) {
    const Provenance& past = provenance_of(layer, input);
    has_splitting |= past.splitting.has_value();
    has_vectors |= past.has_vectors;
    is_derived.push_back(past.splitting || past.has_vectors);
  }
  has_vectors |= has_splitting && !is_one_of<Eigh, Svd>(primitive) && computes_vectors(primitive);
  const bool loses_term = has_splitting && has_vectors && !keeps_apart(primitive, is_derived);

  Duals operands;
  for (const Tensor& input : inputs)
    operands.push_back(spoiled(layer.unwrap(input), loses_term ? provenance_of(layer, input).splitting : none));
  FollowedResults results{layer.apply(primitive, operands), {}};
  results.provenances.resize(results.duals.size());
  for (auto&& [result, provenance] : ranges::views::zip(results.duals, results.provenances))
    provenance.has_vectors = has_vectors && result.tangent;

  const auto has_tangent = [](const Dual& result) { return result.tangent && is_floating(result.primal.dtype()); };
  if (!has_splitting || loses_term || std::ranges::none_of(results.duals, has_tangent)) return results;
  for (auto&& [operand, input] : ranges::views::zip(operands, inputs))
    operand = {as_constant(operand.primal), provenance_of(layer, input).splitting.value_or(Tensor())};
  const Duals along = splittings_of_results(layer, primitive, operands, results.duals);
  for (auto&& [result, provenance, split] : ranges::views::zip(results.duals, results.provenances, along))
    if (has_tangent(result) && split.tangent) provenance.splitting = *split.tangent;
  return results;
}

Tangent splitting_of_values(const Tensor& values, const Tensor& repeats_zero) {
  const Spectrum spectrum(values);
  // The chain rule's error is about epsilon / gap, so a gap that is small beside its values counts as none.
  const double fraction = std::sqrt(epsilon_of(float64)) + 100 * epsilon_of(values.dtype());
  const Tensor size = abs(spectrum.values());
  const Tensor are_close =
      spectrum.are_equal() | (abs(spectrum.gaps()) <= fraction * maximum(as_row(size), as_column(size)));

  // Whole numbers times a power of 2, so that the steps within a block add up to exactly 0.
  const Tensor marks = square(convert(iota({values.shape().back()}, 0, values.device()), values.dtype()));
  Tensor steps = reduce(Combiner::Sum, where(are_close, as_column(marks) - as_row(marks), 0), {values.ndim()});
  if (repeats_zero.defined()) steps = where(repeats_zero, 1, steps);
  if (const Tensor* known = try_read(steps); known != nullptr && !any(*known != 0).item<bool>()) return {};
  return where(steps == 0, 0, steps * exp2(floor(log2(1 + spectrum.largest()))));
}

TensorList leave_body(const ForwardLayer& layer, TensorList results) {
  // The values may meet the vectors outside: in the results, or in those that a second derivative computes again.
  const auto has_vectors = [&](const Tensor& result) { return provenance_of(layer, result).has_vectors; };
  if (!layer.is_of_higher_order() && std::ranges::none_of(results, has_vectors)) return results;
  for (Tensor& result : results)
    if (const std::optional<Tensor> splitting = provenance_of(layer, result).splitting)
      result = layer.wrap(spoiled(layer.unwrap(result), splitting));
  return results;
}

}  // namespace lamina::detail
