#include "src/primitives/collective.hpp"

#include <array>

#include "src/primitives/primitive.hpp"

namespace lamina::detail {

std::string_view name_of(Exchange exchange) {
  static constexpr std::array names{"psum", "all_gather", "sum_scatter", "compare"};
  return names[static_cast<std::size_t>(exchange)];
}

TypeList result_type(const Collective& op, const TypeList& operands) {
  if (op.exchange == Exchange::Compare) return {};
  TensorType type = operands[0];
  if (op.exchange == Exchange::Gather) type.shape = inserted(type.shape, 0, op.ranks->count);
  if (op.exchange == Exchange::SumScatter) type.shape = erased(type.shape, 0);
  return {type};
}

}  // namespace lamina::detail
