#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lamina::detail::sparse {

// The number of a row, a column or a colour.
using Line = std::int32_t;
using Lines = std::vector<Line>;

// No pattern has more entries, rows or columns.
inline constexpr std::int64_t max_entries = std::int64_t{1} << 28;

// Where a matrix may be non-zero, row by row. The columns of a row ascend.
struct Pattern {
  Line width = 0;
  Lines starts{0};
  Lines columns{};

  Line height() const { return static_cast<Line>(starts.size() - 1); }
  Line entries() const { return starts.back(); }
  Line length(Line i) const { return starts[i + 1] - starts[i]; }
  std::span<const Line> row(Line i) const { return std::span(columns).subspan(starts[i], length(i)); }
  // The columns that were added since the last call are the next row. Too many is a ValueError.
  void end_row();
};

Line longest_row(const Pattern& pattern);
Pattern transposed(const Pattern& pattern);
// The union of a square pattern and its transpose.
Pattern symmetrized(const Pattern& pattern);
Pattern lower_triangle(const Pattern& pattern);

}  // namespace lamina::detail::sparse
