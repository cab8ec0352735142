// The walk over a graph, and the arithmetic on tensors of sets that the files in rules/ share.
#include "transforms/sparse/dependence.hpp"

#include <numeric>
#include <range/v3/view/zip.hpp>

#include "src/core/task.hpp"
#include "src/graph/dataflow.hpp"

namespace lamina::detail::sparse {
namespace {

FactsList as_list(FactsList results) { return results; }
FactsList as_list(Tensor sets) { return {{std::move(sets)}}; }

FactsList any_inputs(const Graph& graph) {
  return list_of<FactsList>(input_types(graph),
                            [](const TensorType& type) { return Facts{same_set(type.shape, independent)}; });
}

template <std::invocable<Set, Set> Combine>
Tensor combine_each(const Tensor& a, const Tensor& b, const Combine& combine) {
  if (dense(a).is_splat && dense(b).is_splat)
    return same_set(a.shape(), combine(*dense(a).elements<Set>(), *dense(b).elements<Set>()));
  Tensor result = Dense::empty(a.shape(), int32);
  std::ranges::transform(sets_in(a), sets_in(b), writable(result), combine);
  return result;
}

}  // namespace

Facts facts_of_constant(const Tensor& value) {
  const Tensor known = move_to(value, cpu);
  return {convert(convert(known, boolean), int32), known};
}

TensorList constant_zeros_of(const Graph& graph) {
  return list_of<TensorList>(Dependence(InputSets(0)).follow(graph, any_inputs(graph)), [](const Facts& output) {
    return binary(BinaryFn::Min, output.sets, filled_like(output.sets, independent));  // A loop may leave a union.
  });
}

Tensor Dependence::result_of(const Graph& graph, const Tensor& numbers, const TensorList& zeros) {
  FactsList inputs = any_inputs(graph);
  for (auto&& [input, its_zeros] : ranges::views::zip(inputs, zeros))
    if (its_zeros.defined()) input.sets = its_zeros;
  Tensor& seed = inputs.back().sets;
  seed = Dense::empty(seed.shape(), int32);
  std::ranges::transform(
      std::span(numbers.data<std::int64_t>(), numbers.numel()), writable(seed),
      [](std::int64_t number) { return number < 0 ? independent : InputSets::only(static_cast<Line>(number)); });
  return follow(graph, inputs)[0].sets;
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

FactsList Dependence::follow(const Graph& graph, FactsList inputs) {
  const Prepared& prepared = prepare(graph);
  FactsList facts = prepared.constants;
  for (auto&& [input, given] : ranges::views::zip(graph.inputs, inputs)) facts[input] = std::move(given);
  Task task("finding the pattern", std::ssize(graph.nodes));
  for (const Node& node : graph.nodes) {
    FactsList operands = facts_at(facts, node.inputs);
    for (const Var input : node.inputs)
      if (prepared.last_users[input] == &node) facts[input] = {};
    std::ranges::move(apply(node.primitive, std::move(operands)), facts.begin() + node.first_output);
    task.advance();
  }
  return facts_at(facts, graph.outputs);
}

// Recording has folded most constants, but not those that go into a body, such as the number of a step.
FactsList Dependence::apply(const Primitive& primitive, FactsList operands) {
  if (const auto* op = std::get_if<Scatter>(&primitive); op != nullptr && operands[1].known.defined())
    return {update(*op, std::move(operands[0]), operands[1].known, operands[2])};
  if (signature_of(primitive).effect == Effect::None &&
      std::ranges::all_of(operands, &Tensor::defined, &Facts::known)) {
    return list_of<FactsList>(bind_all(primitive, list_of<Inputs>(operands, &Facts::known)), facts_of_constant);
  }
  return std::visit(
      [&]<class P>(const P& op) {
        if constexpr (signature_v<P>.linearity == Linearity::Copy && signature_v<P>.arity == 1)
          return as_list(bind(op, operands[0].sets));
        else if constexpr (OneOf<P, Scan, Cond>) return follow_bodies(op, std::move(operands));
        else if constexpr (Gufunc<P> && !OneOf<P, TapeSlope, Fft>)
          return gufunc_rule(primitive, operands, loop_axes_of(op, operands[0].sets.ndim()));
        else return as_list(spread_operands<P>([&](const auto&... each) { return this->rule(op, each...); }, operands));
      },
      primitive);
}

// Every result depends on all of its example's operands.
FactsList Dependence::gufunc_rule(const Primitive& primitive, const FactsList& operands, LoopAxes loops) {
  const Tensor all = mixture_by_example(operands, loops);
  const TypeList types = types_of(list_of<Inputs>(operands, &Facts::sets));
  FactsList results;
  for (const TensorType& type : result_types(primitive, types))
    results.push_back({unreduce(all, type.shape, loops.core(rank_of(type.shape)))});
  return results;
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
  if (dense(x).is_splat) return same_set(shape, *dense(x).elements<Set>());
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

Tensor Dependence::mixture_by_example(const FactsList& operands, LoopAxes loops) {
  const auto total = [&](const Facts& x) { return sums_along(x.sets, loops.core(x.sets.ndim())); };
  Tensor all = maybe_nonzero(total(operands[0]));
  for (const Facts& operand : std::span(operands).subspan(1)) all = sums(all, total(operand));
  return all;
}

void Dependence::add_at(const Tensor& totals, const Tensor& positions, const Tensor& terms) {
  const auto* position = positions.data<std::int64_t>();
  for (const Set term : sets_in(terms)) {
    Set& total = writable(totals)[*position++];
    total = sets.sum(total, term);
  }
}

}  // namespace lamina::detail::sparse
