#include "src/runtime/sweep_blocks.hpp"

#include <range/v3/view/zip.hpp>

#include "src/compiler/passes/costs.hpp"
#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/rounding.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/control.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/dispatch/runner.hpp"
#include "src/dispatch/watch.hpp"
#include "src/graph/loops.hpp"
#include "src/graph/simplify.hpp"
#include "src/graph/updates.hpp"
#include "src/primitives/user_functions.hpp"
#include "src/runtime/gpu_threads.hpp"
#include "src/runtime/parallel_steps.hpp"

namespace lamina::detail {
namespace {

// A block should hide the cost of a call, and yet take little time over the steps that pad it.
constexpr double block_bytes = 1 << 18, block_work = 1 << 20, max_block_steps = 256;

GraphPtr record_step(const TypeList& inputs, ListFunctionRef f) { return record("while_loop", inputs, f).graph; }

Tensor count_like(const Tensor& count, std::int64_t value) { return Dense::splat({}, int64, value, count.device()); }

// The same sweeps with each step a scan over `steps` of them. So a row of a sequence is a block of rows.
Sweeps in_blocks(const Sweeps& op, std::int64_t steps) {
  LoopOperands<TypeList> types = grouped(op, input_types(*op.bodies[0]));
  for (TensorType& row : types.sequences) row.shape = inserted(row.shape, 0, steps);

  Sweeps blocked{{}, op.carries, op.max_steps};
  for (std::size_t sweep = 0; sweep < op.bodies.size(); ++sweep) {
    const SweepWork work(*op.bodies[sweep], op.carries);
    const LoopOperands<Flags> reads = grouped(op, work.reads);
    const Flags changes = flagged(work.writes, reads.carries);
    // The carries that stay as they are become invariants.
    const auto regrouped = [&]<class List>(const List& read) {
      const auto [carries, rows, invariants] = parts_of(read, changes.size(), count_set(reads.sequences));
      return LoopOperands<List>{flagged(carries, changes), rows, chain(flagged(carries, changes, false), invariants)};
    };
    Graph body = *work.graph;
    body.inputs = regrouped(body.inputs).all();
    const Scan scan{std::make_shared<const Graph>(std::move(body)), steps, count_set(changes),
                    count_set(reads.sequences), runs_backwards(sweep)};
    blocked.bodies.push_back(record_step(types.all(), [&](const TensorList& x) {
      return work.merged(x, bind_all(scan, regrouped(flagged(x, work.reads)).all()));
    }));
  }
  return blocked;
}

// The same ragged sweeps, but a row with a few elements for each example has the examples last, where they are lanes.
Sweeps with_lanes_last(const Sweeps& op) {
  TypeList types = input_types(*op.bodies[0]);
  Flags is_turned(carries_of(op));
  for (std::size_t row = op.carries; row < is_turned.size(); ++row) {
    const Shape& own = op.example_bodies[0]->type(op.example_bodies[0]->inputs[row]).shape;
    is_turned[row] = types[row].shape.size() > own.size() && numel_of(own) > 1 && numel_of(own) <= max_small_table;
    if (is_turned[row]) types[row].shape = joined(own, Shape{types[row].shape[0]});
  }
  const auto turned = [](const Tensor& x, std::int64_t first) {
    return bind(Permute{joined(axis_range(first, x.ndim()), axis_range(0, first))}, x);
  };
  Sweeps other{{}, op.carries, op.max_steps};
  for (const GraphPtr& body : op.bodies) {
    other.bodies.push_back(record_step(types, [&](const TensorList& x) {
      TensorList inputs = x;
      for (auto&& [input, turns] : ranges::views::zip(inputs, is_turned))
        if (turns) input = turned(input, input.ndim() - 1);
      TensorList results = run(*body, inputs);
      for (std::size_t row = op.carries; row < results.size(); ++row)
        if (is_turned[row]) results[row] = body->outputs[row] == body->inputs[row] ? x[row] : turned(results[row], 1);
      return results;
    }));
  }
  return other;
}

Flags tables_of(const Sweeps& op) {
  Flags is_table(op.bodies[0]->outputs.size());
  for (std::size_t carry = 0; carry < op.carries; ++carry) is_table[carry] = updated_operand(op, carry).has_value();
  return is_table;
}

// Without a branch, the steps of a block keep their carries in registers.
Idling idling_of(const Sweeps& op) {
  const auto is_plain = [](const GraphPtr& body) { return body->depth == 0 && !body->effects.needs_masking; };
  return std::ranges::all_of(op.bodies, is_plain) && count_set(tables_of(op)) == 0 ? Idling::Discard : Idling::Skip;
}

double cost_per_element(const Graph& body, const Node& node) {
  using namespace compiler;
  const TensorType& first = body.type(node.inputs[0]);
  if (const auto* op = std::get_if<Unary>(&node.primitive))
    return cost_of({Opcode::Unary, first.dtype, code_of(op->fn)});
  if (const auto* op = std::get_if<Binary>(&node.primitive))
    return cost_of({Opcode::Binary, first.dtype, code_of(op->fn)});
  return is_one_of<MatMul>(node.primitive) ? 1 + product_cost * static_cast<double>(first.shape.back()) : 1;
}

// Of the longest step, in the units of cost_of. A few elements take as long as a vector.
double work_of_step(const Sweeps& op) {
  double most = 0;
  for (const GraphPtr& body : op.bodies) {
    double work = 0;
    for (const Node& node : body->nodes) {
      std::int64_t elements = 8;
      for (const Var var : chain(node.results(), Vars(node.inputs.begin(), node.inputs.end())))
        elements = std::max(elements, numel_of(body->type(var).shape));
      work += static_cast<double>(elements) * cost_per_element(*body, node);
    }
    most = std::max(most, work);
  }
  return most;
}

// Runs sweeps on their carries and invariants, with compiled code for a block of steps, and gives the carries.
class CompiledSweeps {
 public:
  CompiledSweeps(const Sweeps& op, std::int64_t block_steps, CompileBody compile) : op_(op), block_steps_(block_steps) {
    if (block_steps > 1) {
      const Idling idling = idling_of(op);
      is_padded_here_ = !op.is_ragged() || idling == Idling::Skip;
      op_ = in_blocks(is_padded_here_ ? padded(op, idling) : with_lanes_last(op), block_steps);
    }
    rows_ = zero_tensors(part_of(result_type(op_, {}), op_.carries));
    for (const GraphPtr& body : op_.bodies) code_.push_back(compile(work_.emplace_back(*body, op_.carries).graph));
  }

  TensorList operator()(const TensorList& operands) const {
    const Tensor& steps = operands[0];
    TensorList counts{count_like(steps, ceil_div(read_steps(steps), block_steps_))};
    if (is_padded_here_) counts.append(TensorList{count_like(steps, 0), steps});
    const auto [carries, invariants] = parts_of(chain(counts, part_of(operands, 1)), op_.carries);
    const auto advance = [&](std::size_t sweep, TensorList& x) {
      Inputs read;
      for (const auto& [operand, is_read] : ranges::views::zip(x, work_[sweep].reads))
        if (is_read) read.push_back(operand);
      TensorList written = (*code_[sweep])(read);
      Tensor* next = written.data();
      for (auto&& [operand, is_written] : ranges::views::zip(x, work_[sweep].writes))
        if (is_written) operand = std::move(*next++);
    };
    return chain(TensorList{steps},
                 part_of(run_sweeps(op_, chain(carries, rows_, invariants), advance), counts.size()));
  }

 private:
  Sweeps op_;
  std::int64_t block_steps_;
  bool is_padded_here_ = false;  // A ragged batch already ignores the steps that fill its last block.
  TensorList rows_;
  std::vector<SweepWork> work_;
  std::vector<std::shared_ptr<const Runner>> code_;
};

// A call copies the tables that its steps update in place, so those steps should add up to as much.
std::int64_t steps_per_block(const Sweeps& op) {
  const TypeList types = result_type(op, {});
  const Flags is_table = tables_of(op);
  const double to_hide_copy = bytes_of(flagged(types, is_table)) / bytes_of(flagged(types, is_table, false));
  return static_cast<std::int64_t>(std::max({1.0, std::min(steps_to_hide_call(op), max_block_steps), to_hide_copy}));
}

GraphPtr as_growing_blocks(const Sweeps& op, CompileBody compile) {
  ListFunction sweep = with_thread_per_example(op);
  if (!sweep) {
    const std::int64_t steps = steps_per_block(op);
    if (op.max_steps && *op.max_steps <= steps) return as_one_block(op);
    sweep = CompiledSweeps(op, steps, compile);
  }

  // As an external function, it is not called after a failed check, which may leave the number of steps unwritten.
  const External call{std::make_shared<const ExternalFunction>(
      ExternalFunction{std::move(sweep), part_of(result_type(op, {}), 0, op.carries), false})};
  return record_step(input_types(*op.bodies[0]), [&](const TensorList& x) {
    const auto [carries, rows, invariants] = grouped(op, x);
    const Tensor active = Dense::splat({}, boolean, true, x[0].device());
    return chain(bind_all(call, chain(TensorList{active}, carries, invariants)), rows);
  });
}

bool has_sweeps(const Graph& graph) {
  return any_primitive(graph, [](const Primitive& primitive) { return std::holds_alternative<Sweeps>(primitive); });
}

// `equivalent` gives what stands for a node, or null. It must not leave Sweeps as they are.
GraphPtr with_sweeps_replaced(const Graph& graph, FunctionRef<GraphPtr(const Graph&, const Node&)> equivalent) {
  const Unwatched own_tensors;
  const auto replace = [&](const Graph& body) { return with_sweeps_replaced(body, equivalent); };
  Graph copy = graph;
  for (Node& node : copy.nodes) {
    if (GraphPtr other = equivalent(graph, node)) node.primitive = ClosedCall{std::move(other)};
    const std::vector<const Graph*> bodies = bodies_of(node.primitive);
    if (std::ranges::none_of(bodies, [](const Graph* body) { return has_sweeps(*body); })) continue;
    // No rule will be asked for now, so any call is just its body.
    const bool is_call = is_one_of<ClosedCall, CustomCall, LinearCall>(node.primitive);
    node.primitive = is_call ? ClosedCall{replace(*bodies[0])} : map_graphs(node.primitive, replace);
  }
  return std::make_shared<const Graph>(with_outputs(copy, copy.outputs));
}

}  // namespace

double steps_to_hide_call(const Sweeps& op) {
  const double by_bytes = block_bytes / bytes_of(flagged(result_type(op, {}), tables_of(op), false));
  return idling_of(op) == Idling::Discard ? std::min(by_bytes, block_work / work_of_step(op)) : by_bytes;
}

Sweeps padded(const Sweeps& op, Idling idling) {
  const TypeList types = input_types(*op.bodies[0]);
  Sweeps longer{{}, 2 + op.carries, op.max_steps};
  for (std::size_t sweep = 0; sweep < op.bodies.size(); ++sweep) {
    const SweepWork work(*op.bodies[sweep], op.carries);
    const GraphPtr idle = record_step(flagged(types, work.reads), [&](const TensorList& read) {
      const TensorList zeros = zero_tensors(types);
      const TensorList x = interleave(work.reads, read, flagged(zeros, work.reads, false));
      return flagged(chain(part_of(x, 0, op.carries), part_of(zeros, op.carries)), work.writes);
    });
    longer.bodies.push_back(record_step(chain(TypeList(2, types[0]), types), [&](const TensorList& all) {
      const Tensor& position = all[1];  // How many steps lie before this one, or before and at it if going backwards.
      const TensorList x = part_of(all, 2);
      const Tensor next = bind(Binary{BinaryFn::Add}, position, count_like(position, runs_backwards(sweep) ? -1 : 1));
      const Tensor is_taken = bind(Compare{Comparison::Lt}, runs_backwards(sweep) ? next : position, x[0]);
      const TensorList read = flagged(x, work.reads);
      TensorList written = idling == Idling::Skip ? bind_all(Cond{work.graph, idle}, chain(TensorList{is_taken}, read))
                                                  : run(*work.graph, read);
      for (std::size_t i = 0, k = 0; idling == Idling::Discard && i < op.carries; ++i) {
        if (!work.writes[i]) continue;
        Tensor& carry = written[k++];
        carry = bind(Select{}, bind(Broadcast{carry.shape()}, is_taken), carry, x[i]);
      }
      return chain(TensorList{all[0], next}, work.merged(x, written));
    }));
  }
  return longer;
}

GraphPtr as_one_block(const Sweeps& op) {
  if (!op.max_steps) {
    const ErrorContext context("while_loop");
    fail<TransformError>(
        "reverse mode saves each step, so a kernel, a sparse derivative or exported C, which may not allocate, needs a "
        "bound on them; pass {{.max_steps = n}}, or use jit, forward mode (jvp, jacfwd) or custom_root");
  }
  const Sweeps blocked = in_blocks(padded(op), *op.max_steps);
  return record_step(input_types(*op.bodies[0]), [&](const TensorList& x) {
    const auto [carries, rows, invariants] = grouped(op, x);
    TensorList state = chain(TensorList{count_like(x[0], 1), count_like(x[0], 0)}, carries,
                             zero_tensors(part_of(result_type(blocked, {}), blocked.carries)));
    for (const GraphPtr& body : blocked.bodies) state = run(*body, chain(state, invariants));
    return chain(part_of(state, 2, blocked.carries), rows);
  });
}

GraphPtr with_planned_sweeps(const GraphPtr& graph) {
  if (!has_sweeps(*graph)) return graph;
  return with_sweeps_replaced(*graph, [](const Graph&, const Node& node) {
    const auto* op = std::get_if<Sweeps>(&node.primitive);
    return op != nullptr ? as_one_block(*op) : nullptr;
  });
}

GraphPtr with_growing_sweeps(const GraphPtr& graph, CompileBody compile) {
  if (!has_sweeps(*graph)) return graph;
  return with_sweeps_replaced(*graph, [&](const Graph& around, const Node& node) -> GraphPtr {
    if (const auto* op = std::get_if<Sweeps>(&node.primitive)) return as_growing_blocks(*op, compile);
    // Each step calls the library anyway, so one more call costs it little.
    const auto* scan = std::get_if<Scan>(&node.primitive);
    if (scan == nullptr || !has_sweeps(*scan->body) || !has_small_independent_steps(*scan)) return nullptr;
    return as_parallel_steps(*scan, around.types(chain(Vars(), node.inputs)), compile(scan->body));
  });
}

}  // namespace lamina::detail
