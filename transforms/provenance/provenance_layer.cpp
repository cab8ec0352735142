#include "transforms/provenance/provenance_layer.hpp"

#include <algorithm>
#include <range/v3/view/zip.hpp>

#include "src/dispatch/recorder.hpp"
#include "transforms/control/call.hpp"
#include "transforms/provenance/fixed_basis.hpp"
#include "transforms/provenance/roots.hpp"
#include "transforms/provenance/spectral.hpp"
#include "transforms/provenance/splitting.hpp"

namespace lamina::detail {
namespace {

// Functions of the values are small, so their history may be long.
constexpr int longest_function_of_values = 256;

TensorList operands_to_keep(const ForwardLayer& layer, const Inputs& inputs, bool starts_afresh) {
  TensorList operands;
  for (const Tensor& input : inputs) {
    const Provenance& past = provenance_of(layer, input);
    const bool is_of_values = past.spectral && past.spectral->kind == Spectral::Kind::Values;
    const int longest = is_of_values ? longest_function_of_values : longest_history / (starts_afresh ? 2 : 1);
    operands.push_back(past.depth < longest ? input : without_history(layer, input));
  }
  return operands;
}

// dot(x, y) of two multiples of roots, or of two functions of the values, is followed as the sum that it is.
bool is_inner_product_of_parts(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands) {
  const auto is_elementwise_part = [&](const Tensor& operand) {
    const Provenance& past = provenance_of(layer, operand);
    return past.is_multiple_of_root || (past.spectral && past.spectral->kind != Spectral::Kind::Vectors);
  };
  return is_inner_product(primitive, operands) && std::ranges::all_of(operands, is_elementwise_part);
}

// Notes what made a result, if it is still a part. Gives its smooth spelling instead, if it is a whole.
Tensor follow(const ForwardLayer& layer, const Primitive& primitive, TensorList operands, const Dual& result,
              Provenance& provenance) {
  if (is_inner_product_of_parts(layer, primitive, operands)) return inner_product_as_sum(operands);
  const auto past_of = [&](const Tensor& x) -> const Provenance& { return provenance_of(layer, x); };
  const auto by_chain_rule = [&] { return wrap_with(layer, Dual(result), Provenance(provenance)); };
  if (Tensor power = even_power_of_root(past_of, primitive, operands, by_chain_rule); power.defined()) return power;

  const SpectralStep step = spectral_step(layer, primitive, operands, result.primal.shape());
  if (step.is_whole) {
    if (Tensor whole = whole_in_fixed_basis(layer, primitive, operands); whole.defined()) return whole;
    provenance.splitting = none;
  }
  provenance.spectral = step.part;
  const auto is_multiple = [&](const Tensor& operand) { return provenance_of(layer, operand).is_multiple_of_root; };
  provenance.is_multiple_of_root =
      result.tangent && makes_multiple_of_root(primitive, list_of<Flags>(operands, is_multiple));
  if (provenance.spectral || provenance.is_multiple_of_root) {
    for (const Tensor& operand : operands)
      provenance.depth = std::max(provenance.depth, provenance_of(layer, operand).depth + 1);
    provenance.primitive = primitive;
    provenance.operands = std::move(operands);
  }
  return {};
}

// An Fma has the derivative and the provenance of a b + c.
Tensor follow_product_and_sum(const ForwardLayer& layer, const Inputs& inputs) {
  const auto primal = [&](std::size_t i) -> Tensor { return layer.unwrap(inputs[i]).primal; };
  const Tensor sum = inputs[0] * inputs[1] + inputs[2];
  return layer.wrap({bind(Fma{}, primal(0), primal(1), primal(2)), layer.unwrap(sum).tangent},
                    layer.provenance_ptr(sum));
}

// A probe leaves a part what it was. The tangent of a part may be NaN where that of the whole is not.
Tensor follow_probe(const ForwardLayer& layer, const Probe& probe, const Tensor& part) {
  const Dual& x = layer.unwrap(part);
  return layer.wrap({bind(probe, x.primal), x.tangent && !probe.is_on_result ? bind(probe, *x.tangent) : x.tangent},
                    layer.provenance_ptr(part));
}

// Whether, under one derivative, a result of the body is still made of the values or the vectors of a decomposition.
// That includes a whole that takes an operand to be a broadcast, which shows only in its values.
bool leaves_spectral_part(const Graph& body, const Flags& perturbed) {
  const ScopedValue first_order(tracing.pending_derivatives, 0);
  bool leaves = false;
  record("jvp", input_types(body), [&](TensorList arguments) {
    const ProvenanceLayer layer("jvp", ForwardLayer::Over::Function);
    for (auto&& [x, has_tangent] : ranges::views::zip(arguments, perturbed))
      if (has_tangent) x = layer.wrap({x, x});
    leaves = std::ranges::any_of(run(body, arguments), [&](const Tensor& result) {
      const Provenance& past = provenance_of(layer, result);
      return past.spectral || past.splitting || past.has_vectors;
    });
    return TensorList();
  });
  return leaves;
}

}  // namespace

TensorList ProvenanceLayer::process_parts(const Primitive& primitive, const Inputs& inputs) const {
  if (is_one_of<Fma>(primitive)) return {follow_product_and_sum(*this, inputs)};
  if (const auto* probe = std::get_if<Probe>(&primitive)) return {follow_probe(*this, *probe, inputs[0])};
  auto [results, provenances] = apply_and_watch_splitting(*this, primitive, inputs);
  if (decomposes(primitive)) {
    start_spectral(*this, primitive, inputs[0], results, provenances);
  } else if (results.size() == 1) {
    const Tensor smooth =
        follow(*this, primitive, operands_to_keep(*this, inputs, takes_root(primitive)), results[0], provenances[0]);
    if (smooth.defined()) return {wrap({results[0].primal, unwrap(smooth).tangent}, provenance_ptr(smooth))};
  }
  TensorList tensors;
  for (auto&& [result, provenance] : ranges::views::zip(results, provenances))
    tensors.push_back(wrap_with(*this, std::move(result), std::move(provenance)));
  return tensors;
}

// A smooth whole may have parts on both sides of the call, and then the layer must see the primitives that make them.
// A whole of higher order is a series whose length depends on which layer makes it, so no cached call can hold one.
GraphPtr ProvenanceLayer::inlined(const ClosedCall& call, const Inputs& inputs) const {
  if (has_provenance(inputs)) return call.body;
  const Flags perturbed = which_are_owned(inputs);
  return *outcome_of(call, {Derivation::Rule::ExposeParts, perturbed}, [&] {
    const bool has_open_whole = any_primitive(*call.body, &decomposes) &&
                                (tracing.pending_derivatives > 1 || leaves_spectral_part(*call.body, perturbed));
    return has_open_whole ? call.body : expose_roots(*call.body);
  });
}

}  // namespace lamina::detail
