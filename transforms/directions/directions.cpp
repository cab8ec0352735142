// A batch layer that only notes its primitives, and in which directions each result may be other than 0.
#include "transforms/directions/directions.hpp"

#include "batching_rules/rules.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/repeats.hpp"
#include "src/dispatch/seed.hpp"
#include "src/graph/identity.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"

namespace lamina::detail {
namespace {

// A function of whole tensors has few nodes, and mixes its directions at once.
constexpr std::int64_t min_nodes_per_direction = 4;
// What comes of the basis alone is computed at once, in all directions.
constexpr std::int64_t max_elements = 4096;

// What comes of the basis alone is known, so that the rules can see which masks are all true.
struct DirectionTracer final : TracerOf<DirectionTracer> {
  DirectionTracer(const Layer& layer, const TensorType& its_type, Var its_var, Batched value)
      : TracerOf(layer, its_type.shape, its_type.dtype, its_type.device), var(its_var), known(std::move(value)) {}

  bool add_contents(Inputs& contents) const override {
    if (known.value.defined()) contents.push_back(known.value);
    return known.value.defined();
  }

  Var var;
  Batched known;
};

class DirectionLayer final : public Layer {
 public:
  DirectionLayer(const char* transform, std::int64_t size) : Layer(transform), sweep_{size} {}

  DirectionSweep record(const BatchedList& basis, ListFunctionRef f) && {
    const TensorList results = f(list_of<TensorList>(basis, [&](const Batched& x) { return wrap_known(x); }));
    sweep_.graph.outputs = list_of<Vars>(results, [&](const Tensor& result) { return variable_for(result); });
    return std::move(sweep_);
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    const auto known = list_of<BatchedList>(
        inputs, [&](const Tensor& x) { return owns(x) ? own<DirectionTracer>(x)->known : Batched{x}; });
    if (std::ranges::all_of(known, [](const Batched& x) { return x.value.defined() && is_concrete(x.value); })) {
      const auto rule = [&](const auto& op) { return apply_batch_rule(op, sweep_.size, known); };
      return list_of<TensorList>(std::visit(rule, primitive), [&](const Batched& x) { return wrap_known(x); });
    }
    const auto operands = list_of<Node::Operands>(inputs, [&](const Tensor& x) { return variable_for(x); });
    const DirectionSet live = live_result(primitive, inputs, operands);
    return list_of<TensorList>(sweep_.graph.add_node(primitive, operands).results(), [&](Var result) {
      sweep_.values.push_back({.live = live});
      return DirectionTracer::make(*this, sweep_.graph.type(result), result, Batched());
    });
  }

  Tensor defer(const Tensor& tensor) override {
    const DirectionTracer& x = *own<DirectionTracer>(tensor);
    if (!x.known.value.defined()) return tensor;
    const Batched recorded{deferred(x.known.value), x.known.axis};
    return DirectionTracer::make(*this, x.type, add_input(recorded, sweep_.values[x.var].live), recorded);
  }

  std::optional<bool> repeats(const Tensor& tensor, std::int64_t axis) const override {
    const Batched& x = own<DirectionTracer>(tensor)->known;
    return x.value.defined() && repeats_along(x.value, x.physical(axis));
  }

  bool hides_values() const override { return false; }

 private:
  Var add_input(const Batched& x, DirectionSet live) {
    sweep_.values.push_back({x, live});
    return sweep_.graph.add_input(with_shape(type_of(x.value), x.example_shape()));
  }

  Var variable_for(const Tensor& x) {
    return owns(x) ? own<DirectionTracer>(x)->var
                   : add_input({x}, repeated_number(x) == 0 ? DirectionSet() : sweep_.all());
  }

  Tensor wrap_known(const Batched& x) {
    if (!x.axis) return x.value;
    DirectionSet live = sweep_.all();
    if (is_concrete(x.value)) {
      const Tensor any =
          move_to(reduce(Combiner::Max, convert(x.value, boolean), other_axes({*x.axis}, x.value.ndim())), cpu);
      for (std::int64_t d = 0; d < any.numel() && is_concrete(any); ++d) live[d] = any.data<bool>()[d];
    }
    const Var var = add_input(x, live);
    return DirectionTracer::make(*this, sweep_.graph.type(var), var, x);
  }

  DirectionSet live_result(const Primitive& primitive, const Inputs& inputs, const Node::Operands& operands) const {
    using enum BinaryFn;
    const auto live = [&](std::size_t i) -> const DirectionSet& { return sweep_.values[operands[i]].live; };
    const Linearity linearity = signature_of(primitive).linearity;
    const auto* reduction = std::get_if<Reduce>(&primitive);
    const bool joins_masks = inputs[0].dtype() == boolean &&
                             (applies(primitive, Or) || (reduction != nullptr && reduction->combiner == Combiner::Max));
    if (is_one_of<Select>(primitive)) return (live(0) & live(1)) | live(2);
    if (applies(primitive, And)) return live(0) & live(1);
    if (linearity == Linearity::Copy) return live(0);
    if (!joins_masks && !is_linear_in(primitive, which_are_owned(inputs))) return sweep_.all();
    // A product is 0 where its tangent is, and a sum where all its terms are.
    const bool is_sum = joins_masks || applies(primitive, Add, Sub) || linearity == Linearity::Linear ||
                        is_one_of<Scatter, Fma, Tie>(primitive);
    DirectionSet some;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      if (is_sum || owns(inputs[i])) some |= live(i);
    return some;
  }

  DirectionSweep sweep_;
};

}  // namespace

bool may_skip_directions(const Graph& graph, std::int64_t directions) {
  const auto is_small = [](const Variable& variable) { return numel_of(variable.type.shape) <= max_elements; };
  return tracing.capturing_layer != nullptr && graph.depth == 0 && !graph.effects.calls_user &&
         directions > direction_lanes() && directions <= max_skipped_directions &&
         std::ssize(graph.nodes) >= min_nodes_per_direction * directions &&
         std::ranges::all_of(graph.variables, is_small);
}

BatchedList run_skipping_directions(const char* transform, std::int64_t directions, const BatchedList& basis,
                                    ListFunctionRef f) {
  const DirectionSweep sweep = DirectionLayer(transform, directions).record(basis, f);
  return run_sweep(sweep, plan_lanes(sweep));
}

}  // namespace lamina::detail
