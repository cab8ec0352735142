#pragma once

#include <vector>

#include "src/compiler/ir/flow.hpp"

// A Jacobian's basis is mostly zeros. Along a looped axis they cannot fold away, but much of the work on them can go.
namespace lamina::detail::compiler {

// Nest::seeds, for a nest whose lanes are chosen: none unless testing them would skip most of its work.
std::vector<Id> sparse_seeds(const Nest& nest, const Program& program);

// A nest of one short loop as a nest for each vector of its lanes, less the products with constants that are 0 there.
// Gives none if that would save little.
std::vector<Nest> specialised_by_lanes(const Nest& nest, Flow& flow, std::int64_t vector_bytes);

}  // namespace lamina::detail::compiler
