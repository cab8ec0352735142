#pragma once

#include <optional>
#include <vector>

#include "src/core/lists.hpp"
#include "transforms/control/induction.hpp"

namespace lamina::detail {

// The body of the inner of two scans that fill tables, with its reads and writes of them taken out. Axis 0 counts the
// rows, which are the steps of the outer scan, and axis 1 the columns.
struct TableCell {
  struct Access {
    std::size_t table;  // Its number among the tables.
    compiler::Affine index;
    std::optional<Scatter> write;
  };

  // None unless each read comes before the writes, each index is affine, and each check is seen to pass.
  static std::optional<TableCell> of(const Scan& op, const Inductions& inductions);

  // The least number of columns by which each of some neighbouring rows must lag the one before, so that every two
  // accesses to an element, not both of them reads, keep their order.
  std::int64_t skew(std::int64_t rows, std::int64_t columns) const;

  Flags is_table;            // For each carry.
  std::vector<Shape> views;  // For each table, the shape whose first dim the accesses index.
  std::vector<Access> reads, writes;
  std::vector<Induction> outputs;  // Such as the indices that reverse mode saves.
  // (other carries..., sequences..., invariants..., reads...) gives (other carries..., outputs..., writes...).
  Graph graph;
};

}  // namespace lamina::detail
