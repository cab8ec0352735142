#pragma once

#include "transforms/control/bodies.hpp"
#include "transforms/control/packing.hpp"
#include "transforms/transpose.hpp"

// Cotangents that enter and leave a graph with their structural zeros.
namespace lamina::detail {

Packings packings_of(std::span<const Cotangent> cotangents);
std::size_t packed_size(const Packings& packings);
// Each form must be the cotangent's own or a later one.
TensorList pack(std::span<const Cotangent> cotangents, const Packings& packings, const TypeList& types);
Cotangents unpack(const TensorList& tensors, const Packings& packings);

// `graph` maps the known inputs and the packed cotangents of the outputs to the packed cotangents of the linear inputs.
struct TransposedBody {
  GraphPtr graph;
  Packings outputs;
};

// Each form in `shared`, which may be a shorter list, is one that the result must also be able to stand for.
TransposedBody transpose_body(const Graph& graph, const Flags& linear, const Packings& cotangents,
                              const Packings& shared, Hazard beyond = Hazard::Slopes);

Flags linear_flags(const Slots& operands);
TensorList known_values(const Slots& operands, const Flags& linear);
void add_to_linear(const Slots& operands, const Flags& linear, const Cotangents& cotangents);

}  // namespace lamina::detail
