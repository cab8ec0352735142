#pragma once

#include <cstdint>
#include <vector>

#include "src/core/shapes.hpp"

namespace lamina::detail::compiler {

// The number of a loop variable, which runs from 0 to below its extent. A set of them is an ascending `Axes`.
using Axis = std::int64_t;

Axes united(const Axes& a, const Axes& b);
bool has_any(const Axes& axes, const Axes& wanted);

struct Term {
  Axis axis;
  std::int64_t factor;

  bool operator==(const Term&) const = default;
};

// constant + the sum of factor * axis. The terms ascend by axis, and no factor is 0.
struct Affine {
  std::int64_t constant = 0;
  std::vector<Term> terms{};

  static Affine of(Axis axis) { return {0, {{axis, 1}}}; }

  bool is_constant() const { return terms.empty(); }
  bool is(Axis axis) const { return constant == 0 && terms.size() == 1 && terms[0] == Term{axis, 1}; }
  std::int64_t factor_of(Axis axis) const;
  Axes axes() const;

  // Adds factor * other.
  Affine& add(const Affine& other, std::int64_t factor = 1);

  bool operator==(const Affine&) const = default;
};

}  // namespace lamina::detail::compiler
