#include "transforms/control/induction.hpp"

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "src/core/dense.hpp"
#include "src/graph/dataflow.hpp"
#include "src/graph/updates.hpp"

namespace lamina::detail {
namespace {

using compiler::Affine;

// So that no sum or product of two facts overflows.
constexpr double max_magnitude = 1 << 30;

bool is_countable(const TensorType& type) {
  return numel_of(type.shape) == 1 && (type.dtype == int64 || type.dtype == boolean);
}

Induction of_constant(const Tensor& constant) {
  if (!constant.defined() || !is_countable(type_of(constant)) || constant.device() != cpu) return none;
  const Dense& number = dense(constant);
  if (constant.dtype() == boolean) return Affine{*number.elements<bool>() ? 1 : 0};
  const std::int64_t value = *number.elements<std::int64_t>();
  return std::abs(static_cast<double>(value)) <= max_magnitude ? Induction(Affine{value}) : none;
}

// The constant that each step adds to a carry.
Induction increment_of(const Graph& body, std::size_t carry) {
  const Node* sum = producer_of(body, body.outputs[carry]);
  if (sum == nullptr || !applies(sum->primitive, BinaryFn::Add) || sum->inputs[0] != body.inputs[carry] ||
      body.type(sum->first_output).dtype != int64)
    return none;
  return of_constant(body.variables[sum->inputs[1]].constant);
}

// Exchanges a scan's step for the position along a new first dim, or the reverse. `shift` moves the other dims.
Affine exchanged(const Affine& value, const Scan& op, compiler::Axis from, compiler::Axis to, std::int64_t shift) {
  Affine result{value.constant};
  for (const auto [axis, factor] : value.terms) {
    if (axis != from) result.add(Affine::of(axis < 0 ? axis + shift : axis), factor);
    else result.add(op.reverse ? Affine{op.length - 1}.add(Affine::of(to), -1) : Affine::of(to), factor);
  }
  return result;
}

}  // namespace

Inductions::Inductions(const Graph& graph, const std::vector<Induction>& inputs, IntList lengths)
    : lengths_(std::move(lengths)) {
  for (const Variable& variable : graph.variables) facts_.push_back(of_constant(variable.constant));
  for (const auto& [input, fact] : ranges::views::zip(graph.inputs, inputs))
    facts_[input] = fact && numel_of(graph.type(input).shape) == 1 ? unless_huge(*fact) : fact;
  for (const Node& node : graph.nodes) {
    if (is_one_of<Scan>(node.primitive)) {
      add_outputs(node);
      continue;
    }
    if (node.output_count != 1 || !is_countable(graph.type(node.first_output))) continue;
    const bool is_logical = graph.type(node.first_output).dtype == boolean;
    if (is_logical && is_one_of<Binary>(node.primitive) && !applies(node.primitive, BinaryFn::And)) continue;
    if (const Induction fact = of_node(node)) facts_[node.first_output] = unless_huge(*fact);
  }
}

Inductions Inductions::in_body_of(const Node& scan) const {
  const auto& op = std::get<Scan>(scan.primitive);
  LoopOperands inputs = grouped(op, facts_at(facts_, scan.inputs));
  for (auto&& [carry, fact] : ranges::views::enumerate(inputs.carries)) {
    const Induction increment = increment_of(*op.body, carry);
    if (fact && increment) fact->add(Affine::of(std::ssize(lengths_)), increment->constant);
    else fact = none;
  }
  for (Induction& fact : inputs.sequences)
    if (fact) fact = exchanged(*fact, op, -1, std::ssize(lengths_), 1);
  return {*op.body, inputs.all(), joined(lengths_, IntList{op.length})};
}

void Inductions::add_outputs(const Node& scan) {
  const auto& op = std::get<Scan>(scan.primitive);
  const Inductions body = in_body_of(scan);
  for (std::size_t k = op.carries; k < scan.output_count && op.length > 1; ++k)
    if (const Induction& row = body[op.body->outputs[k]])
      facts_[scan.first_output + k] = exchanged(*row, op, std::ssize(lengths_), -1, -1);
}

bool Inductions::is_within(Var var, std::int64_t size) const {
  const Induction& fact = facts_[var];
  return fact && range_of(*fact).least >= 0 && range_of(*fact).most < static_cast<double>(size);
}

bool Inductions::is_passing_check(const Node& node) const {
  return is_one_of<Check>(node.primitive) && facts_[node.inputs[0]] == Affine{1};
}

Inductions::Range Inductions::range_of(const Affine& value) const {
  Range range{static_cast<double>(value.constant), static_cast<double>(value.constant)};
  for (const auto [axis, factor] : value.terms)
    (factor < 0 ? range.least : range.most) +=
        static_cast<double>(factor) * static_cast<double>(std::max<std::int64_t>(lengths_[axis] - 1, 1));
  return range;
}

Induction Inductions::unless_huge(Affine value) const {
  const auto [least, most] = range_of(value);
  return std::max(-least, most) <= max_magnitude ? Induction(std::move(value)) : none;
}

Induction Inductions::of_comparison(Comparison comparison, Affine difference) const {
  if (comparison == Comparison::Le) --difference.constant;
  const auto [least, most] = range_of(difference);
  if (comparison == Comparison::Lt || comparison == Comparison::Le)
    return most < 0 || least >= 0 ? Induction(Affine{most < 0 ? 1 : 0}) : none;
  return most < 0 || least > 0 ? Induction(Affine{comparison == Comparison::Ne ? 1 : 0}) : none;
}

Induction Inductions::of_node(const Node& node) const {
  using enum BinaryFn;
  const std::vector<Induction> operands = facts_at(facts_, node.inputs);
  if (is_one_of<Reshape, Broadcast, StopGradient>(node.primitive)) return operands[0];
  if (operands.size() < 2) return none;
  const Induction& first = operands[0];
  const Induction& second = operands[1];
  if (is_one_of<Select>(node.primitive) && first) return operands[first->constant != 0 ? 1 : 2];
  if (!first || !second) return none;
  if (const auto* op = std::get_if<Compare>(&node.primitive))
    return of_comparison(op->fn, Affine(*first).add(*second, -1));
  if (applies(node.primitive, Add, Sub)) return Affine(*first).add(*second, applies(node.primitive, Add) ? 1 : -1);
  if (applies(node.primitive, And) && first->is_constant() && second->is_constant())
    return Affine{first->constant & second->constant};
  if (!applies(node.primitive, Mul)) return none;
  if (first->is_constant()) return Affine().add(*second, first->constant);
  return second->is_constant() ? Induction(Affine().add(*first, second->constant)) : none;
}

}  // namespace lamina::detail
