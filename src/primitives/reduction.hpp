#pragma once

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// Max and Min pass NaN on. On bools they are `any` and `all`. Over no elements each gives its identity.
enum class Combiner : std::uint8_t { Sum, Prod, Max, Min };

inline std::string_view name_of(Combiner combiner) {
  switch (combiner) {
    case Combiner::Sum: return "sum";
    case Combiner::Prod: return "prod";
    case Combiner::Max: return "max";
    case Combiner::Min: break;
  }
  return "min";
}

// Combines along the axes, which ascend, and drops them. The dtype stays.
struct Reduce {
  static constexpr Signature signature{"reduce", 1, Effect::None, Linearity::Linear};
  Combiner combiner;
  Axes axes;
  auto parameters() const { return std::tie(combiner, axes); }
};

inline TensorType result_type(const Reduce& op, const TensorType& x) {
  return {picked(x.shape, other_axes(op.axes, rank_of(x.shape))), x.dtype, x.device};
}

}  // namespace lamina::detail
