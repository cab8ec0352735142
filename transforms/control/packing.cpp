#include "transforms/control/packing.hpp"

#include <range/v3/view/zip.hpp>

namespace lamina::detail {

Packings packings_of(std::span<const Masked> list) {
  return list_of<Packings>(list, [](const Masked& x) {
    return Packing{
        x.value.defined(), x.mask.defined(), x.position.defined(), !x.mask.defined() || x.is_uniform(), false,
        x.is_dense()};
  });
}

Packings either(Packings packings, const Packings& others) {
  for (auto&& [a, b] : ranges::views::zip(packings, others))
    a = {a.has_value || b.has_value,       a.has_mask || b.has_mask || a.has_value != b.has_value,
         a.has_position && b.has_position, a.is_uniform && b.is_uniform,
         a.is_tangent || b.is_tangent,     a.is_applied && b.is_applied};
  return packings;
}

TypeList packed_types(const Packings& packings, const TypeList& types) {
  TypeList packed;
  for (const auto& [packing, type] : ranges::views::zip(packings, types)) {
    if (packing.has_value) packed.push_back(type);
    if (packing.has_mask) packed.push_back(with_dtype(type, boolean));
    if (packing.has_position) packed.push_back({{}, int64, type.device});
  }
  return packed;
}

TensorList pack(std::span<const Masked> list, const Packings& packings, const TypeList& types) {
  TensorList tensors;
  for (const auto& [given, packing, type] : ranges::views::zip(list, packings, types)) {
    const Masked x = given.value.defined() ? given : Masked::zeros(type);
    if (packing.has_value) tensors.push_back(packing.has_mask && !packing.is_applied ? x.value : x.dense());
    if (packing.has_mask) tensors.push_back(x.mask_for(0));
    if (packing.has_position) tensors.push_back(x.position);
  }
  return tensors;
}

std::vector<Masked> unpack(const TensorList& tensors, const Packings& packings) {
  const Tensor* next = tensors.data();
  return list_of<std::vector<Masked>>(packings, [&](const Packing& packing) {
    Masked x{packing.has_value ? *next++ : Tensor(), packing.has_mask ? *next++ : Tensor()};
    if (packing.has_position) x.position = *next++;
    if (packing.has_mask && packing.is_uniform) x.run = x.value.numel();
    x.is_applied = packing.is_applied;
    return x;
  });
}

}  // namespace lamina::detail
