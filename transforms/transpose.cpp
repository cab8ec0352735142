// The backward pass.
#include "transforms/transpose.hpp"

#include <map>
#include <range/v3/view/zip.hpp>
#include <ranges>

#include "lamina/ops/elementwise.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/dispatch/bind.hpp"
#include "src/graph/cones.hpp"
#include "src/graph/updates.hpp"
#include "transforms/collectives/collectives.hpp"
#include "transforms/control/offsets.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"
#include "transforms/derivative_rules/rules.hpp"
#include "transforms/tangent_recorder.hpp"

namespace lamina::detail {
namespace {

// What an error calls a primitive that is not linear in the tangents that it has got.
template <PrimitiveStruct P>
std::string_view nonlinear_step([[maybe_unused]] const P& op) {
  if constexpr (OneOf<P, Unary, Binary>) return name_of(op.fn);
  else if constexpr (OneOf<P, Reduce, Cumulative>) return name_of(op.combiner);
  else return std::same_as<P, Convert> ? "a conversion to an integer or bool" : known_operand_kinds;
}

class BackwardPass {
 public:
  // `beyond` is what the inputs' cotangents may yet meet.
  BackwardPass(const Graph& graph, const TensorList& residuals, Hazard beyond)
      : graph_(graph), linear_inputs_(graph.inputs.size() - residuals.size()), hazards_(graph, linear_inputs_, beyond) {
    states_.reserve(graph.variables.size());
    while (states_.size() < graph.variables.size()) states_.emplace_back();
    for (std::size_t i = 0; i < residuals.size(); ++i) states_[graph.inputs[linear_inputs_ + i]].known = &residuals[i];
  }

  void run(std::span<const Cotangent> seeds) {
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      const Var result = graph_.outputs[i];
      if (states_[result].known != nullptr) known_terms_.push_back(*states_[result].known);
      else if (is_floating(graph_.type(result).dtype)) table_slot(result).add(seeds[i]);
    }
    for (const Node& node : std::views::reverse(graph_.nodes)) {
      step_back(node);
      if (graph_.effects.communicates && tracing.capturing_layer != nullptr && sums_one_number(node))
        run_ahead_of(node);
    }
    // The rules pass over a known term, which is right only if it is zero.
    for (const Tensor& term : known_terms_) require_no_offset(term);
  }

  std::span<const Var> linear_inputs() const { return {graph_.inputs.data(), linear_inputs_}; }
  bool is_zero(Var var) const { return states_[var].sum.empty(); }
  Cotangent take(Var var) { return states_[var].sum.take(graph_.type(var)); }
  Tensor take_dense(Var var) { return states_[var].sum.take_dense(graph_.type(var)); }

 private:
  struct State {
    State() {}  // NOLINT(modernize-use-equals-default): value-initialisation would first clear all of it.

    const Tensor* known = nullptr;
    CotangentSum sum;
  };

  [[gnu::always_inline]] void step_back(const Node& node) {
    if (const auto* slice = std::get_if<SliceAxis>(&node.primitive))
      states_[node.first_output].sum.pass_parts_through(*slice, states_[node.inputs[0]].sum);
    const State* results = states_.data() + node.first_output;
    if (std::all_of(results, results + node.output_count, [](const State& result) { return result.sum.empty(); }) &&
        !communicates(node))
      return;
    std::visit([&](const auto& op) { transpose(op, node); }, node.primitive);
  }

  bool sums_one_number(const Node& node) const {
    const auto* op = std::get_if<Collective>(&node.primitive);
    return op != nullptr && op->exchange == Exchange::Sum && graph_.type(node.inputs[0]).shape.empty() &&
           !is_zero(node.inputs[0]);
  }

  // The cotangent of a rank's part of a sum has to wait for all the ranks. By linearity, the work that leads only to
  // that part can run on a cotangent of 1 and be scaled afterwards, and so fuses with the forward pass.
  [[gnu::noinline]] void run_ahead_of(const Node& sum) {
    if (!cones_) cones_.emplace(graph_);
    const Var part = sum.inputs[0];
    const Cone cone = cones_->of(part);
    if (cone.nodes.empty()) return;
    const Cotangent scale = take(part);
    std::map<Var, CotangentSum> earlier;
    for (const Var source : cone.sources)
      for (const Var var : {source, holder_of_table(source)})
        if (!earlier.contains(var)) earlier[var] = std::exchange(states_[var].sum, {});
    states_[part].sum.add({filled(graph_.type(part), 1)});
    for (const Node* node : cone.nodes) step_back(*node);
    for (auto& [var, its_sum] : earlier) {
      if (!is_zero(var)) {
        const Cotangent unit = take(var);
        const Cotangent scaled =
            unit.with_value(unit.value * move_to(convert(scale.value, unit.value.dtype()), unit.value.device()));
        its_sum.add(scale.mask.defined()
                        ? scaled.within(expand_to(move_to(scale.mask, unit.value.device()), unit.value.shape()))
                        : Cotangent(scaled));
      }
      states_[var].sum = std::move(its_sum);
    }
  }

  bool communicates(const Node& node) const {
    return graph_.effects.communicates && effects_of(node.primitive).communicates;
  }
  // Other ranks may have a cotangent for a collective where this one has none.
  Cotangent take_for_all_ranks(Var var) {
    if (!is_floating(graph_.type(var).dtype)) return take(var);
    Cotangent cotangent = is_zero(var) ? Masked::zeros(graph_.type(var)) : take(var);
    cotangent.value = Anchors::tied(cotangent.value);
    return cotangent;
  }

  // On a rank with no data a body may have no results at all. The residuals of its collectives are there.
  static void tie_a_residual(Slots& operands, Tensor& tied) {
    const auto size = [](const Slot& x) {
      return x.is_linear() || !is_floating(x.type().dtype) ? INT64_MAX : numel_of(x.shape());
    };
    Slot* const smallest = std::ranges::min_element(operands, {}, size);
    if (smallest != operands.end() && size(*smallest) != INT64_MAX)
      *smallest = Slot(tied = Anchors::tied(smallest->value()));
  }

  // A table and its reshapes share one sum, which can then be updated in place.
  Var holder_of_table(Var var) const {
    if (numel_of(graph_.type(var).shape) <= max_small_table) return var;
    const Var source = before_reshapes(graph_, var);
    return states_[source].known == nullptr ? source : var;
  }
  Slot table_slot(Var var) {
    const Var holder = holder_of_table(var);
    return {graph_.type(var), states_[holder].sum, graph_.type(holder), hazards_, var};
  }

  template <PrimitiveStruct P>
  void transpose(const P& op, const Node& node) {
    if constexpr (!signature_v<P>.is_transposable()) {
      fail_nonlinear(signature_v<P>.name);
    } else {
      Slots operands;
      for (const Var input : node.inputs) {
        if (const Tensor* known = states_[input].known; known == nullptr) {
          const Var holder = OneOf<P, Gather, Scatter, Scan, Cond> ? holder_of_table(input) : input;
          operands.emplace_back(graph_.type(input), states_[holder].sum, graph_.type(holder), hazards_, input);
        } else {
          if (operands.size() < summed_operands(node.primitive, node.inputs.size())) known_terms_.push_back(*known);
          operands.emplace_back(*known);
        }
      }
      if constexpr (ControlPrimitive<P>) {
        Cotangents cotangents;
        for (const Var result : node.results())
          cotangents.push_back(communicates(node) ? take_for_all_ranks(result) : take(result));
        Tensor tied;
        if (communicates(node) && std::ranges::none_of(cotangents, &Tensor::defined, &Cotangent::value))
          tie_a_residual(operands, tied);
        transpose_rule(op, cotangents, operands);
      } else {
        const Cotangent cotangent = take(node.first_output);
        if (cotangent.value.numel() == 0) return;  // Its sums are zeros by structure, which must meet no slope.
        if (!is_linear_in(op, operands.size(), [&](std::size_t i) { return operands[i].is_linear(); }))
          fail_nonlinear(nonlinear_step(op));
        spread_operands<P>([&](const auto&... slots) { transpose_rule(op, cotangent, slots...); }, operands);
      }
    }
  }

  const Graph& graph_;
  SmallVector<State, 32> states_;
  std::size_t linear_inputs_;
  Hazards hazards_;
  Inputs known_terms_;
  std::optional<Cones> cones_;
};

// Computes what is known, and records what depends on the inputs that are left undefined.
Closure linear_part(const Graph& graph, const TensorList& inputs) {
  TangentRecorder recorder("vjp");
  TensorList arguments = inputs;
  for (auto&& [argument, input] : ranges::views::zip(arguments, graph.inputs))
    if (!argument.defined()) argument = recorder.argument(graph.type(input));
  return recorder.finish(run(graph, arguments));
}

TensorList dense_cotangents(const Graph& graph, const TensorList& residuals, std::span<const Cotangent> cotangents) {
  BackwardPass pass(graph, residuals, Hazard::None);
  pass.run(cotangents);
  return list_of<TensorList>(pass.linear_inputs(), [&](Var input) { return pass.take_dense(input); });
}

}  // namespace

TensorList run_backward_dense(const Graph& graph, const TensorList& residuals, std::span<const Cotangent> cotangents) {
  if (!graph.effects.communicates) return dense_cotangents(graph, residuals, cotangents);
  const auto seeds = list_of<TensorList>(cotangents, &Cotangent::dense);
  const Anchors anchors(seeds);
  return mean_over_ranks(graph, dense_cotangents(graph, residuals, cotangents));
}

Cotangents transpose_graph(const Graph& graph, const TensorList& inputs, std::span<const Cotangent> cotangents,
                           Hazard beyond) {
  const Closure linear = linear_part(graph, inputs);
  BackwardPass pass(*linear.graph, linear.captures, beyond);
  pass.run(cotangents);
  Cotangents results;
  for (const Var input : pass.linear_inputs())
    results.push_back(beyond != Hazard::None || pass.is_zero(input) ? pass.take(input)
                                                                    : Cotangent{pass.take_dense(input)});
  return results;
}

}  // namespace lamina::detail
