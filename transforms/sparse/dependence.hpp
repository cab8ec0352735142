#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "src/graph/graph.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/sparse/input_sets.hpp"

namespace lamina::detail::sparse {

// Which elements of its last input each element of a graph's one output may depend on, whatever the inputs are.
Pattern find_dependence(const Graph& graph);

// What holds for a variable at all inputs.
struct Facts {
  Tensor sets;     // The Set of each element, as int32. So the kernels that move elements also move these.
  Tensor known{};  // Its value, if that is a constant.
};
using FactsList = std::vector<Facts>;

Facts facts_of_constant(const Tensor& value);

// Follows single elements through graphs. A rule, in rules/, gives the sets of a primitive's results; a missing one
// fails the build.
class Dependence {
 public:
  explicit Dependence(Line inputs) : sets(inputs) {}

  FactsList follow(const Graph& graph, const FactsList& inputs);

  InputSets sets;

 private:
  FactsList apply(const Primitive& primitive, const FactsList& operands);

  // elementwise
  static Tensor rule(const Unary& op, const Facts& x);
  Tensor rule(const Binary& op, const Facts& a, const Facts& b);
  Tensor rule(const Compare& op, const Facts& a, const Facts& b);
  Tensor rule(const Select& op, const Facts& condition, const Facts& if_true, const Facts& if_false);
  Tensor rule(const Fma&, const Facts& a, const Facts& b, const Facts& c) {
    return sums(products(a.sets, b.sets), c.sets);
  }
  static Tensor rule(const Convert&, const Facts& x) { return x.sets; }
  static Tensor rule(const StopGradient&, const Facts& x) { return x.sets; }
  static FactsList rule(const Check&, const FactsList&) { return {}; }

  // shape
  static Tensor rule(const Reshape& op, const Facts& x) { return bind(op, x.sets); }
  static Tensor rule(const Permute& op, const Facts& x) { return bind(op, x.sets); }
  static Tensor rule(const Broadcast& op, const Facts& x) { return bind(op, x.sets); }
  static Tensor rule(const SliceAxis& op, const Facts& x) { return bind(op, x.sets); }
  Tensor rule(const Assemble& op, const FactsList& parts);
  static Tensor rule(const Concat& op, const FactsList& parts);

  // reduction
  Tensor rule(const Reduce& op, const Facts& x);
  Tensor rule(const ArgReduce& op, const Facts& x);
  Tensor rule(const Cumulative& op, const Facts& x);
  Tensor rule(const Recurrence& op, const Facts& a, const Facts& b);
  Tensor rule(const ArgSort& op, const Facts& x);
  Tensor rule(const SearchSorted& op, const Facts& sorted, const Facts& values);

  // indexing
  Tensor rule(const Gather& op, const Facts& operand, const Facts& index);
  Tensor rule(const Scatter& op, const Facts& operand, const Facts& index, const Facts& updates);

  // products
  Tensor rule(const MatMul& op, const Facts& a, const Facts& b);

  // linalg
  FactsList rule(const Cholesky& op, const Facts& a) { return factorisation(op, a); }
  FactsList rule(const Lu& op, const Facts& a) { return factorisation(op, a); }
  FactsList rule(const Qr& op, const Facts& a) { return factorisation(op, a); }
  FactsList rule(const Eigh& op, const Facts& a) { return factorisation(op, a); }
  FactsList rule(const Svd& op, const Facts& a) { return factorisation(op, a); }
  Tensor rule(const SwapRows& op, const Facts& pivots, const Facts& b);
  Tensor rule(const TriangularSolve& op, const Facts& a, const Facts& b);
  Tensor rule(const Solve& op, const Facts& a, const Facts& lu, const Facts& pivots, const Facts& b);
  Tensor rule(const Determinant& op, const Facts& a, const Facts& lu, const Facts& pivots);
  Tensor rule(const DiagonalSylvester& op, const Facts& p, const Facts& q, const Facts& divisors, const Facts& c);
  Tensor rule(const MatrixExp& op, const FactsList& operands);

  // control
  FactsList rule(const Cond& op, const FactsList& operands);
  FactsList rule(const Scan& op, const FactsList& operands);
  FactsList rule(const While& op, const FactsList& operands);
  FactsList rule(const Checkpoint& op, const FactsList& operands) { return follow(*op.body, operands); }
  FactsList rule(const CustomCall& op, const FactsList& operands);
  FactsList rule(const LinearCall& op, const FactsList& operands);
  static FactsList rule(const Root&, const FactsList& operands) { return {operands[1]}; }
  FactsList rule(const External& op, const FactsList& operands);

  // The next three work element by element, as their namesakes in InputSets.
  Tensor sums(const Tensor& a, const Tensor& b);
  Tensor products(const Tensor& a, const Tensor& b);
  Tensor mixtures(const Tensor& a, const Tensor& b);
  // It drops the axes, which ascend.
  Tensor sums_along(const Tensor& x, const Axes& axes);
  // For each position along the first axes, the mixture of all that the operands have there.
  Tensor mixture_by_example(const FactsList& operands, std::int64_t batch_rank);
  Tensor running_sums(const Tensor& x, std::int64_t axis, bool reverse);
  // Adds the terms to the elements of `totals` at these row-major positions.
  void add_at(const Tensor& totals, const Tensor& positions, const Tensor& terms);

  FactsList factorisation(const Primitive& primitive, const Facts& a);
  Tensor mixed_columns(const FactsList& matrices, const Facts& b);
  bool have_same_members(const FactsList& a, const FactsList& b);

  // What a graph's every run starts from.
  struct Prepared {
    FactsList constants;                  // By variable.
    std::vector<const Node*> last_users;  // By variable; null for an output.
  };
  const Prepared& prepare(const Graph& graph);

  std::unordered_map<const Graph*, Prepared> prepared_;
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
