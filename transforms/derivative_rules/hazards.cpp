#include "transforms/derivative_rules/hazards.hpp"

#include <algorithm>

namespace lamina::detail {
namespace {

Hazard hazard_in(const Primitive& primitive) {
  if (applies(primitive, BinaryFn::Mul, BinaryFn::Div)) return Hazard::Slopes;
  if (is_one_of<MatMul, Convolution>(primitive)) return Hazard::Factors;
  const bool moves_or_sums = signature_of(primitive).linearity >= Linearity::Linear ||
                             is_one_of<Unary, Binary, Convert, Reduce, Cumulative, Scatter, Tie, Collective>(primitive);
  return moves_or_sums ? Hazard::None : Hazard::Slopes;
}

}  // namespace

Hazard Hazards::of(Var var) {
  if (found_.empty()) {
    found_.resize(graph_.variables.size(), Hazard::None);
    for (std::size_t i = 0; i < linear_inputs_; ++i) found_[graph_.inputs[i]] = beyond_;
    for (const Node& node : graph_.nodes) {
      Hazard hazard = hazard_in(node.primitive);
      for (const Var input : node.inputs) hazard = std::max(hazard, found_[input]);
      std::fill_n(found_.begin() + node.first_output, node.output_count, hazard);
    }
  }
  return found_[var];
}

}  // namespace lamina::detail
