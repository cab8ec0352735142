#include "src/primitives/collective.hpp"

#include <array>

namespace lamina::detail {

std::string_view name_of(Exchange exchange) {
  static constexpr std::array names{"psum", "all_gather", "sum_scatter", "compare"};
  return names[static_cast<std::size_t>(exchange)];
}

}  // namespace lamina::detail
