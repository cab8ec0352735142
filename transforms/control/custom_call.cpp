// A function with its own jvp rule, and custom_jvp.
#include "transforms/control/custom_call.hpp"

#include <range/v3/view/zip.hpp>

#include "lamina/detail/flat_control.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/dispatch/nan_watch.hpp"
#include "src/primitives/user_functions.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/offset_layer.hpp"
#include "transforms/tangent_recorder.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {

TensorList bind_custom(const char* transform, ListFunctionRef value, TwoListFunctionRef rule,
                       const TensorList& arguments) {
  require_usable(transform, arguments);
  const ErrorContext context(transform);
  const NanScope watched(transform, arguments);
  std::optional<TypeList> types;  // Known once the function has run; a recording runs its rule too.
  const auto checked_value = [&](const TensorList& x) {
    const Anchors isolated;
    TensorList values = call_user(transform, value, x);
    types = types_of(values);
    return values;
  };
  const auto checked_rule = [&](const TensorList& duals) {
    const Anchors isolated;
    TensorList results = rule(part_of(duals, 0, arguments.size()), part_of(duals, arguments.size()));
    if (types) require_like(transform, "rule's value", part_of(results, 0, results.size() / 2), "function's", *types);
    return results;
  };
  return bind_all(
      CustomCall{std::make_shared<const CustomFunction>(CustomFunction{transform, checked_value, checked_rule})},
      arguments);
}

TensorList flat_custom_jvp(ListFunctionRef value, TwoListFunctionRef rule, const TensorList& arguments) {
  constexpr const char* name = "custom_jvp";
  const auto with_zeros = [&](const TensorList& primals, TensorList tangents) {
    for (auto&& [x, tangent] : ranges::views::zip(primals, tangents))
      if (!tangent.defined()) tangent = filled_like(x, 0);
    const auto call = [&](const TensorList& followed) {
      const TensorList duals = rule(primals, followed);
      auto [values, changes] = parts_of(duals, duals.size() / 2);
      for (auto&& [y, change] : ranges::views::zip(values, changes))
        if (!change.defined() || !is_floating(y.dtype())) change = filled_like(y, 0);
      return chain(values, changes);
    };
    TensorList results = run_refusing_offsets(tangents, [&](const TensorList& x) { return call_user(name, call, x); });
    const std::size_t count = results.size() / 2;
    require_like(name, "rule's tangent", part_of(results, count), "value", types_of(results));
    return results;
  };
  return bind_custom(name, value, with_zeros, arguments);
}

Duals jvp_rule(const CustomCall& op, const Duals& operands) {
  TensorList duals = copies_of(primals_of(operands));
  for (const Dual& operand : operands) duals.push_back(*operand.tangent);
  const TensorList out = op.function->jvp(duals);
  const auto [values, tangents] = parts_of(out, out.size() / 2);
  return duals_of(values, tangents);
}

// The function and its rule are both mapped, so the call stays one op. A tangent is batched as its primal is.
BatchedList batch_rule(const CustomCall& op, std::int64_t size, const BatchedList& operands) {
  const Flags batched = batched_flags(operands);
  const auto mapped = [&](const ListFunction& f) {
    return [&batched, size, f, numbering = tracing.numbering](const TensorList& x) {
      Flags flags;
      for (std::size_t i = 0; i < x.size(); ++i) flags.push_back(batched[i % batched.size()] && x[i].defined());
      const BatchedList results = run_batched("vmap", size, as_batched(x, flags), f, BatchOf::Examples, numbering);
      return with_examples_first(results, size, Flags(results.size(), true));
    };
  };
  const CustomFunction function{op.function->transform, mapped(op.function->value), mapped(op.function->jvp),
                                op.function->captures};
  const TensorList results = bind_all(CustomCall{std::make_shared<const CustomFunction>(function)},
                                      with_examples_first(operands, size, batched));
  return as_batched(results, Flags(results.size(), true));
}

// A rule has applied the function to a tangent, so it is linear there, and its own ops are what is transposed.
TensorList split_rule(const CustomCall& op, TangentRecorder&, const Inputs& inputs) {
  return op.function->value(copies_of(inputs));
}

}  // namespace lamina::detail
