#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "src/compiler/ir/facts.hpp"

namespace lamina::detail::compiler {

// The second stage: steps in the order they run, over buffers that have no place in the workspace yet. Its passes
// choose tile sizes, layouts, loop orders and lanes, none of which changes what it computes.
struct Schedule : AnnotatedDeclarations {
  Block steps{};
  std::vector<Tensor> constants{};  // Those that have been laid out; see Program::constants.
  // The tiled axes that should be SIMD lanes, each with the work of its largest loop over tiles.
  std::map<Axis, double> vectorised{};

  // Dims and loops go from the outermost by descending rank. Vectorised axes are innermost, the busiest last.
  double nesting_rank(Axis axis) const {
    const auto work = vectorised.find(axis);
    const double natural = axis_facts[axis].log_stride;
    return work == vectorised.end() ? natural : std::min(natural, -std::log2(work->second));
  }
  // A new axis with the rank of another.
  Axis add_axis_like(Axis other, std::int64_t its_extent) {
    const Axis axis = add_axis(its_extent, axis_facts[other].log_stride);
    if (vectorised.contains(other)) vectorised.emplace(axis, vectorised.at(other));
    return axis;
  }
};

}  // namespace lamina::detail::compiler
