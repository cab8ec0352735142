#pragma once

#include <cstddef>
#include <vector>

#include "lamina/detail/function_ref.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

inline constexpr const char* taylor_name = "taylor";

// The truncated power series x_0 + x_1 t + x_2 t^2 + ... of a tensor.
struct Series {
  const Tensor& value() const { return terms[0]; }
  std::size_t degree() const { return terms.size() - 1; }
  bool varies() const { return degree() > 0; }
  Tangent term(std::size_t k) const { return k < terms.size() ? terms[k] : Tensor(); }
  Tensor term_or_zeros(std::size_t k) const { return term(k).or_zeros(type_of(value())); }

  // Appends a term, with zeros outside the mask.
  void append(const Tangent& term);
  // Drops the last terms that are zeros.
  void trim();

  TensorList terms;  // One that is undefined or left out is a zero that costs nothing.
  // Bool. Where it is false the series is constant by structure, as for a Masked, and all terms but x_0 hold zeros.
  Tensor mask{};
};

using SeriesList = std::vector<Series>;

inline Inputs values_of(const SeriesList& list) { return list_of<Inputs>(list, &Series::value); }

// x_k k and x_k / k, which are the steps of differentiating and of integrating by t.
Tangent times_count(const Tangent& term, std::size_t k);
Tangent over_count(const Tangent& term, std::size_t k);

Series truncated(const Series& x, std::size_t order);
// dx / dt, of a series that varies.
Series derivative_of(const Series& x);

// The jvp rule of any primitive.
Duals jvp_of(const Primitive& primitive, const Duals& operands);

// The results of a jvp rule to the first order, with the masks that forward mode gives their tangents.
SeriesList to_first_order(const SeriesList& operands, FunctionRef<Duals(const Duals&)> rule);

// How a series enters or leaves a graph: as its value, so many more terms, and maybe its mask.
struct SeriesLayout {
  std::size_t degree = 0;
  bool has_mask = false;
  bool operator==(const SeriesLayout&) const = default;
};
using SeriesLayouts = std::vector<SeriesLayout>;

SeriesLayouts layouts_of(const SeriesList& list);
// Each layout must have room for its series.
TensorList pack_series(const SeriesList& list, const SeriesLayouts& layouts);
SeriesList unpack_series(const TensorList& tensors, const SeriesLayouts& layouts);
TypeList packed_series_types(const TypeList& types, const SeriesLayouts& layouts);

}  // namespace lamina::detail
