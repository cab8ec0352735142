#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <vector>

#include "tests/calls/call.hpp"

namespace lamina::testing {

using Rng = std::mt19937_64;

// Where tensors are drawn: on the GPU if LAMINA_TEST_DEVICE is "cuda", and else on the CPU.
Device drawing_device();

// The values that a law is stated for.
enum class Data : std::uint8_t {
  Smooth,  // Floats are float64, and almost surely away from kinks and ties.
  Single,  // The same in float32.
  Any,     // Either precision, and half the time on a coarse grid, which hits zeros, kinks and ties.
  // float64 with few distinct values, 0 among them whatever the interval. Matrices have repeated and zero eigenvalues
  // or singular values. An op may refuse these.
  Degenerate,
};

struct Interval {
  double low = -2;
  double high = 2;
};

// What a row of the op table draws its arguments with. Shapes, dtypes and parameters come from `choose`, and the
// values in tensors from `rng`: the same choices with another rng give another example of the same call.
class Draw {
 public:
  Draw(std::function<std::int64_t(std::int64_t)> choose, Rng& rng, Data data);

  bool is_degenerate() const { return degenerate_; }

  // Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + choose_(high - low + 1); }
  bool flag() { return choose_(2) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[choose_(std::ssize(options))];
  }
  Argument any_of(const Arguments& options) { return options[static_cast<std::size_t>(choose_(std::ssize(options)))]; }
  Argument maybe(const Argument& argument) { return any_of({none, argument}); }

  // A small size, at times 0 or 1.
  std::int64_t size(std::int64_t least = 0);
  Shape shape(std::int64_t min_rank = 0, std::int64_t max_rank = 3, std::int64_t least_size = 0);
  Shape batch_shape() { return shape(0, one_of({0, 1, 1, 2})); }
  // A shape that broadcasts to this one.
  Shape broadcastable(const Shape& to);
  // Dims are at times negative. A 0-d tensor has the dims 0 and -1.
  std::int64_t dim(const Shape& of);
  Dims permutation(const Shape& of);
  Dims dims(const Shape& of);

  // One call has one floating-point dtype.
  DType floating() const { return floating_; }
  DType integer() { return one_of({int64, int32}); }
  DType numeric() { return one_of({floating_, floating_, floating_, floating_, int64, int32}); }
  DType dtype() { return one_of({floating_, floating_, floating_, floating_, floating_, int64, int32, boolean}); }

  Tensor values(const Shape& shape, DType dtype, Interval range = {});
  Tensor reals(const Shape& shape, Interval range = {}) { return values(shape, floating_, range); }
  Tensor mask(const Shape& shape) { return values(shape, boolean); }
  Tensor indices(const Shape& shape, std::int64_t low, std::int64_t end, DType dtype = int64);
  Tensor key() { return indices({}, -(std::int64_t{1} << 52), std::int64_t{1} << 52); }
  // A C++ number of the dtype's kind.
  Argument number(DType dtype, Interval range = {});
  // A tensor or, at times, a number.
  Argument operand(const Shape& shape, DType dtype, Interval range = {});

  // Well-conditioned matrices in the last two dims, with distinct singular values, unless the data is degenerate.
  Tensor matrices(const Shape& shape);
  Tensor symmetric_matrices(const Shape& shape, bool positive_definite);
  // Their triangles and leading blocks are well conditioned too.
  Tensor dominant_matrices(const Shape& shape);

 private:
  std::function<std::int64_t(std::int64_t)> choose_;
  Rng& rng_;
  DType floating_;
  bool coarse_;
  bool degenerate_;
};

// Tensors of the same dtypes and shapes, with values in [-1, 1].
Tensors random_like(const Tensors& like, Rng& rng);

Shape concatenated(Shape first, const Shape& second);
// The size of a dim, and the shape with it changed or dropped.
std::int64_t size_at(const Shape& shape, std::int64_t dim);
Shape with_size(Shape shape, std::int64_t dim, std::int64_t size);
Shape without_dim(const Shape& shape, std::int64_t dim);
std::int64_t element_count(const Shape& shape);

}  // namespace lamina::testing
