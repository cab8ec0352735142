#pragma once

#include <unordered_map>

#include "src/dispatch/layer.hpp"
#include "src/graph/graph.hpp"

// Constants that are far larger than what they are made from, as the distances between captured points are. While a
// function is recorded for the compiler, such a constant is kept as its expression, which fuses with the ops that use
// it. It is computed once if anything else needs it. Its layer is on no stack and never ends, so it may escape.
namespace lamina::detail {

Layer& lazy_constant_layer();
inline bool is_lazy(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  return tracer != nullptr && tracer->layer_id == Layer::outermost_id;
}

// Whether a primitive on concrete operands, in a recording, should give a lazy constant.
bool starts_lazy_constant(const Primitive& primitive, const Inputs& inputs);
// Whether a primitive in a recording should take a lazy operand as its expression.
bool fuses_lazy_constants(const Primitive& primitive);

// Whether a primitive on constants, some of them lazy, is for their values, and not for their layer or a recorder.
bool needs_values(const Primitive& primitive, const Inputs& inputs);

// The value of a lazy constant. Any other tensor is itself.
inline Tensor computed(const Tensor& tensor) { return is_lazy(tensor) ? *as_tracer(tensor)->readable() : tensor; }

// The variables of a graph that stand for tensors, which must outlive it.
using KnownVariables = std::unordered_map<const TensorImpl*, Var>;
// Adds a concrete tensor to a graph, or the expression of a lazy constant, unless it is there already.
Var add_constant(Graph& graph, const Tensor& constant, KnownVariables& known);

}  // namespace lamina::detail
