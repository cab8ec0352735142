// The rules of control flow and calls. Each binds its own kind of primitive, with bodies that work on whole series.
#include <algorithm>

#include "src/graph/loops.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/call.hpp"
#include "transforms/taylor/rules.hpp"
#include "transforms/taylor/taylor_layer.hpp"

namespace lamina::detail {
namespace {

// A layout for two series. A degree that differs goes straight to the order, so that a loop's carries soon settle. A
// constant stays one by its mask.
SeriesLayout common_layout(const SeriesLayout& a, const SeriesLayout& b, std::size_t order) {
  return {a.degree == b.degree ? a.degree : order, a.has_mask || b.has_mask || (a.degree == 0) != (b.degree == 0)};
}

Derived<SeriesLayouts> taylor_graph(const Graph& graph, std::size_t order, const SeriesLayouts& inputs,
                                    const SeriesLayouts& forced) {
  Derived<SeriesLayouts> derived;
  derived.graph = make_graph(packed_series_types(input_types(graph), inputs), [&](const TensorList& packed) {
    const SeriesList results =
        run_taylor(order, unpack_series(packed, inputs), [&](const TensorList& x) { return run(graph, x); });
    derived.outputs = layouts_of(results);
    for (std::size_t i = 0; i < forced.size(); ++i)
      derived.outputs[i] = common_layout(derived.outputs[i], forced[i], order);
    return pack_series(results, derived.outputs);
  });
  return derived;
}

Derived<SeriesLayouts> settled_body(const Graph& body, std::size_t order, SeriesLayouts& layouts, std::size_t carries) {
  return settle_carries(layouts, carries, [&](const SeriesLayouts& so_far, const SeriesLayouts& forced) {
    return taylor_graph(body, order, so_far, forced);
  });
}

// How many tensors the series from `first` to `last` are packed into.
std::size_t packed_count(const SeriesLayouts& layouts, std::size_t first, std::size_t last) {
  std::size_t count = 0;
  for (std::size_t i = first; i < last; ++i) count += layouts[i].degree + (layouts[i].has_mask ? 2 : 1);
  return count;
}

SeriesList bind_packed(const Primitive& primitive, const SeriesList& operands, const SeriesLayouts& inputs,
                       const SeriesLayouts& outputs) {
  return unpack_series(bind_all(primitive, pack_series(operands, inputs)), outputs);
}

// The jvp to an order. It has no examples, so the order takes their place.
Derivation taylor_derivation(const SeriesLayouts& layouts, std::size_t order) {
  Derivation key{.rule = Derivation::Rule::Jvp, .examples = static_cast<std::int64_t>(order)};
  for (const SeriesLayout& layout : layouts) {
    for (std::size_t k = 0; k < order; ++k) key.operands.push_back(k < layout.degree);
    key.operands.push_back(layout.has_mask);
  }
  return key;
}

}  // namespace

SeriesList series_rule(const Cond& op, const SeriesList& operands, std::size_t order) {
  const SeriesLayouts layouts = layouts_of(operands);
  const auto derive = [&](const Graph& branch, const SeriesLayouts& forced) {
    return taylor_graph(branch, order, part_of(layouts, 1), forced);
  };
  Derived<SeriesLayouts> if_true = derive(*op.if_true, {});
  const Derived<SeriesLayouts> if_false = derive(*op.if_false, if_true.outputs);
  if (if_true.outputs != if_false.outputs) if_true = derive(*op.if_true, if_false.outputs);
  return bind_packed(Cond{if_true.graph, if_false.graph}, operands, layouts, if_true.outputs);
}

SeriesList series_rule(const Scan& op, const SeriesList& operands, std::size_t order) {
  SeriesLayouts layouts = layouts_of(operands);
  const Derived body = settled_body(*op.body, order, layouts, op.carries);
  const Scan all{body.graph, op.length, packed_count(layouts, 0, op.carries),
                 packed_count(layouts, op.carries, op.carries + op.sequences), op.reverse};
  return bind_packed(all, operands, layouts, body.outputs);
}

SeriesList series_rule(const While& op, const SeriesList& operands, std::size_t order) {
  SeriesLayouts layouts = layouts_of(operands);
  const Derived body = settled_body(*op.body, order, layouts, carries_of(op));
  return bind_packed(While{body.graph, op.max_steps}, operands, layouts, body.outputs);
}

SeriesList series_rule(const Sweeps& op, const SeriesList& operands, std::size_t order) {
  SeriesLayouts layouts = layouts_of(operands);
  const auto bodies = settle_sweeps(op.bodies, layouts,
                                    [&](const Graph& body, const SeriesLayouts& so_far, const SeriesLayouts& forced) {
                                      return taylor_graph(body, order, so_far, forced);
                                    });
  const Sweeps all{graphs_of(bodies), packed_count(layouts, 0, op.carries), op.max_steps};
  return bind_packed(all, operands, layouts, bodies[0].outputs);
}

SeriesList series_rule(const ClosedCall& op, const SeriesList& operands, std::size_t order) {
  const SeriesLayouts layouts = layouts_of(operands);
  const auto derived = outcome_of(op, taylor_derivation(layouts, order), [&] {
    const Derived body = taylor_graph(*op.body, order, layouts, {});
    return std::pair(op.is_checkpoint() ? ClosedCall{body.graph} : compiled_call(body.graph), body.outputs);
  });
  return bind_packed(derived->first, operands, layouts, derived->second);
}

}  // namespace lamina::detail
