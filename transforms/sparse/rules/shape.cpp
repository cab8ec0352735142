#include "src/cpu/shape.hpp"

#include <range/v3/view/zip.hpp>

#include "src/core/lists.hpp"
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {

Tensor Dependence::rule(const Assemble& op, const FactsList& parts) {
  Tensor result = host::row_major_copy(same_set(op.shape, always_zero));
  const Tensor positions = flat_positions(op.shape);
  for (const auto& [part, region] : ranges::views::zip(parts, op.regions))
    add_at(result, slice_region(positions, region), part.sets);
  return result;
}

Tensor Dependence::rule(const Concat& op, const FactsList& parts) {
  return bind_list(op, list_of<Inputs>(parts, &Facts::sets));
}

}  // namespace lamina::detail::sparse
