// CUDA graphs that are chains of kernels and conditional nodes. To launch one counts as one launch.
#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <utility>

#include "tests/cuda/stand_in/stand_in.hpp"

using namespace stand_in;

namespace {

// A condition's handle is the address of its value; see host_prelude.h.
struct GraphCondition {
  unsigned value = 0;
  bool has_node = false;
};

}  // namespace

struct CUgraphNode_st {
  std::function<void()> kernel{};
  const GraphCondition* condition = nullptr;
  bool repeats = false;
  std::array<std::unique_ptr<CUgraph_st>, 2> bodies{};
  std::array<cudaGraph_t, 2> handles{};
};

struct CUgraph_st {
  int device = current_device();
  std::list<CUgraphNode_st> nodes;
  std::list<GraphCondition> conditions;
  std::shared_ptr<CUgraph_st> self;  // The caller's share of one that is no body. Queued launches have theirs.
};

struct CUgraphExec_st {
  std::shared_ptr<CUgraph_st> graph;
};

namespace {

std::atomic<long> instantiations = 0;

CUgraphNode_st& add_node(cudaGraph_t graph, const cudaGraphNode_t* before, std::size_t count) {
  require(graph->device == current_device(), "the nodes of a graph have one context");
  require(graph->nodes.empty() ? count == 0 : count == 1 && *before == &graph->nodes.back(),
          "each node follows the one before");
  return graph->nodes.emplace_back();
}

void verify(const CUgraph_st& graph) {
  for (const GraphCondition& condition : graph.conditions) require(condition.has_node, "each condition has a node");
  for (const CUgraphNode_st& node : graph.nodes)
    for (const auto& body : node.bodies)
      if (body) verify(*body);
}

void run(CUgraph_st& graph) {
  constexpr unsigned unset = 0xBAD;
  for (GraphCondition& condition : graph.conditions) condition.value = unset;
  for (const CUgraphNode_st& node : graph.nodes) {
    if (node.condition == nullptr) {
      std::function(node.kernel)();
      continue;
    }
    require(node.condition->value != unset, "a kernel sets a condition before its node runs");
    if (node.repeats) {
      while (node.condition->value != 0) run(*node.bodies[0]);
    } else if (const auto& side = node.bodies[node.condition->value != 0 ? 0 : 1]) {
      run(*side);
    }
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] long stand_in_instantiations() { return instantiations; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  require(flags == 0, "a graph has no flags");
  const auto made = std::make_shared<CUgraph_st>();
  made->self = made;
  return *graph = made.get(), cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  require(std::exchange(graph->self, nullptr) != nullptr, "a graph is destroyed once, and a body never");
  return cudaSuccess;
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* before,
                                   std::size_t count, const cudaKernelNodeParams* launch) {
  *node = &add_node(graph, before, count);
  (*node)->kernel = work_of([&](cudaStream_t stream) {
    cudaLaunchKernel(launch->func, launch->gridDim, launch->blockDim, launch->kernelParams, 0, stream);
  });
  return cudaSuccess;
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* handle, cudaGraph_t graph, unsigned,
                                             unsigned flags) {
  require(flags == 0, "a condition has no default");
  return *handle = reinterpret_cast<std::uintptr_t>(&graph->conditions.emplace_back()), cudaSuccess;
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* before,
                             const cudaGraphEdgeData*, std::size_t count, cudaGraphNodeParams* parameters) {
  require(parameters->type == cudaGraphNodeTypeConditional, "cudaGraphAddNode adds a conditional node");
  cudaConditionalNodeParams& conditional = parameters->conditional;
  CUgraphNode_st& added = add_node(graph, before, count);
  for (GraphCondition& condition : graph->conditions)
    if (reinterpret_cast<std::uintptr_t>(&condition) == conditional.handle && !std::exchange(condition.has_node, true))
      added.condition = &condition;
  require(added.condition != nullptr, "a condition serves one node, of the graph that it was made for");
  added.repeats = conditional.type == cudaGraphCondTypeWhile;
  require(conditional.size == 1 || (conditional.size == 2 && conditional.type == cudaGraphCondTypeIf),
          "a loop has one body, and a branch one or two");
  for (unsigned i = 0; i < conditional.size; ++i)
    added.handles.at(i) = (added.bodies.at(i) = std::make_unique<CUgraph_st>()).get();
  conditional.phGraph_out = added.handles.data();
  return *node = &added, cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* instance, cudaGraph_t graph, unsigned long long) {
  require(graph->self.use_count() == 1, "a graph with conditions has one instance at a time");
  verify(*graph);
  ++instantiations;
  return *instance = new CUgraphExec_st{graph->self}, cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) { return delete instance, cudaSuccess; }

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  require(instance->graph->device == current_device(), "a graph is launched on its own device");
  enqueue(stream, [graph = instance->graph] { run(*graph); });
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
