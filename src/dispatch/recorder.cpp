#include "src/dispatch/recorder.hpp"

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/core/traps.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/dispatch/repeats.hpp"
#include "src/dispatch/seed.hpp"
#include "src/dispatch/watch.hpp"
#include "src/graph/simplify.hpp"

namespace lamina::detail {
namespace {

struct GraphTracer final : TracerOf<GraphTracer> {
  GraphTracer(const Layer& layer, const TensorType& its_type, Var its_var)
      : TracerOf(layer, its_type.shape, its_type.dtype, its_type.device), var(its_var) {}

  Var var;
};

void note_collectives(const Primitive& primitive) {
  if (const auto* op = std::get_if<Collective>(&primitive)) note_collective(op->ranks);
  for (const Graph* body : bodies_of(primitive)) std::ranges::for_each(ranks_of(*body), note_collective);
}

class BodyRecorder final : public Recorder {
 public:
  explicit BodyRecorder(const char* transform)
      : Recorder(transform, RecordingKind::Program),
        capturing_(tracing.capturing_layer, this),
        of_outer_(std::exchange(tracing.dependencies, {})) {}
  ~BodyRecorder() {
    tracing.dependencies.on_order |= of_outer_.on_order;
    tracing.dependencies.on_rule_error |= of_outer_.on_rule_error;
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    if (std::holds_alternative<Check>(primitive) && is_known_true(inputs[0])) return {};
    if (effects_of(primitive).communicates) note_collectives(primitive);
    if (const std::optional<FrozenCall> frozen = frozen_for(*this, primitive, inputs))
      return append(frozen->call, frozen->operands);
    return append(primitive, inputs);
  }

  // A small or uniform constant is left as it is, since little can grow from it.
  Tensor defer(const Tensor& tensor) override {
    if (is_concrete(tensor) && (dense(tensor).numel < min_deferred_elements || dense(tensor).is_splat)) return tensor;
    return tracer_for(variable_for(tensor));
  }

 private:
  ScopedValue<Layer*> capturing_;
  Dependencies of_outer_;
};

}  // namespace

TensorList drop_unused_captures(Graph& graph, const TensorList& captures) {
  const std::size_t arguments = graph.inputs.size() - captures.size();
  const Flags used = part_of(used_inputs(graph), arguments);
  graph.inputs = flagged(graph.inputs, chain(Flags(arguments, true), used));
  return flagged(captures, used);
}

Recorder::Recorder(const char* transform, RecordingKind kind)
    : Layer(transform), kind_(kind), graph_(std::make_shared<Graph>()) {
  graph_->variables.reserve(32);
  graph_->nodes.reserve(16);
}

Tensor Recorder::tracer_for(Var var) const { return GraphTracer::make(*this, graph_->type(var), var); }

Tensor Recorder::argument(const TensorType& type) { return tracer_for(graph_->add_input(type)); }

Var Recorder::variable_for(const Tensor& tensor) {
  if (const auto* tracer = own<GraphTracer>(tensor)) return tracer->var;
  if (kind_ == RecordingKind::Program) {
    if (is_lazy(tensor)) lazy_constants_.push_back(tensor);
    if (is_concrete(tensor) || is_lazy(tensor)) return add_constant(*graph_, tensor, known_);
  }
  const auto next = static_cast<Var>(graph_->variables.size());
  if (kind_ == RecordingKind::Program)
    if (const auto [entry, is_new] = known_.emplace(&TensorAccess::impl(tensor), next); !is_new) return entry->second;
  captures_.push_back(tensor);
  graph_->variables.emplace_back(type_of(tensor));
  return capture_vars_.emplace_back(next);
}

TensorList Recorder::append(const Primitive& primitive, const Inputs& inputs) {
  const auto operand_for = [&](const Tensor& input) {
    const bool needs_value = kind_ == RecordingKind::Program && is_lazy(input) && !fuses_lazy_constants(primitive);
    return needs_value ? variable_for(computed(input)) : variable_for(input);
  };
  const Node& node = graph_->add_node(primitive, list_of<Node::Operands>(inputs, operand_for));
  TensorList results;
  for (Var i = 0; i < node.output_count; ++i) results.push_back(tracer_for(node.first_output + i));
  return results;
}

std::optional<FrozenCall> frozen_for(const Layer& layer, const Primitive& primitive, const Inputs& inputs) {
  const auto* call = std::get_if<CustomCall>(&primitive);
  if (call == nullptr || call->function->recorded_value) return none;
  FrozenCall frozen = freeze(*call->function, inputs, record);
  for (const Tensor& operand : frozen.operands)
    if (!layer.owns(operand)) layer.require_not_captured(operand);
  return frozen;
}

std::optional<bool> Recorder::repeats(const Tensor& tensor, std::int64_t axis) const {
  return repeats_along(*graph_, own<GraphTracer>(tensor)->var, axis, [&](Var input, std::int64_t its_axis) {
    const auto* capture = std::ranges::find(capture_vars_, input);
    return capture != capture_vars_.end() && repeats_along(captures_[capture - capture_vars_.begin()], its_axis);
  });
}

Closure Recorder::finish(const Inputs& outputs, std::optional<int> order) {
  for (const Tensor& output : outputs) {
    require_usable(output);
    graph_->outputs.push_back(variable_for(kind_ == RecordingKind::Program ? computed(output) : output));
  }
  graph_->inputs.append(capture_vars_);
  graph_->order = order;
  if (kind_ == RecordingKind::Tape) return {std::move(graph_), std::move(captures_)};
  const Unwatched own_tensors;
  *graph_ = simplify(*graph_);
  TensorList captures = drop_unused_captures(*graph_, captures_);
  return {std::move(graph_), std::move(captures)};
}

Closure record(const char* transform, const TypeList& arguments, ListFunctionRef f) {
  const HeldTraps held;  // Both sides of a branch are recorded, and compute what they can from constants.
  BodyRecorder recorder(transform);
  const auto tracers = list_of<TensorList>(arguments, [&](const TensorType& type) { return recorder.argument(type); });
  const Anchors anchors(tracers, Anchors::Reach::Alone);
  const TensorList results = f(tracers);
  Closure closure =
      recorder.finish(results, tracing.dependencies.on_order ? std::optional(tracing.pending_derivatives) : none);
  closure.dependencies = tracing.dependencies;
  return closure;
}

}  // namespace lamina::detail
