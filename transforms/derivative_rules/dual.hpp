#pragma once

#include <utility>

#include "lamina/ops/elementwise.hpp"
#include "src/core/lists.hpp"
#include "src/ops/building_blocks.hpp"

// A jvp rule is written in ops, so it nests, and is linear in the tangents, so it transposes. The layer calls one only
// when some operand has a tangent, and drops any tangent of an integer or bool result.
namespace lamina::detail {

// A tensor, or a zero that costs nothing.
class Tangent {
 public:
  Tangent() = default;
  Tangent(Tensor value) : value_(std::move(value)) {}

  explicit operator bool() const { return value_.defined(); }
  const Tensor& operator*() const& { return value_; }
  Tensor operator*() && { return std::move(value_); }
  Tensor or_zeros(const TensorType& type) const { return *this ? value_ : filled(type, 0); }

  friend Tangent operator+(const Tangent& a, const Tangent& b) {
    if (!b) return a;
    return a ? Tangent(add(*a, *b)) : b;
  }
  friend Tangent operator-(const Tangent& a) { return a ? Tangent(neg(*a)) : a; }
  friend Tangent operator-(const Tangent& a, const Tangent& b) {
    if (!b) return a;
    return a ? Tangent(sub(*a, *b)) : -b;
  }

 private:
  Tensor value_;
};

struct Dual {
  Tensor primal;
  Tangent tangent;

  bool has_tangent() const { return static_cast<bool>(tangent); }
  Tensor tangent_or_zeros() const { return tangent.or_zeros(type_of(primal)); }
};

// The operands of a variadic primitive, or the results of one that has several.
using Duals = SmallVector<Dual, 3>;

inline Inputs primals_of(const Duals& duals) { return list_of<Inputs>(duals, &Dual::primal); }

// Tangents that are undefined or left out are zeros.
inline Duals duals_of(const TensorList& primals, const TensorList& tangents = {}) {
  Duals duals;
  for (std::size_t i = 0; i < primals.size(); ++i)
    duals.push_back({primals[i], i < tangents.size() ? tangents[i] : Tensor()});
  return duals;
}

}  // namespace lamina::detail
