#include "transforms/sparse/pattern.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "src/core/fail.hpp"

namespace lamina::detail::sparse {

void Pattern::end_row() {
  if (std::ssize(columns) > max_entries)
    fail<ValueError>("the pattern has more than {} entries; use jvp, vjp or hvp, which never form the matrix",
                     max_entries);
  starts.push_back(static_cast<Line>(columns.size()));
}

Line longest_row(const Pattern& pattern) {
  Line longest = 0;
  for (Line i = 0; i < pattern.height(); ++i) longest = std::max(longest, pattern.length(i));
  return longest;
}

Pattern transposed(const Pattern& pattern) {
  Pattern result{pattern.height(), Lines(pattern.width + 1), Lines(pattern.entries())};
  for (const Line column : pattern.columns) ++result.starts[column + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  Lines next = result.starts;
  for (Line i = 0; i < pattern.height(); ++i)
    for (const Line column : pattern.row(i)) result.columns[next[column]++] = i;
  return result;
}

Pattern symmetrized(const Pattern& pattern) {
  const Pattern mirror = transposed(pattern);
  Pattern result{pattern.width};
  for (Line i = 0; i < pattern.height(); ++i) {
    std::ranges::set_union(pattern.row(i), mirror.row(i), std::back_inserter(result.columns));
    result.end_row();
  }
  return result;
}

Pattern lower_triangle(const Pattern& pattern) {
  Pattern result{pattern.width};
  for (Line i = 0; i < pattern.height(); ++i) {
    std::ranges::copy_if(pattern.row(i), std::back_inserter(result.columns), [&](Line j) { return j <= i; });
    result.end_row();
  }
  return result;
}

}  // namespace lamina::detail::sparse
