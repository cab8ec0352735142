#include "src/dispatch/frozen_rule.hpp"

#include <exception>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/recorder.hpp"

namespace lamina::detail {
namespace {

// Runs a recorded rule on (arguments, the value's captures, the rule's captures) and then the tangents of all those.
struct RecordedRule {
  TensorList operator()(const TensorList& duals) const {
    if (error) {
      ++rule_errors_thrown;
      std::rethrow_exception(error);
    }
    const ErrorContext context(transform);
    if (!graph)
      fail<TransformError>(
          "the rule was not recorded to this order; differentiate the function itself, not its recording");
    const std::size_t count = duals.size() / 2;
    TensorList inputs = part_of(duals, 0, arguments);
    for (std::size_t i = 0; i < count; ++i) {
      const Tensor& tangent = duals[count + i];
      if (i < arguments)
        inputs.push_back(tangent.defined() ? tangent
                                           : Dense::splat(duals[i].shape(), duals[i].dtype(), 0, duals[i].device()));
      else if (tangent.defined())
        fail<TransformError>(
            "a function with a custom rule captures a tensor that is being differentiated; pass it as an argument "
            "instead");
    }
    return run(*graph, chain(inputs, part_of(duals, first_capture, count)));
  }

  const char* transform;
  std::size_t arguments, first_capture;
  GraphPtr graph{};
  std::exception_ptr error{};
};

}  // namespace

FrozenCall freeze(const CustomFunction& function, const Inputs& operands) {
  const TypeList types = types_of(operands);
  const Closure value = record(function.transform, types, function.value);
  TensorList all = chain(copies_of(operands), value.captures);

  RecordedRule rule{function.transform, operands.size(), all.size()};
  if (const int orders = ask_pending_derivatives(); orders > 0) {
    const ScopedValue one_fewer(pending_derivatives.count, orders - 1);
    try {
      const Closure recorded = record(function.transform, chain(types, types), function.jvp);
      rule.graph = recorded.graph;
      all.append(recorded.captures);
    } catch (...) {
      rule.error = std::current_exception();
      ++rule_errors_kept;
    }
  }

  const auto graph = std::make_shared<Graph>(*value.graph);
  for (const Tensor& unused : part_of(all, rule.first_capture)) graph->add_input(type_of(unused));
  const auto run_value = [graph](const TensorList& inputs) { return run(*graph, inputs); };
  return {{std::make_shared<const CustomFunction>(CustomFunction{function.transform, run_value, rule, graph})}, all};
}

}  // namespace lamina::detail
