#pragma once

#include <vector>

#include "lamina/detail/list_function.hpp"

namespace lamina::detail {

// A point on a curve, and then the curve's first derivative there, its second, and so on.
using Jet = std::vector<TensorList>;

// The jet of f along that curve.
Jet push_jet(const char* transform, ListFunctionRef f, const Jet& curve);

}  // namespace lamina::detail
