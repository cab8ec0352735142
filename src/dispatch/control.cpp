#include "src/dispatch/control.hpp"

#include <range/v3/view/zip.hpp>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/dispatch/devices.hpp"
#include "src/graph/loops.hpp"
#include "src/primitives/user_functions.hpp"
#include "src/primitives/views.hpp"

namespace lamina::detail {
namespace {

Tensor row(const Tensor& x, std::int64_t position) {
  return view_of(SliceAxis{0, {.start = position, .size = 1, .drops_axis = true}}, x);
}

bool is_true(const Tensor& flag) { return *dense(transfer(flag, cpu)).elements<bool>(); }

bool is_zero(const Tensor& x, Executor::Step step) {
  const TensorList nonzero = step(Convert{boolean}, Inputs::of(x));
  return !is_true(x.ndim() == 0 ? nonzero[0] : step(Reduce{Combiner::Max, axis_range(0, x.ndim())}, nonzero)[0]);
}

TensorList zero_tensors(const TypeList& types) {
  TensorList tensors;
  for (const TensorType& type : types) tensors.push_back(Dense::splat(type.shape, type.dtype, 0, type.device));
  return tensors;
}

TensorList rows(const TensorList& tensors, std::int64_t position) {
  return list_of<TensorList>(tensors, [&](const Tensor& tensor) { return row(tensor, position); });
}

void call_examples(const ExternalFunction& function, const TensorList& inputs, const TensorList& results) {
  const Tensor& active = inputs[0];
  if (active.ndim() > 0) {
    for (std::int64_t i = 0; i < active.shape()[0]; ++i) call_examples(function, rows(inputs, i), rows(results, i));
    return;
  }
  const TensorList values = is_true(active) ? function.call(part_of(inputs, 1)) : zero_tensors(types_of(results));
  for (const auto& [result, value] : ranges::views::zip(results, values)) copy_on_device(result, value);
}

}  // namespace

TensorList run_control(const Cond& op, const Inputs& inputs, Executor::Step step) {
  return Executor(is_true(inputs[0]) ? *op.if_true : *op.if_false)(part_of(copies_of(inputs), 1), step);
}

TensorList run_control(const Scan& op, const Inputs& inputs, Executor::Step step) {
  const Executor body(*op.body);
  const auto stacked = list_of<TensorList>(part_of(result_type(op, {}), op.carries), empty_on_device);
  LoopOperands<TensorList> operands = grouped(op, copies_of(inputs));
  for (std::int64_t taken = 0; taken < op.length; ++taken) {
    const std::int64_t position = op.reverse ? op.length - 1 - taken : taken;
    const TensorList x = rows(operands.sequences, position);
    Inputs arguments(operands.carries);
    arguments.append(x);
    arguments.append(operands.invariants);
    auto [carries, y] = parts_of(body(arguments, step), op.carries);
    for (const auto& [all, one] : ranges::views::zip(stacked, y)) copy_on_device(row(all, position), one);
    operands.carries = std::move(carries);
  }
  return chain(operands.carries, stacked);
}

TensorList run_control(const While& op, const Inputs& inputs, Executor::Step step) {
  const Executor body(*op.body);
  TensorList arguments = copies_of(inputs);
  for (std::int64_t taken = 0; is_true(arguments[0]) && taken != op.max_steps; ++taken)
    std::ranges::move(body(arguments, step), arguments.begin());
  return part_of(arguments, 0, carries_of(op));
}

TensorList run_control(const ClosedCall& op, const Inputs& inputs, Executor::Step step) {
  return Executor(*op.body)(inputs, step);
}

TensorList run_control(const CustomCall& op, const Inputs& inputs, Executor::Step) {
  return op.function->value(copies_of(inputs));
}

// Reverse mode gets here too, if a rule gave a zero tangent. That needs no forward graph.
TensorList run_control(const LinearCall& op, const Inputs& inputs, Executor::Step step) {
  const auto vanishes = [&](const Tensor& x) { return is_zero(x, step); };
  if (op.forward || !std::ranges::all_of(part_of(copies_of(inputs), 0, op.backward->outputs.size()), vanishes))
    return Executor(forward_graph(op))(inputs, step);
  return zero_tensors(result_type(op, types_of(inputs)));
}

TensorList run_control(const Root&, const Inputs& inputs, Executor::Step) { return {inputs[1]}; }

TensorList run_control(const External& op, const Inputs& inputs, Executor::Step) {
  auto results = list_of<TensorList>(result_type(op, types_of(inputs)), empty_on_device);
  call_examples(*op.function, copies_of(inputs), results);
  return results;
}

const Graph& forward_graph(const LinearCall& op) {
  if (!op.forward) {
    const ErrorContext context("custom_vjp");
    fail<TransformError>(
        "forward mode needs a backward function that is linear and built from lamina's ops, and this one is not; use "
        "reverse mode (grad, vjp, jacrev), or give the function a custom_jvp");
  }
  return *op.forward;
}

}  // namespace lamina::detail
