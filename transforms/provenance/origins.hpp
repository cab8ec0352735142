#pragma once

#include "src/primitives/primitive.hpp"

namespace lamina::detail {

// The primitives whose results may be parts of a smooth whole; see provenance.hpp.
inline bool is_root(const Unary& op) { return op.fn == UnaryFn::Abs; }
inline bool is_root(const Binary& op) { return op.fn == BinaryFn::Hypot; }
inline bool is_root(const Reduce& op) { return op.combiner == Combiner::Norm; }
template <PrimitiveStruct P>
constexpr bool is_root(const P& /*op*/) {
  return false;
}

inline bool takes_root(const Primitive& primitive) {
  return std::visit([](const auto& op) { return is_root(op); }, primitive);
}

inline bool is_decomposition(const Eigh& /*op*/) { return true; }
inline bool is_decomposition(const Svd& op) { return op.cutoff < 0; }
template <PrimitiveStruct P>
constexpr bool is_decomposition(const P& /*op*/) {
  return false;
}

inline bool decomposes(const Primitive& primitive) {
  return std::visit([](const auto& op) { return is_decomposition(op); }, primitive);
}

template <PrimitiveStruct P>
bool starts_provenance(const P& op) {
  return is_root(op) || is_decomposition(op);
}

}  // namespace lamina::detail
