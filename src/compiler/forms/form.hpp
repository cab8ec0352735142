#pragma once

#include <cstdint>
#include <vector>

#include "src/compiler/ir/program.hpp"

namespace lamina::detail::compiler {

inline constexpr Axis unrolled = -1;

// A part of a dim. A looped one has an axis; an unrolled one gets separate code for each position, in which the zeros
// and ones of a Jacobian's basis fold away.
struct Factor {
  std::int64_t extent;
  Axis axis = unrolled;

  bool operator==(const Factor&) const = default;
};

// How to go through a tensor: the factors of each dim, outermost first. A dim of size 1 has none, and no axis is there
// twice.
using Factors = std::vector<Factor>;
using Form = std::vector<Factors>;

// Where to read or write along one dim: an affine index, plus an item if there is one.
struct Position {
  Affine affine{};
  Id dynamic = no_id;
};
using Positions = std::vector<Position>;
using PositionsVisitor = FunctionRef<void(const Positions&)>;

inline Position fixed(std::int64_t index) { return {{index}}; }

std::int64_t extent_of(const Factors& factors);
Shape shape_of(const Form& form);
Axes loops_in_order(const Form& form);  // The outermost first.
Axes axes_of(const Form& form);         // The same as a set.
inline bool is_unrolled(const Factors& factors) { return axes_of({factors}).empty(); }
Affine row_major_index(const Form& form, const Positions& positions);
// A fibre is one position of all the unrolled factors, and every position of the looped ones. Visits each in order.
void for_each_fibre(const Form& form, PositionsVisitor visit);
// What tells one fibre of a form from the others.
std::vector<std::int64_t> fibre_key(const Positions& positions);

}  // namespace lamina::detail::compiler
