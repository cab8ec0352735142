#include "transforms/absorbing_zeros.hpp"

#include <optional>
#include <range/v3/view/enumerate.hpp>

#include "src/dispatch/watch.hpp"
#include "src/graph/simplify.hpp"
#include "transforms/derivative_rules/masked.hpp"

namespace lamina::detail {
namespace {

// Copies a graph, with a select after each product that has constant zeros.
class ZeroAbsorber {
 public:
  explicit ZeroAbsorber(const Graph& source) : source_(source), graph_(source), facts_(source.variables.size()) {
    graph_.nodes.clear();
    for (const auto& [var, variable] : ranges::views::enumerate(source.variables))
      facts_[var] = {static_cast<Var>(var), variable.constant.defined() ? &variable.constant : nullptr};
    for (const Node& node : source.nodes) copy(node);
    for (Var& output : graph_.outputs) output = facts_[output].value;
  }

  Graph graph() const { return with_outputs(graph_, graph_.outputs); }

 private:
  // Of a variable of the source, in terms of those of the copy.
  struct Facts {
    Var value = 0;
    const Tensor* constant = nullptr;  // The one whose elements it holds, until that has been searched for zeros.
    bool is_lazy = false;              // It is computed from constants alone, so it may have zeros anywhere.
    std::optional<Var> mask{};         // False at its constant zeros.
    bool is_product = false;
    Var unselected = 0;  // Of a product with a mask: its value where that is true.
  };

  Var add(const Primitive& primitive, Node::Operands operands) {
    return graph_.add_node(primitive, std::move(operands)).first_output;
  }
  Var zeros_like(Var var) { return graph_.add_variable(graph_.type(var), filled(graph_.type(var), 0)); }

  std::optional<Var> mask_of(Facts& factor) {
    if (const Tensor* constant = std::exchange(factor.constant, nullptr);
        (factor.is_lazy && !factor.mask) || (constant != nullptr && !is_known_true(convert(*constant, boolean))))
      factor.mask = add(Compare{Comparison::Ne}, {factor.value, zeros_like(factor.value)});
    return factor.mask;
  }

  // The mask of an arithmetic result, which takes over from its operands' selects.
  std::optional<Var> absorb(const Node& node, Node::Operands& operands) {
    if (operands.empty() || !is_floating(graph_.type(operands[0]).dtype)) return none;
    const bool multiplies = applies(node.primitive, BinaryFn::Mul);
    const bool scales = applies(node.primitive, BinaryFn::Div) || applies(node.primitive, UnaryFn::Neg);
    if (!multiplies && !(scales && facts_[node.inputs[0]].is_product)) return none;

    std::optional<Var> mask;
    for (std::size_t i = 0; i < (multiplies ? 2 : 1); ++i) {
      Facts& factor = facts_[node.inputs[i]];
      const std::optional<Var> own = mask_of(factor);
      if (!own) continue;
      mask = mask ? add(Binary{BinaryFn::And}, {*mask, *own}) : *own;
      if (factor.is_product) operands[i] = factor.unselected;
    }
    return mask;
  }

  void copy(const Node& node) {
    Node::Operands operands;
    for (const Var input : node.inputs) operands.push_back(facts_[input].value);
    const auto is_fixed = [&](Var var) { return facts_[var].is_lazy || source_.variables[var].constant.defined(); };
    const bool is_lazy =
        signature_of(node.primitive).effect == Effect::None && std::ranges::all_of(node.inputs, is_fixed);
    const std::optional<Var> mask = is_lazy ? none : absorb(node, operands);
    const auto of_body = [](const Graph& body) { return with_absorbing_zeros(body); };
    const Var first = add(map_graphs(node.primitive, of_body), operands);
    for (Var i = 0; i < node.output_count; ++i) facts_[node.first_output + i].value = first + i;

    if (is_lazy) {
      for (Var i = 0; i < node.output_count; ++i) facts_[node.first_output + i].is_lazy = true;
    } else if (mask) {
      const Var selected = add(Select{SelectRole::UniformMask}, {*mask, first, zeros_like(first)});
      facts_[node.first_output] = {selected, nullptr, false, mask, true, first};
    } else if (signature_of(node.primitive).linearity == Linearity::Copy) {
      Facts& moved = facts_[node.first_output] = facts_[node.inputs[0]];
      moved.value = moved.unselected = first;
      if (!moved.mask) return;
      operands[0] = *moved.mask;
      moved.mask = add(node.primitive, operands);
    }
  }

  const Graph& source_;
  Graph graph_;
  std::vector<Facts> facts_;
};

}  // namespace

GraphPtr with_absorbing_zeros(const Graph& graph) {
  const Unwatched own_tensors;
  return std::make_shared<const Graph>(ZeroAbsorber(graph).graph());
}

}  // namespace lamina::detail
