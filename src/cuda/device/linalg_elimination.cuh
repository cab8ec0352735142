// In place, in the lower triangle.
template <class T>
void factor_cholesky(T* data, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    const Matrix<T> l = batch.matrix(data, team.matrix);
    for (int64_t j = 0; j < batch.rows; ++j) {
      FOR_TEAM(i, j, batch.rows) {
        T rest = l(i, j);
        for (int64_t k = 0; k < j; ++k) rest -= l(i, k) * l(j, k);
        l(i, j) = rest;
      }
      team.wait();
      const T root = l(j, j) > 0 ? T(sqrt(double(l(j, j)))) : NAN;
      team.wait();
      FOR_TEAM(i, j, batch.rows) l(i, j) = i == j ? root : l(i, j) / root;
      team.wait();
    }
  }
}

// Lowers each info, where 0 is the highest, to the first step whose diagonal element has failed.
template <class T, class Test>
void find_failed_step(int32_t* infos, T* data, Batch batch, Test has_failed) {
  FOR_EACH(number, batch.count) {
    const Matrix<T> a = batch.matrix(data, number);
    for (int64_t k = infos[number] > 0 ? infos[number] : batch.steps(); k-- > 0;)
      if (has_failed(a(k, k))) infos[number] = int32_t(k + 1);
  }
}

template <class T>
void finish_cholesky(T* data, int64_t count, int32_t* infos, int64_t n) {
  FOR_EACH(element, count) {
    const int64_t i = element % n, j = element / n % n, info = infos[element / n / n];
    if (i < j) data[element] = 0;
    else if (info > 0 && j + 1 >= info) data[element] = NAN;
  }
}

// In place. It pivots on columns too if it is complete.
template <class T>
void factor_lu(T* data, int32_t* row_pivots, int32_t* column_pivots, int64_t complete, Batch batch) {
  const int64_t m = batch.rows, n = batch.columns;
  FOR_EACH_MATRIX(batch) {
    const Matrix<T> lu = batch.matrix(data, team.matrix);
    for (int64_t k = 0; k < batch.steps(); ++k) {
      const int64_t width = complete ? n - k : 1;
      double own_size = -1;
      int64_t own_place = 0;
      FOR_TEAM(place, 0, (m - k) * width) {
        const double size = magnitude(lu(k + place / width, k + place % width));
        if (size > own_size) own_size = size, own_place = place;
      }
      const double largest = team.largest(own_size);
      const int64_t first = -team.largest<int64_t>(own_size == largest ? -own_place : -INT64_MAX);
      const int64_t row = k + first / width, column = k + first % width;
      if (team.rank == 0) row_pivots[team.matrix * batch.steps() + k] = int32_t(row + 1);
      FOR_TEAM(j, 0, n) exchange(lu(k, j), lu(row, j));
      team.wait();
      if (complete) {
        if (team.rank == 0) column_pivots[team.matrix * batch.steps() + k] = int32_t(column + 1);
        FOR_TEAM(i, 0, m) exchange(lu(i, k), lu(i, column));
        team.wait();
      }
      if (largest == 0) continue;

      FOR_TEAM(i, k + 1, m) {
        const T multiplier = lu(i, k) /= lu(k, k);
        for (int64_t j = k + 1; j < n; ++j) lu(i, j) -= multiplier * lu(k, j);
      }
      team.wait();
    }
  }
}

// A thread for each column.
template <class T>
void swap_rows(T* data, Batch batch, Elements<int32_t> pivots, int64_t pivot_count, int64_t undo) {
  const int64_t count = pivot_count < batch.rows ? pivot_count : batch.rows;
  FOR_EACH(column, batch.count * batch.columns) {
    T* const x = data + column * batch.rows;
    for (int64_t step = 0; step < count; ++step) {
      const int64_t row = undo ? count - 1 - step : step;
      const int64_t other = int64_t(pivots[column / batch.columns * pivot_count + row]) - 1;
      if (other >= 0 && other < batch.rows) exchange(x[row], x[other]);
    }
  }
}

// A thread for each column, which it overwrites with the solution.
template <class T>
void substitute(T* data, Batch batch, Elements<T> a, int64_t upper, int64_t unit_diagonal) {
  const int64_t n = batch.rows;
  FOR_EACH(column, batch.count * batch.columns) {
    T* const x = data + column * n;
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = upper ? n - 1 - step : step, row = (column / batch.columns * n + i) * n;
      T rest = x[i];
      for (int64_t known = 0; known < step; ++known) {
        const int64_t j = upper ? n - 1 - known : known;
        rest -= a[row + j] * x[j];
      }
      x[i] = unit_diagonal ? rest : rest / a[row + i];
    }
  }
}

// A product as fraction * 2^exponent, so that no partial product overflows or underflows.
struct ScaledProduct {
  double moderated(double x) {
    if ((fabs(x) > 1e-100 && fabs(x) < 1e100) || magnitude(x) == INFINITY) return x;
    int shift = 0;
    x = frexp(x, &shift);
    exponent += shift;
    return x;
  }
  void multiply(double x) { fraction = moderated(fraction * moderated(x)); }

  double value() const { return fraction == 0 ? 0 : ldexp(fraction, int(fmin(fmax(double(exponent), -1e4), 1e4))); }
  double sign() const { return fraction > 0 ? 1 : fraction < 0 ? -1 : fabs(fraction); }
  double log_abs() const { return log(fabs(fraction)) + double(exponent) * 0.6931471805599453; }

  double fraction = 1;
  int64_t exponent = 0;
};

template <class T, class Part>
void multiply_pivots(T* out, int64_t count, Elements<T> lu, Elements<int32_t> pivots, int64_t n, Part part) {
  FOR_EACH(number, count) {
    ScaledProduct product;
    for (int64_t k = 0; k < n; ++k) {
      const T pivot = lu[(number * n + k) * n + k];
      product.multiply(pivots[number * n + k] == k + 1 ? pivot : -pivot);
    }
    out[number] = T(part(product));
  }
}
