// Small factorisations and solves as straight-line code, in which a pivot is chosen by selects. Larger ones are calls.
#include <cmath>
#include <numbers>

#include "src/compiler/lowering/lowering.hpp"
#include "src/core/lists.hpp"

namespace lamina::detail::compiler {
namespace {

constexpr std::int64_t max_unrolled_size = 16;

using Vector = std::vector<Id>;
using Matrix = std::vector<Vector>;

bool is_small(const Shape& matrices) {
  return numel_of(matrices) > 0 && std::max(rows_of(matrices), columns_of(matrices)) <= max_unrolled_size;
}

// The matrices and vectors of one fibre of a batch.
struct Example {
  Vector vector(const Array& array, const Positions& trailing = {}) const {
    Vector elements;
    for (std::int64_t i = 0; i < extent_of(array->form[batch.size()]); ++i)
      elements.push_back(arrays.read(array, chain(batch, Positions{fixed(i)}, trailing)));
    return elements;
  }
  Matrix matrix(const Array& array, bool transposed = false) const {
    const Shape shape = shape_of(array->form);
    Matrix elements(transposed ? columns_of(shape) : rows_of(shape));
    for (std::int64_t i = 0; i < rows_of(shape); ++i)
      for (std::int64_t j = 0; j < columns_of(shape); ++j)
        elements[transposed ? j : i].push_back(arrays.read(array, chain(batch, Positions{fixed(i), fixed(j)})));
    return elements;
  }

  Arrays& arrays;
  const Positions& batch;
};

// Results whose dims past the batch are unrolled. `compute` gives the row-major elements of each, for one example.
ArrayList for_each_example(Arrays& arrays, const Operation& at, std::size_t batch_rank,
                           FunctionRef<Matrix(const Example&)> compute) {
  const Form batch = part_of(at.form(), 0, batch_rank);
  std::vector<ArrayData> results;
  for (Var i = 0; i < at.node.output_count; ++i) {
    results.push_back({batch, at.dtype(i), {}});
    for (const Factors& factors : part_of(at.form(i), batch_rank))
      results.back().form.push_back(factors.empty() ? Factors{} : Factors{{extent_of(factors)}});
  }
  for_each_fibre(batch, [&](const Positions& positions) {
    const Matrix elements = compute({arrays, positions});
    for (std::size_t i = 0; i < results.size(); ++i) results[i].fibres = chain(results[i].fibres, elements[i]);
  });
  ArrayList list;
  for (ArrayData& result : results) list.push_back(std::make_shared<ArrayData>(std::move(result)));
  return list;
}

// A result shaped like the last input, each column of which `change` computes from that input's.
ArrayList for_each_column(Arrays& arrays, const Operation& at, FunctionRef<void(const Example&, Vector&)> change) {
  const std::int64_t rows = std::ssize(at.form()) - 2;
  Form form = at.form();
  if (!form[rows].empty()) form[rows] = {{extent_of(form[rows])}};
  std::map<std::vector<std::int64_t>, Vector> columns;
  return {generate(form, at.dtype(), [&](const Positions& positions) {
    Vector& column = columns[fibre_key(spliced(positions, rows, rows + 1, {}))];
    if (column.empty()) {
      const Positions batch = part_of(positions, 0, rows);
      const Example example{arrays, batch};
      column = example.vector(at.inputs.back(), {positions.back()});
      change(example, column);
    }
    return column[positions[rows].affine.constant];
  })};
}

Vector flattened(const Matrix& matrix) {
  Vector elements;
  for (const Vector& row : matrix) elements = chain(std::move(elements), row);
  return elements;
}

void swap_if(Builder& b, Id condition, Id& first, Id& second) {
  std::tie(first, second) = std::pair(b.select(condition, second, first), b.select(condition, first, second));
}

// A factorisation's own pivots never point to an earlier row.
void apply_pivots(Builder& b, const Vector& pivots, Vector& x, bool undo, bool only_later) {
  const std::size_t count = std::min(pivots.size(), x.size());
  for (std::size_t step = 0; step < count; ++step) {
    const std::size_t row = undo ? count - 1 - step : step;
    for (std::size_t other = only_later ? row : 0; other < x.size(); ++other)
      if (other != row) swap_if(b, b.equal(pivots[row], b.constant(other + 1, int32)), x[row], x[other]);
  }
}

void substitute(Builder& b, const TriangularSolve& op, const Matrix& a, Vector& x) {
  const auto in_order = [&](std::size_t step) { return op.upper ? x.size() - 1 - step : step; };
  for (std::size_t step = 0; step < x.size(); ++step) {
    const std::size_t i = in_order(step);
    for (std::size_t before = 0; before < step; ++before)
      x[i] = b.subtract(x[i], b.multiply(a[i][in_order(before)], x[in_order(before)]));
    if (!op.unit_diagonal) x[i] = b.divide(x[i], a[i][i]);
  }
}

// The first step at which something has failed, counted from 1, or 0.
Id note_failure(Builder& b, Id info, Id fails, std::size_t step) {
  return b.select(b.both(b.equal(info, b.constant(0, int32)), fails), b.constant(step + 1, int32), info);
}

}  // namespace

ArrayList Lowering::lower(const Cholesky&, const Operation& at) {
  if (!is_small(at.input_shape(0))) return call(at);
  const auto number = [&](double value) { return b.constant(value, at.dtype()); };
  return for_each_example(arrays, at, at.form().size() - 2, [&](const Example& example) {
    const Matrix a = example.matrix(at.inputs[0]);
    Matrix l(a.size(), Vector(a.size(), number(0)));
    Id info = b.constant(0, int32);
    for (std::size_t j = 0; j < a.size(); ++j) {
      const auto remainder = [&](std::size_t i) {
        Id rest = a[i][j];
        if (rest != a[j][i]) rest = b.add(b.multiply(rest, number(0.5)), b.multiply(a[j][i], number(0.5)));
        for (std::size_t k = 0; k < j; ++k) rest = b.subtract(rest, b.multiply(l[i][k], l[j][k]));
        return rest;
      };
      const Id pivot = remainder(j);
      const Id is_positive = b.less(number(0), pivot);
      info = note_failure(b, info, b.unary(UnaryFn::Not, is_positive), j);
      l[j][j] = b.select(b.equal(info, b.constant(0, int32)), b.unary(UnaryFn::Sqrt, pivot), number(NAN));
      for (std::size_t i = j + 1; i < a.size(); ++i) l[i][j] = b.divide(remainder(i), l[j][j]);
    }
    return Matrix{flattened(l), {info}};
  });
}

ArrayList Lowering::lower(const Lu& op, const Operation& at) {
  if (op.complete_pivoting || !is_small(at.input_shape(0))) return call(at);
  return for_each_example(arrays, at, at.form().size() - 2, [&](const Example& example) {
    Matrix a = example.matrix(at.inputs[0]);
    const std::size_t columns = a[0].size();
    Vector pivots;
    Id info = b.constant(0, int32);
    for (std::size_t k = 0; k < std::min(a.size(), columns); ++k) {
      Id pivot = b.constant(k + 1, int32);
      Id largest = b.unary(UnaryFn::Abs, a[k][k]);
      for (std::size_t i = k + 1; i < a.size(); ++i) {
        const Id size = b.unary(UnaryFn::Abs, a[i][k]);
        const Id wins = b.either(b.less(largest, size), b.is_nan(size));
        pivot = b.select(wins, b.constant(i + 1, int32), pivot);
        largest = b.select(wins, size, largest);
      }
      pivots.push_back(pivot);
      for (std::size_t i = k + 1; i < a.size(); ++i)
        for (std::size_t j = 0; j < columns; ++j)
          swap_if(b, b.equal(pivot, b.constant(i + 1, int32)), a[k][j], a[i][j]);

      // Under a zero pivot there are only zeros, which stay.
      const Id is_zero = b.equal(a[k][k], b.constant(0, at.dtype()));
      info = note_failure(b, info, is_zero, k);
      const Id divisor = b.select(is_zero, b.constant(1, at.dtype()), a[k][k]);
      for (std::size_t i = k + 1; i < a.size(); ++i) {
        a[i][k] = b.divide(a[i][k], divisor);
        for (std::size_t j = k + 1; j < columns; ++j) a[i][j] = b.subtract(a[i][j], b.multiply(a[i][k], a[k][j]));
      }
    }
    return Matrix{flattened(a), pivots, {info}};
  });
}

ArrayList Lowering::lower(const SwapRows& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size) return call(at);
  return for_each_column(arrays, at, [&](const Example& example, Vector& x) {
    apply_pivots(b, example.vector(at.inputs[0]), x, op.undo, false);
  });
}

ArrayList Lowering::lower(const TriangularSolve& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size) return call(at);
  return for_each_column(
      arrays, at, [&](const Example& example, Vector& x) { substitute(b, op, example.matrix(at.inputs[0]), x); });
}

ArrayList Lowering::lower(const Solve& op, const Operation& at) {
  if (rows_of(at.input_shape(1)) > max_unrolled_size) return call(at);
  return for_each_column(arrays, at, [&](const Example& example, Vector& x) {
    const Matrix factors = example.matrix(at.inputs[1], op.transposed);
    const Vector pivots = example.vector(at.inputs[2]);
    if (!op.transposed) apply_pivots(b, pivots, x, false, true);
    substitute(b, {.upper = false, .unit_diagonal = !op.transposed}, factors, x);
    substitute(b, {.upper = true, .unit_diagonal = op.transposed}, factors, x);
    if (op.transposed) apply_pivots(b, pivots, x, true, true);
  });
}

// The product of the pivots is kept as fraction * unit^power, in float64, so no partial product overflows or
// underflows.
ArrayList Lowering::lower(const Determinant& op, const Operation& at) {
  if (!is_small(at.input_shape(1))) return call(at);
  constexpr int unit_bits = 512;
  const auto number = [&](double value) { return b.constant(value, float64); };
  const auto by_side = [&](Id is_large, Id is_tiny, double if_large, double otherwise, double if_small) {
    return b.select(is_large, number(if_large), b.select(is_tiny, number(if_small), number(otherwise)));
  };
  return for_each_example(arrays, at, at.form().size(), [&](const Example& example) {
    const Matrix lu = example.matrix(at.inputs[1]);
    const Vector pivots = example.vector(at.inputs[2]);
    Id power = b.nothing(float64);
    const auto moderated = [&](Id x) {
      const double limit = std::ldexp(1, unit_bits / 2);
      const Id is_large = b.less(number(limit), b.unary(UnaryFn::Abs, x));
      const Id is_tiny = b.less(b.unary(UnaryFn::Abs, x), number(1 / limit));
      power = b.add(power, by_side(is_large, is_tiny, 1, 0, -1));
      return b.multiply(x, by_side(is_large, is_tiny, std::ldexp(1, -unit_bits), 1, std::ldexp(1, unit_bits)));
    };
    Id fraction = number(1);
    for (std::size_t k = 0; k < lu.size(); ++k) {
      const Id pivot = b.convert(lu[k][k], float64);
      const Id is_unswapped = b.equal(pivots[k], b.constant(k + 1, int32));
      const Id factor = moderated(b.select(is_unswapped, pivot, b.unary(UnaryFn::Neg, pivot)));
      fraction = moderated(b.multiply(fraction, factor));
    }

    Id result = fraction;
    if (op.part == DeterminantPart::LogAbs) {
      const Id logarithm = b.unary(UnaryFn::Log, b.unary(UnaryFn::Abs, fraction));
      result = b.add(logarithm, b.multiply(power, number(unit_bits * std::numbers::ln2)));
    } else if (op.part == DeterminantPart::Sign) {
      result = b.select(b.is_nan(fraction), fraction, b.unary(UnaryFn::Sign, fraction));
    } else {
      for (int done = 0; done < 4; ++done)  // By then it is 0 or infinite.
        result = b.multiply(result, by_side(b.less(number(done), power), b.less(power, number(-done)),
                                            std::ldexp(1, unit_bits), 1, std::ldexp(1, -unit_bits)));
      result = b.select(b.equal(fraction, number(0)), number(0), result);
    }
    return Matrix{{b.convert(result, at.dtype())}};
  });
}

ArrayList Lowering::lower(const DiagonalSylvester&, const Operation& at) {
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    return b.divide(arrays.read(at.inputs[3], positions), arrays.read(at.inputs[2], positions));
  })};
}

}  // namespace lamina::detail::compiler
