#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "src/graph/graph.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/sparse/input_sets.hpp"

namespace lamina::detail::sparse {

// What holds for a variable at all inputs.
struct Facts {
  Tensor sets;     // The Set of each element, as int32. So the kernels that move elements also move these.
  Tensor known{};  // Its value, if that is a constant.
};
using FactsList = std::vector<Facts>;

Facts facts_of_constant(const Tensor& value);

// The sets of a graph's outputs, which show the elements that are 0 whatever its inputs are.
TensorList constant_zeros_of(const Graph& graph);

// Follows single elements through graphs. A rule, in rules/, gives the sets of a primitive's results.
class Dependence {
 public:
  explicit Dependence(InputSets its_sets) : sets(std::move(its_sets)) {}

  // The sets of a graph's one output, if the elements of its last input are these inputs. A negative number stands for
  // none. The first inputs have `zeros` as their sets, where that is defined, and the others may be anything.
  Tensor result_of(const Graph& graph, const Tensor& numbers, const TensorList& zeros);
  // A table that is handed over is updated in place.
  FactsList follow(const Graph& graph, FactsList inputs);

  InputSets sets;

 private:
  FactsList apply(const Primitive& primitive, FactsList operands);
  // These are handed their operands.
  Facts update(const Scatter& op, Facts table, const Tensor& index, const Facts& updates);
  FactsList follow_bodies(const Cond& op, FactsList operands);
  FactsList follow_bodies(const Scan& op, FactsList operands);

#define LAMINA_DECLARE(P, name, operands, results, ...) \
  LAMINA_RESULTS_##results(Tensor, FactsList) rule(const P& LAMINA_OPERANDS_##operands(Facts, FactsList));
  LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE
  FactsList gufunc_rule(const Primitive& primitive, const FactsList& operands, LoopAxes loops);

  // The next three work element by element, as their namesakes in InputSets.
  Tensor sums(const Tensor& a, const Tensor& b);
  Tensor products(const Tensor& a, const Tensor& b);
  Tensor mixtures(const Tensor& a, const Tensor& b);
  // It drops the axes, which ascend.
  Tensor sums_along(const Tensor& x, const Axes& axes);
  // For each position along the loop axes, the mixture of all that the operands have there.
  Tensor mixture_by_example(const FactsList& operands, LoopAxes loops);
  Tensor running_sums(const Tensor& x, std::int64_t axis, bool reverse);
  // Adds the terms to the elements of `totals` at these row-major positions.
  void add_at(const Tensor& totals, const Tensor& positions, const Tensor& terms);

  Tensor mixed_columns(const FactsList& matrices, const Facts& b);
  bool have_same_members(const FactsList& a, const FactsList& b);

  // What a graph's every run starts from.
  struct Prepared {
    FactsList constants;                  // By variable.
    std::vector<const Node*> last_users;  // By variable; null for an output.
  };
  const Prepared& prepare(const Graph& graph);

  std::unordered_map<const Graph*, Prepared> prepared_;
  std::unordered_map<std::int64_t, Tensor> positions_;  // 0, 1, 2, ... for each size of table.
};

inline Tensor same_set(const Shape& shape, Set set) { return Dense::splat(shape, int32, set); }

// Row-major, and valid while the tensor lives.
inline std::span<const Set> sets_in(const Tensor& x) { return {x.data<Set>(), static_cast<std::size_t>(x.numel())}; }

// Of a row-major tensor that nothing else has seen yet.
inline Set* writable(const Tensor& fresh) { return dense(fresh).elements<Set>(); }

// Repeats each element along new last axes.
inline Tensor spread_over(const Tensor& x, const Shape& shape) {
  return unreduce(x, shape, axis_range(x.ndim(), rank_of(shape)));
}

// The same sets, with no element certain to be zero.
inline Tensor maybe_nonzero(const Tensor& x) { return binary(BinaryFn::Max, x, filled_like(x, independent)); }

// The position of each element in row-major order.
inline Tensor flat_positions(const Shape& shape) { return reshape_to(iota({numel_of(shape)}, 0, cpu), shape); }

}  // namespace lamina::detail::sparse
