#include "src/dispatch/control.hpp"

#include <bit>
#include <range/v3/view/zip.hpp>

#include "src/core/lists.hpp"
#include "src/cpu/shape.hpp"
#include "src/graph/updates.hpp"
#include "src/primitives/user_functions.hpp"
#include "src/runtime/sweep_blocks.hpp"
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {
namespace {

// A while loop is followed step by step while its test is known.
constexpr std::int64_t max_known_steps = 1 << 20;
// After that, a low bound is followed too. Any other loop may take any number of steps.
constexpr std::int64_t max_unknown_steps = 64;

// A scan stops early once its carry repeats. That is looked for now and then, in a small carry.
constexpr std::int64_t first_compared_step = 16, max_compared_elements = 1024;

bool is_known(const Facts& facts) { return facts.known.defined(); }
bool is_true(const Facts& flag) { return *dense(flag.known).elements<bool>(); }

Facts row_of(const Facts& rows, std::int64_t position) {
  return {take_at(rows.sets, 0, position), is_known(rows) ? take_at(rows.known, 0, position) : Tensor()};
}

void set_rows(Facts& rows, const Span& span, const Facts& row) {
  const auto write = [&](const Tensor& all, const Tensor& one) {
    const Tensor part = slice_axis(all, 0, span);
    host::copy_into(part, expand_to(one, part.shape()));
  };
  write(rows.sets, row.sets);
  if (!is_known(row)) rows.known = Tensor();
  else if (is_known(rows)) write(rows.known, row.known);
}

// The input that an output is, but for sums into a few of its elements.
std::optional<std::size_t> table_added_to(const Graph& graph, std::size_t output) {
  const Shape& shape = graph.type(graph.outputs[output]).shape;
  Var var = before_reshapes(graph, graph.outputs[output]);
  while (const Node* node = producer_of(graph, var)) {
    if (const auto* scatter = std::get_if<Scatter>(&node->primitive); scatter == nullptr || !scatter->combiner)
      return none;
    var = before_reshapes(graph, node->inputs[0]);
  }
  const Var* input = std::ranges::find(graph.inputs, var);
  if (numel_of(shape) <= max_small_table || input == graph.inputs.end() || graph.type(var).shape != shape) return none;
  return input - graph.inputs.begin();
}

bool is_same_at_each_step(const Facts& rows) { return !is_known(rows) && dense(rows.sets).strides[0] == 0; }

}  // namespace

bool Dependence::have_same_members(const FactsList& a, const FactsList& b) {
  if (!sets.all_closed() || std::ranges::any_of(chain(a, b), is_known)) return false;
  const auto is_zero = [](Set set) { return set == always_zero; };
  return std::ranges::equal(a, b, [&](const Facts& x, const Facts& y) {
    if (x.sets.numel() > max_compared_elements ||
        !std::ranges::equal(sets_in(x.sets), sets_in(y.sets), {}, is_zero, is_zero))
      return false;
    const Pattern first = sets.members(sets_in(x.sets));
    const Pattern second = sets.members(sets_in(y.sets));
    return first.starts == second.starts && first.columns == second.columns;
  });
}

FactsList Dependence::follow_bodies(const Cond& op, FactsList operands) {
  FactsList arguments = part_of(operands, 1);
  operands.resize(1);
  if (is_known(operands[0])) return follow(is_true(operands[0]) ? *op.if_true : *op.if_false, std::move(arguments));

  // A table that both branches only add to goes through one and then the other, and so is never copied.
  std::vector<std::optional<std::size_t>> tables;
  FactsList first = arguments;
  for (std::size_t i = 0; i < op.if_true->outputs.size(); ++i) {
    const std::optional<std::size_t> table = table_added_to(*op.if_true, i);
    const bool is_shared = table && table == table_added_to(*op.if_false, i) && std::ranges::count(tables, table) == 0;
    if (!tables.emplace_back(is_shared ? table : none)) continue;
    first[*table].known = Tensor();
    arguments[*table] = {};
  }
  FactsList results = follow(*op.if_true, std::move(first));
  for (auto&& [result, table] : ranges::views::zip(results, tables))
    if (table) arguments[*table] = std::exchange(result, {});
  const FactsList others = follow(*op.if_false, std::move(arguments));
  const bool is_steered = *dense(operands[0].sets).elements<Set>() > independent;
  for (auto&& [result, other] : ranges::views::zip(results, others)) {
    result = {result.sets.defined() ? sums(result.sets, other.sets) : other.sets};
    if (is_steered) result.sets = products(result.sets, spread_over(operands[0].sets, result.sets.shape()));
  }
  return results;
}

FactsList Dependence::follow_bodies(const Scan& op, FactsList operands) {
  FactsList stacked;
  for (const TensorType& type : part_of(result_type(op, {}), op.carries))
    stacked.push_back({Dense::empty(type.shape, int32), Dense::empty(type)});
  const FactsList sequences = part_of(operands, op.carries, op.carries + op.sequences);
  const bool may_repeat = std::ranges::all_of(sequences, is_same_at_each_step);

  FactsList arguments = std::move(operands);
  for (std::int64_t step = 0; step < op.length;) {
    for (std::size_t i = 0; i < op.sequences; ++i)
      arguments[op.carries + i] = row_of(sequences[i], op.reverse ? op.length - 1 - step : step);
    const bool is_compared =
        may_repeat && step >= first_compared_step && std::has_single_bit(static_cast<std::uint64_t>(step));
    FactsList inputs = arguments;
    if (!is_compared) std::fill_n(arguments.begin(), op.carries, Facts());
    const FactsList results = follow(*op.body, std::move(inputs));
    const bool repeats =
        is_compared && have_same_members(part_of(arguments, 0, op.carries), part_of(results, 0, op.carries));
    const std::int64_t steps = repeats ? op.length - step : 1;
    for (auto&& [all, row] : ranges::views::zip(stacked, std::span(results).subspan(op.carries)))
      set_rows(all, {op.reverse ? op.length - step - steps : step, steps}, row);
    std::copy_n(results.begin(), op.carries, arguments.begin());
    step += steps;
  }
  return chain(part_of(arguments, 0, op.carries), stacked);
}

FactsList Dependence::rule(const While& op, const FactsList& operands) {
  const std::size_t carries = op.body->outputs.size();
  FactsList state = operands;
  std::int64_t steps_left = op.max_steps.value_or(INT64_MAX);
  for (std::int64_t step = 0; is_known(state[0]) && step < max_known_steps; ++step, --steps_left) {
    if (!is_true(state[0]) || steps_left == 0) return part_of(state, 0, carries);
    std::ranges::move(follow(*op.body, state), state.begin());
  }

  if (steps_left <= max_unknown_steps) {
    for (; steps_left > 0; --steps_left) {
      const FactsList next = follow(*op.body, state);
      for (std::size_t i = 0; i < carries; ++i) state[i] = {sums(state[i].sets, next[i].sets)};
    }
  } else {
    // Each element of the carry takes in what the body makes of it, which closes a cycle of unions.
    for (Facts& carry : std::span(state).first(carries)) {
      const Tensor opened = Dense::empty(type_of(carry.sets));
      std::ranges::transform(sets_in(carry.sets), writable(opened), [&](Set start) { return sets.open(start); });
      carry = {opened};
    }
    const FactsList next = follow(*op.body, state);
    for (std::size_t i = 0; i < carries; ++i)
      for (const Set* more = next[i].sets.data<Set>(); const Set opened : sets_in(state[i].sets))
        sets.close(opened, *more++);
  }
  FactsList results;
  for (const Facts& carry : std::span(state).first(carries))
    results.push_back({products(carry.sets, spread_over(maybe_nonzero(state[0].sets), carry.sets.shape()))});
  return results;
}

FactsList Dependence::rule(const Sweeps& op, const FactsList& operands) { return follow(*as_one_block(op), operands); }

FactsList Dependence::rule(const CustomCall& op, const FactsList& operands) {
  return follow(*op.function->recorded_value, operands);
}

FactsList Dependence::rule(const LinearCall& op, const FactsList& operands) {
  return follow(forward_graph(op), operands);
}

FactsList Dependence::rule(const ClosedCall& op, const FactsList& operands) { return follow(*op.body, operands); }

FactsList Dependence::rule(const Root&, const FactsList& operands) { return {operands[1]}; }

FactsList Dependence::rule(const External& op, const FactsList& operands) {
  const Tensor all = mixture_by_example(operands, {operands[0].sets.ndim()});
  FactsList results;
  for (const TensorType& type : op.function->results)
    results.push_back({spread_over(all, joined(all.shape(), type.shape))});
  return results;
}

// What the other ranks' parts depend on is not known here.
FactsList Dependence::rule(const Collective& op, const FactsList& operands) {
  return list_of<FactsList>(result_type(op, {type_of(operands[0].sets)}),
                            [&](const TensorType& type) { return Facts{same_set(type.shape, sets.all())}; });
}

}  // namespace lamina::detail::sparse
