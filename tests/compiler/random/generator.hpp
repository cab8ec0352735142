#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <vector>

#include "lamina/ops.hpp"

namespace lamina::testing {

using Tensors = std::vector<Tensor>;

// What holds for all of a program, or for a function inside it.
struct Style {
  std::array<std::int64_t, 3> extents{};  // Most sizes are one of these, so that tensors fit together.
  DType real = float64;                   // The usual floating dtype.
  bool is_wild = false;                   // Values include extremes, and ops are not kept within their domains.
  bool may_fail = false;                  // Checks may fail.
  bool is_exportable = false;             // No op that only the library has.
  bool is_dense = false;                  // No size is small, and many ops are products.
  bool is_differentiated = false;
  std::int64_t max_numel = 0;
  int steps = 0;
  int depth = 0;  // How many more functions may nest.
};

// Writes one function by applying random ops to the values so far. The same seed and types give the same function.
class Generator {
 public:
  // Gives a generator that has run on some arguments, and on a few values of the enclosing function.
  using Body = std::function<Generator(const Tensors&)>;

  Generator(std::uint64_t seed, const Style& style) : style_(style), rng_(seed) {}
  static Style draw_style(std::uint64_t seed, bool is_exportable);

  const Style& style() const { return style_; }

  // Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  double uniform(double low, double high);
  bool chance(double probability) { return uniform(0, 1) < probability; }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[between(0, std::ssize(options) - 1)];
  }
  std::int64_t extent();
  Shape shape(std::int64_t min_rank = 0, std::int64_t max_rank = 3);
  std::int64_t dim(const Tensor& of) { return between(0, of.ndim() - 1); }
  Dims dims(const Tensor& of);
  DType dtype();

  Tensor constant(const Shape& shape, DType dtype);

  // These take one of the values, most often a recent one, and convert it as they must.
  Tensor any(std::int64_t min_rank = 0);
  Tensor real(std::int64_t min_rank = 0);
  Tensor numeric(std::int64_t min_rank = 0);
  Tensor of_type(const Shape& shape, DType dtype);
  Tensor like(const Tensor& x) { return of_type(x.shape(), x.dtype()); }
  // A value or a constant that broadcasts to x.
  Tensor partner(const Tensor& x, DType dtype);
  Tensor partner(const Tensor& x) { return partner(x, x.dtype()); }
  // From 0 to below `size`, unless checks may fail.
  Tensor indices(const Shape& shape, std::int64_t size);

  Tensor converted(const Tensor& x, DType dtype) const;
  Tensor fitted(Tensor x, const Shape& shape);

  // A value that is too large is dropped.
  void add(const Tensor& value);
  void add(const Tensors& values);
  void grow();
  // A function whose tensors will be `copies` times larger than it sees.
  Body nested(std::int64_t copies, bool is_differentiated);

  // The values that nothing has used, so that no op is dead.
  Tensors results();
  // A mix of those.
  Tensor result(const Shape& shape, DType dtype);

 private:
  struct Value {
    Tensor tensor;
    bool is_used;
  };

  Tensor pick(const std::function<bool(const Tensor&)>& is_preferred);

  Style style_;
  std::mt19937_64 rng_;
  std::vector<Value> values_;
};

// Each adds its results to the values.
void apply_op(Generator& g);
void apply_control_flow(Generator& g);
void apply_transform(Generator& g);

}  // namespace lamina::testing
