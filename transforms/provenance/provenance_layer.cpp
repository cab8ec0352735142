#include "transforms/provenance/provenance_layer.hpp"

#include <algorithm>
#include <range/v3/view/zip.hpp>

#include "src/dispatch/runner.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/control/call.hpp"
#include "transforms/provenance/fixed_basis.hpp"
#include "transforms/provenance/roots.hpp"
#include "transforms/provenance/spectral.hpp"
#include "transforms/provenance/splitting.hpp"

namespace lamina::detail {
namespace {

// A history keeps its tensors alive, and is walked by recursion, so it is cut at these lengths. Functions of the values
// are small and may be long. A new root starts afresh if its operand has used half the length.
constexpr int longest_history = 32;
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
Tensor inner_product_as_sum(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands) {
  const auto is_elementwise_part = [&](const Tensor& operand) {
    const Provenance& past = provenance_of(layer, operand);
    return past.is_multiple_of_root || (past.spectral && past.spectral->kind != Spectral::Kind::Vectors);
  };
  if (!is_one_of<MatMul>(primitive) || rows_of(operands[0].shape()) != 1 || columns_of(operands[1].shape()) != 1 ||
      !std::ranges::all_of(operands, is_elementwise_part))
    return {};
  return as_column(reduce(Combiner::Sum, operands[0] * matrix_transpose(operands[1]), {operands[0].ndim() - 1}));
}

// Notes what made a result, if it is still a part. Gives its smooth spelling instead, if it is a whole.
Tensor follow(const ForwardLayer& layer, const Primitive& primitive, TensorList operands, const Dual& result,
              Provenance& provenance) {
  if (Tensor sum = inner_product_as_sum(layer, primitive, operands); sum.defined()) return sum;
  const auto by_chain_rule = [&] { return wrap_with(layer, Dual(result), Provenance(provenance)); };
  if (Tensor power = even_power_of_root(layer, primitive, operands, by_chain_rule); power.defined()) return power;

  const SpectralStep step = spectral_step(layer, primitive, operands, result.primal.shape());
  if (step.is_whole) {
    if (Tensor whole = whole_in_fixed_basis(layer, primitive, operands); whole.defined()) return whole;
    provenance.splitting = none;
  }
  provenance.spectral = step.part;
  provenance.is_multiple_of_root = result.tangent && makes_multiple_of_root(layer, primitive, operands);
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

TensorList process_with_provenance(const ForwardLayer& layer, const Primitive& primitive, const Inputs& inputs) {
  if (is_one_of<Fma>(primitive)) return {follow_product_and_sum(layer, inputs)};
  auto [results, provenances] = apply_and_watch_splitting(layer, primitive, inputs);
  if (std::visit([](const auto& op) { return is_decomposition(op); }, primitive)) {
    start_spectral(layer, primitive, inputs[0], results, provenances);
  } else if (results.size() == 1) {
    const Tensor smooth =
        follow(layer, primitive, operands_to_keep(layer, inputs, takes_root(primitive)), results[0], provenances[0]);
    if (smooth.defined())
      return {layer.wrap({results[0].primal, layer.unwrap(smooth).tangent}, layer.provenance_ptr(smooth))};
  }
  TensorList tensors;
  for (auto&& [result, provenance] : ranges::views::zip(results, provenances))
    tensors.push_back(wrap_with(layer, std::move(result), std::move(provenance)));
  return tensors;
}

}  // namespace

TensorList ProvenanceLayer::process_parts(const Primitive& primitive, const Inputs& inputs) const {
  const auto* call = std::get_if<CompiledCall>(&primitive);
  if (call == nullptr) return process_with_provenance(*this, primitive, inputs);

  // A smooth whole may have parts on both sides of the call, so the layer must see the primitives that make them.
  if (has_provenance(inputs)) return (*call->runner)(inputs);
  if (const GraphPtr exposed = with_parts_exposed(*call)) return run(*exposed, inputs);
  Duals operands;
  for (const Tensor& input : inputs) operands.push_back(unwrap(input));
  TensorList results;
  for (Dual& result : apply(primitive, operands)) results.push_back(wrap(std::move(result)));
  return results;
}

}  // namespace lamina::detail
