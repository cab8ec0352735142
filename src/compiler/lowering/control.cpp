#include "src/compiler/lowering/lowering.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail::compiler {
namespace {

constexpr double outermost = 128;  // The log_stride of an axis that steps go along: beyond any other.
// A checkpoint whose tensors have fewer elements than this saves nothing worth computing twice.
constexpr std::int64_t min_checkpointed_elements = 16384;

std::int64_t elements_in(const Graph& graph) {
  std::int64_t count = 0;
  for (const Variable& variable : graph.variables) count += numel_of(variable.type.shape);
  for (const Node& node : graph.nodes)
    if (std::holds_alternative<Scan>(node.primitive)) count += min_checkpointed_elements;
  return count;
}

}  // namespace

Id Lowering::add_scope(bool is_branch) {
  const auto id = static_cast<Id>(flow.scopes.size());
  flow.scopes.push_back({.hoist_limit = is_branch ? id : flow.scopes[b.scope].hoist_limit});
  return id;
}

Loop Lowering::new_loop(std::int64_t steps, Id body) {
  Loop loop{.step = flow.add_axis(steps, outermost), .parity = flow.add_axis(2, outermost), .body = {}};
  flow.axis_facts[loop.step].binder = flow.axis_facts[loop.parity].binder = body;
  return loop;
}

Id Lowering::finish(Compound compound, const Effects& effects) {
  const Id item = b.add_compound(std::move(compound), {}, b.scope);
  if (effects.any()) flow.effects.push_back(item);
  if (!effects.needs_masking) return item;
  EffectOrder& order = effect_orders_[b.scope];
  for (const Id check : order.checks) flow.orders.emplace_back(check, item);
  if (order.barrier) flow.orders.emplace_back(*order.barrier, item);
  if (effects.any()) order = {item, {}};
  return item;
}

Array Lowering::row(const Array& array, const Position& position, const Form& form) {
  return generate(form, array->dtype,
                  [&](const Positions& rest) { return arrays.read(array, chain(Positions{position}, rest)); });
}

// The node's bodies are the branches, of which there may be just the first.
ArrayList Lowering::branch(const Operation& at) {
  UpdatedTables tables(versions, b, arrays, at.node, at.inputs);
  const bool is_cond = is_one_of<Cond>(at.node.primitive);
  const Id stored = arrays.address_holding(is_cond ? tables.operands()[0]->fibres[0] : b.constant(true, boolean));
  Compound compound{{Branch{flow.addresses[stored], {}, {}}}, {stored}};
  ArrayList results(at.node.output_count);
  for (std::size_t i = 0; i < results.size(); ++i)
    if (!tables.has(i)) results[i] = arrays.allocate(at.form(i), at.dtype(i), b.scope);
  const std::vector<const Graph*> bodies = bodies_of(at.node.primitive);
  for (std::size_t side = 0; side < bodies.size(); ++side) {
    const ScopedValue<Id> inside(b.scope, compound.scopes.emplace_back(add_scope(true)));
    const ArrayList values =
        run(*bodies[side], at.body_forms(side), tables.enter(part_of(tables.operands(), is_cond ? 1 : 0)));
    for (std::size_t i = 0; i < values.size(); ++i)
      if (!tables.has(i)) arrays.copy(values[i], at.form(i), results[i]);
    tables.leave(values);
  }
  const Id item = finish(std::move(compound), effects_of(at.node.primitive));
  return tables.finish(item, std::move(results), *bodies[0]);
}

ArrayList Lowering::lower(const Cond& op, const Operation& at) {
  const Id condition = at.inputs[0]->fibres[0];
  const ArrayList operands = part_of(at.inputs, 1);
  if (b.is_always(condition, 1)) return run(*op.if_true, at.body_forms(0), operands);
  if (b.is_always(condition, 0)) return run(*op.if_false, at.body_forms(1), operands);
  return branch(at);
}

// A checkpoint. Nothing in a branch is merged with what came before it.
ArrayList Lowering::lower(const ClosedCall& op, const Operation& at) {
  if (elements_in(*op.body) < min_checkpointed_elements) return run(*op.body, at.body_forms(), at.inputs);
  return branch(at);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
ArrayList Lowering::lower(const Root&, const Operation& at) { return {at.inputs[1]}; }

ArrayList Lowering::lower(const External&, const Operation& at) { return call(at); }
ArrayList Lowering::lower(const Collective&, const Operation& at) { return call(at); }

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
ArrayList Lowering::lower(const Tie&, const Operation& at) { return {at.inputs[0]}; }

// The runtime replaces it by scans before it compiles a graph; see runtime/sweep_blocks.hpp.
ArrayList Lowering::lower(const Sweeps&, const Operation& at) { return call(at); }

ArrayList Lowering::lower(const CustomCall& op, const Operation& at) {
  return run(*op.function->recorded_value, at.body_forms(), at.inputs);
}

ArrayList Lowering::lower(const LinearCall& op, const Operation& at) {
  return op.forward ? run(*op.forward, at.body_forms(), at.inputs) : call(at);
}

std::pair<ArrayList, ArrayList> Lowering::start_carries(const Operation& at, const UpdatedTables& tables,
                                                        const Graph& body, std::size_t count) {
  std::pair<ArrayList, ArrayList> carries{count, count};
  for (std::size_t i = 0; i < count; ++i) {
    if (tables.has(i)) continue;
    const Form& form = at.body_forms().variables[body.inputs[i]];
    const Form halves{{{2, flow.add_axis(2, outermost)}}};
    carries.first[i] = arrays.allocate(chain(halves, form), at.dtype(i), b.scope);
    arrays.copy(tables.operands()[i], form, carries.first[i], {fixed(0)});
    carries.second[i] = arrays.alias(carries.first[i]);
  }
  return carries;
}

ArrayList Lowering::lower(const Scan& op, const Operation& at) {
  const Graph& graph = *op.body;
  ArrayList stacked;
  for (std::size_t i = op.carries; i < graph.outputs.size(); ++i) {
    Factors steps = op.length == 1 ? Factors{} : Factors{{op.length}};
    if (op.length > 1) steps[0].axis = flow.add_axis(op.length, outermost);
    stacked.push_back(arrays.allocate(spliced(at.form(i), 0, 1, {steps}), at.dtype(i), b.scope));
  }
  if (op.length == 0) return chain(part_of(at.inputs, 0, op.carries), stacked);

  UpdatedTables tables(versions, b, arrays, at.node, at.inputs);
  const auto [before, after] = start_carries(at, tables, graph, op.carries);
  const Id body = add_scope(false);
  Loop loop = new_loop(op.length, body);
  const auto form_of = [&](std::size_t input) -> const Form& { return at.body_forms().variables[graph.inputs[input]]; };
  {
    const ScopedValue<Id> inside(b.scope, body);
    const Position step{op.reverse ? Affine{op.length - 1}.add(Affine::of(loop.step), -1) : Affine::of(loop.step)};
    ArrayList operands = tables.enter(tables.operands());
    for (std::size_t i = 0; i < op.carries + op.sequences; ++i)
      if (!tables.has(i))
        operands[i] =
            i < op.carries ? row(before[i], present_half(loop), form_of(i)) : row(operands[i], step, form_of(i));
    const ArrayList values = run(graph, at.body_forms(), operands);
    for (std::size_t i = 0; i < op.carries; ++i)
      if (!tables.has(i)) arrays.copy(values[i], form_of(i), after[i], {next_half(loop)});
    for (std::size_t i = op.carries; i < values.size(); ++i)
      arrays.copy(values[i], part_of(at.form(i), 1), stacked[i - op.carries], {step});
    tables.leave(values);
  }
  if (graph.effects.throws) loop.guarding_checks = flow.checks.size();
  const Id item = finish({.step = {loop}, .scopes = {body}}, effects_of(op));

  ArrayList results = tables.finish(item, ArrayList(op.carries), graph);
  for (std::size_t i = 0; i < op.carries; ++i)
    if (!tables.has(i)) results[i] = row(after[i], fixed(op.length % 2), form_of(i));
  return chain(results, stacked);
}

ArrayList Lowering::lower(const While& op, const Operation& at) {
  const Graph& graph = *op.body;
  const std::size_t count = graph.outputs.size();
  UpdatedTables tables(versions, b, arrays, at.node, at.inputs);
  const auto [before, after] = start_carries(at, tables, graph, count);
  const Id body = add_scope(false);
  Loop loop = new_loop(op.max_steps.value_or(INT64_MAX), body);
  loop.condition = arrays.locate(before[0], {present_half(loop)}).address;
  loop.final_parity = {flow.add_buffer({int64, {}}, {.scope = b.scope})};
  const auto form_of = [&](std::size_t input) -> const Form& { return at.body_forms().variables[graph.inputs[input]]; };
  {
    const ScopedValue<Id> inside(b.scope, body);
    ArrayList operands = tables.enter(tables.operands());
    for (std::size_t i = 0; i < count; ++i)
      if (!tables.has(i)) operands[i] = row(before[i], present_half(loop), form_of(i));
    const ArrayList values = run(graph, at.body_forms(), operands);
    for (std::size_t i = 0; i < count; ++i)
      if (!tables.has(i)) arrays.copy(values[i], form_of(i), after[i], {next_half(loop)});
    tables.leave(values);
  }
  loop.guarding_checks = flow.checks.size();
  Compound compound{{loop}, {b.intern(*loop.condition)}, {b.intern(*loop.final_parity)}, {body}};
  const Id item = finish(std::move(compound), effects_of(op));

  const Position last{{}, b.load({*loop.final_parity})};
  ArrayList results = tables.finish(item, ArrayList(count), graph);
  for (std::size_t i = 0; i < count; ++i)
    if (!tables.has(i)) results[i] = row(after[i], last, form_of(i));
  return results;
}

}  // namespace lamina::detail::compiler
