#pragma once

#include "src/scalar/matrix.hpp"

// The exponential of one matrix, and its derivatives, in float64: scaling, a Taylor polynomial, and squaring.
namespace lamina::detail::scalar {

// sum += a b
template <Selectable S, Team T>
void add_product(const MatrixView<S>& a, const MatrixView<S>& b, const MatrixView<S>& sum, const T& team) {
  for (int64_t j = 0; j < sum.columns; ++j) {
    for (int64_t i = team.rank; i < sum.rows; i += team.size) {
      S total = sum(i, j);
      for (int64_t k = 0; k < a.columns; ++k) total = total + a(i, k) * b(k, j);
      sum(i, j) = total;
    }
  }
}

// Something that does what add_product does.
template <class F, class S, class T>
concept ProductAdder = requires(const F& add, const MatrixView<S>& a, const T& team) { add(a, a, a, team); };

inline constexpr int64_t exponential_jets = 6;
inline constexpr int64_t exponential_norms = 3;  // How often it asks its team for the largest.

// It works on jets: polynomials in t_0, t_1, ... with matrices as coefficients, where each t_i squares to zero. The
// bits of a term's number say which t_i it has. The last term of f(a + t_0 e_0 + t_1 e_1 + ...) is f's derivative along
// all the e_i. A jet is stored as its terms, column-major and with no gaps.
template <Selectable S, Team T, ProductAdder<S, T> F>
class Exponential {
 public:
  // `work` has exponential_jets jets, of which the first is the argument, and `ones` has n scalars.
  Exponential(int64_t n, int64_t terms, S* work, S* ones, const T& team, F add)
      : n_(n),
        terms_(terms),
        size_(terms * n * n),
        work_(work),
        ones_(ones),
        team_(team),
        add_(add),
        like_(like(work)) {}

  // Returns the last term.
  MatrixView<S> run() {
    const S excess = norm(power(1), 0x1p-200);  // Beyond this the fourth power could overflow.
    const auto is_finite = excess < number(INFINITY);
    const S first_halvings = halvings_for(select(is_finite, excess, number(0)), 1);
    const S factor = power_of_two(-first_halvings);
    assign(power(1), [&](int64_t i) { return select(is_finite, power(1)[i] * factor, number(0)); });
    const S squarings = first_halvings + make_powers();
    sum_series();

    S done = number(0);
    const auto state = [&](const auto& carry) {
      carry(done);
      for (int64_t i = 0; i < size_; ++i) carry(result_[i]);
      for (int64_t i = 0; i < n_; ++i) carry(ones_[i]);
    };
    repeat_until(!(done < squarings), state, [&] {
      square_if(done < squarings);
      return !((done = done + number(1)) < squarings);
    });
    if (terms_ == 1) for_diagonal(result_, [&](int64_t i, S& element) { element = element + ones_[i]; });
    if (!surely(is_finite)) assign(result_, [&](int64_t i) { return select(is_finite, result_[i], number(NAN)); });
    return term(result_, terms_ - 1);
  }

 private:
  static constexpr int block = 4;
  static constexpr int degree = 19;  // 1 / 20! is far below rounding, which leaves room for derivatives.

  // Those of exp(x) - 1.
  struct Coefficients {
    constexpr Coefficients() {
      for (int k = 2; k <= degree; ++k) of[k] = of[k - 1] / k;
    }
    double of[degree + 1] = {0, 1};
  };

  // A number needs no example, and another thread may be writing to the one at hand.
  static S like([[maybe_unused]] const S* work) {
    if constexpr (Number<S>) return 0;
    else return work[0];
  }
  S number(double value) const { return constant_like(value, like_); }
  S* power(int exponent) const { return work_ + (exponent - 1) * size_; }
  MatrixView<S> term(S* jet, int64_t which) const { return {jet + which * n_ * n_, n_, n_, 1, n_}; }

  template <class Value>
  void assign(S* jet, const Value& value) const {
    for (int64_t i = team_.rank; i < size_; i += team_.size) jet[i] = value(i);
    team_.wait();
  }
  template <class Change>
  void for_diagonal(S* jet, const Change& change) const {
    for (int64_t i = team_.rank; i < n_; i += team_.size) change(i, jet[i * (n_ + 1)]);
    team_.wait();
  }
  void add_product_of(S* a, S* b, S* sum) const {
    for (int64_t total = 0; total < terms_; ++total)
      for (int64_t part = 0; part <= total; ++part)
        if ((part & total) == part) add_(term(a, part), term(b, total - part), term(sum, total), team_);
    team_.wait();
  }

  // The 1-norm of the constant term, times `scale`. NaN counts as infinity.
  S norm(const S* jet, double scale) const {
    S largest = number(0);
    for (int64_t j = team_.rank; j < n_; j += team_.size) {
      S sum = number(0);
      for (int64_t i = 0; i < n_; ++i) sum = sum + number(scale) * abs(jet[j * n_ + i]);
      largest = larger(largest, magnitude(sum));
    }
    return team_.largest(largest);
  }

  // How many halvings bring this root of x to 1 or less.
  S halvings_for(S x, int root) const {
    return select(number(1) < x, floor(exponent_of(larger(x, number(1))) / number(root)) + number(1), number(0));
  }

  // Makes the powers of a / 2^s, and returns s. The norms of the third and fourth powers bound the rest of the series,
  // and for a matrix far from normal they ask for many fewer squarings than its own norm does.
  S make_powers() const {
    for (int k = 2; k <= block; ++k) {
      assign(power(k), [&](int64_t) { return number(0); });
      add_product_of(power(k - 1), power(1), power(k));
    }
    const S by_cube = halvings_for(norm(power(3), 1), 3);
    const S halvings = larger(by_cube, halvings_for(norm(power(4), 1), 4));
    const S step = power_of_two(-halvings);
    S factor = step;
    for (int k = 1; k <= block; ++k, factor = factor * step)
      assign(power(k), [jet = power(k), factor](int64_t i) { return jet[i] * factor; });
    return halvings;
  }

  // exp(a) - I, by Horner's rule in the fourth power.
  void sum_series() {
    constexpr Coefficients coefficients;
    for (int lowest = degree + 1 - block; lowest >= 0; lowest -= block) {
      const double* const c = coefficients.of + lowest;
      assign(next_, [&](int64_t i) {
        return number(c[1]) * power(1)[i] + number(c[2]) * power(2)[i] + number(c[3]) * power(3)[i];
      });
      for_diagonal(next_, [&](int64_t, S& element) { element = element + number(c[0]); });
      if (lowest + block <= degree) add_product_of(result_, power(block), next_);
      S* const spare = result_;
      result_ = next_;
      next_ = spare;
    }
    for_diagonal(result_, [&](int64_t i, S&) { ones_[i] = number(1); });
  }

  // The value is diag(ones) + result. Holding the 1 apart keeps the digits of a slow mode while a fast one sets the
  // scaling, and adding it in once an element falls keeps the digits of a mode that decays.
  template <class Condition>
  void square_if(Condition is_due) const {
    for_diagonal(result_, [&](int64_t i, S& element) {
      const S moved = select(both(is_due, element < number(-0.5)), ones_[i], number(0));
      element = element + moved;
      ones_[i] = ones_[i] - moved;
    });
    for (int64_t first = 0; first < size_; first += n_ * n_)
      for (int64_t j = 0; j < n_; ++j)
        for (int64_t i = team_.rank; i < n_; i += team_.size)
          next_[first + j * n_ + i] = (ones_[i] + ones_[j]) * result_[first + j * n_ + i];
    add_product_of(result_, result_, next_);
    assign(result_, [&](int64_t i) { return select(is_due, next_[i], result_[i]); });
  }

  int64_t n_, terms_, size_;
  S *work_, *ones_;
  S* result_ = power(block + 1);
  S* next_ = power(block + 2);
  T team_;
  F add_;
  S like_;
};

}  // namespace lamina::detail::scalar
