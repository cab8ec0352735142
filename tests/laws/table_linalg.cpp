#include <map>
#include <string>

#include "tests/laws/table.hpp"

namespace lamina::testing {
namespace {

Shape squares(Draw& d, std::int64_t least = 0) {
  const Shape batch = d.batch_shape();
  const std::int64_t n = d.size(least);
  return concatenated(batch, {n, n});
}

Shape rectangles(Draw& d, std::int64_t least = 0) {
  const Shape batch = d.batch_shape();
  return concatenated(batch, d.shape(2, 2, least));
}

Shape batch_of(const Shape& matrices) { return {matrices.begin(), matrices.end() - 2}; }

// Matrices that a solve with `a` takes, on its left or its right, with batch dims that broadcast.
Tensor right_hand_sides(Draw& d, const Shape& a, bool left = true) {
  const Shape batch = d.flag() ? d.broadcastable(batch_of(a)) : concatenated(d.shape(0, 1), batch_of(a));
  const std::int64_t n = size_at(a, -2);
  const std::int64_t k = d.size();
  return d.reals(concatenated(batch, left ? Shape{n, k} : Shape{k, n}));
}

// (a, b), where b holds matrices or vectors.
Arguments linear_system(Draw& d, const Shape& a) {
  const std::int64_t kind = d.between(0, 3);
  if (kind < 2) return {d.matrices(a), right_hand_sides(d, a)};
  return {d.matrices(a), d.reals(kind == 2 ? Shape{size_at(a, -2)} : without_dim(a, -1))};
}

Arguments contraction(Draw& d) {
  const std::string equation = d.one_of({"ij,jk->ik", "i,i->", "ii->i", "ij->", "i,j->ji", "bij,bjk->kbi", "iij,j",
                                         "ij,jk,kl->il", "ij,ij,j->i", "ab,cd->ad", ",i->i", "ijk,kj->i"});
  const DType dtype = d.numeric();
  std::map<char, std::int64_t> sizes;
  Arguments operands;
  Shape shape;
  for (const char letter : equation.substr(0, equation.find('-')) + ",") {
    if (letter == ',') {
      operands.emplace_back(d.values(shape, dtype));
      shape = {};
    } else {
      shape.push_back(sizes.try_emplace(letter, d.size()).first->second);
    }
  }
  return {equation, operands};
}

void add_solver_rows(Table& table) {
  table.add({"linalg.solve", "linalg.solve_ex"}, [](Draw& d) { return linear_system(d, squares(d)); });
  table.add({"linalg.lstsq"}, [](Draw& d) { return linear_system(d, rectangles(d)); });
  table.add({"linalg.solve_triangular"}, [](Draw& d) -> Arguments {
    const Shape a = squares(d);
    const bool left = d.flag();
    return {d.dominant_matrices(a), right_hand_sides(d, a, left), d.flag(), left, d.flag()};
  });
  table.add({"linalg.cholesky_solve"}, [](Draw& d) -> Arguments {
    const Shape a = squares(d);
    return {right_hand_sides(d, a), d.dominant_matrices(a), d.flag()};
  });
  table.add({"linalg.lu_solve"}, [](Draw& d) -> Arguments {
    const Shape a = squares(d);
    const bool left = d.flag();
    return {d.dominant_matrices(a), d.indices(without_dim(a, -1), 1, size_at(a, -1) + 1, int32),
            right_hand_sides(d, a, left), left, d.flag()};
  });
}

}  // namespace

void add_product_rows(Table& table) {
  table.add({"matmul"}, [](Draw& d) -> Arguments {
    const Shape batch = d.batch_shape();
    const Shape sizes = d.shape(3, 3);
    const DType dtype = d.numeric();
    const auto operand = [&](const Shape& matrix) {
      return d.values(d.between(0, 3) == 3 ? Shape{sizes[1]} : concatenated(d.broadcastable(batch), matrix), dtype);
    };
    return {operand({sizes[0], sizes[1]}), operand({sizes[1], sizes[2]})};
  });
  table.add({"dot"}, [](Draw& d) -> Arguments {
    const Shape shape{d.size()};
    const DType dtype = d.numeric();
    return {d.values(shape, dtype), d.values(shape, dtype)};
  });
  const auto unrelated = [](std::int64_t min_rank, std::int64_t max_rank) {
    return [=](Draw& d) -> Arguments {
      const DType dtype = d.numeric();
      return {d.values(d.shape(min_rank, max_rank), dtype), d.values(d.shape(min_rank, max_rank), dtype)};
    };
  };
  table.add({"outer"}, unrelated(1, 1));
  table.add({"kron"}, unrelated(0, 2));
  table.add({"tensordot"}, [](Draw& d) -> Arguments {
    const Shape left = d.shape();
    const Dims contracted = d.dims(left);
    Shape right = d.shape(0, 1);
    Dims partners;
    for (const std::int64_t dim : contracted) {
      partners.push_back(std::ssize(right));
      right.push_back(size_at(left, dim));
    }
    const DType dtype = d.numeric();
    return {d.values(left, dtype), d.values(right, dtype), contracted, partners};
  });
  table.add({"einsum"}, contraction);
  table.add({"einsum"}, [](Draw& d) -> Arguments {
    const Shape a = rectangles(d);
    const Shape b = concatenated(d.broadcastable(batch_of(a)), {a.back()});
    return {"...ij,...j->i...", Arguments{d.reals(a), d.reals(b)}};
  });
  table.add({"linalg.cross"}, [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    const std::int64_t dim = d.dim(shape);
    const DType dtype = d.numeric();
    const Shape other = d.flag() ? shape : Shape(shape.size(), 1);
    return {d.values(with_size(shape, dim, 3), dtype), d.values(with_size(other, dim, 3), dtype), dim};
  });
}

void add_linalg_rows(Table& table) {
  add_solver_rows(table);
  table.add({"linalg.inv", "linalg.inv_ex", "linalg.det", "linalg.slogdet", "linalg.matrix_exp", "linalg.polar"},
            [](Draw& d) -> Arguments { return {d.matrices(squares(d))}; });
  table.add({"linalg.matrix_power"}, [](Draw& d) -> Arguments { return {d.matrices(squares(d)), d.between(-2, 5)}; });
  table.add({"linalg.cholesky", "linalg.cholesky_ex"},
            [](Draw& d) -> Arguments { return {d.symmetric_matrices(squares(d), true), d.flag()}; });
  table.add({"linalg.matrix_sqrt", "linalg.matrix_log"},
            [](Draw& d) -> Arguments { return {d.symmetric_matrices(squares(d), true)}; });
  table.add({"linalg.eigh", "linalg.eigvalsh", "linalg.matrix_function"},
            [](Draw& d) -> Arguments { return {d.symmetric_matrices(squares(d), false)}; });
  table.add({"linalg.lu_factor"}, [](Draw& d) -> Arguments {
    return {d.flag() ? d.matrices(squares(d)) : d.dominant_matrices(rectangles(d))};
  });
  table.add({"linalg.qr"}, [](Draw& d) -> Arguments {
    return {d.dominant_matrices(rectangles(d)), d.any_of({"reduced", "complete"})};
  });
  table.add({"linalg.svd"}, [](Draw& d) -> Arguments { return {d.matrices(rectangles(d)), d.flag()}; });
  table.add({"linalg.svdvals"}, [](Draw& d) -> Arguments { return {d.matrices(rectangles(d))}; });
  table.add({"linalg.pinv"}, [](Draw& d) -> Arguments { return {d.matrices(rectangles(d)), d.maybe(0.01)}; });
  table.add({"linalg.matrix_norm"}, [](Draw& d) -> Arguments {
    return {d.matrices(rectangles(d, 1)), d.any_of({"fro", "nuc", "1", "-1", "2", "-2", "inf", "-inf"}),
            d.one_of({Dims{-2, -1}, Dims{-1, -2}}), d.flag()};
  });
}

}  // namespace lamina::testing
