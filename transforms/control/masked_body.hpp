#pragma once

#include "transforms/control/bodies.hpp"
#include "transforms/mask_layer.hpp"

// Tangents that enter and leave a graph with their masks. Each tensor has two flags in a row: whether it is a tangent,
// and whether its mask follows it.
namespace lamina::detail {

// Where masks do not cross, they are applied instead.
enum class Masks : std::uint8_t { Cross, Stop };

Flags mask_flags(const MaskLayer& layer, const Inputs& tensors, Masks masks);
TensorList with_masks(const MaskLayer& layer, const Inputs& tensors, const Flags& flags);
TensorList as_masked(const MaskLayer& layer, const TensorList& tensors, const Flags& flags);
Derived mask_graph(const Graph& graph, const Flags& flags, const Flags& forced, Masks masks);

}  // namespace lamina::detail
