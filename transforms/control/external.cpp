#include "lamina/detail/flat_control.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/dispatch/lazy_constants.hpp"
#include "src/dispatch/nan_watch.hpp"
#include "src/primitives/user_functions.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"

namespace lamina::detail {

TensorList flat_external(ListFunction code, const TensorList& result_like, const TensorList& arguments) {
  constexpr const char* name = "external";
  require_usable(name, arguments);
  const ErrorContext context(name);
  const NanScope watched(name, arguments);
  const TypeList types = types_of(result_like);
  const auto call = [code = std::move(code), types](const TensorList& x) {
    const Anchors isolated;
    TensorList results = with_errors_held([&] { return call_user(name, code, x); });
    require_like(name, "result", results, "one in result_like", types);
    const ErrorContext its_context(name);
    results = list_of<TensorList>(results, computed);
    for (const Tensor& result : results)
      if (!is_concrete(result))
        fail<TransformError>("the function captures a tensor that {} is transforming; pass it as an argument instead",
                             as_tracer(result)->transform);
    return results;
  };
  const External op{std::make_shared<const ExternalFunction>(ExternalFunction{call, types})};
  const Device device = arguments.empty() ? cpu : arguments[0].device();
  return bind_all(op, chain(TensorList{filled({{}, boolean, device}, true)}, arguments));
}

Duals jvp_rule(const External& op, const Duals& operands) {
  const ErrorContext context("external");
  if (std::ranges::any_of(op.function->results, is_floating, &TensorType::dtype))
    fail<TransformError>(
        "the function has no derivative; give it one with custom_jvp or custom_vjp, or pass its arguments through "
        "stop_gradient");
  return duals_of(bind_all(op, primals_of(operands)));
}

BatchedList batch_rule(const External& op, std::int64_t size, const BatchedList& operands) {
  return bind_batch_first(op, size, operands);
}

}  // namespace lamina::detail
