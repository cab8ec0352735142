#include <cmath>

#include "src/primitives/tape_sweeps.hpp"
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {
namespace {

// Of a value it knows only whether that is a structural zero at every point.
struct SetAlgebra {
  struct Value {
    bool is_live = true;
  };
  using Tangent = Set;

  static Value constant(double number) { return {number != 0 || !std::signbit(number)}; }
  static Value apply(ScalarOp /*op*/, Value /*a*/, Value /*b*/, Value /*c*/) { return {}; }
  static Set none() { return always_zero; }
  Set sum(Set a, Set b) const { return sets.sum(a, b); }
  static Set scaled(Set t, Value /*factor*/) { return t; }
  void add_scaled(Set& total, Set t, Value /*factor*/) const { total = sum(total, t); }
  static Set gated(Set t, Value slope) { return slope.is_live ? t : always_zero; }

  InputSets& sets;
};

}  // namespace

Tensor Dependence::rule(const TapeSlope& op, const Facts& x, const Facts& live, const Facts& v) {
  const auto has_members = [](Set set) { return set > independent; };
  if (std::ranges::any_of(sets_in(x.sets), has_members) || std::ranges::any_of(sets_in(live.sets), has_members))
    return gufunc_rule(op, {x, live, v}, loop_axes_of(op, x.sets.ndim()))[0].sets;

  const TapeCode& code = op.tape->code;
  SetAlgebra algebra{sets};
  std::vector<SetAlgebra::Value> values(code.size);
  std::vector<SetAlgebra::Value> slopes(code.number_count);
  evaluate(algebra, code, [](std::size_t) { return SetAlgebra::Value(); }, values.data(), slopes.data());

  const Tensor seeds = products(live.sets, v.sets);
  Tensor result = Dense::empty(result_type(op, type_of(x.sets), type_of(live.sets), type_of(seeds)));
  std::vector<Set> work(code.size, always_zero);
  const Set* seed = sets_in(seeds).data();
  for (Set* row = writable(result); row != writable(result) + result.numel(); row += result.shape().back()) {
    if (op.transposed) {
      for (const std::uint32_t output : op.tape->outputs) work[output] = sets.sum(work[output], *seed++);
      pull_adjoints(algebra, code, slopes.data(), work.data(), [&](std::size_t k, Set set) { row[k] = set; });
    } else {
      push_tangents(algebra, code, slopes.data(), [&](std::size_t) { return *seed++; }, work.data());
      std::ranges::transform(op.tape->outputs, row, [&](std::uint32_t output) { return work[output]; });
    }
  }
  return result;
}

}  // namespace lamina::detail::sparse
