// The CPU's method, in src/cpu/linalg_exp.cpp, with a team for each matrix.

// `terms` row-major matrices: the coefficients of a polynomial in variables that square to zero.
struct Jets {
  int64_t size() const { return terms * n * n; }

  // One element of the product a b.
  double product(const double* a, const double* b, int64_t element) const {
    const int64_t total = element / (n * n), i = element / n % n, j = element % n;
    double sum = 0;
    for (int64_t part = 0; part <= total; ++part)
      if ((part & total) == part)
        for (int64_t k = 0; k < n; ++k) sum += a[(part * n + i) * n + k] * b[((total - part) * n + k) * n + j];
    return sum;
  }

  // The 1-norm of the constant term, times `scale`. NaN counts as infinity.
  double norm(const Team& team, const double* a, double scale) const {
    double largest = 0;
    FOR_TEAM(j, 0, n) {
      double sum = 0;
      for (int64_t i = 0; i < n; ++i) sum += scale * magnitude(a[i * n + j]);
      largest = fmax(largest, sum);
    }
    return team.largest(largest);
  }

  bool is_constant_diagonal(int64_t element) const { return element < n * n && element % (n + 1) == 0; }

  int64_t n, terms;
};

inline int halvings_for(double x) { return x > 1 ? ilogb(x) + 1 : 0; }

// Makes powers 2 to 4 after the first, all of a / 2^s, and returns s.
inline int scale_powers(const Team& team, Jets jets, double* powers, int first_halvings) {
  const int64_t size = jets.size();
  FOR_TEAM(i, 0, size) powers[i] = ldexp(powers[i], -first_halvings);
  team.wait();
  for (int k = 1; k < 4; ++k) {
    FOR_TEAM(i, 0, size) powers[k * size + i] = jets.product(powers + (k - 1) * size, powers, i);
    team.wait();
  }
  const double third = jets.norm(team, powers + 2 * size, 1), fourth = jets.norm(team, powers + 3 * size, 1);
  const int halvings = halvings_for(fmax(cbrt(third), sqrt(sqrt(fourth))));
  FOR_TEAM(i, 0, 4 * size) powers[i] = ldexp(powers[i], -halvings * int(i / size + 1));
  team.wait();
  return first_halvings + halvings;
}

// For each matrix, `work` has six jets, of which the first is the input, and `all_ones` has n numbers.
template <class T>
void exponentiate(T* out, double* work, double* all_ones, int64_t terms, Batch batch) {
  const Jets jets = {batch.rows, terms};
  const int64_t n = jets.n, size = jets.size();
  FOR_EACH_MATRIX(batch) {
    double* const powers = work + team.matrix * 6 * size;
    double* const ones = all_ones + team.matrix * n;
    double *result = powers + 4 * size, *next = powers + 5 * size;
    const double excess = jets.norm(team, powers, 0x1p-200);
    if (excess == INFINITY) {
      FOR_TEAM(i, 0, n * n) out[team.matrix * n * n + i] = NAN;
      continue;
    }
    const int squarings = scale_powers(team, jets, powers, halvings_for(excess));

    // exp(a) - I to degree 19, by Horner's rule in the fourth power.
    for (int lowest = 16; lowest >= 0; lowest -= 4) {
      double c0 = 1;
      for (int k = 2; k <= lowest; ++k) c0 /= k;
      const double c1 = c0 / (lowest + 1), c2 = c1 / (lowest + 2), c3 = c2 / (lowest + 3);
      FOR_TEAM(i, 0, size) {
        next[i] = c1 * powers[i] + c2 * powers[size + i] + c3 * powers[2 * size + i];
        if (lowest > 0 && jets.is_constant_diagonal(i)) next[i] += c0;
        if (lowest < 16) next[i] += jets.product(result, powers + 3 * size, i);
      }
      exchange(result, next);
      team.wait();
    }

    // The value is diag(ones) + result.
    FOR_TEAM(i, 0, n) ones[i] = 1;
    for (int squaring = 0; squaring < squarings; ++squaring) {
      FOR_TEAM(i, 0, n) if (result[i * (n + 1)] < -0.5) result[i * (n + 1)] += ones[i], ones[i] = 0;
      team.wait();
      FOR_TEAM(i, 0, size) next[i] = (ones[i / n % n] + ones[i % n]) * result[i] + jets.product(result, result, i);
      exchange(result, next);
      team.wait();
    }
    team.wait();
    FOR_TEAM(i, 0, n * n) {
      const int64_t element = size - n * n + i;
      out[team.matrix * n * n + i] = T(result[element] + (jets.is_constant_diagonal(element) ? ones[i % n] : 0));
    }
  }
}
