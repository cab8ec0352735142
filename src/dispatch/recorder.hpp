#pragma once

#include <memory>

#include "lamina/detail/list_function.hpp"
#include "src/dispatch/closure.hpp"
#include "src/dispatch/frozen_rule.hpp"
#include "src/dispatch/lazy_constants.hpp"

namespace lamina::detail {

// The layer whose tracers are the variables of a graph, to which it appends each primitive.
class Recorder : public Layer {
 public:
  Tensor argument(const TensorType& type);
  TensorList append(const Primitive& primitive, const Inputs& inputs);
  Closure finish(const Inputs& outputs, std::optional<int> order = none);
  std::optional<bool> repeats(const Tensor& tensor, std::int64_t axis) const override;

 protected:
  // A tape is run once, so it is kept as it was recorded and captures even the concrete tensors that it uses. A
  // program holds those as constants, and is simplified.
  enum class RecordingKind : std::uint8_t { Tape, Program };

  Recorder(const char* transform, RecordingKind kind);
  ~Recorder() = default;

  Var variable_for(const Tensor& tensor);
  Tensor tracer_for(Var var) const;

 private:
  RecordingKind kind_;
  std::shared_ptr<Graph> graph_;
  TensorList captures_;
  Vars capture_vars_;
  KnownVariables known_;
  TensorList lazy_constants_;  // The graph does not keep these alive.
};

// Records f on arguments of the given types. Its effects, and all that it does with tracers of outer layers, go into
// the graph; what it does with concrete tensors alone happens at once, or lazily. If it asks for the number of pending
// derivatives, the graph is right up to that order.
Closure record(const char* transform, const TypeList& arguments, ListFunctionRef f);

// What a layer records for a custom function that is still a C++ closure. Any other primitive gives none.
std::optional<FrozenCall> frozen_for(const Layer& layer, const Primitive& primitive, const Inputs& inputs);

// Removes those of the graph's last inputs, which are the captures, that it does not read. Returns the others.
TensorList drop_unused_captures(Graph& graph, const TensorList& captures);

}  // namespace lamina::detail
