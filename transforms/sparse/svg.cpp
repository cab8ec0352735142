#include "transforms/sparse/svg.hpp"

#include <algorithm>

#include "src/core/fail.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail::sparse {
namespace {

constexpr Line max_squares = 512;  // Along a side, which is also its most pixels.
constexpr Line max_pixels_per_square = 16;

Line blocks_in(Line lines, Line block) { return std::max(1, ceil_div(lines, block)); }

}  // namespace

std::string to_svg(const Pattern& pattern) {
  const Line block = blocks_in(std::max(pattern.height(), pattern.width), max_squares);
  const Line height = blocks_in(pattern.height(), block);
  const Line width = blocks_in(pattern.width, block);

  std::string path;
  std::vector<bool> is_filled;
  for (Line y = 0; y < height; ++y) {
    is_filled.assign(width, false);
    for (Line i = y * block; i < std::min((y + 1) * block, pattern.height()); ++i)
      for (const Line j : pattern.row(i)) is_filled[j / block] = true;
    for (auto first = std::ranges::find(is_filled, true); first != is_filled.end();) {
      const auto last = std::find(first, is_filled.end(), false);
      path += text("M{0} {1}h{2}v1h-{2}z", first - is_filled.begin(), y, last - first);
      first = std::find(last, is_filled.end(), true);
    }
  }

  const Line pixels = std::min(max_pixels_per_square, max_squares / std::max(height, width));
  return text(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {2} {3}">
<title>{4} by {5}, with {6} entries</title>
<rect width="{2}" height="{3}" fill="#f2f2f2"/>
<path d="{7}" fill="#1f4e79" shape-rendering="crispEdges"/>
</svg>
)",
              width * pixels, height * pixels, width, height, pattern.height(), pattern.width, pattern.entries(), path);
}

}  // namespace lamina::detail::sparse
