#include "src/dispatch/control.hpp"

#include <range/v3/view/zip.hpp>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/cpu/indexing.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/trace_context.hpp"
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

// These own their operands, and hand them on to their bodies. So a write to a table whose old value is dead finds that
// it has no other owner, at any depth, and happens in place.
TensorList run_body(const Executor& body, TensorList inputs, Executor::Step step);

TensorList run_owning(const Scatter& op, TensorList operands, Executor::Step step) {
  if (!host::try_scatter_in_place(op, operands[0], operands[1], operands[2])) return step(op, operands);
  operands.resize(1);
  return operands;
}

TensorList run_owning(const Cond& op, TensorList operands, Executor::Step step) {
  const Executor branch(is_true(operands[0]) ? *op.if_true : *op.if_false);
  operands = part_of(operands, 1);
  return run_body(branch, std::move(operands), step);
}

TensorList run_owning(const Scan& op, TensorList all, Executor::Step step) {
  const Executor body(*op.body);
  const auto stacked = list_of<TensorList>(part_of(result_type(op, {}), op.carries), empty_on_device);
  LoopOperands<TensorList> operands = grouped(op, all);
  all.clear();
  for (std::int64_t taken = 0; taken < op.length; ++taken) {
    const std::int64_t position = op.reverse ? op.length - 1 - taken : taken;
    operands.carries = run_body(
        body, chain(std::move(operands.carries), rows(operands.sequences, position), operands.invariants), step);
    for (const auto& [whole, one] : ranges::views::zip(stacked, std::span(operands.carries).subspan(op.carries)))
      copy_on_device(row(whole, position), one);
    operands.carries.resize(op.carries);
  }
  return chain(operands.carries, stacked);
}

TensorList run_owning(const While& op, TensorList carries, Executor::Step step) {
  const Executor body(*op.body);
  const TensorList invariants = part_of(carries, carries_of(op));
  carries.resize(carries_of(op));
  for (std::int64_t taken = 0; is_true(carries[0]) && taken != op.max_steps; ++taken)
    carries = run_body(body, chain(std::move(carries), invariants), step);
  return carries;
}

TensorList run_body(const Executor& body, TensorList inputs, Executor::Step step) {
  return body(std::move(inputs), step, [&](const Primitive& primitive, TensorList operands) {
    return std::visit(
        [&]<class P>([[maybe_unused]] const P& op) {
          if constexpr (OneOf<P, Scatter, Cond, Scan, While>) return run_owning(op, std::move(operands), step);
          else return step(primitive, operands);
        },
        primitive);
  });
}

}  // namespace

TensorList zero_tensors(const TypeList& types) {
  TensorList tensors;
  for (const TensorType& type : types) tensors.push_back(Dense::splat(type.shape, type.dtype, 0, type.device));
  return tensors;
}

TensorList run_control(const Cond& op, const Inputs& inputs, Executor::Step step) {
  return run_owning(op, copies_of(inputs), step);
}

TensorList run_control(const Scan& op, const Inputs& inputs, Executor::Step step) {
  return run_owning(op, copies_of(inputs), step);
}

TensorList run_control(const While& op, const Inputs& inputs, Executor::Step step) {
  return run_owning(op, copies_of(inputs), step);
}

// The maximum over no examples is negative.
std::int64_t read_steps(const Tensor& count) {
  return std::max<std::int64_t>(*dense(transfer(count, cpu)).elements<std::int64_t>(), 0);
}

TensorList run_sweeps(const Sweeps& op, TensorList operands,
                      FunctionRef<void(std::size_t sweep, TensorList& operands)> advance) {
  const std::int64_t steps = read_steps(operands[0]);
  const TensorList zero_rows = part_of(operands, op.carries, carries_of(op));
  std::vector<Tensor> saved(steps * zero_rows.size());
  for (std::size_t sweep = 0; sweep < op.bodies.size(); ++sweep) {
    for (std::int64_t taken = 0; taken < steps; ++taken) {
      const std::int64_t step = runs_backwards(sweep) ? steps - 1 - taken : taken;
      const auto own = std::span(saved).subspan(step * zero_rows.size(), zero_rows.size());
      if (sweep == 0) std::ranges::copy(zero_rows, operands.data() + op.carries);
      else std::ranges::move(own, operands.data() + op.carries);
      advance(sweep, operands);
      if (sweep + 1 < op.bodies.size())
        std::ranges::move(std::span(operands).subspan(op.carries, own.size()), own.begin());
    }
  }
  operands.resize(op.carries);
  return operands;
}

TensorList run_control(const Sweeps& op, const Inputs& inputs, Executor::Step step) {
  const auto bodies = list_of<std::vector<Executor>>(op.bodies, [](const GraphPtr& body) { return Executor(*body); });
  const LoopOperands<TensorList> start = grouped(op, copies_of(inputs));
  const auto advance = [&](std::size_t sweep, TensorList& operands) {
    operands = chain(run_body(bodies[sweep], std::move(operands), step), start.invariants);
  };
  return chain(run_sweeps(op, start.all(), advance), start.sequences);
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

TensorList run_control(const Collective& op, const Inputs& inputs, Executor::Step) {
  note_collective(op.ranks);
  const auto operands = list_of<TensorList>(inputs, [](const Tensor& x) { return transfer(x, cpu).contiguous(); });
  const auto results = list_of<TensorList>(result_type(op, types_of(operands)),
                                           [](const TensorType& type) { return Dense::empty(type); });
  op.ranks->exchange(op, operands, results);
  return list_of<TensorList>(results, [&](const Tensor& result) { return transfer(result, inputs[0].device()); });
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
