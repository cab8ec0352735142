#pragma once

#include "transforms/control/bodies.hpp"
#include "transforms/mask_layer.hpp"

// A graph's operands and results, of which some are the tracers of a mask layer.
namespace lamina::detail {

// Where masks do not cross, they are applied instead.
enum class Masks : std::uint8_t { Cross, Stop };

Packings packings_of(const MaskLayer& layer, const Inputs& tensors, Masks masks);
TensorList pack(const MaskLayer& layer, const Inputs& tensors, const Packings& packings);
TensorList unpack(const MaskLayer& layer, const TensorList& tensors, const Packings& packings);
Derived<Packings> mask_graph(const Graph& graph, const Packings& packings, const Packings& forced, Masks masks);

}  // namespace lamina::detail
