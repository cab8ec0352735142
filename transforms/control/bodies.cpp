#include "transforms/control/bodies.hpp"

#include <range/v3/view/zip.hpp>

#include "src/graph/forwarding.hpp"
#include "src/graph/simplify.hpp"
#include "transforms/jvp.hpp"
#include "transforms/tangent_recorder.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {
namespace {

constexpr const char* control_name = "control flow";

}  // namespace

GraphPtr make_graph(const TypeList& inputs, ListFunctionRef f) { return record(control_name, inputs, f).graph; }

TensorList share_captures(std::initializer_list<Closure*> closures) {
  TensorList all;
  std::unordered_map<const TensorImpl*, std::size_t> positions;
  for (const Closure* closure : closures)
    for (const Tensor& capture : closure->captures)
      if (positions.emplace(&TensorAccess::impl(capture), all.size()).second) all.push_back(capture);

  for (Closure* closure : closures) {
    Graph graph = *closure->graph;
    const auto [arguments, own] = parts_of(graph.inputs, graph.inputs.size() - closure->captures.size());
    Vars shared;
    for (const Tensor& capture : all) shared.push_back(graph.add_variable(type_of(capture)));
    for (const auto& [capture, input] : ranges::views::zip(closure->captures, own))
      shared[positions[&TensorAccess::impl(capture)]] = input;
    graph.inputs = chain(arguments, shared);
    closure->graph = std::make_shared<const Graph>(std::move(graph));
    closure->captures = all;
  }
  return all;
}

TensorList with_tangents(const Duals& duals, const Flags& perturbed) {
  TensorList tensors;
  for (const auto& [dual, has_tangent] : ranges::views::zip(duals, perturbed)) {
    tensors.push_back(dual.primal);
    if (has_tangent) tensors.push_back(dual.tangent_or_zeros());
  }
  return tensors;
}

Duals as_duals(const TensorList& tensors, const Flags& perturbed) {
  Duals duals;
  const Tensor* next = tensors.data();
  for (const bool has_tangent : perturbed) duals.push_back({*next++, has_tangent ? Tangent(*next++) : Tangent()});
  return duals;
}

Derived<> jvp_graph(const Graph& graph, const Flags& perturbed, const Flags& forced) {
  TypeList types;
  for (const auto& [input, has_tangent] : ranges::views::zip(graph.inputs, perturbed))
    types.insert(types.end(), has_tangent ? 2 : 1, graph.type(input));
  Derived<> derived;
  derived.graph = make_graph(types, [&](const TensorList& inputs) {
    const Duals results = run_forward_on_body(control_name, as_duals(inputs, perturbed), graph);
    derived.outputs = either(perturbed_flags(results), forced);
    return with_tangents(results, derived.outputs);
  });
  return derived;
}

TensorList with_examples_first(const BatchedList& operands, std::int64_t size, const Flags& batched) {
  TensorList tensors;
  for (const auto& [operand, is_batched] : ranges::views::zip(operands, batched))
    tensors.push_back(is_batched ? batch_first(operand, size) : operand.value);
  return tensors;
}

BatchedList as_batched(const TensorList& tensors, const Flags& batched) {
  BatchedList list;
  for (const auto& [tensor, is_batched] : ranges::views::zip(tensors, batched))
    list.push_back(is_batched ? Batched{tensor, 0} : Batched{tensor});
  return list;
}

Derived<> batch_graph(const Graph& graph, std::int64_t size, const Flags& batched, const Flags& forced) {
  TypeList types = input_types(graph);
  for (auto&& [type, is_batched] : ranges::views::zip(types, batched))
    if (is_batched) type.shape = inserted(type.shape, 0, size);
  Derived<> derived;
  derived.graph = make_graph(types, [&](const TensorList& inputs) {
    const BatchedList results = run_batched(
        "vmap", size, as_batched(inputs, batched), [&](const TensorList& x) { return run(graph, x); },
        BatchOf::Examples, numbering_of_bodies());
    derived.outputs = either(batched_flags(results), forced);
    return with_examples_first(results, size, derived.outputs);
  });
  return derived;
}

GraphPtr Split::known_part() const {
  return std::make_shared<const Graph>(with_outputs(*graph, part_of(graph->outputs, 0, known_outputs())));
}

Split split_graph(const Graph& graph, const Flags& linear, const Flags& forced) {
  const TypeList types = input_types(graph);
  Split split;
  split.graph = make_graph(flagged(types, linear, false), [&](const TensorList& known) {
    TangentRecorder recorder(control_name, TangentRecorder::RecordingKind::Program);
    TensorList tangents;
    for (const TensorType& type : flagged(types, linear)) tangents.push_back(recorder.argument(type));
    const TensorList results = run(graph, interleave(linear, tangents, known));
    split.outputs = either(recorder.which_are_owned(results), forced);
    const Closure recorded = recorder.finish(flagged(results, split.outputs));
    split.linear = recorded.graph;
    return chain(flagged(results, split.outputs, false), recorded.captures);
  });
  return split;
}

Derived<Packings> transpose_body(const Graph& graph, const Flags& linear, const Packings& cotangents,
                                 const Packings& forced, Hazard beyond) {
  const TypeList linear_types = flagged(input_types(graph), linear);
  const TypeList known_types = flagged(input_types(graph), linear, false);
  Derived<Packings> body;
  body.graph = make_graph(chain(known_types, packed_types(cotangents, output_types(graph))), [&](const TensorList& x) {
    const auto [known, packed] = parts_of(x, known_types.size());
    const TensorList inputs = interleave(linear, TensorList(linear_types.size()), known);
    const Cotangents results = transpose_graph(graph, inputs, unpack(packed, cotangents), beyond);
    body.outputs = either(packings_of(results), forced);
    return pack(results, body.outputs, linear_types);
  });
  return body;
}

// The directions of a Jacobian share a mask if each would otherwise need its own guarded copy of a product's weights.
// The position of a basis vector means nothing to a row.
Cotangents entering_loop(const Primitive& loop, std::span<const Cotangent> cotangents) {
  const auto is_product = [](const Primitive& primitive) { return is_one_of<MatMul, Convolution>(primitive); };
  const bool shares_masks =
      std::ranges::any_of(bodies_of(loop), [&](const Graph* body) { return any_primitive(*body, is_product); });
  return list_of<Cotangents>(cotangents, [&](const Cotangent& each) {
    const bool is_joined = shares_masks && each.mask.defined();
    return Cotangent{each.dense(), is_joined ? unless_all_true(in_any_direction(each.mask)) : each.mask, each.run,
                     true};
  });
}

TensorList known_values(const Slots& operands, const Flags& linear) {
  return list_of<TensorList>(flagged(operands, linear, false), &Slot::value);
}

void add_to_linear(const Slots& operands, const Flags& linear, const Cotangents& cotangents) {
  const Slots slots = flagged(operands, linear);
  for (const auto& [slot, cotangent] : ranges::views::zip(slots, cotangents)) slot.add(cotangent);
}

TensorList bind_forwarding(const Primitive& loop, const TensorList& operands) {
  const std::optional<Forwarding> forwarding = forwarding_of(loop);
  if (!forwarding) return bind_all(loop, operands);
  return forwarding->results(operands, bind_all(forwarding->rest, forwarding->operands(operands)));
}

TensorList select_each(const Tensor& condition, const TensorList& if_true, const TensorList& if_false) {
  TensorList selected;
  for (const auto& [one, other] : ranges::views::zip(if_true, if_false))
    selected.push_back(bind(Select{}, expand_to(condition, one.shape()), one, other));
  return selected;
}

}  // namespace lamina::detail
