#include "src/dispatch/frozen_rule.hpp"

#include <exception>
#include <range/v3/view/zip.hpp>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {
namespace {

// Runs a recorded rule on (operands, the value's captures, the rule's captures) and then the tangents of all those.
struct RecordedRule {
  TensorList operator()(const TensorList& duals) const {
    if (error) {
      ++rule_errors_thrown;
      announce_and_rethrow(error);
    }
    const ErrorContext context(transform);
    if (!value->is_right_to_order(1))
      fail<TransformError>(
          "the rule was not recorded to this order; differentiate the function itself, not its recording");
    const auto [primals, tangents, of_captures] = parts_of(duals, duals.size() / 2, arguments);
    if (std::ranges::any_of(of_captures, &Tensor::defined))
      fail<TransformError>(
          "a function with a custom rule captures a tensor that is being differentiated; pass it as an argument "
          "instead");
    TensorList inputs = part_of(primals, 0, operands);
    for (const auto& [x, tangent] : ranges::views::zip(primals, tangents))
      inputs.push_back(tangent.defined() ? tangent : Dense::splat(x.shape(), x.dtype(), 0, x.device()));
    return run(*graph, chain(inputs, part_of(primals, first_capture)));
  }

  const char* transform;
  std::size_t arguments, operands, first_capture;  // The arguments are the operands that may have tangents.
  GraphPtr value;
  GraphPtr graph{};
  std::exception_ptr error{};
};

}  // namespace

FrozenCall freeze(const CustomFunction& function, const Inputs& operands, Record record) {
  const TypeList types = types_of(operands);
  const Closure value = record(function.transform, types, function.value);
  TensorList all = chain(copies_of(operands), value.captures);
  const auto graph = std::make_shared<Graph>(*value.graph);
  const int order = ask_pending_derivatives();
  graph->order = order;

  RecordedRule rule{function.transform, operands.size() - function.captures, operands.size(), all.size(), graph};
  if (order > 0) {
    const ScopedValue one_fewer(tracing.pending_derivatives, order - 1);
    const auto jvp = [&](const TensorList& duals) { return function.jvp(chain(duals, TensorList(function.captures))); };
    try {
      const ScopedValue holding(errors_are_held, true);
      const Closure recorded = record(function.transform, chain(types, part_of(types, 0, rule.arguments)), jvp);
      rule.graph = recorded.graph;
      all.append(recorded.captures);
    } catch (...) {
      rule.error = std::current_exception();
      tracing.dependencies.on_rule_error = true;
    }
  }

  for (const Tensor& unused : part_of(all, rule.first_capture)) graph->add_input(type_of(unused));
  const auto run_value = [graph](const TensorList& inputs) { return run(*graph, inputs); };
  const CustomFunction frozen{function.transform, run_value, rule, all.size() - rule.arguments, graph, rule.graph};
  return {{std::make_shared<const CustomFunction>(frozen)}, all};
}

}  // namespace lamina::detail
