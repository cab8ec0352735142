#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {

Tensor Dependence::rule(const Unary& op, const Facts& x) {
  return facts_of(op.fn).keeps_zero ? x.sets : maybe_nonzero(x.sets);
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

Tensor Dependence::rule(const Fma&, const Facts& a, const Facts& b, const Facts& c) {
  return sums(products(a.sets, b.sets), c.sets);
}

Tensor Dependence::rule(const Convert&, const Facts& x) { return x.sets; }
Tensor Dependence::rule(const StopGradient&, const Facts& x) { return x.sets; }
Tensor Dependence::rule(const Tie&, const Facts& x, const Facts& /*anchor*/) { return x.sets; }
FactsList Dependence::rule(const Check&, const FactsList&) { return {}; }

}  // namespace lamina::detail::sparse
