// Gives each matrix a unit, and divides it by that. The unit is NaN for one that is not finite, which becomes zeros.
// Otherwise it is 1, or if `scales` and a square could overflow or underflow, a power of two.
inline void normalise(double* data, double* units, int64_t scales, Batch batch) {
  const int64_t size = batch.rows * batch.columns;
  FOR_EACH_MATRIX(batch) {
    double* const a = data + team.matrix * size;
    double largest = 0;
    FOR_TEAM(i, 0, size) largest = fmax(largest, magnitude(a[i]));
    largest = team.largest(largest);
    double unit = 1;
    if (largest == INFINITY) unit = NAN;
    else if (scales && largest > 0 && (largest < 1e-10 || largest > 1e10)) unit = ldexp(1.0, ilogb(largest));
    if (unit != 1) FOR_TEAM(i, 0, size) a[i] = unit == unit ? a[i] / unit : 0;
    if (team.rank == 0) units[team.matrix] = unit;
  }
}

// Applies I - weight v v^T to x, where v is 1 at j, and after that is what lies below the diagonal in column j.
inline void reflect(Matrix<double> a, int64_t j, double weight, double* x) {
  double along = x[j];
  for (int64_t i = j + 1; i < a.rows; ++i) along += a(i, j) * x[i];
  along *= weight;
  x[j] -= along;
  for (int64_t i = j + 1; i < a.rows; ++i) x[i] -= along * a(i, j);
}

// As geqrf.
inline void factor_householder(double* data, double* weights, Batch batch) {
  FOR_EACH_MATRIX(batch) {
    const Matrix<double> a = batch.matrix(data, team.matrix);
    for (int64_t j = 0; j < batch.steps(); ++j) {
      double& weight = weights[team.matrix * batch.steps() + j];
      double unit = 0;
      for (int64_t i = j + 1; i < batch.rows; ++i) unit = fmax(unit, fabs(a(i, j)));
      if (unit == 0) {
        if (team.rank == 0) weight = 0;
        continue;
      }
      unit = ldexp(1.0, ilogb(fmax(unit, fabs(a(j, j)))));
      double squares = 0;
      for (int64_t i = j; i < batch.rows; ++i) squares += (a(i, j) / unit) * (a(i, j) / unit);
      const double head = a(j, j) / unit, image = -copysign(sqrt(squares), head);
      team.wait();
      FOR_TEAM(i, j + 1, batch.rows) a(i, j) = a(i, j) / unit / (head - image);
      if (team.rank == 0) a(j, j) = image * unit, weight = (image - head) / image;
      team.wait();
      FOR_TEAM(column, j + 1, batch.columns) reflect(a, j, weight, &a(0, column));
      team.wait();
    }
  }
}

// The leading columns of the product of the reflections, with a thread for each.
inline void multiply_reflections(double* q, int64_t columns, double* data, double* weights, Batch batch) {
  FOR_EACH(column, batch.count * columns) {
    const int64_t number = column / columns, own = column % columns;
    double* const x = q + column * batch.rows;
    for (int64_t i = 0; i < batch.rows; ++i) x[i] = i == own;
    for (int64_t j = own < batch.steps() ? own + 1 : batch.steps(); j-- > 0;)
      reflect(batch.matrix(data, number), j, weights[number * batch.steps() + j], x);
  }
}

// Row-major q [rows, inner] and r [inner, columns], with the signs that make the diagonal of r non-negative.
template <class T>
void finish_qr(T* q, T* r, int64_t inner, double* reflected, double* data, double* units, Batch batch) {
  const auto with_sign = [&](int64_t number, int64_t k, double x) {
    return T(units[number] * (k < batch.steps() && batch.matrix(data, number)(k, k) < 0 ? 0 - x : x));
  };
  FOR_EACH(element, batch.count * batch.rows * inner) {
    const int64_t j = element % inner, i = element / inner % batch.rows, number = element / inner / batch.rows;
    q[element] = with_sign(number, j, reflected[(number * inner + j) * batch.rows + i]);
  }
  FOR_EACH(element, batch.count * inner * batch.columns) {
    const int64_t j = element % batch.columns, row = element / batch.columns, i = row % inner;
    r[element] = with_sign(row / inner, i, i > j ? 0 : batch.matrix(data, row / inner)(i, j));
  }
}

struct Rotation {
  void apply(double& x, double& y) const {
    const double turned = cosine * x + sine * y;
    y = cosine * y - sine * x;
    x = turned;
  }

  double cosine = 1, sine = 0;
};

inline Rotation rotation_towards(double x, double y) { return {x / hypot(x, y), y / hypot(x, y)}; }

// The two-sided Jacobi method gives a = u diag(values) v^T, in no order and with any signs. Each step makes a 2 by 2
// block symmetric and then diagonal. `sides` is 0 for no vectors, 1 for v alone, and 2 for u too.
inline void diagonalise(double* data, double* values, double* us, double* vs, int32_t* infos, int64_t sides,
                        Batch batch) {
  const int64_t n = batch.rows;
  FOR_EACH_MATRIX(batch) {
    const Matrix<double> a = batch.matrix(data, team.matrix);
    const Matrix<double> u = batch.matrix(us, sides > 1 ? team.matrix : 0);
    const Matrix<double> v = batch.matrix(vs, sides > 0 ? team.matrix : 0);
    if (sides > 0) FOR_TEAM(i, 0, n * n) v.data[i] = i % (n + 1) == 0;
    if (sides > 1) FOR_TEAM(i, 0, n * n) u.data[i] = i % (n + 1) == 0;
    double scale = 0;
    bool is_diagonal = false;
    for (int sweep = 0; sweep < 100 && !is_diagonal; ++sweep) {
      is_diagonal = true;
      for (int64_t q = 1; q < n; ++q) {
        for (int64_t p = 0; p < q; ++p) {
          double pp = a(p, p), pq = a(p, q), qp = a(q, p), qq = a(q, q);
          scale = fmax(scale, fmax(fabs(pp), fabs(qq)));
          if (fmax(fabs(pq), fabs(qp)) <= DBL_EPSILON / 4 * scale) continue;
          is_diagonal = false;

          Rotation left, right;
          if (pq != qp) left = rotation_towards(pp + qq, qp - pq);
          left.apply(pp, qp);
          left.apply(pq, qq);
          if (pq != 0) {
            const double cotangent = (pp - qq) / (2 * pq);  // Of twice the angle.
            right = rotation_towards(1, copysign(1.0, cotangent) / (fabs(cotangent) + hypot(1.0, cotangent)));
          }
          left = {right.cosine * left.cosine - right.sine * left.sine,
                  right.sine * left.cosine + right.cosine * left.sine};
          team.wait();
          FOR_TEAM(j, 0, n) left.apply(a(p, j), a(q, j));
          team.wait();
          FOR_TEAM(i, 0, n) {
            right.apply(a(i, p), a(i, q));
            if (i == p || i == q) a(i, p + q - i) = 0;
            if (sides > 0) right.apply(v(i, p), v(i, q));
            if (sides > 1) left.apply(u(i, p), u(i, q));
          }
          team.wait();
        }
      }
    }
    FOR_TEAM(i, 0, n) values[team.matrix * n + i] = a(i, i);
    if (team.rank == 0) infos[team.matrix] = !is_diagonal;
  }
}

// The sign for each row of `vectors` that the CPU would choose, or NaN with its matrix's unit.
inline void choose_signs(double* signs, int64_t count, Elements<double> vectors, int64_t length,
                         Elements<double> units) {
  FOR_EACH(i, count) {
    double product = 0;
    for (int64_t j = 0; j < length; ++j) product += vectors[i * length + j] / (double(j) + 3.141592653589793);
    signs[i] = units[i] != units[i] ? NAN : product < 0 ? -1 : 1;
  }
}
