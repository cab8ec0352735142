#include "transforms/control/record_body.hpp"

#include <range/v3/view/zip.hpp>

#include "src/dispatch/anchors.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/watch.hpp"
#include "src/graph/simplify.hpp"
#include "src/graph/updates.hpp"

namespace lamina::detail {
namespace {

// A slice is small if its tensor has this many times as many elements.
constexpr std::int64_t min_slice_ratio = 8;

// The variables that are views of a capture, and their values outside the body.
class CapturedViews {
 public:
  CapturedViews(const Graph& graph, const TensorList& captures)
      : values_(graph.variables.size()), makers_(graph.variables.size()) {
    const Vars captured = part_of(graph.inputs, graph.inputs.size() - captures.size());
    for (const auto& [var, capture] : ranges::views::zip(captured, captures)) values_[var] = capture;
    for (const Node& node : graph.nodes)
      if (is_one_of<Reshape, Permute, SliceAxis>(node.primitive) && has(node.inputs[0]))
        makers_[node.first_output] = &node;
  }

  bool has(Var var) const { return values_[var].defined() || makers_[var] != nullptr; }
  const Tensor& value(Var var) {
    if (!values_[var].defined())
      values_[var] = bind_all(makers_[var]->primitive, Inputs::of(value(makers_[var]->inputs[0])))[0];
    return values_[var];
  }

 private:
  TensorList values_;
  std::vector<const Node*> makers_;
};

}  // namespace

Closure record_body(const char* transform, const TypeList& arguments, ListFunctionRef f) {
  Closure closure = record(transform, arguments, [&](const TensorList& x) {
    Anchors::reach_outwards();
    return f(x);
  });
  const Graph& graph = *closure.graph;
  const auto is_table = [](const Tensor& x) { return x.numel() > max_small_table; };
  if (std::ranges::none_of(closure.captures, is_table)) return closure;

  const Unwatched own_tensors;
  CapturedViews views(graph, closure.captures);
  Graph rest = graph;
  rest.nodes.clear();
  for (const Node& node : graph.nodes) {
    const auto numel = [&](Var var) { return numel_of(graph.type(var).shape); };
    if (is_one_of<SliceAxis>(node.primitive) && views.has(node.first_output) &&
        numel(node.inputs[0]) > std::max(max_small_table, min_slice_ratio * numel(node.first_output))) {
      rest.inputs.push_back(node.first_output);
      closure.captures.push_back(views.value(node.first_output));
    } else {
      rest.nodes.push_back(node);
    }
  }
  if (rest.nodes.size() == graph.nodes.size()) return closure;
  rest = with_outputs(rest, rest.outputs);
  const TensorList captures = drop_unused_captures(rest, closure.captures);
  return {std::make_shared<const Graph>(std::move(rest)), captures, closure.dependencies};
}

}  // namespace lamina::detail
