#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "tests/support/testing.hpp"

// A scalar for src/scalar that holds a number for each of twelve examples. Like a value of the compiler, it cannot be
// branched on. A condition is 0 or 1.
struct Lanes {
  double min() const { return std::ranges::min(numbers); }

  template <class F, class... Others>
  Lanes map(const F& f, const Others&... others) const {
    Lanes result = *this;
    for (std::size_t i = 0; i < numbers.size(); ++i) result.numbers[i] = f(numbers[i], others.numbers[i]...);
    return result;
  }

  friend Lanes operator+(const Lanes& a, const Lanes& b) { return a.map(std::plus(), b); }
  friend Lanes operator-(const Lanes& a, const Lanes& b) { return a.map(std::minus(), b); }
  friend Lanes operator*(const Lanes& a, const Lanes& b) { return a.map(std::multiplies(), b); }
  friend Lanes operator/(const Lanes& a, const Lanes& b) { return a.map(std::divides(), b); }
  friend Lanes operator<(const Lanes& a, const Lanes& b) { return a.map(std::less(), b); }
  friend Lanes operator==(const Lanes& a, const Lanes& b) { return a.map(std::equal_to(), b); }
  friend Lanes operator-(const Lanes& a) { return a.map(std::negate()); }
  friend Lanes operator!(const Lanes& a) { return a == constant_like(0, a); }
  friend Lanes both(const Lanes& a, const Lanes& b) { return a * b; }
  friend Lanes either(const Lanes& a, const Lanes& b) { return !both(!a, !b); }
  friend Lanes is_nan(const Lanes& a) {
    return a.map([](double x) { return std::isnan(x); });
  }
  friend Lanes abs(const Lanes& a) {
    return a.map([](double x) { return std::abs(x); });
  }
  friend Lanes sqrt(const Lanes& a) {
    return a.map([](double x) { return std::sqrt(x); });
  }
  friend Lanes floor(const Lanes& a) {
    return a.map([](double x) { return std::floor(x); });
  }
  friend Lanes exponent_of(const Lanes& a) {
    return a.map([](double x) { return std::logb(x); });
  }
  friend Lanes power_of_two(const Lanes& a) {
    return a.map([](double x) { return std::exp2(x); });
  }
  friend Lanes constant_like(double value, const Lanes& a) {
    return a.map([value](double) { return value; });
  }
  friend Lanes index_like(std::int64_t value, const Lanes& a) { return constant_like(static_cast<double>(value), a); }
  friend Lanes select(const Lanes& condition, const Lanes& a, const Lanes& b) {
    return condition.map([](double holds, double x, double y) { return holds != 0 ? x : y; }, a, b);
  }
  friend bool surely(const Lanes&) { return false; }
  template <class State, class Step>
  friend void repeat_until(Lanes is_done, const State&, const Step& step) {
    while (is_done.min() == 0) is_done = step();
  }

  std::array<double, 12> numbers;
};

// A row of the matrix is an example.
inline std::vector<Lanes> to_lanes(const Tensor& matrix) {
  std::vector<Lanes> scalars;
  for (const Tensor& column : lm::unbind(matrix, 1))
    std::ranges::copy(lm::reshape(column, {12}).to_vector<double>(), scalars.emplace_back().numbers.begin());
  return scalars;
}

inline Tensor from_lanes(std::span<const Lanes> scalars) {
  std::vector<Tensor> columns;
  for (const Lanes& scalar : scalars)
    columns.push_back(tensor(std::vector(scalar.numbers.begin(), scalar.numbers.end())));
  return lm::stack(columns, 1);
}
