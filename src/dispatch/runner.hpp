#pragma once

#include "src/core/inputs.hpp"

namespace lamina::detail {

// A graph as a function of concrete tensors. Several threads may call it at once.
class Runner {
 public:
  virtual TensorList operator()(const Inputs& inputs) const = 0;
  // Whether there is a compiler for the graph.
  virtual bool compiles() const = 0;

 protected:
  ~Runner() = default;
};

}  // namespace lamina::detail
