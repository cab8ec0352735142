#include "src/scalar/elimination.hpp"

template <class T>
void factor_cholesky(T* data, int32_t* infos, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    const auto l = batch.matrix(data, team.matrix);
    const int32_t info = scalar::factor_cholesky(l, l, team);
    if (team.rank == 0) infos[team.matrix] = info;
  }
}

// Makes what potrf leaves the same: it may let a NaN through, and keeps the upper triangle and the columns after a
// failure.
template <class T>
void finish_potrf(T* data, int32_t* infos, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    const auto l = batch.matrix(data, team.matrix);
    const int64_t reported = infos[team.matrix] > 0 ? infos[team.matrix] - 1 : l.rows;
    int64_t failed = 0;
    while (failed < reported && l(failed, failed) > 0) ++failed;
    team.wait();
    if (team.rank == 0) infos[team.matrix] = failed < l.rows ? int32_t(failed + 1) : 0;
    for (int64_t j = 0; j < l.rows; ++j) FOR_TEAM(i, 0, j < failed ? j : l.rows) l(i, j) = i < j ? 0 : NAN;
  }
}

template <class T>
void factor_lu(T* data, int32_t* row_pivots, int32_t* column_pivots, int64_t complete, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    const auto lu = batch.matrix(data, team.matrix);
    const int64_t first = team.matrix * batch.steps();
    if (complete) scalar::factor_lu_completely(lu, row_pivots + first, column_pivots + first, team);
    else scalar::factor_lu(lu, row_pivots + first, team);
  }
}

template <class T>
void find_zero_pivots(int32_t* infos, T* data, Batch batch) {
  FOR_EACH(number, batch.count) infos[number] = scalar::first_zero_pivot(batch.matrix(data, number));
}

// These two have a thread for each column.
template <class T>
void swap_rows(T* data, Batch batch, Elements<int32_t> pivots, int64_t pivot_count, int64_t undo) {
  FOR_EACH(column, batch.count * batch.columns) {
    const Operand<int32_t> own = {pivots, column / batch.columns * pivot_count, 1, pivot_count};
    scalar::apply_pivots(own, batch.column(data, column), undo, false);
  }
}

template <class T>
void substitute(T* data, Batch batch, Elements<T> a, int64_t upper, int64_t unit_diagonal) {
  const int64_t n = batch.rows;
  FOR_EACH(column, batch.count * batch.columns) {
    const int64_t first = column / batch.columns * n * n;
    const auto x = batch.column(data, column);
    const Operand<T> lower = {a, upper ? first + n * n - 1 : first, n, n, upper ? -1 : 1};
    scalar::substitute_forward(lower, unit_diagonal, upper ? x.upside_down() : x);
  }
}

enum class DeterminantPart { Value, Sign, LogAbs };  // As on the host.

template <class T>
void determinant(T* out, int64_t count, Elements<T> lu, Elements<int32_t> pivots, int64_t n, int64_t part) {
  FOR_EACH(number, count) {
    out[number] = T(scalar::determinant(DeterminantPart(part), Operand<T>{lu, number * n * n, n, n},
                                        Operand<int32_t>{pivots, number * n, 1, n}));
  }
}
