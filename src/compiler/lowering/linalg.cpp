// Small factorisations and solves as straight-line code, in which a pivot is chosen by selects. Larger ones are calls.
#include "src/compiler/lowering/lowering.hpp"
#include "src/compiler/lowering/symbol.hpp"
#include "src/core/lists.hpp"
#include "src/scalar/elimination.hpp"

namespace lamina::detail::compiler {
namespace {

// Straight-line code grows with the cube of the size, and past this takes too long to compile.
constexpr std::int64_t max_unrolled_size = 16;

using Symbols = std::vector<Symbol>;
using SymbolView = scalar::MatrixView<Symbol>;

struct SymbolMatrix {
  SymbolView view() { return {elements.data(), rows, columns, columns, 1}; }

  std::int64_t rows = 0, columns = 0;
  Symbols elements{};  // Row-major.
};

constexpr auto solve_lower = scalar::substitute_forward<SymbolView, SymbolView>;

bool is_small(const Shape& matrices) {
  return numel_of(matrices) > 0 && std::max(rows_of(matrices), columns_of(matrices)) <= max_unrolled_size;
}

// The matrices and vectors of one fibre of a batch.
struct Example {
  // A row, or with a trailing position a column.
  SymbolMatrix vector(const Array& array, const Positions& trailing = {}) const {
    const std::int64_t size = extent_of(array->form[batch.size()]);
    SymbolMatrix line{trailing.empty() ? 1 : size, trailing.empty() ? size : 1};
    for (std::int64_t i = 0; i < size; ++i) line.elements.push_back(read(array, chain(Positions{fixed(i)}, trailing)));
    return line;
  }
  SymbolMatrix matrix(const Array& array) const {
    const Shape shape = shape_of(array->form);
    SymbolMatrix a{rows_of(shape), columns_of(shape)};
    for (std::int64_t i = 0; i < a.rows; ++i)
      for (std::int64_t j = 0; j < a.columns; ++j) a.elements.push_back(read(array, {fixed(i), fixed(j)}));
    return a;
  }
  Symbol read(const Array& array, const Positions& core) const {
    return {&lowering.b, lowering.arrays.read(array, chain(batch, core))};
  }

  Lowering& lowering;
  const Positions& batch;
};

// Results whose dims past the batch are unrolled. `compute` gives the row-major elements of each, for one example.
ArrayList for_each_example(Lowering& lowering, const Operation& at, std::size_t batch_rank,
                           FunctionRef<std::vector<Symbols>(const Example&)> compute) {
  const Form batch = part_of(at.form(), 0, batch_rank);
  std::vector<ArrayData> results;
  for (Var i = 0; i < at.node.output_count; ++i) {
    results.push_back({batch, at.dtype(i), {}});
    for (const Factors& factors : part_of(at.form(i), batch_rank))
      results.back().form.push_back(factors.empty() ? Factors{} : Factors{{extent_of(factors)}});
  }
  for_each_fibre(batch, [&](const Positions& positions) {
    const std::vector<Symbols> elements = compute({lowering, positions});
    for (std::size_t i = 0; i < results.size(); ++i)
      for (const Symbol element : elements[i]) results[i].fibres.push_back(element.id);
  });
  ArrayList list;
  for (ArrayData& result : results) list.push_back(std::make_shared<ArrayData>(std::move(result)));
  return list;
}

// A result shaped like the last input, each column of which `change` computes from that input's.
ArrayList for_each_column(Lowering& lowering, const Operation& at,
                          FunctionRef<void(const Example&, const SymbolView&)> change) {
  const std::int64_t rows = std::ssize(at.form()) - 2;
  Form form = at.form();
  if (!form[rows].empty()) form[rows] = {{extent_of(form[rows])}};
  std::map<std::vector<std::int64_t>, SymbolMatrix> columns;
  return {generate(form, at.dtype(), [&](const Positions& positions) {
    SymbolMatrix& column = columns[fibre_key(spliced(positions, rows, rows + 1, {}))];
    if (column.elements.empty()) {
      const Positions batch = part_of(positions, 0, rows);
      const Example example{lowering, batch};
      column = example.vector(at.inputs.back(), {positions.back()});
      change(example, column.view());
    }
    return column.elements[positions[rows].affine.constant].id;
  })};
}

}  // namespace

ArrayList Lowering::lower(const Cholesky&, const Operation& at) {
  if (!is_small(at.input_shape(0))) return call(at);
  return for_each_example(*this, at, at.form().size() - 2, [&](const Example& example) {
    SymbolMatrix a = example.matrix(at.inputs[0]);
    SymbolMatrix l = a;
    const Symbol info = scalar::factor_cholesky(a.view(), l.view());
    return std::vector<Symbols>{l.elements, {info}};
  });
}

ArrayList Lowering::lower(const Lu& op, const Operation& at) {
  if (op.complete_pivoting || !is_small(at.input_shape(0))) return call(at);
  return for_each_example(*this, at, at.form().size() - 2, [&](const Example& example) {
    SymbolMatrix lu = example.matrix(at.inputs[0]);
    Symbols pivots(std::min(lu.rows, lu.columns));
    scalar::factor_lu(lu.view(), pivots.data());
    return std::vector<Symbols>{lu.elements, pivots, {scalar::first_zero_pivot(lu.view())}};
  });
}

ArrayList Lowering::lower(const SwapRows& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size) return call(at);
  return for_each_column(*this, at, [&](const Example& example, const SymbolView& x) {
    scalar::apply_pivots(example.vector(at.inputs[0]).view(), x, op.undo, false);
  });
}

ArrayList Lowering::lower(const TriangularSolve& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size) return call(at);
  return for_each_column(*this, at, [&](const Example& example, const SymbolView& x) {
    scalar::solve_triangular(example.matrix(at.inputs[0]).view(), op.upper, op.unit_diagonal, x, solve_lower);
  });
}

ArrayList Lowering::lower(const Solve& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size) return call(at);
  return for_each_column(*this, at, [&](const Example& example, const SymbolView& x) {
    SymbolMatrix lu = example.matrix(at.inputs[1]);
    scalar::solve_factored(lu.view(), example.vector(at.inputs[2]).view(), op.transposed, x, solve_lower);
  });
}

ArrayList Lowering::lower(const Determinant& op, const Operation& at) {
  if (!is_small(at.input_shape(1))) return call(at);
  return for_each_example(*this, at, at.form().size(), [&](const Example& example) {
    SymbolMatrix lu = example.matrix(at.inputs[1]);
    const Symbol result = scalar::determinant(op.part, lu.view(), example.vector(at.inputs[2]).view());
    return std::vector<Symbols>{{Symbol{&b, b.convert(result.id, at.dtype())}}};
  });
}

ArrayList Lowering::lower(const DiagonalSylvester&, const Operation& at) {
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    return b.divide(arrays.read(at.inputs[3], positions), arrays.read(at.inputs[2], positions));
  })};
}

}  // namespace lamina::detail::compiler
