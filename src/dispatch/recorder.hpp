#pragma once

#include <memory>
#include <unordered_map>

#include "lamina/detail/list_function.hpp"
#include "src/dispatch/layer.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// A graph whose last inputs are the tensors that it captured.
struct Closure {
  GraphPtr graph;
  TensorList captures;
};

// The layer whose tracers are the variables of a graph, to which it appends each primitive.
class Recorder : public Layer {
 public:
  Tensor argument(const TensorType& type);
  bool owns(const Tensor& tensor) const { return own<Tracer>(tensor) != nullptr; }
  TensorList append(const Primitive& primitive, const Inputs& inputs);
  Closure finish(const Inputs& outputs);
  bool repeats(const Tensor& tensor, std::int64_t axis) const override;

 protected:
  // A tape is run once, so it is kept as it was recorded and captures even the concrete tensors that it uses. A
  // program holds those as constants, and is simplified.
  enum class Product : std::uint8_t { Tape, Program };

  Recorder(const char* transform, Product product);
  ~Recorder() = default;

  Var variable_for(const Tensor& tensor);
  Tensor tracer_for(Var var) const;

 private:
  Product product_;
  std::shared_ptr<Graph> graph_;
  TensorList captures_;
  Vars capture_vars_;
  std::unordered_map<const TensorImpl*, Var> known_;
};

// Records f on arguments of the given types. Its effects, and all that it does with tracers of outer layers, go into
// the graph; what it does with concrete tensors alone happens at once.
Closure record(const char* transform, const TypeList& arguments, ListFunctionRef f);

// How many more times what is being computed may yet be differentiated: one for each forward layer.
struct PendingDerivatives {
  int count = 0;
  std::uint64_t times_asked = 0;  // Lets jit see whether a recording depended on the count.
};
inline constinit thread_local PendingDerivatives pending_derivatives;

inline int ask_pending_derivatives() {
  ++pending_derivatives.times_asked;
  return pending_derivatives.count;
}

}  // namespace lamina::detail
