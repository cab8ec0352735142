#include "transforms/taylor/series.hpp"

#include <algorithm>
#include <range/v3/view/zip.hpp>

#include "transforms/derivative_rules/elementwise_arithmetic.hpp"
#include "transforms/derivative_rules/rules.hpp"
#include "transforms/mask_layer.hpp"

namespace lamina::detail {

void Series::append(const Tangent& term) { terms.push_back(term ? Masked{*term, mask}.dense() : Tensor()); }

void Series::trim() {
  while (!terms.back().defined()) terms.pop_back();
}

Tangent times_count(const Tangent& term, std::size_t k) {
  return term && k > 1 ? elementwise::times(*term, filled_like(*term, static_cast<double>(k))) : term;
}

Tangent over_count(const Tangent& term, std::size_t k) {
  return term && k > 1 ? elementwise::over(*term, filled_like(*term, static_cast<double>(k))) : term;
}

Series truncated(const Series& x, std::size_t order) {
  return {part_of(x.terms, 0, std::min(x.degree(), order) + 1), x.mask};
}

Series derivative_of(const Series& x) {
  Series rate{{x.term_or_zeros(1)}, x.mask};
  for (std::size_t k = 2; k <= x.degree(); ++k) rate.terms.push_back(*times_count(x.term(k), k));
  return rate;
}

Duals jvp_of(const Primitive& primitive, const Duals& operands) {
  return std::visit(
      [&]<class P>(const P& op) {
        const auto rule = [&](const auto&... each) { return apply_jvp_rule(op, each...); };
        return as_list<Duals>(spread_operands<P>(rule, operands));
      },
      primitive);
}

SeriesList to_first_order(const SeriesList& operands, FunctionRef<Duals(const Duals&)> rule) {
  const MaskLayer layer(taylor_name);
  const auto as_dual = [&](const Series& x) {
    return Dual{x.value(), x.varies() ? layer.wrap({x.term_or_zeros(1), x.mask, 1, true}) : Tensor()};
  };
  return list_of<SeriesList>(rule(list_of<Duals>(operands, as_dual)), [&](const Dual& y) {
    if (!y.tangent || !is_floating(y.primal.dtype())) return Series{{layer.dense(y.primal)}};
    const Masked tangent = layer.unwrap(*y.tangent);
    return Series{{layer.dense(y.primal), tangent.dense()}, tangent.mask};
  });
}

SeriesLayouts layouts_of(const SeriesList& list) {
  return list_of<SeriesLayouts>(
      list, [](const Series& x) { return SeriesLayout{x.degree(), x.varies() && x.mask.defined()}; });
}

TensorList pack_series(const SeriesList& list, const SeriesLayouts& layouts) {
  TensorList tensors;
  for (const auto& [x, layout] : ranges::views::zip(list, layouts)) {
    for (std::size_t k = 0; k <= layout.degree; ++k) tensors.push_back(x.term_or_zeros(k));
    if (layout.has_mask)
      tensors.push_back(x.mask.defined() ? x.mask : filled(with_dtype(type_of(x.value()), boolean), x.varies()));
  }
  return tensors;
}

SeriesList unpack_series(const TensorList& tensors, const SeriesLayouts& layouts) {
  SeriesList list;
  std::size_t next = 0;
  for (const SeriesLayout& layout : layouts) {
    list.push_back({part_of(tensors, next, next + layout.degree + 1)});
    next += layout.degree + 1;
    if (layout.has_mask) list.back().mask = tensors[next++];
  }
  return list;
}

TypeList packed_series_types(const TypeList& types, const SeriesLayouts& layouts) {
  TypeList packed;
  for (const auto& [type, layout] : ranges::views::zip(types, layouts)) {
    packed.insert(packed.end(), layout.degree + 1, type);
    if (layout.has_mask) packed.push_back(with_dtype(type, boolean));
  }
  return packed;
}

}  // namespace lamina::detail
