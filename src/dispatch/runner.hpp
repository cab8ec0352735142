#pragma once

#include "src/core/inputs.hpp"

namespace lamina::detail {

// A graph as a function of tensors. Several threads may call it at once.
class Runner {
 public:
  // Runs compiled code if it can. On tracers, or with effects that are being recorded, it binds each primitive.
  virtual TensorList operator()(const Inputs& inputs) const = 0;
  // Whether there is a compiler for the graph.
  virtual bool compiles() const = 0;

 protected:
  ~Runner() = default;
};

}  // namespace lamina::detail
