// CUDA graphs, with conditional nodes. They are built node by node: to capture the stream would take in the work of
// other threads too.
#include "src/cuda/toolkit/cuda_driver.hpp"

namespace lamina::detail::gpu {
namespace {

constexpr const char* building = "build a graph";

}  // namespace

// A chain: each node depends on the one before.
class CudaDriver::GraphCommands final : public Commands {
 public:
  static void fill(const CudaDriver& driver, cudaGraph_t graph, const Block& add_commands) {
    GraphCommands commands(driver, graph);
    add_commands(commands);
  }

  void launch(const void* kernel, std::int64_t blocks, std::int64_t threads, void** host_arguments) override {
    cudaKernelNodeParams parameters{};
    parameters.func = const_cast<void*>(kernel);
    parameters.gridDim = dim3(static_cast<unsigned>(blocks));
    parameters.blockDim = dim3(static_cast<unsigned>(threads));
    parameters.kernelParams = host_arguments;
    cudaGraphNode_t node = nullptr;
    driver_.require(cudaGraphAddKernelNode(&node, graph_, before(), last_ != nullptr ? 1 : 0, &parameters), building);
    last_ = node;
  }

  Condition make_condition() override {
    cudaGraphConditionalHandle handle = 0;
    driver_.require(cudaGraphConditionalHandleCreate(&handle, graph_, 0, 0), building);
    return handle;
  }

  void repeat_while(Condition condition, const Block& body) override {
    fill(driver_, add_conditional(condition, cudaGraphCondTypeWhile, 1)[0], body);
  }

  void branch(Condition condition, const Block& if_true, const Block& if_false) override {
    const cudaGraph_t* sides = add_conditional(condition, cudaGraphCondTypeIf, 2);
    fill(driver_, sides[0], if_true);
    fill(driver_, sides[1], if_false);
  }

 private:
  GraphCommands(const CudaDriver& driver, cudaGraph_t graph) : driver_(driver), graph_(graph) {}

  const cudaGraphNode_t* before() const { return last_ != nullptr ? &last_ : nullptr; }

  // Gives its bodies, which are empty and which it owns.
  const cudaGraph_t* add_conditional(Condition condition, cudaGraphConditionalNodeType type, unsigned bodies) {
    cudaGraphNodeParams parameters{};
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional.handle = condition;
    parameters.conditional.type = type;
    parameters.conditional.size = bodies;
    cudaGraphNode_t node = nullptr;
    driver_.require(cudaGraphAddNode(&node, graph_, before(), nullptr, last_ != nullptr ? 1 : 0, &parameters),
                    building);
    last_ = node;
    return parameters.conditional.phGraph_out;
  }

  const CudaDriver& driver_;
  cudaGraph_t graph_;
  cudaGraphNode_t last_ = nullptr;
};

class CudaDriver::GraphReplay final : public Replay {
 public:
  explicit GraphReplay(const CudaDriver& driver) : driver_(driver) {}
  GraphReplay(const GraphReplay&) = delete;
  GraphReplay& operator=(const GraphReplay&) = delete;
  // CUDA frees an instance that is still queued when it has run.
  ~GraphReplay() override {
    const Current current(driver_.index_);
    if (instance_ != nullptr) cudaGraphExecDestroy(instance_);
    if (graph_ != nullptr) cudaGraphDestroy(graph_);
  }

  void build(const Commands::Block& add_commands) {
    const Current current(driver_.index_);
    driver_.require(cudaGraphCreate(&graph_, 0), building);
    GraphCommands::fill(driver_, graph_, add_commands);
    driver_.require(cudaGraphInstantiate(&instance_, graph_, 0), building);
  }

  void launch() const override {
    const Current current(driver_.index_);
    driver_.require(cudaGraphLaunch(instance_, driver_.stream_), "launch a graph");
  }

 private:
  const CudaDriver& driver_;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t instance_ = nullptr;
};

std::unique_ptr<const Replay> CudaDriver::record(const Commands::Block& add_commands) {
  auto replay = std::make_unique<GraphReplay>(*this);
  replay->build(add_commands);
  return replay;
}

}  // namespace lamina::detail::gpu
