#include "tests/compiler/random/gpu.hpp"

#include "lamina/errors.hpp"
#include "src/dispatch/bind.hpp"
#include "src/primitives/user_functions.hpp"
#include "src/runtime/compiled_graph.hpp"

namespace lamina::testing {
namespace {

using namespace detail;

TensorList moved(const Inputs& tensors, Device device) {
  TensorList list;
  for (const Tensor& x : tensors) list.push_back(x.to(device));
  return list;
}

GraphPtr moved_to_gpu(const Graph& original) {
  Graph graph = original;
  for (Variable& variable : graph.variables) {
    variable.type.device = cuda();
    if (variable.constant.defined()) variable.constant = variable.constant.to(cuda());
  }
  for (Node& node : graph.nodes) {
    node.primitive = map_graphs(node.primitive, [](const Graph& body) { return moved_to_gpu(body); });
    if (const auto* call = std::get_if<CustomCall>(&node.primitive))
      node.primitive = ClosedCall{moved_to_gpu(*call->function->recorded_value)};
    if (auto* external = std::get_if<External>(&node.primitive)) {
      ExternalFunction function = *external->function;
      function.call = [call = function.call](const TensorList& x) { return moved(call(moved(x, cpu)), cuda()); };
      for (TensorType& type : function.results) type.device = cuda();
      external->function = std::make_shared<const ExternalFunction>(std::move(function));
    }
  }
  return std::make_shared<const Graph>(std::move(graph));
}

}  // namespace

Outcome run_on_gpu(const Graph& graph, const std::vector<Tensor>& inputs, bool fuses) {
  const GraphPtr there = moved_to_gpu(graph);
  const TensorList arguments = moved(inputs, cuda());
  try {
    const TensorList results =
        fuses ? (*make_executable(there, Executable::Purpose::Tensors))(arguments) : run(*there, arguments);
    synchronize();
    const TensorList values = moved(results, cpu);
    return {{values.begin(), values.end()}};
  } catch (const Error& error) {
    return outcome_of(error);
  }
}

}  // namespace lamina::testing
