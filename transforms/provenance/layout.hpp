#pragma once

#include <optional>
#include <vector>

#include "lamina/tensor.hpp"
#include "src/core/shapes.hpp"

// Where the indices of a decomposition lie in a tensor that was made from its results.
namespace lamina::detail {

// The index (position / stride) % size of a row-major position. A reshape does not move it.
struct Digit {
  std::int64_t stride, size;

  auto operator<=>(const Digit&) const = default;
};
using Digits = std::vector<Digit>;

struct Layout {
  Digits batch;   // They say which matrix.
  Digits values;  // Each says which of its values.

  bool operator==(const Layout&) const = default;
};

// Those of the axes that have more than one element.
Digits digits_of(const Shape& shape, const Axes& axes);

// The axis that holds the whole digit.
std::optional<std::int64_t> axis_of(const Digit& digit, const Shape& shape);

// After axis i of `from` has become axis destinations[i] of `to`. Nothing if a digit's axis is lost, marked by -1.
std::optional<Digits> moved(const Digits& digits, const Shape& from, const Shape& to, const Axes& destinations);
std::optional<Layout> moved(const Layout& layout, const Shape& from, const Shape& to, const Axes& destinations);

// A tensor's elements as [matrices, lines, n], where the lines run along one digit.
class Lines {
 public:
  Lines(const Shape& shape, const Digits& batch, const Digit& along);

  const Shape& shape() const { return lines_; }
  Tensor of(const Tensor& x) const;
  // The inverse. It repeats a single line.
  Tensor restore(const Tensor& lines) const;

 private:
  Shape original_, split_, lines_;
  Axes order_;
};

}  // namespace lamina::detail
