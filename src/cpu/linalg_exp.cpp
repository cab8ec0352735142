// The matrix exponential and its derivatives, in float64 whatever the dtype: scaling, a Taylor polynomial, and
// squaring.

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "src/core/dtypes.hpp"
#include "src/cpu/linalg_blocked.hpp"

namespace lamina::detail::host {
namespace {

using std::int64_t;

void add_product(const MatrixView<double>& a, const MatrixView<double>& b, const MatrixView<double>& sum) {
  if (a.rows >= 6) return Blocked<double>::add_product(a, b, sum);
  sum.assign([&](int64_t i, int64_t j) {
    double total = sum(i, j);
    for (int64_t k = 0; k < a.columns; ++k) total += a(i, k) * b(k, j);
    return total;
  });
}

// A polynomial in t_0, t_1, ... with matrices as coefficients, where each t_i squares to zero. The bits of a term's
// number say which t_i it has. The last term of f(a + t_0 e_0 + t_1 e_1 + ...) is f's derivative along all the e_i.
class Jet {
 public:
  Jet(int64_t n, int64_t terms) : n_(n), terms_(terms), storage_(n * n * terms, 1) {}

  MatrixView<double> term(int64_t number) const { return {storage_.data + number * n_ * n_, n_, n_, 1, n_}; }
  double& operator[](int64_t element) const { return storage_.data[element]; }
  int64_t size() const { return n_ * n_ * terms_; }

  void clear() const { std::fill_n(storage_.data, size(), 0.0); }
  void scale(double factor) const {
    for (int64_t i = 0; i < size(); ++i) (*this)[i] *= factor;
  }
  void add_product_of(const Jet& a, const Jet& b) const {
    for (int64_t total = 0; total < terms_; ++total)
      for (int64_t part = 0; part <= total; ++part)
        if ((part & total) == part) add_product(a.term(part), b.term(total - part), term(total));
  }

  // The 1-norm of the constant term, times `scale`. NaN counts as infinity.
  double norm(double scale = 1) const {
    double largest = 0;
    for (int64_t j = 0; j < n_; ++j) {
      double sum = 0;
      for (int64_t i = 0; i < n_; ++i) sum += scale * std::abs((*this)[j * n_ + i]);
      if (std::isnan(sum)) return std::numeric_limits<double>::infinity();
      largest = std::max(largest, sum);
    }
    return largest;
  }

 private:
  int64_t n_, terms_;
  ScratchMatrix<double> storage_;
};

// How many halvings bring x to 1 or less.
int halvings_for(double x) { return x > 1 ? std::ilogb(x) + 1 : 0; }

class ExpSolver {
 public:
  ExpSolver(int64_t n, std::size_t directions)
      : n_(n),
        terms_(int64_t{1} << directions),
        powers_{Jet(n, terms_), Jet(n, terms_), Jet(n, terms_), Jet(n, terms_)},
        result_(n, terms_),
        next_(n, terms_),
        ones_(n, 1) {}

  template <class T>
  void solve(const std::vector<MatrixBatch<T>>& inputs, int64_t index, const MatrixView<T>& out) {
    powers_[0].clear();
    for (std::size_t k = 0; k < inputs.size(); ++k) powers_[0].term((int64_t{1} << k) / 2).assign(inputs[k][index]);
    const double excess = powers_[0].norm(0x1p-200);  // Beyond this the fourth power could overflow.
    if (std::isinf(excess)) return out.fill(not_a_number<T>);

    const int squarings = scale_powers(halvings_for(excess));
    sum_series();
    for (int i = 0; i < squarings; ++i) square();
    if (terms_ == 1)
      for (int64_t i = 0; i < n_; ++i) result_.term(0)(i, i) += ones_(i, 0);
    out.assign(result_.term(terms_ - 1));
  }

 private:
  static constexpr int block = 4;
  static constexpr int degree = 19;  // 1 / 20! is far below rounding, which leaves room for derivatives.

  // Sets the powers to those of a / 2^s, and returns s. The norms of the third and fourth powers bound the rest of the
  // series, and for a matrix far from normal they ask for many fewer squarings than its own norm does.
  int scale_powers(int first_halvings) const {
    if (first_halvings > 0) powers_[0].scale(std::ldexp(1.0, -first_halvings));
    for (std::size_t k = 1; k < block; ++k) {
      powers_[k].clear();
      powers_[k].add_product_of(powers_[k - 1], powers_[0]);
    }
    const int halvings = halvings_for(std::max(std::cbrt(powers_[2].norm()), std::sqrt(std::sqrt(powers_[3].norm()))));
    const double step = std::ldexp(1.0, -halvings);
    double factor = 1;
    for (const Jet& power : powers_) power.scale(factor *= step);
    return first_halvings + halvings;
  }

  // exp(a) - I, by Horner's rule in the fourth power.
  void sum_series() {
    static constexpr auto coefficients = [] {
      std::array<double, degree + 1> inverse_factorials{0, 1};
      for (std::size_t k = 2; k <= degree; ++k)
        inverse_factorials[k] = inverse_factorials[k - 1] / static_cast<double>(k);
      return inverse_factorials;
    }();
    for (int lowest = degree + 1 - block; lowest >= 0; lowest -= block) {
      const double* const c = coefficients.data() + lowest;
      for (int64_t i = 0; i < next_.size(); ++i)
        next_[i] = c[1] * powers_[0][i] + c[2] * powers_[1][i] + c[3] * powers_[2][i];
      for (int64_t i = 0; i < n_; ++i) next_.term(0)(i, i) += c[0];
      if (lowest + block <= degree) next_.add_product_of(result_, powers_.back());
      std::swap(result_, next_);
    }
    ones_.fill(1);
  }

  // The value is diag(ones) + result. Holding the 1 apart keeps the digits of a slow mode while a fast one sets the
  // scaling, and adding it in once an element falls keeps the digits of a mode that decays.
  void square() {
    for (int64_t i = 0; i < n_; ++i)
      if (double& element = result_.term(0)(i, i); element < -0.5) element += std::exchange(ones_(i, 0), 0);
    for (int64_t number = 0; number < terms_; ++number) {
      const MatrixView<double> term = result_.term(number);
      next_.term(number).transposed().assign(
          [&](int64_t j, int64_t i) { return (ones_(i, 0) + ones_(j, 0)) * term(i, j); });
    }
    next_.add_product_of(result_, result_);
    std::swap(result_, next_);
  }

  int64_t n_, terms_;
  std::array<Jet, block> powers_;
  Jet result_, next_;
  ScratchMatrix<double> ones_;
};

}  // namespace

Tensor kernel(const MatrixExp&, const Inputs& inputs) {
  Tensor result = Dense::empty(type_of(inputs[0]));
  if (result.numel() == 0) return result;
  with_floating_type(result.dtype(), [&]<class T>() {
    std::vector<MatrixBatch<T>> operands;
    for (const Tensor& input : inputs) operands.emplace_back(input);
    const MatrixBatch<T> outs(result);
    outs.in_parallel(8 * outs.rows(), [&](int64_t first, int64_t last) {
      ExpSolver solver(outs.rows(), inputs.size() - 1);
      for (int64_t i = first; i < last; ++i) solver.solve(operands, i, outs[i]);
    });
  });
  return result;
}

}  // namespace lamina::detail::host
