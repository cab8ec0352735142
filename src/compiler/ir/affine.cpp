#include "src/compiler/ir/affine.hpp"

#include <algorithm>
#include <iterator>

namespace lamina::detail::compiler {

Axes united(const Axes& a, const Axes& b) {
  Axes all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

bool has_any(const Axes& axes, const Axes& wanted) {
  return std::ranges::any_of(wanted, [&](Axis axis) { return contains(axes, axis); });
}

std::int64_t Affine::factor_of(Axis axis) const {
  const auto term = std::ranges::find(terms, axis, &Term::axis);
  return term == terms.end() ? 0 : term->factor;
}

Axes Affine::axes() const {
  Axes list;
  for (const Term& term : terms) list.push_back(term.axis);
  return list;
}

Affine& Affine::add(const Affine& other, std::int64_t factor) {
  constant += factor * other.constant;
  for (const Term& added : other.terms) {
    auto term = std::ranges::lower_bound(terms, added.axis, {}, &Term::axis);
    if (term == terms.end() || term->axis != added.axis) term = terms.insert(term, {added.axis, 0});
    term->factor += factor * added.factor;
    if (term->factor == 0) terms.erase(term);
  }
  return *this;
}

}  // namespace lamina::detail::compiler
