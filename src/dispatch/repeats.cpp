#include "src/dispatch/repeats.hpp"

#include <algorithm>

#include "src/core/dense.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {
namespace {

bool has_equal_slices(const Tensor& x, std::int64_t axis) {
  if (dense(x).numel == 0 || dense(x).strides[axis] == 0) return true;
  const Tensor first = bind(Broadcast{x.shape()}, bind(SliceAxis{axis, {.size = 1}}, x));
  return bind(Reduce{Combiner::Min, axis_range(0, x.ndim())}, bind(Compare{Comparison::Eq}, x, first)).item<bool>();
}

// Follows a variable back to a broadcast, through a few nodes that leave the axis whole.
struct BroadcastSearch {
  bool repeats(Var var, std::int64_t axis) {
    if (graph.type(var).shape[axis] <= 1) return true;
    if (const Tensor& constant = graph.variables[var].constant; constant.defined())
      return repeats_along(constant, axis);
    const auto after = std::ranges::upper_bound(graph.nodes, var, {}, &Node::first_output);
    if (after != graph.nodes.begin() && var < after[-1].first_output + after[-1].output_count)
      return --nodes_left > 0 && result_repeats(after[-1], var, axis);
    return input_repeats(var, axis);
  }

  bool result_repeats(const Node& node, Var var, std::int64_t axis) {
    const Shape& shape = graph.type(var).shape;
    return std::visit(
        [&]<class P>(const P& op) {
          if constexpr (std::same_as<P, Broadcast>) {
            const std::int64_t added = rank_of(shape) - rank_of(graph.type(node.inputs[0]).shape);
            return axis < added || repeats(node.inputs[0], axis - added);
          } else if constexpr (std::same_as<P, Permute>) {
            return repeats(node.inputs[0], op.axes[axis]);
          } else if constexpr (std::same_as<P, Reshape>) {
            const Shape& before = graph.type(node.inputs[0]).shape;
            // A step along the axis moves only the old axes that are not wholly outside it or inside it.
            const std::int64_t stride = row_major_strides(shape)[axis];
            return std::ranges::all_of(axis_range(0, rank_of(before)), [&](std::int64_t old) {
              const std::int64_t old_stride = row_major_strides(before)[old];
              const std::int64_t end = stride * shape[axis];
              const std::int64_t old_end = old_stride * before[old];
              if (numel_of(shape) == 0 || old_stride % end == 0 || stride % old_end == 0) return true;
              return repeats(node.inputs[0], old);
            });
          } else if constexpr (ElementwisePrimitive<P>) {
            return std::ranges::all_of(node.inputs, [&](Var input) { return repeats(input, axis); });
          } else if constexpr (std::same_as<P, ClosedCall>) {
            const Graph& body = *op.body;
            const auto of_operand = [&](Var input, std::int64_t its_axis) {
              return repeats(node.inputs[std::ranges::find(body.inputs, input) - body.inputs.begin()], its_axis);
            };
            return repeats_along(body, body.outputs[var - node.first_output], axis, of_operand);
          } else {
            return false;
          }
        },
        node.primitive);
  }

  const Graph& graph;
  RepeatsAlong input_repeats;
  int nodes_left = 64;
};

}  // namespace

bool repeats_along(const Tensor& tensor, std::int64_t axis) {
  if (tensor.shape()[axis] <= 1) return true;
  const Tracer* tracer = as_tracer(tensor);
  if (tracer == nullptr) return has_equal_slices(tensor, axis);
  if (const std::optional<bool> repeats = layer_of(*tracer).repeats(tensor, axis)) return *repeats;
  Inputs contents;
  return tracer->add_contents(contents) &&
         std::ranges::all_of(contents, [&](const Tensor& content) { return repeats_along(content, axis); });
}

bool repeats_along(const Graph& graph, Var var, std::int64_t axis, RepeatsAlong input_repeats) {
  return BroadcastSearch{graph, input_repeats}.repeats(var, axis);
}

}  // namespace lamina::detail
