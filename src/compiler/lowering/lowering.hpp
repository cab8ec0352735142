#pragma once

#include <map>
#include <vector>

#include "src/compiler/lowering/in_place.hpp"
#include "src/compiler/lowering/lower.hpp"

// Each primitive as items of a flow.
namespace lamina::detail::compiler {

// One node of a graph.
struct Operation {
  const Form& form(std::size_t result = 0) const { return forms.variables[node.first_output + result]; }
  DType dtype(std::size_t result = 0) const { return graph.type(node.first_output + result).dtype; }
  const Form& input_form(std::size_t input) const { return forms.variables[node.inputs[input]]; }
  const Shape& input_shape(std::size_t input) const { return graph.type(node.inputs[input]).shape; }
  const Forms& body_forms(std::size_t body = 0) const { return forms.bodies.at(&node)[body]; }

  const Graph& graph;
  const Forms& forms;
  const Node& node;
  ArrayList inputs;
};

class Lowering {
 public:
  Lowering(Flow& its_flow, const Target& its_target, bool spares_code)
      : flow(its_flow), target(its_target), prefers_calls(spares_code && target.may_allocate) {}

  // Reads the graph's inputs from, and writes its outputs to, the caller's arrays.
  void program(const Graph& graph, const Forms& forms);
  ArrayList run(const Graph& graph, const Forms& forms, const ArrayList& inputs);
  // Repeats `step` at each position until its result holds there. It reads and replaces the items that `state` points
  // to, which are the loop's results afterwards.
  void repeat_until(Id is_done, std::vector<Id*> state, FunctionRef<Id()> step);

  Flow& flow;
  const Target& target;
  bool prefers_calls;  // To long scalar code.
  Builder b{flow};
  Arrays arrays{b};
  Versions versions{b, arrays};

 private:
  // Each is defined in the file of its family, but for a Gufunc that does not set `has_lowering`.
#define LAMINA_DECLARE(P, ...) ArrayList lower(const P& op, const Operation& at);
  LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

  // elementwise.cpp
  ArrayList map(const Operation& at, FunctionRef<Id(const Id*)> element);

  // shape.cpp
  Array assemble_in_memory(const Operation& at, const std::vector<Region>& regions, bool fills_all);

  // reduction.cpp
  Id combine(BinaryFn fn, const std::vector<Id>& terms, const Axes& axes, DType dtype);
  Id combine(Combiner combiner, std::vector<Id> terms, const Axes& axes, DType dtype);
  // The eager op whose accuracy a sum must have.
  enum class Summed : std::uint8_t { AsReduction, AsProduct };
  Id accumulate(BinaryFn fn, Id term, const Axes& axes, Summed how);
  // next(previous state, its positions, these positions)
  using ScanStep = FunctionRef<Id(Id, const Positions&, const Positions&)>;
  ArrayList prefix_scan(const Operation& at, std::int64_t dim, bool reverse, DType state, ScanStep next);

  // winners.cpp
  std::optional<Id> sum_over_winners(Id term, const Axes& summed);
  Id at_winner(Id item, Axis line, Id winner, int depth);

  // indexing.cpp
  Id clamped(Id index, std::int64_t size);
  Id element_at(const Array& table, Positions positions, std::int64_t dim, Id index);

  // products.cpp
  std::optional<Id> special_product(Id left, Id right, const Axes& summed, Summed how);
  std::optional<Id> library_product(Id left, Id right, const Axes& summed);

  // linalg.cpp
  ArrayList spectrum(const Operation& at, bool is_symmetric, bool has_vectors);

  // control.cpp
  ArrayList branch(const Operation& at);
  Id add_scope(bool is_branch);
  Loop new_loop(std::int64_t steps, Id body);
  // The first dim of a carry, which each step reads one half of, and writes the other.
  Factors halves_for(const Loop& loop) { return {{2, flow.add_axis(2, flow.axis_facts[loop.parity].log_stride)}}; }
  static Position present_half(const Loop& loop) { return {Affine::of(loop.parity)}; }
  static Position next_half(const Loop& loop) { return {Affine{1}.add(Affine::of(loop.parity), -1)}; }
  Id finish(Compound compound, const Effects& effects);
  // Before the first step, both names of each carry, which has the parity as its first dim. A table has none.
  std::pair<ArrayList, ArrayList> start_carries(const Operation& at, const UpdatedTables& tables, const Graph& body,
                                                std::size_t count);
  Array row(const Array& array, const Position& position, const Form& form);

  // lowering.cpp
  ArrayList call(const Operation& at);
  bool move_to_output(const Array& array, std::size_t slot);

  // A scope's checks may run in any order, but not past a step that has effects or may not end.
  struct EffectOrder {
    std::optional<Id> barrier;
    std::vector<Id> checks;
  };

  std::map<Id, EffectOrder> effect_orders_;
  std::map<std::vector<std::int64_t>, Id> accumulated_;
  std::map<std::tuple<Id, Id, Id>, Id> at_winners_;                 // By item, winner and scope.
  std::map<std::tuple<Array, Id, bool, bool>, ArrayList> spectra_;  // By operand, scope and the flags of `spectrum`.
};

template <class List>
List spliced(List list, std::int64_t first, std::int64_t last, const List& replacement) {
  list.insert(list.erase(list.begin() + first, list.begin() + last), replacement.begin(), replacement.end());
  return list;
}

}  // namespace lamina::detail::compiler
