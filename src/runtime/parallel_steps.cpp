#include "src/runtime/parallel_steps.hpp"

#include <atomic>
#include <exception>
#include <mutex>
#include <range/v3/view/zip.hpp>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/cpu/kernels.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

constexpr std::int64_t min_parallel_steps = 8;
// In any tensor that a step makes. Each thread holds those of a step of its own.
constexpr std::int64_t max_step_elements = 1 << 14;

// The error of the earliest step is the one that running them in order would give.
TensorList run_steps_in_parallel(const Scan& op, const Runner& body, const TensorList& operands) {
  const auto results =
      list_of<TensorList>(result_type(op, {}), [](const TensorType& type) { return Dense::empty(type); });
  const auto run_step = [&](std::int64_t step) {
    const SliceAxis row{0, {.start = op.reverse ? op.length - 1 - step : step, .size = 1, .drops_axis = true}};
    TensorList inputs = operands;
    for (Tensor& sequence : std::span(inputs).first(op.sequences)) sequence = host::kernel(row, sequence);
    const TensorList outputs = body(inputs);
    for (const auto& [result, output] : ranges::views::zip(results, outputs))
      host::copy_into(host::kernel(row, result), output);
  };
  run_step(0);  // It compiles the body, on the caller's stack.

  std::mutex mutex;
  std::int64_t failed_step = op.length;
  std::exception_ptr error;
  std::atomic<std::int64_t> next = 1;  // Steps may differ in length, so each thread takes one at a time.
  host::parallel_for(op.length - 1, host::parallel_threshold, [&](std::int64_t, std::int64_t) {
    std::int64_t step = next++;
    try {
      const ScopedValue holding(errors_are_held, true);
      for (; step < op.length; step = next++) run_step(step);
    } catch (...) {
      next = op.length;
      const std::scoped_lock lock(mutex);
      if (step < failed_step) failed_step = step, error = std::current_exception();
    }
  });
  if (error) announce_and_rethrow(error);
  return results;
}

}  // namespace

bool has_small_independent_steps(const Scan& op) {
  const Graph& body = *op.body;
  const auto is_small = [&](Var var) {
    return body.type(var).device == cpu && numel_of(body.type(var).shape) <= max_step_elements;
  };
  return op.carries == 0 && op.length >= min_parallel_steps && !body.effects.calls_user &&
         std::ranges::all_of(body.nodes,
                             [&](const Node& node) { return std::ranges::all_of(node.results(), is_small); });
}

GraphPtr as_parallel_steps(const Scan& op, const TypeList& operands, std::shared_ptr<const Runner> body) {
  const auto steps = [op, body = std::move(body)](const TensorList& x) { return run_steps_in_parallel(op, *body, x); };
  const External call{std::make_shared<const ExternalFunction>(ExternalFunction{steps, result_type(op, {}), false})};
  const auto calling = [&](const TensorList& x) {
    return bind_all(call, chain(TensorList{Dense::splat({}, boolean, true)}, x));
  };
  return record("scan", operands, calling).graph;
}

}  // namespace lamina::detail
