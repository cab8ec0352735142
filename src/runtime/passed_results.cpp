#include "src/runtime/passed_results.hpp"

#include <utility>

#include "src/core/lists.hpp"
#include "src/graph/simplify.hpp"

namespace lamina::detail {
namespace {

// Fewer elements are quicker to copy than to make views of.
constexpr std::int64_t min_passed_elements = 4096;

class PassingProgram final : public Executable {
 public:
  // `views` takes the graph's inputs and the results of `computing`.
  PassingProgram(GraphPtr whole, std::unique_ptr<const Executable> computing, Graph views)
      : Executable(std::move(whole)), computing_(std::move(computing)), views_(std::move(views)) {}

  TensorList operator()(const Inputs& inputs) const override {
    const TensorList computed = (*computing_)(inputs);
    Inputs all = inputs;
    all.append(computed);
    return make_views_(all, bind_step);
  }
  bool is_native() const override { return computing_->is_native(); }
  std::string report(const Inputs* inputs) const override { return computing_->report(inputs); }

 private:
  std::unique_ptr<const Executable> computing_;
  Graph views_;
  Executor make_views_{views_};
};

}  // namespace

std::unique_ptr<const Executable> compile_computed_results(const GraphPtr& graph, CompileGraph compile) {
  auto is_at_hand = list_of<Flags>(graph->variables, [](const Variable& each) { return each.constant.defined(); });
  for (const Var input : graph->inputs) is_at_hand[input] = true;
  std::vector<Node> view_nodes;
  for (const Node& node : graph->nodes) {
    if (!is_one_of<Reshape, Permute, Broadcast, SliceAxis>(node.primitive) || !is_at_hand[node.inputs[0]]) continue;
    is_at_hand[node.first_output] = true;
    view_nodes.push_back(node);
  }
  Vars computed;
  bool passes_much = false;
  for (const Var output : graph->outputs) {
    if (is_at_hand[output]) passes_much |= numel_of(graph->type(output).shape) >= min_passed_elements;
    else computed.push_back(output);
    is_at_hand[output] = true;
  }
  if (!passes_much) return compile(graph);

  const Graph views{graph->variables, chain(graph->inputs, computed), std::move(view_nodes), graph->outputs, {}, 0, {}};
  return std::make_unique<const PassingProgram>(graph,
                                                compile(std::make_shared<const Graph>(with_outputs(*graph, computed))),
                                                with_outputs(views, views.outputs));
}

}  // namespace lamina::detail
