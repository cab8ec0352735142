#pragma once

#include <vector>

#include "transforms/derivative_rules/masked.hpp"

// Tangents and cotangents that enter and leave a graph with their structural zeros, and as basis vectors if they are.
namespace lamina::detail {

// Which fields of a Masked are operands or results of the graph, in this order.
struct Packing {
  bool has_value = false;
  bool has_mask = false;
  bool has_position = false;
  bool is_uniform = true;
  bool is_tangent = false;  // Of a mask layer, among the primals.
  bool is_applied = false;

  bool operator==(const Packing&) const = default;
};
using Packings = std::vector<Packing>;

Packings packings_of(std::span<const Masked> list);
// Packings that can stand for both. The second list may be shorter.
Packings either(Packings packings, const Packings& others);

TypeList packed_types(const Packings& packings, const TypeList& types);
// The packings must be able to stand for the list's own. A mask that is left out is applied.
TensorList pack(std::span<const Masked> list, const Packings& packings, const TypeList& types);
std::vector<Masked> unpack(const TensorList& tensors, const Packings& packings);

}  // namespace lamina::detail
