#include <algorithm>

#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

Tensor any_tensor(Draw& d, std::int64_t min_rank = 0, std::int64_t max_rank = 3) {
  const Shape shape = d.shape(min_rank, max_rank);
  return d.values(shape, d.dtype());
}

// One of the dims of a tensor that has one more than this shape.
std::int64_t new_dim(Draw& d, const Shape& shape) { return d.dim(concatenated(shape, {1})); }

IntList integers(Draw& d, std::size_t count, std::int64_t low, std::int64_t high) {
  IntList list;
  while (list.size() < count) list.push_back(d.between(low, high));
  return list;
}

void add_view_rows(Table& table) {
  table.add({"reshape"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    Shape shape{1};
    for (const std::int64_t dim : d.permutation(x.shape())) {
      if (d.flag()) shape.push_back(1);
      shape.back() *= x.size(dim);
    }
    return {x, x.numel() > 0 && d.flag() ? with_size(shape, d.dim(shape), -1) : shape};
  });
  table.add({"flatten"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 0, 4);
    const std::int64_t last = std::max<std::int64_t>(x.ndim() - 1, 0);
    const std::int64_t start = d.between(0, last);
    return {x, start, d.between(start, last) - last - 1};
  });
  table.add({"squeeze", "flip"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    return {x, d.dims(x.shape())};
  });
  table.add({"unsqueeze"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    return {x, new_dim(d, x.shape())};
  });
  table.add({"permute"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 0, 4);
    return {x, d.permutation(x.shape())};
  });
  table.add({"transpose"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    return {x, d.dim(x.shape()), d.dim(x.shape())};
  });
  table.add({"movedim"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    const Dims source = d.dims(x.shape());
    const Dims order = d.permutation(x.shape());
    return {x, source, Dims(order.begin(), order.begin() + source.size())};
  });
  table.add({"expand", "broadcast_to"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    const DType dtype = d.dtype();
    return {d.values(d.broadcastable(shape), dtype), shape};
  });
  table.add({"narrow"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 1);
    const std::int64_t dim = d.dim(x.shape());
    const std::int64_t length = x.size(dim) - d.between(0, x.size(dim));
    return {x, dim, d.between(0, x.size(dim) - length), length};
  });
  table.add({"select"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    const std::int64_t dim = d.dim(shape);
    const std::int64_t length = d.size(1);
    return {d.values(with_size(shape, dim, length), d.dtype()), dim, d.between(-length, length - 1)};
  });
}

void add_copy_rows(Table& table) {
  table.add({"roll"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    const Dims dims = d.dims(x.shape());
    return {x, integers(d, std::max<std::size_t>(dims.size(), 1), -4, 4), dims};
  });
  table.add({"tile"}, [](Draw& d) -> Arguments { return {any_tensor(d, 0, 2), d.shape(0, 2)}; });
  table.add({"repeat_interleave"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    return {x, d.size(), x.ndim() == 0 ? Argument() : d.maybe(d.dim(x.shape()))};
  });
  table.add({"pad"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d);
    IntList counts;
    for (std::int64_t dim = -1, padded = d.between(0, x.ndim()); dim >= -padded; --dim)
      counts = concatenated(counts, integers(d, 2, x.size(dim) > 2 ? -1 : 0, 2));
    return {x, counts, d.any_of({0, 1})};
  });
  table.add({"diff"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 1);
    const std::int64_t dim = d.dim(x.shape());
    const auto edge = [&] { return d.maybe(d.values(with_size(x.shape(), dim, d.size()), x.dtype())); };
    return {x, d.one_of({1, 2, 3, 0}), dim, edge(), edge()};
  });
}

void add_list_rows(Table& table) {
  table.add({"cat"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    const std::int64_t dim = d.dim(shape);
    Arguments parts(static_cast<std::size_t>(d.between(1, 3)));
    for (Argument& item : parts) {
      const std::int64_t length = d.size();
      item = d.values(with_size(shape, dim, length), d.dtype());
    }
    return {parts, dim};
  });
  table.add({"stack"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    Arguments parts(static_cast<std::size_t>(d.between(1, 3)));
    for (Argument& item : parts) item = d.values(shape, d.dtype());
    return {parts, new_dim(d, shape)};
  });
  table.add({"meshgrid"}, [](Draw& d) -> Arguments {
    const DType dtype = d.dtype();
    Arguments axes(static_cast<std::size_t>(d.between(1, 3)));
    for (Argument& item : axes) item = d.values(d.shape(0, 1), dtype);
    return {axes, d.any_of({"ij", "xy"})};
  });
  table.add({"split", "chunk"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 1);
    return {x, d.size(1), d.dim(x.shape())};
  });
  table.add({"split"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 1);
    const std::int64_t dim = d.dim(x.shape());
    const std::int64_t first = d.between(0, x.size(dim));
    const std::int64_t second = d.between(0, x.size(dim) - first);
    return {x, IntList{first, second, x.size(dim) - first - second}, dim};
  });
  table.add({"unbind"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 1);
    return {x, d.dim(x.shape())};
  });
}

void add_diagonal_rows(Table& table) {
  table.add({"diag"}, [](Draw& d) -> Arguments { return {any_tensor(d, 1, 2), d.between(-3, 3)}; });
  table.add({"tril", "triu"}, [](Draw& d) -> Arguments { return {any_tensor(d, 2), d.between(-3, 3)}; });
  table.add({"trace"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(2, 2);
    return {d.values(shape, d.numeric())};
  });
  table.add({"diagonal"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 2, 4);
    const Dims order = d.permutation(x.shape());
    return {x, d.between(-2, 2), order[0], order[1]};
  });
  table.add({"diag_embed"}, [](Draw& d) -> Arguments {
    const Tensor x = any_tensor(d, 1, 2);
    const Dims order = d.permutation(concatenated(x.shape(), {1}));
    return {x, d.between(-2, 2), order[0], order[1]};
  });
}

}  // namespace

void add_shape_rows(Table& table) {
  add_view_rows(table);
  add_copy_rows(table);
  add_list_rows(table);
  add_diagonal_rows(table);
}

}  // namespace lamina::testing
