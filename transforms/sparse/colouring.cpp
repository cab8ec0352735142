// Greedy colourings, one colour at a time and with the longest lines first. A line is passed over at its first clash,
// so a dense block costs about as much as its entries.
#include "transforms/sparse/colouring.hpp"

#include <algorithm>
#include <numeric>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/task.hpp"
#include "src/cpu/shape.hpp"

namespace lamina::detail::sparse {
namespace {

// Using both modes costs about as much as this many more colours.
constexpr Line cost_of_second_mode = 2;
constexpr std::int64_t max_seed_elements = 2 * max_entries;

// The rows that have entries.
Lines longest_first(const Pattern& pattern) {
  Lines starts(pattern.width + 2);
  const auto rank = [&](Line i) { return pattern.width - pattern.length(i); };
  for (Line i = 0; i < pattern.height(); ++i) ++starts[rank(i) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Lines order(starts[pattern.width]);
  for (Line i = 0; i < pattern.height(); ++i)
    if (pattern.length(i) > 0) order[starts[rank(i)]++] = i;
  return order;
}

// Goes through the waiting rows once for each colour. try_colour gives a row that colour, or says that it must wait.
template <std::predicate<Line, Colouring&> Try>
Colouring colour_in_rounds(Line height, Lines waiting, const Try& try_colour) {
  Colouring colouring{Lines(height, no_colour)};
  Task task("colouring", std::ssize(waiting));
  while (!waiting.empty()) {
    if (std::int64_t{colouring.count} * height > max_seed_elements)
      fail<ValueError>(
          "the pattern needs more than {} colours of {} elements each; a dense row needs reverse mode and a dense "
          "column forward mode, so give each while_loop a max_steps, and keep custom rules linear",
          colouring.count, height);
    auto kept = waiting.begin();
    bool is_used = false;
    for (const Line row : waiting) {
      if (!try_colour(row, colouring)) *kept++ = row;
      is_used = is_used || colouring.of_line[row] != no_colour;
    }
    task.advance(waiting.end() - kept);
    waiting.erase(kept, waiting.end());
    colouring.count += is_used ? 1 : 0;
  }
  return colouring;
}

// Colours the listed rows so that no two of one colour share a column.
Colouring colour_rows(const Pattern& pattern, Lines rows) {
  Lines taken_by(pattern.width, no_colour);
  return colour_in_rounds(pattern.height(), std::move(rows), [&](Line row, Colouring& colouring) {
    if (std::ranges::any_of(pattern.row(row), [&](Line j) { return taken_by[j] == colouring.count; })) return false;
    for (const Line j : pattern.row(row)) taken_by[j] = colouring.count;
    colouring.of_line[row] = colouring.count;
    return true;
  });
}

// The longest rows are coloured as rows, and the rest by their columns.
struct RowPartition {
  Lines long_rows;
  Line cost;  // No colouring can do better.
};

// Each mode needs as many colours as the fullest line across it has entries. Of equal splits, the first wins.
RowPartition best_split(const Pattern& pattern) {
  Lines order = longest_first(pattern);
  if (order.empty()) return {{}, 0};
  Line best_cost = pattern.length(order[0]);
  std::size_t best_count = 0;
  Lines filled(pattern.width);
  Line fullest = 0;
  for (std::size_t count = 1; count <= order.size() && fullest < best_cost; ++count) {
    for (const Line j : pattern.row(order[count - 1])) fullest = std::max(fullest, ++filled[j]);
    const Line cost = fullest + (count < order.size() ? pattern.length(order[count]) + cost_of_second_mode : 0);
    if (cost >= best_cost) continue;
    best_cost = cost;
    best_count = count;
  }
  order.resize(best_count);
  return {std::move(order), best_cost};
}

// The colourings of the long rows, and of the columns of the others.
std::pair<Colouring, Colouring> colour_split(const Pattern& pattern, const Pattern& mirror, const Lines& long_rows) {
  Colouring rows = colour_rows(pattern, long_rows);
  if (long_rows.empty()) return {std::move(rows), colour_rows(mirror, longest_first(mirror))};
  Pattern rest{mirror.width};
  for (Line j = 0; j < mirror.height(); ++j) {
    std::ranges::copy_if(mirror.row(j), std::back_inserter(rest.columns),
                         [&](Line i) { return rows.of_line[i] == no_colour; });
    rest.end_row();
  }
  return {std::move(rows), colour_rows(rest, longest_first(rest))};
}

}  // namespace

Tensor seeds_of(const Colouring& colouring) {
  const std::int64_t size = std::ssize(colouring.of_line);
  Tensor seeds = host::row_major_copy(Dense::splat({colouring.count, size}, boolean, false));
  for (std::int64_t line = 0; line < size; ++line)
    if (const Line colour = colouring.of_line[line]; colour != no_colour)
      dense(seeds).elements<bool>()[colour * size + line] = true;
  return seeds;
}

Source Compression::source_of(Line row, Line column) const {
  if (rule == Rule::Symmetric) {
    const Mode mode = rows.count > 0 ? Mode::Reverse : Mode::Forward;
    const Lines& colours = (mode == Mode::Forward ? columns : rows).of_line;
    return colours[column] <= colours[row] ? Source{mode, colours[column], row} : Source{mode, colours[row], column};
  }
  const bool is_forward =
      rule == Rule::RowsFirst ? rows.of_line[row] == no_colour : columns.of_line[column] != no_colour;
  return is_forward ? Source{Mode::Forward, columns.of_line[column], row}
                    : Source{Mode::Reverse, rows.of_line[row], column};
}

Compression compress(const Pattern& pattern, AllowedModes modes) {
  const Pattern mirror = transposed(pattern);
  const RowPartition by_rows = modes == AllowedModes::Both ? best_split(pattern) : RowPartition{};
  const RowPartition by_columns = modes == AllowedModes::Both ? best_split(mirror) : RowPartition{};
  if (modes != AllowedModes::Reverse && by_rows.cost <= by_columns.cost) {
    auto [rows, columns] = colour_split(pattern, mirror, by_rows.long_rows);
    return {Compression::Rule::RowsFirst, std::move(columns), std::move(rows)};
  }
  auto [columns, rows] = colour_split(mirror, pattern, by_columns.long_rows);
  return {Compression::Rule::ColumnsFirst, std::move(columns), std::move(rows)};
}

// Powell and Toint's method. Once a column is known so is its row, which later colours may then clash in. Neighbours
// never share a colour, and each vertex has at most one neighbour of each lower colour, so no path on four vertices
// has only two.
Compression compress_symmetric(const Pattern& pattern, AllowedModes modes) {
  Lines taken_by(pattern.width, no_colour);
  Colouring star = colour_in_rounds(pattern.height(), longest_first(pattern), [&](Line j, Colouring& colouring) {
    const auto is_unknown = [&](Line i) { return colouring.of_line[i] >= colouring.count; };
    const auto is_taken = [&](Line i) { return taken_by[i] == colouring.count; };
    if (is_taken(j) || std::ranges::any_of(pattern.row(j), is_taken)) return false;
    if (std::ranges::none_of(pattern.row(j), is_unknown)) return true;
    taken_by[j] = colouring.of_line[j] = colouring.count;
    for (const Line i : pattern.row(j))
      if (is_unknown(i)) taken_by[i] = colouring.count;
    return true;
  });
  Compression compression{Compression::Rule::Symmetric};
  (modes == AllowedModes::Reverse ? compression.rows : compression.columns) = std::move(star);
  return compression;
}

}  // namespace lamina::detail::sparse
