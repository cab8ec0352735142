#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

// A tensor and a dim of it that is not empty, so that it can be indexed.
struct Indexed {
  Tensor input;
  std::int64_t dim;
  std::int64_t length;
};

Indexed indexed(Draw& d, std::int64_t min_rank = 0) {
  const Shape drawn = d.shape(min_rank);
  const std::int64_t dim = d.dim(drawn);
  const Shape shape = with_size(drawn, dim, d.size(1));
  return {d.values(shape, d.dtype()), dim, size_at(shape, dim)};
}

// An index for gather or scatter: any length along the dim, and no larger than the input elsewhere.
Tensor element_index(Draw& d, const Indexed& x) {
  Shape shape = x.input.shape();
  for (std::int64_t& extent : shape) extent -= extent > 1 && d.flag() ? 1 : 0;
  return d.indices(with_size(shape, x.dim, d.size()), 0, x.length);
}

// One entry for each of the first dims: integers, slices, new axes, and index tensors that broadcast together.
Arguments subscripts(Draw& d, const Shape& shape) {
  const Shape common = d.shape(0, 2);
  Arguments entries;
  for (const std::int64_t extent : Shape(shape.begin(), shape.end() - d.between(0, shape.empty() ? 0 : 1))) {
    const std::int64_t kind = extent == 0 ? 3 : d.between(0, 3);
    if (kind < 2) {
      const DType dtype = d.integer();
      entries.emplace_back(d.indices(d.broadcastable(common), -extent, extent, dtype));
    }
    if (kind == 2) entries.emplace_back(d.between(-extent, extent - 1));
    if (kind == 3) entries.emplace_back(Slice{d.between(-2, 1), none, d.between(1, 2)});
    if (d.between(0, 5) == 5) entries.emplace_back("none");
  }
  if (d.flag()) entries.emplace_back("ellipsis");
  return entries;
}

// A mask for the first dims of a shape.
Tensor leading_mask(Draw& d, const Shape& shape) {
  return d.mask({shape.begin(), shape.begin() + d.between(1, std::ssize(shape))});
}

void add_subscript_rows(Table& table) {
  table.add({"index"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.values(shape, d.dtype()), subscripts(d, shape)};
  });
  table.add({"index"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    return {d.values(shape, d.dtype()), Arguments{leading_mask(d, shape)}};
  });
  table.add({"index_put"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    const Tensor input = d.values(shape, d.dtype());
    const Arguments entries = subscripts(d, shape);
    const Shape target = registry().at("index").invoke({input, entries})[0].shape();
    return {input, entries, d.operand(d.broadcastable(target), input.dtype()), d.flag()};
  });
  table.add({"index_put"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    const Tensor input = d.values(shape, d.dtype());
    const Tensor mask = leading_mask(d, shape);
    const Shape rest(shape.begin() + mask.ndim(), shape.end());
    return {input, Arguments{mask}, d.operand(d.broadcastable(rest), input.dtype()), d.flag()};
  });
  // A few writes to a long dim, which are likely to meet.
  table.add({"index_put"}, [](Draw& d) -> Arguments {
    const Shape rest = d.shape(0, 1);
    const Shape listed = d.shape(0, 1);
    const Tensor input = d.values(concatenated({17}, rest), d.dtype());
    return {input, Arguments{d.indices(listed, -2, 2)}, d.operand(concatenated(listed, rest), input.dtype()), d.flag()};
  });
}

void add_gather_and_scatter_rows(Table& table) {
  table.add({"index_select"}, [](Draw& d) -> Arguments {
    const auto [input, dim, length] = indexed(d, 1);
    const Shape shape = d.shape(0, 1);
    return {input, dim, d.indices(shape, 0, length, d.integer())};
  });
  table.add({"index_add"}, [](Draw& d) -> Arguments {
    const auto [input, dim, length] = indexed(d, 1);
    const std::int64_t count = d.size();
    return {input, dim, d.indices({count}, 0, length, d.integer()),
            d.values(with_size(input.shape(), dim, count), input.dtype())};
  });
  table.add({"index_fill"}, [](Draw& d) -> Arguments {
    const auto [input, dim, length] = indexed(d);
    return {input, dim, d.indices(d.shape(0, 1), -length, length), d.operand({}, input.dtype())};
  });
  table.add({"gather"}, [](Draw& d) -> Arguments {
    const Indexed x = indexed(d);
    return {x.input, x.dim, element_index(d, x)};
  });
  table.add({"scatter", "scatter_add"}, [](Draw& d) -> Arguments {
    const Indexed x = indexed(d);
    const Tensor index = element_index(d, x);
    Shape source = index.shape();
    for (std::int64_t& extent : source) extent += d.between(0, 1);
    return {x.input, x.dim, index, d.values(source, x.input.dtype())};
  });
  table.add({"scatter"}, [](Draw& d) -> Arguments {
    const Indexed x = indexed(d);
    return {x.input, x.dim, element_index(d, x), d.number(x.input.dtype())};
  });
  table.add({"take_along_dim"}, [](Draw& d) -> Arguments {
    const auto [input, dim, length] = indexed(d, 1);
    if (input.numel() > 0 && d.flag()) return {input, d.indices(d.shape(), 0, input.numel()), none};
    Shape shape = input.shape();
    for (std::int64_t& extent : shape) extent = d.flag() ? 1 : extent;
    return {input, d.indices(with_size(shape, dim, d.size()), -length, length), dim};
  });
  table.add({"slice_scatter"}, [](Draw& d) -> Arguments {
    const auto [input, dim, length] = indexed(d, 1);
    const std::int64_t start = d.between(0, length);
    const std::int64_t end = length - d.between(0, length - start);
    const std::int64_t step = d.between(1, 3);
    const Shape source = with_size(input.shape(), dim, (end - start + step - 1) / step);
    return {input, d.values(source, input.dtype()), dim, start, end == length ? Argument() : end, step};
  });
  table.add({"select_scatter"}, [](Draw& d) -> Arguments {
    const auto [input, dim, length] = indexed(d, 1);
    return {input, d.values(without_dim(input.shape(), dim), input.dtype()), dim, d.between(-length, length - 1)};
  });
}

void add_mask_rows(Table& table) {
  const auto masked = [](Draw& d) {
    const Shape shape = d.shape();
    return Tensors{d.values(shape, d.dtype()), d.mask(d.broadcastable(shape))};
  };
  table.add({"masked_fill"}, [=](Draw& d) -> Arguments {
    const Tensors x = masked(d);
    return {x[0], x[1], d.operand({}, x[0].dtype())};
  });
  table.add({"masked_scatter"}, [=](Draw& d) -> Arguments {
    const Tensors x = masked(d);
    const Shape source = d.flag() ? x[0].shape() : Shape{x[0].numel() + 1};
    return {x[0], x[1], d.values(source, x[0].dtype())};
  });
  table.add({"masked_select"}, [=](Draw& d) -> Arguments {
    const Tensors x = masked(d);
    return {x[0], x[1]};
  });
  table.add({"nonzero"}, [=](Draw& d) -> Arguments { return {masked(d)[0]}; });
  table.add({"nonzero_static"}, [=](Draw& d) -> Arguments { return {masked(d)[0], d.size(), d.between(-1, 2)}; });
  table.add({"one_hot"}, [](Draw& d) -> Arguments {
    const std::int64_t classes = d.size(1);
    const Tensor input = d.indices(d.shape(), 0, classes);
    return {input, input.numel() > 0 && d.flag() ? -1 : classes};
  });
}

}  // namespace

void add_indexing_rows(Table& table) {
  add_subscript_rows(table);
  add_gather_and_scatter_rows(table);
  add_mask_rows(table);
}

}  // namespace lamina::testing
