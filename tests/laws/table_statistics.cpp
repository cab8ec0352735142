#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

// About -2, -1, 0 and so on.
Tensor knots(Draw& d, std::int64_t count) {
  return arange(-2, count - 2, d.floating(), drawing_device()) + d.reals({count}, {-0.3, 0.3});
}

void add_summary_rows(Table& table) {
  table.add({"nansum", "nanmean"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.reals(shape), d.dims(shape), d.flag()};
  });
  table.add({"cummin"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.values(shape, d.dtype()), d.dim(shape)};
  });
  table.add({"quantile"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(0, 3, 1);
    const Argument q = d.operand(d.shape(0, 1), d.floating(), {0.05, 0.95});
    return {d.reals(shape), q, d.maybe(d.dim(shape)), d.flag(), "linear"};
  });
  table.add({"quantile"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(0, 3, 1);
    return {d.reals(shape), d.one_of({0.0, 0.3, 0.5, 1.0}), d.maybe(d.dim(shape)), d.flag(),
            d.one_of({"linear", "lower", "higher", "nearest", "midpoint"})};
  });
  table.add({"cov"}, [](Draw& d) -> Arguments {
    const Shape observations{d.size(2)};
    return {d.values(concatenated(d.shape(0, 1), observations), d.numeric()), d.any_of({1, 0, 0.5}),
            d.maybe(d.indices(observations, 1, 4)), d.maybe(d.reals(observations, {0.5, 2}))};
  });
  table.add({"corrcoef"}, [](Draw& d) -> Arguments {
    const std::int64_t count = d.size(3);
    const Tensor trend = arange(0, 2 * count, 2, d.floating(), drawing_device());  // Keeps the variances from 0.
    return {trend + d.reals(concatenated(d.shape(0, 1), {count}))};
  });
  table.add({"bincount"}, [](Draw& d) -> Arguments {
    const std::int64_t length = d.size(1);
    const Shape shape{d.size()};
    return {d.indices(shape, 0, length, d.integer()), length, d.maybe(d.values(shape, d.numeric()))};
  });
}

void add_placement_rows(Table& table) {
  table.add({"take"}, [](Draw& d) -> Arguments {
    const Shape drawn = d.shape();
    const std::int64_t dim = d.dim(drawn);
    const std::string out_of_range = d.one_of({"fill", "clamp", "error"});
    const Shape shape = with_size(drawn, dim, d.size(out_of_range == "fill" ? 0 : 1));
    const std::int64_t margin = out_of_range == "error" ? 0 : 2;
    return {d.values(shape, d.dtype()), dim,
            d.indices(d.shape(0, 2), -margin, size_at(shape, dim) + margin, d.integer()), out_of_range,
            d.between(0, 3)};
  });
  for (const std::string reduce : {"sum", "prod", "mean", "amax", "amin"}) {
    table.add({"scatter_reduce"}, [=](Draw& d) -> Arguments {
      const Shape drawn = d.shape(0, 2);
      const std::int64_t dim = d.dim(drawn);
      const Shape shape = with_size(drawn, dim, d.size(1));
      const Shape source = with_size(shape, dim, d.size());
      Shape used = source;
      for (std::int64_t& extent : used) extent -= extent > 1 && d.flag() ? 1 : 0;
      const DType dtype = reduce == "mean" ? d.numeric() : d.dtype();
      return {d.values(shape, dtype),  dim,    d.indices(used, 0, size_at(shape, dim), d.integer()),
              d.values(source, dtype), reduce, d.flag()};
    });
  }
}

void add_interpolation_rows(Table& table) {
  table.add({"interp"}, [](Draw& d) -> Arguments {
    const std::int64_t count = d.size(1);
    return {d.reals(d.shape(0, 2), {-3, 3}), knots(d, count), d.reals({count}), d.maybe(-4.0), d.maybe(0.5)};
  });
  table.add({"cubic_spline"}, [](Draw& d) -> Arguments {
    const std::int64_t count = d.between(2, 6);
    return {d.reals(d.shape(0, 2), {-2.5, static_cast<double>(count) - 2.5}), knots(d, count),
            d.reals(concatenated({count}, d.shape(0, 1))), d.one_of({"not-a-knot", "natural"})};
  });
}

void add_distribution_rows(Table& table) {
  const auto parameter = [](Draw& d, const Shape& shape, Interval range) {
    return d.operand(d.broadcastable(shape), d.floating(), range);
  };
  table.add({"random.exponential", "random.gamma", "random.student_t"}, [=](Draw& d) -> Arguments {
    const Shape shape = d.shape(0, 2);
    return {d.key(), parameter(d, shape, {0.7, 6}), d.any_of({shape, Shape()})};
  });
  table.add({"random.beta"}, [=](Draw& d) -> Arguments {
    const Shape shape = d.shape(0, 2);
    return {d.key(), parameter(d, shape, {0.4, 6}), parameter(d, shape, {0.4, 6}), d.any_of({shape, Shape()})};
  });
  table.add({"random.dirichlet"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(0, 2);
    return {d.key(), d.reals(concatenated(d.broadcastable(shape), {d.size(1)}), {0.4, 6}), d.any_of({shape, Shape()})};
  });
  table.add({"random.poisson"}, [=](Draw& d) -> Arguments {
    const Shape shape = d.shape(0, 2);
    return {d.key(), parameter(d, shape, {0.5, 20}), d.any_of({shape, Shape()})};
  });
  table.add({"random.binomial"}, [=](Draw& d) -> Arguments {
    const Shape shape = d.shape(0, 2);
    return {d.key(), d.operand(d.broadcastable(shape), d.integer(), {0, 70}), parameter(d, shape, {0.05, 0.95}),
            d.any_of({shape, Shape()})};
  });
}

}  // namespace

void add_statistics_rows(Table& table) {
  add_summary_rows(table);
  add_placement_rows(table);
  add_interpolation_rows(table);
  add_distribution_rows(table);
}

}  // namespace lamina::testing
