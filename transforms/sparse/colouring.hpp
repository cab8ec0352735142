#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "lamina/tensor.hpp"
#include "transforms/sparse/pattern.hpp"

namespace lamina::detail::sparse {

inline constexpr Line no_colour = std::numeric_limits<Line>::max();

// The lines of one colour share a seed vector. Those whose entries come from elsewhere have no colour.
struct Colouring {
  Lines of_line{};
  Line count = 0;
};

// Bool [colours, lines].
Tensor seeds_of(const Colouring& colouring);

// Forward mode multiplies the matrix by the seeds of the columns, and reverse mode its transpose by those of the rows.
enum class Mode : std::uint8_t { Forward, Reverse };

enum class AllowedModes : std::uint8_t { Forward, Reverse, Both };

// Element [colour, line] of one of the two products.
struct Source {
  Mode mode;
  Line colour, line;
};

// Seeds whose products hold each entry of a matrix on its own.
struct Compression {
  // Which entries come from which product.
  enum class Rule : std::uint8_t {
    RowsFirst,     // A row that has a colour comes from reverse mode, and all else from forward mode.
    ColumnsFirst,  // A column that has a colour comes from forward mode, and all else from reverse mode.
    Symmetric      // Of an entry and its mirror image, the one whose column has the lower colour is read.
  };

  Rule rule;
  Colouring columns{}, rows{};

  Line colours() const { return columns.count + rows.count; }
  Source source_of(Line row, Line column) const;
};

// With both modes, a few dense rows or columns go to the mode in which each costs at most one colour.
Compression compress(const Pattern& pattern, AllowedModes modes);

// A star colouring, which serves either mode.
Compression compress_symmetric(const Pattern& pattern, AllowedModes modes);

}  // namespace lamina::detail::sparse
