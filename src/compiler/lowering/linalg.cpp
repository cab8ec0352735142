// Small factorisations and solves as scalar code, in which a pivot is chosen by selects. Larger ones are calls.
#include <cmath>

#include "src/compiler/lowering/lowering.hpp"
#include "src/compiler/lowering/symbol.hpp"
#include "src/core/lists.hpp"
#include "src/scalar/elimination.hpp"
#include "src/scalar/exponential.hpp"
#include "src/scalar/orthogonal.hpp"

namespace lamina::detail::compiler {
namespace {

// Straight-line code grows with the cube of the size, and past this takes too long to compile.
constexpr std::int64_t max_unrolled_size = 16;
// Past this, one matrix at a time is hardly quicker than a call.
constexpr std::int64_t max_lone_size = 8;
// Likewise for the multiplications in each of the exponential's eight products of jets. This covers a matrix of 6 by 6,
// the first derivative of 4 by 4, and the second of 3 by 3.
constexpr std::int64_t max_jet_multiplications = 243;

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
    return {&lowering, lowering.arrays.read(array, chain(batch, core))};
  }

  Lowering& lowering;
  const Positions& batch;
};

// Results whose dims past the batch are unrolled. `compute` gives the row-major elements of each, for one example.
ArrayList for_each_example(Lowering& lowering, const Operation& at, const Form& batch,
                           FunctionRef<std::vector<Symbols>(const Example&)> compute) {
  std::vector<ArrayData> results;
  for (Var i = 0; i < at.node.output_count; ++i) {
    results.push_back({batch, at.dtype(i), {}});
    for (const Factors& factors : part_of(at.form(i), batch.size()))
      results.back().form.push_back(factors.empty() ? Factors{} : Factors{{extent_of(factors)}});
  }
  for_each_fibre(batch, [&](const Positions& positions) {
    const std::vector<Symbols> elements = compute({lowering, positions});
    for (std::size_t i = 0; i < results.size(); ++i)
      for (const Symbol element : elements[i]) results[i].fibres.push_back(element.to(at.dtype(i)).id);
  });
  ArrayList list;
  for (ArrayData& result : results) list.push_back(std::make_shared<ArrayData>(std::move(result)));
  return list;
}

// The dims before the matrices of the first input, as the first result has them.
Form batch_form(const Operation& at) { return part_of(at.form(), 0, at.input_shape(0).size() - 2); }

// For the elimination that has these matrices as an operand.
bool is_better_called(const Lowering& lowering, const Operation& at, std::size_t input) {
  const Shape& shape = at.input_shape(input);
  return lowering.prefers_calls && rows_of(shape) > max_lone_size &&
         axes_of(part_of(at.form(), 0, shape.size() - 2)).empty();
}

// The same with nothing unrolled, for code that is too long to have a copy for each example.
Form looped_batch_form(Lowering& lowering, const Operation& at) {
  Form batch = batch_form(at);
  for (Factors& factors : batch)
    if (std::ranges::count(factors, unrolled, &Factor::axis) > 0) factors = lowering.arrays.collapsed(factors);
  return batch;
}

SymbolMatrix widened(SymbolMatrix a) {
  for (Symbol& element : a.elements) element = in_float64(element);
  return a;
}

SymbolMatrix symmetrised(SymbolMatrix a) {
  const SymbolView view = a.view();
  for (std::int64_t i = 0; i < a.rows; ++i)
    for (std::int64_t j = 0; j < i; ++j) view(j, i) = view(i, j) = scalar::symmetric_element(view, i, j);
  return a;
}

SymbolMatrix zero_matrix(std::int64_t rows, std::int64_t columns, Symbol like) {
  return {rows, columns, Symbols(rows * columns, constant_like(0, like))};
}

Symbol largest_magnitude(const SymbolMatrix& a) {
  Symbol largest = scalar::magnitude(a.elements[0]);
  for (const Symbol element : part_of(a.elements, 1)) largest = scalar::larger(largest, scalar::magnitude(element));
  return largest;
}

std::vector<Symbols> nan_unless(Symbol condition, std::vector<Symbols> results) {
  for (Symbols& result : results)
    for (Symbol& element : result) element = select(condition, element, constant_like(NAN, element));
  return results;
}

bool has_tiny_spectrum(const Shape& matrices) {
  return is_small(matrices) && rows_of(matrices) == columns_of(matrices) &&
         rows_of(matrices) <= scalar::tiny_spectrum_side;
}

// The values of a square matrix, and then those of u and v that are wanted.
std::vector<Symbols> spectrum_of(SymbolMatrix a, bool is_symmetric, bool has_vectors) {
  const Symbol unit = scalar::unit_for(largest_magnitude(a));
  const Symbol is_finite = !is_nan(unit);
  for (Symbol& element : a.elements) element = select(is_finite, element / unit, constant_like(0, unit));
  SymbolMatrix u = zero_matrix(a.rows, has_vectors && !is_symmetric ? a.rows : 0, unit);
  SymbolMatrix v = zero_matrix(a.rows, has_vectors ? a.rows : 0, unit);
  Symbols values(a.rows);
  const Symbol converged = scalar::diagonalise(a.view(), is_symmetric, values.data(), u.view(), v.view());
  scalar::choose_signs(is_symmetric, values.data(), u.view(), v.view());
  scalar::sort_by_values(is_symmetric, values.data(), u.view(), v.view());
  for (Symbol& value : values) value = unit * value;
  std::vector<Symbols> results{values, u.elements, v.elements};
  std::erase_if(results, [](const Symbols& result) { return result.empty(); });
  return nan_unless(both(is_finite, converged), std::move(results));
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
  if (!is_small(at.input_shape(0)) || is_better_called(*this, at, 0)) return call(at);
  return for_each_example(*this, at, batch_form(at), [&](const Example& example) {
    SymbolMatrix a = example.matrix(at.inputs[0]);
    SymbolMatrix l = a;
    const Symbol info = scalar::factor_cholesky(a.view(), l.view());
    return std::vector<Symbols>{l.elements, {info}};
  });
}

ArrayList Lowering::lower(const Lu& op, const Operation& at) {
  if (op.complete_pivoting || !is_small(at.input_shape(0)) || is_better_called(*this, at, 0)) return call(at);
  return for_each_example(*this, at, batch_form(at), [&](const Example& example) {
    SymbolMatrix lu = example.matrix(at.inputs[0]);
    Symbols pivots(std::min(lu.rows, lu.columns));
    scalar::factor_lu(lu.view(), pivots.data());
    return std::vector<Symbols>{lu.elements, pivots, {scalar::first_zero_pivot(lu.view())}};
  });
}

ArrayList Lowering::lower(const SwapRows& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size || is_better_called(*this, at, 1)) return call(at);
  return for_each_column(*this, at, [&](const Example& example, const SymbolView& x) {
    scalar::apply_pivots(example.vector(at.inputs[0]).view(), x, op.undo, false);
  });
}

ArrayList Lowering::lower(const TriangularSolve& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size || is_better_called(*this, at, 1)) return call(at);
  return for_each_column(*this, at, [&](const Example& example, const SymbolView& x) {
    scalar::solve_triangular(example.matrix(at.inputs[0]).view(), op.upper, op.unit_diagonal, x, solve_lower);
  });
}

ArrayList Lowering::lower(const Solve& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size || is_better_called(*this, at, 1)) return call(at);
  return for_each_column(*this, at, [&](const Example& example, const SymbolView& x) {
    SymbolMatrix lu = example.matrix(at.inputs[1]);
    scalar::solve_factored(lu.view(), example.vector(at.inputs[2]).view(), op.transposed, x, solve_lower);
  });
}

ArrayList Lowering::lower(const Determinant& op, const Operation& at) {
  if (!is_small(at.input_shape(1))) return call(at);
  return for_each_example(*this, at, at.form(), [&](const Example& example) {
    SymbolMatrix lu = example.matrix(at.inputs[1]);
    return std::vector<Symbols>{{scalar::determinant(op.part, lu.view(), example.vector(at.inputs[2]).view())}};
  });
}

ArrayList Lowering::lower(const Qr& op, const Operation& at) {
  const Shape& shape = at.input_shape(0);
  if (!is_small(shape) || std::max(rows_of(shape), columns_of(shape)) > scalar::tiny_qr_side) return call(at);
  return for_each_example(*this, at, looped_batch_form(*this, at), [&](const Example& example) {
    SymbolMatrix r = widened(example.matrix(at.inputs[0]));
    const Symbol largest = largest_magnitude(r);
    SymbolMatrix q = zero_matrix(r.rows, op.complete ? r.rows : std::min(r.rows, r.columns), largest);
    Symbols weights(r.columns);
    scalar::factor_householder(r.view(), weights.data(), q.view());
    scalar::finish_qr(r.view(), q.view());
    r.elements.resize(q.columns * r.columns);
    for (Symbols* factor : {&q.elements, &r.elements})
      for (Symbol& element : *factor) element = element + constant_like(0, element);  // It turns -0 into 0.
    return nan_unless(largest < constant_like(INFINITY, largest), {q.elements, r.elements});
  });
}

// Value numbering cannot merge loops, so equal ones are merged here. Derivatives make them, with other cutoffs and on
// the other side of a stop_gradient.
ArrayList Lowering::spectrum(const Operation& at, bool is_symmetric, bool has_vectors) {
  if (!has_tiny_spectrum(at.input_shape(0))) return call(at);
  ArrayList& results = spectra_[{at.inputs[0], b.scope, is_symmetric, has_vectors}];
  if (!results.empty()) return results;
  return results = for_each_example(*this, at, looped_batch_form(*this, at), [&](const Example& example) {
           const SymbolMatrix a = example.matrix(at.inputs[0]);
           return spectrum_of(widened(is_symmetric ? symmetrised(a) : a), is_symmetric, has_vectors);
         });
}

ArrayList Lowering::lower(const Eigh& op, const Operation& at) { return spectrum(at, true, op.vectors); }

ArrayList Lowering::lower(const Svd& op, const Operation& at) {
  return spectrum(at, false, op.vectors != SingularVectors::None);
}

// Each direction doubles the terms of a jet, and triples the matrix products in a product of jets.
ArrayList Lowering::lower(const MatrixExp&, const Operation& at) {
  const std::int64_t n = rows_of(at.input_shape(0));
  const std::size_t directions = at.inputs.size() - 1;
  if (!is_small(at.input_shape(0)) ||
      std::pow(3.0, static_cast<double>(directions)) * static_cast<double>(n * n * n) > max_jet_multiplications)
    return call(at);
  return for_each_example(*this, at, looped_batch_form(*this, at), [&](const Example& example) {
    const std::int64_t terms = std::int64_t{1} << directions;
    const Symbol zero{this, b.constant(0, float64)};
    Symbols work(scalar::exponential_jets * terms * n * n, zero);
    Symbols ones(n, zero);
    for (std::size_t k = 0; k < at.inputs.size(); ++k)
      SymbolView{&work[(std::int64_t{1} << k) / 2 * n * n], n, n, 1, n}.assign(
          widened(example.matrix(at.inputs[k])).view());
    SymbolMatrix result = zero_matrix(n, n, zero);
    result.view().assign(scalar::Exponential(n, terms, work.data(), ones.data(), scalar::Alone{},
                                             scalar::add_product<Symbol, scalar::Alone>)
                             .run());
    return std::vector<Symbols>{result.elements};
  });
}

ArrayList Lowering::lower(const DiagonalSylvester&, const Operation& at) {
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    return b.divide(arrays.read(at.inputs[3], positions), arrays.read(at.inputs[2], positions));
  })};
}

}  // namespace lamina::detail::compiler
