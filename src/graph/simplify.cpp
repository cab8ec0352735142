#include "src/graph/simplify.hpp"

#include <cmath>
#include <numeric>
#include <range/v3/view/enumerate.hpp>

#include "src/core/dtypes.hpp"
#include "src/graph/chosen_writes.hpp"
#include "src/graph/forwarding.hpp"
#include "src/graph/identity.hpp"
#include "src/graph/updates.hpp"

namespace lamina::detail {
namespace {

using Operands = Node::Operands;

// Copies a graph node by node, reusing a variable wherever one already has the value.
class Merger {
 public:
  explicit Merger(const Graph& source) : source_(source), renamed_(source.variables.size()) {
    graph_.order = source.order;
    graph_.variables.reserve(source.variables.size());
    graph_.nodes.reserve(source.nodes.size());
    nodes_.reserve(source.nodes.size());
    for (const Var input : source.inputs) renamed_[input] = graph_.add_input(source.type(input));
    for (const auto& [var, variable] : ranges::views::enumerate(source.variables))
      if (variable.constant.defined()) renamed_[var] = constant(variable.constant);
  }

  Graph run() && {
    for (const Node& node : source_.nodes) {
      Operands operands;
      for (const Var input : node.inputs) operands.push_back(renamed_[input]);
      if (const std::optional<Forwarding> forwarding = forwarding_of(node.primitive)) {
        Operands rest(node.output_count - forwarding->sources.size());
        std::iota(rest.begin(), rest.end(), add(forwarding->rest, forwarding->operands(operands)));
        std::ranges::copy(forwarding->results(operands, rest), renamed_.begin() + node.first_output);
        continue;
      }
      Var next = add(node.primitive, std::move(operands));
      for (const Var result : node.results()) renamed_[result] = next++;
    }
    for (const Var output : source_.outputs) graph_.outputs.push_back(renamed_[output]);
    return std::move(graph_);
  }

 private:
  Var constant(const Tensor& value) {
    const std::size_t hash = hash_constant(value);
    for (auto [match, end] = constants_.equal_range(hash); match != end; ++match)
      if (same_constant(graph_.variables[match->second].constant, value)) return match->second;
    return constants_.emplace(hash, graph_.add_variable(type_of(value), value))->second;
  }

  // Returns the first result.
  Var add(const Primitive& primitive, Operands operands) {
    if (const std::optional<Var> known = identity(primitive, operands)) return *known;
    // A checkpoint exists to compute something again.
    if (!effects_of(primitive).any() && !std::holds_alternative<ClosedCall>(primitive)) {
      std::size_t hash = hash_primitive(primitive);
      for (const Var operand : operands) hash = mix_hash(hash, operand);
      for (auto [match, end] = nodes_.equal_range(hash); match != end; ++match) {
        const Node& node = graph_.nodes[match->second];
        if (std::ranges::equal(node.inputs, operands) && same_primitive(node.primitive, primitive))
          return node.first_output;
      }
      nodes_.emplace(hash, graph_.nodes.size());
    }
    producers_.resize(graph_.variables.size());
    const Var first = graph_.add_node(primitive, std::move(operands)).first_output;
    producers_.resize(graph_.variables.size(), graph_.nodes.size() - 1);
    return first;
  }

  // The variable that a node would merely reproduce, or one that computes the same more simply.
  std::optional<Var> identity(const Primitive& primitive, const Operands& operands) {
    if (const auto* op = std::get_if<Binary>(&primitive)) return arithmetic_identity(op->fn, operands[0], operands[1]);
    if (std::holds_alternative<Select>(primitive)) {
      if (is_always(operands[0], 1)) return operands[1];
      if (is_always(operands[0], 0)) return operands[2];
    }
    if (const auto* op = std::get_if<Unary>(&primitive);
        op != nullptr && (op->fn == UnaryFn::Neg || op->fn == UnaryFn::Not))
      if (const Node* inner = producer<Unary>(operands[0]);
          inner != nullptr && std::get<Unary>(inner->primitive).fn == op->fn)
        return inner->inputs[0];
    if (const auto* op = std::get_if<Reshape>(&primitive)) return last_shape_wins(*op, operands[0]);
    if (const auto* op = std::get_if<Broadcast>(&primitive)) return last_shape_wins(*op, operands[0]);
    if (const auto* op = std::get_if<Permute>(&primitive)) {
      if (std::ranges::is_sorted(op->axes)) return operands[0];
      if (const Node* inner = producer<Permute>(operands[0]))
        return add(Permute{picked(std::get<Permute>(inner->primitive).axes, op->axes)}, inner->inputs);
    }
    return none;
  }

  std::optional<Var> arithmetic_identity(BinaryFn fn, Var a, Var b) const {
    const bool commutes = fn == BinaryFn::Add || fn == BinaryFn::Mul;
    if (!commutes && fn != BinaryFn::Sub && fn != BinaryFn::Div) return none;
    // x + 0 is not x at -0, but x + -0 always is.
    const double zero = is_floating(graph_.type(a).dtype) && fn == BinaryFn::Add ? -0.0 : 0.0;
    const double neutral = fn == BinaryFn::Mul || fn == BinaryFn::Div ? 1 : zero;
    if (is_always(b, neutral)) return a;
    if (commutes && is_always(a, neutral)) return b;
    return none;
  }

  template <PrimitiveStruct P>
  std::optional<Var> last_shape_wins(const P& op, Var operand) {
    if (graph_.type(operand).shape == op.shape) return operand;
    if (const Node* inner = producer<P>(operand)) return add(op, inner->inputs);
    return none;
  }

  template <PrimitiveStruct P>
  const Node* producer(Var var) const {
    if (var >= producers_.size() || !producers_[var]) return nullptr;
    const Node& node = graph_.nodes[*producers_[var]];
    return std::holds_alternative<P>(node.primitive) ? &node : nullptr;
  }

  bool is_always(Var var, double value) const {
    const Tensor& known = graph_.variables[var].constant;
    const std::optional<double> number = known.defined() ? repeated_number(known) : none;
    return number == value && std::signbit(*number) == std::signbit(value);
  }

  const Graph& source_;
  Graph graph_;
  std::vector<Var> renamed_;
  std::unordered_multimap<std::size_t, Var> constants_;
  std::unordered_multimap<std::size_t, std::size_t> nodes_;
  std::vector<std::optional<std::size_t>> producers_;
};

}  // namespace

Graph simplify(const Graph& graph) {
  Graph merged = Merger(graph).run();
  while (const std::optional<Graph> chosen = with_writes_chosen(merged)) merged = Merger(*chosen).run();
  hoist_above_updates(merged);
  return with_outputs(merged, merged.outputs);
}

}  // namespace lamina::detail
