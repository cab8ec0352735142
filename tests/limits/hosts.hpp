#pragma once

#include <functional>
#include <vector>

#include "lamina/tensor.hpp"

// Every place where lamina calls the user's code.
namespace lamina::testing {

// From a float64 vector to one of the same shape.
using VectorFunction = std::function<Tensor(const Tensor&)>;

struct Host {
  const char* name;
  // Gives a function that calls its argument from that place.
  VectorFunction (*around)(const VectorFunction&);
  bool takes_tracers = true;  // Otherwise it cannot be put inside a transform.
};

const std::vector<Host>& hosts();

}  // namespace lamina::testing
