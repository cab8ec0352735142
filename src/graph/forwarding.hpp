#pragma once

#include <optional>

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// A loop or a cond, less the results that are just its operands: a carry that never changes, which becomes an
// invariant, or what both branches pass through.
struct Forwarding {
  template <class List>
  List operands(const List& all) const {
    return chain(flagged(all, goes_last, false), flagged(all, goes_last));
  }
  template <class List>
  List results(const List& all_operands, const List& of_rest) const {
    return interleave(is_forwarded, list_of<List>(sources, [&](std::size_t i) { return all_operands[i]; }), of_rest);
  }

  Primitive rest;
  Flags goes_last;                   // By operand.
  Flags is_forwarded;                // By result.
  std::vector<std::size_t> sources;  // The operand of each forwarded result.
};

// None if the primitive has no such result.
std::optional<Forwarding> forwarding_of(const Primitive& primitive);

}  // namespace lamina::detail
