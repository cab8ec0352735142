#include <algorithm>
#include <limits>

#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

// A tensor of any dtype and one of its dims, along which there are at least `least` elements.
struct Lines {
  Tensor input;
  std::int64_t dim;
};

Lines lines(Draw& d, DType dtype, std::int64_t least = 0) {
  const Shape shape = d.shape();
  const std::int64_t dim = d.dim(shape);
  return {d.values(with_size(shape, dim, d.size(least)), dtype), dim};
}

// (input, dims, keepdim)
Arguments over_dims(Draw& d, DType dtype, std::int64_t least = 0) {
  const Shape shape = d.shape(0, 3, least);
  return {d.values(shape, dtype), d.dims(shape), d.flag()};
}

// (input, dim or none, keepdim)
Arguments over_one_dim(Draw& d, DType dtype, std::int64_t least) {
  if (d.flag()) return {d.values(d.shape(0, 3, least), dtype), none, false};
  const auto [input, dim] = lines(d, dtype, least);
  return {input, dim, d.flag()};
}

Arguments along_dim(Draw& d, DType dtype) {
  const auto [input, dim] = lines(d, dtype);
  return {input, dim};
}

}  // namespace

void add_reduction_rows(Table& table) {
  table.add({"sum", "all", "any"}, [](Draw& d) { return over_dims(d, d.dtype()); });
  table.add({"mean", "logsumexp"}, [](Draw& d) { return over_dims(d, d.floating()); });
  table.add({"amax", "amin"}, [](Draw& d) { return over_dims(d, d.dtype(), 1); });
  table.add({"prod"}, [](Draw& d) { return over_one_dim(d, d.dtype(), 0); });
  table.add({"argmax", "argmin", "median"}, [](Draw& d) { return over_one_dim(d, d.numeric(), 1); });
  table.add({"count_nonzero"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.values(shape, d.dtype()), d.dims(shape)};
  });
  table.add({"var", "stddev"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.reals(shape), d.dims(shape), d.any_of({1, 0, 0.5}), d.flag()};
  });
  table.add({"linalg.vector_norm"}, [](Draw& d) -> Arguments {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double ord = d.one_of({2.0, 1.0, 3.0, 0.0, infinity, -infinity, 0.5, -1.5});
    const Shape shape = d.shape(0, 3, ord < 0 || ord == infinity ? 1 : 0);
    const Interval range = ord < 1 && ord != 0 ? Interval{-3, -0.4} : Interval{};
    return {d.reals(shape, range), ord, d.dims(shape), d.flag()};
  });

  table.add({"cumsum", "cumprod", "cummax"}, [](Draw& d) { return along_dim(d, d.dtype()); });
  table.add({"logcumsumexp", "softmax", "log_softmax"}, [](Draw& d) { return along_dim(d, d.floating()); });

  table.add({"sort", "argsort"}, [](Draw& d) -> Arguments {
    const auto [input, dim] = lines(d, d.dtype());
    return {input, dim, d.flag()};
  });
  table.add({"topk"}, [](Draw& d) -> Arguments {
    const auto [input, dim] = lines(d, d.numeric());
    const std::int64_t length = size_at(input.shape(), dim);
    return {input, length - d.between(0, input.ndim() == 0 ? 0 : length), dim, d.flag()};
  });
  table.add({"searchsorted"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    const DType dtype = d.numeric();
    const Shape queries = shape.size() == 1 ? d.shape() : with_size(shape, -1, d.size());
    return {sort(d.values(shape, dtype)).values, d.values(queries, dtype), d.flag()};
  });
}

}  // namespace lamina::testing
