// The walk over a graph, and the rules of the primitives that work on elements, axes and indices.
#include "transforms/sparse/dependence.hpp"

#include <array>
#include <numeric>

#include "src/cpu/shape.hpp"

namespace lamina::detail::sparse {
namespace {

FactsList as_list(FactsList results) { return results; }
FactsList as_list(Tensor sets) { return {{std::move(sets)}}; }

bool is_uniform(const Tensor& x) { return dense(x).is_splat && x.numel() > 0; }

template <std::invocable<Set, Set> Combine>
Tensor combine_each(const Tensor& a, const Tensor& b, const Combine& combine) {
  if (is_uniform(a) && is_uniform(b))
    return same_set(a.shape(), combine(*dense(a).elements<Set>(), *dense(b).elements<Set>()));
  Tensor result = Dense::empty(a.shape(), int32);
  std::ranges::transform(sets_in(a), sets_in(b), writable(result), combine);
  return result;
}

// Calls step(from, to, number) for each two neighbours along the axis, in the direction of a scan. The first two are
// row-major positions, and the last is that of the step in a tensor that is one shorter.
template <std::invocable<std::int64_t, std::int64_t, std::int64_t> Step>
void for_each_step(const Shape& shape, std::int64_t axis, bool reverse, const Step& step) {
  const std::int64_t lines = numel_of(sublist(shape, 0, axis));
  const std::int64_t stride = numel_of(sublist(shape, axis + 1));
  const std::int64_t steps = (shape[axis] - 1) * stride;
  for (std::int64_t line = 0; line < lines; ++line) {
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t number = line * steps + (reverse ? steps - 1 - i : i);
      const std::int64_t low = number + line * stride;
      reverse ? step(low + stride, low, number) : step(low, low + stride, number);
    }
  }
}

// The sets of an index, repeated to the shape of what it gathers.
Tensor spread_index(const Tensor& index, const Shape& gathered, std::int64_t axis, std::int64_t batch_rank) {
  const std::int64_t end = axis + index.ndim() - batch_rank;
  return unreduce(maybe_nonzero(index), gathered,
                  joined(axis_range(batch_rank, axis), axis_range(end, rank_of(gathered))));
}

}  // namespace

Facts facts_of_constant(const Tensor& value) {
  const Tensor known = move_to(value, cpu);
  return {convert(convert(known, boolean), int32), known};
}

Pattern find_dependence(const Graph& graph) {
  FactsList inputs;
  for (const Var input : graph.inputs) inputs.push_back({same_set(graph.type(input).shape, independent)});
  Tensor& seed = inputs.back().sets;
  seed = Dense::empty(seed.shape(), int32);
  std::iota(writable(seed), writable(seed) + seed.numel(), InputSets::only(0));

  Dependence dependence(static_cast<Line>(seed.numel()));
  const Tensor result = dependence.follow(graph, inputs)[0].sets;
  return dependence.sets.members(sets_in(result));
}

const Dependence::Prepared& Dependence::prepare(const Graph& graph) {
  const auto [entry, is_new] = prepared_.try_emplace(&graph);
  if (!is_new) return entry->second;
  auto& [constants, last_users] = entry->second;
  for (const Variable& variable : graph.variables)
    constants.push_back(variable.constant.defined() ? facts_of_constant(variable.constant) : Facts{});
  last_users.resize(graph.variables.size());
  for (const Node& node : graph.nodes)
    for (const Var input : node.inputs) last_users[input] = &node;
  for (const Var output : graph.outputs) last_users[output] = nullptr;
  return entry->second;
}

FactsList Dependence::follow(const Graph& graph, const FactsList& inputs) {
  const Prepared& prepared = prepare(graph);
  FactsList facts = prepared.constants;
  for (std::size_t i = 0; i < inputs.size(); ++i) facts[graph.inputs[i]] = inputs[i];
  const auto facts_of = [&](const auto& vars) {
    FactsList list;
    list.reserve(vars.size());
    for (const Var var : vars) list.push_back(facts[var]);
    return list;
  };
  for (const Node& node : graph.nodes) {
    FactsList results = apply(node.primitive, facts_of(node.inputs));
    std::ranges::move(results, facts.begin() + node.first_output);
    for (const Var input : node.inputs)
      if (prepared.last_users[input] == &node) facts[input] = {};
  }
  return facts_of(graph.outputs);
}

// Recording has folded most constants, but not those that go into a body, such as the number of a step.
FactsList Dependence::apply(const Primitive& primitive, const FactsList& operands) {
  if (signature_of(primitive).effect == Effect::None &&
      std::ranges::all_of(operands, &Tensor::defined, &Facts::known)) {
    Inputs values;
    for (const Facts& operand : operands) values.push_back(operand.known);
    FactsList results;
    for (const Tensor& value : bind_all(primitive, values)) results.push_back(facts_of_constant(value));
    return results;
  }
  return std::visit(
      [&]<class P>(const P& op) {
        return as_list(spread_operands<P>([&](const auto&... each) { return this->rule(op, each...); }, operands));
      },
      primitive);
}

Tensor Dependence::sums(const Tensor& a, const Tensor& b) {
  return combine_each(a, b, [&](Set x, Set y) { return sets.sum(x, y); });
}

Tensor Dependence::products(const Tensor& a, const Tensor& b) {
  return combine_each(a, b, [&](Set x, Set y) { return sets.product(x, y); });
}

Tensor Dependence::mixtures(const Tensor& a, const Tensor& b) {
  return combine_each(a, b, [&](Set x, Set y) { return sets.mixture(x, y); });
}

Tensor Dependence::sums_along(const Tensor& x, const Axes& axes) {
  const Axes kept = other_axes(axes, x.ndim());
  const Shape shape = picked(x.shape(), kept);
  if (is_uniform(x)) return same_set(shape, *dense(x).elements<Set>());
  const Tensor lines = permute_axes(x, joined(kept, axes));
  const std::int64_t length = numel_of(picked(x.shape(), axes));
  const Set* next = lines.data<Set>();
  Tensor result = Dense::empty(shape, int32);
  std::generate_n(writable(result), result.numel(), [&] {
    next += length;
    return std::accumulate(next - length, next, always_zero, [&](Set a, Set b) { return sets.sum(a, b); });
  });
  return result;
}

Tensor Dependence::mixture_by_example(const FactsList& operands, std::int64_t batch_rank) {
  Tensor all = same_set(sublist(operands[0].sets.shape(), 0, batch_rank), independent);
  for (const Facts& operand : operands)
    all = sums(all, sums_along(operand.sets, axis_range(batch_rank, operand.sets.ndim())));
  return all;
}

Tensor Dependence::running_sums(const Tensor& x, std::int64_t axis, bool reverse) {
  Tensor result = host::row_major_copy(x);
  Set* const y = writable(result);
  for_each_step(x.shape(), axis, reverse,
                [&](std::int64_t from, std::int64_t to, std::int64_t) { y[to] = sets.sum(y[from], y[to]); });
  return result;
}

void Dependence::add_at(const Tensor& totals, const Tensor& positions, const Tensor& terms) {
  const auto* position = positions.data<std::int64_t>();
  for (const Set term : sets_in(terms)) {
    Set& total = writable(totals)[*position++];
    total = sets.sum(total, term);
  }
}

Tensor Dependence::rule(const Unary& op, const Facts& x) {
  using enum UnaryFn;
  static constexpr std::array zero_at_zero{Neg, Abs, Sign, Square, Floor, Ceil, Trunc, Round, Sqrt, Expm1, Log1p,
                                           Sin, Tan, Asin, Atan,   Sinh,  Tanh, Asinh, Atanh, Erf,  Erfinv};
  return std::ranges::count(zero_at_zero, op.fn) > 0 ? x.sets : maybe_nonzero(x.sets);
}

Tensor Dependence::rule(const Binary& op, const Facts& a, const Facts& b) {
  using enum BinaryFn;
  if (op.fn == Add || op.fn == Sub || op.fn == Or) return sums(a.sets, b.sets);
  if (op.fn == Mul || op.fn == And || op.fn == Gate) return products(a.sets, b.sets);
  if (op.fn == Div) return products(a.sets, maybe_nonzero(b.sets));
  return mixtures(a.sets, b.sets);
}

Tensor Dependence::rule(const Compare&, const Facts& a, const Facts& b) { return mixtures(a.sets, b.sets); }

Tensor Dependence::rule(const Select& op, const Facts& condition, const Facts& if_true, const Facts& if_false) {
  if (condition.known.defined()) return bind(op, condition.known, if_true.sets, if_false.sets);
  return sums(products(condition.sets, if_true.sets), products(maybe_nonzero(condition.sets), if_false.sets));
}

Tensor Dependence::rule(const Assemble& op, const FactsList& parts) {
  Tensor result = host::row_major_copy(same_set(op.shape, always_zero));
  const Tensor positions = flat_positions(op.shape);
  for (std::size_t i = 0; i < parts.size(); ++i) add_at(result, slice_region(positions, op.regions[i]), parts[i].sets);
  return result;
}

Tensor Dependence::rule(const Concat& op, const FactsList& parts) {
  Inputs all;
  for (const Facts& part : parts) all.push_back(part.sets);
  return bind_list(op, all);
}

Tensor Dependence::rule(const Reduce& op, const Facts& x) {
  const Tensor all = sums_along(x.sets, op.axes);
  const bool keeps_zero = op.combiner == Combiner::Sum || (op.combiner == Combiner::Max && x.sets.numel() > 0);
  return keeps_zero ? all : maybe_nonzero(all);
}

Tensor Dependence::rule(const ArgReduce& op, const Facts& x) { return maybe_nonzero(sums_along(x.sets, {op.axis})); }

Tensor Dependence::rule(const Cumulative& op, const Facts& x) {
  const Tensor all = running_sums(x.sets, op.axis, op.reverse);
  return op.combiner == Combiner::LogSumExp ? maybe_nonzero(all) : all;
}

Tensor Dependence::rule(const Recurrence& op, const Facts& a, const Facts& b) {
  Tensor result = host::row_major_copy(b.sets);
  Set* const y = writable(result);
  const std::span factors = sets_in(a.sets);
  for_each_step(result.shape(), op.axis, op.reverse, [&](std::int64_t from, std::int64_t to, std::int64_t number) {
    y[to] = sets.sum(sets.product(factors[number], y[from]), y[to]);
  });
  return result;
}

Tensor Dependence::rule(const ArgSort& op, const Facts& x) {
  return unreduce(maybe_nonzero(sums_along(x.sets, {op.axis})), replaced(x.sets.shape(), op.axis, op.count), {op.axis});
}

Tensor Dependence::rule(const SearchSorted&, const Facts& sorted, const Facts& values) {
  return mixtures(spread_over(sums_along(sorted.sets, {sorted.sets.ndim() - 1}), values.sets.shape()), values.sets);
}

// An index that is not known may pick any element along the axis.
Tensor Dependence::rule(const Gather& op, const Facts& operand, const Facts& index) {
  if (index.known.defined()) return bind(op, operand.sets, index.known);
  const Shape shape = result_type(op, type_of(operand.sets), type_of(index.sets)).shape;
  const Axes listed = axis_range(op.axis, op.axis + index.sets.ndim() - op.batch_rank);
  return products(unreduce(sums_along(operand.sets, {op.axis}), shape, listed),
                  spread_index(index.sets, shape, op.axis, op.batch_rank));
}

Tensor Dependence::rule(const Scatter& op, const Facts& operand, const Facts& index, const Facts& updates) {
  const Shape& shape = operand.sets.shape();
  if (numel_of(shape) == 0) return operand.sets;
  if (index.known.defined()) {
    Tensor result = host::row_major_copy(operand.sets);
    add_at(result, bind(Gather{op.axis, op.batch_rank}, flat_positions(shape), index.known), updates.sets);
    return result;
  }
  const Tensor placed = products(updates.sets, spread_index(index.sets, updates.sets.shape(), op.axis, op.batch_rank));
  const Axes listed = axis_range(op.axis, op.axis + index.sets.ndim() - op.batch_rank);
  return sums(operand.sets, unreduce(sums_along(placed, listed), shape, {op.axis}));
}

}  // namespace lamina::detail::sparse
