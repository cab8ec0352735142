#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/graph/graph.hpp"

namespace lamina::detail {

// What a cotangent is yet to be multiplied by on its way to the inputs, and so what could turn its zeros into NaN.
enum class Hazard : std::uint8_t {
  None,     // It is only moved and summed.
  Factors,  // The known factors of matrix products and convolutions.
  Slopes,   // Anything.
};

// The hazard of each variable of a linear graph, by a forward dataflow pass that runs when one is first asked for.
class Hazards {
 public:
  // The graph's first inputs are its linear ones, and `beyond` lies past them.
  Hazards(const Graph& graph, std::size_t linear_inputs, Hazard beyond)
      : graph_(graph), linear_inputs_(linear_inputs), beyond_(beyond) {}

  Hazard of(Var var);

 private:
  const Graph& graph_;
  std::size_t linear_inputs_;
  Hazard beyond_;
  std::vector<Hazard> found_;
};

}  // namespace lamina::detail
