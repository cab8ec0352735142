#include "transforms/sparse/connectivity.hpp"

#include "lamina/ops/elementwise.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/validation.hpp"
#include "transforms/control/bodies.hpp"

namespace lamina::detail::sparse {
namespace {

// So few indices add a few dense rows at most.
constexpr std::int64_t max_free_indices = 4;

}  // namespace

Connectivities Connectivities::among(const TensorList& examples) {
  return {list_of<TensorList>(examples, [](const Tensor& x) {
    const bool may_be = traits_of(x.dtype()).kind == DTypeKind::Integer && x.numel() > max_free_indices;
    const Tensor* value = may_be ? try_read(x) : nullptr;
    return value != nullptr ? *value : Tensor();
  })};
}

GraphPtr Connectivities::fixed_in(const Graph& graph) const {
  const Flags flags = is_fixed();
  if (count_set(flags) == 0) return std::make_shared<const Graph>(graph);
  return make_graph(input_types(graph), [&](const TensorList& arguments) {
    return run(graph, interleave(flags, flagged(values, flags), flagged(arguments, flags, false)));
  });
}

void Connectivities::check(const TensorList& arguments) const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].defined()) continue;
    const std::string message = text(
        "tensor {} of the arguments is a connectivity, which the pattern was made for, but has {{}} where it had "
        "{{}}; make the derivative again with this one as its example. For a dense pattern that serves any index, "
        "pass it as float64 and convert it in the function",
        i);
    check_values(ErrorKind::Value, arguments[i] == values[i], message, {arguments[i], values[i]});
  }
}

}  // namespace lamina::detail::sparse
