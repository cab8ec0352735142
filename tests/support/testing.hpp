#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "lamina/lamina.hpp"
#include "tests/support/catch.hpp"

namespace lm = lamina;
using lm::Tensor;
using lm::tensor;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// A result that CHECK can test, and explain when it fails.
struct Verdict {
  std::string problem;

  explicit operator bool() const { return problem.empty(); }
  friend std::ostream& operator<<(std::ostream& out, const Verdict& verdict) { return out << verdict.problem; }
};

// The same dtype and shape, and |got - want| <= atol + rtol |want|. NaN matches NaN. It uses none of lamina's maths.
inline Verdict near(const Tensor& got, const Tensor& want, double rtol = 1e-7, double atol = 1e-12) {
  if (is_complex(got.dtype()) && is_complex(want.dtype()))
    return near(view_as_real(got), view_as_real(want), rtol, atol);
  const auto describe = [](const Tensor& x) {
    return to_string(x.dtype()) + to_string(x.shape()) + " " + to_string(x);
  };
  bool same = got.dtype() == want.dtype() && got.shape() == want.shape();
  const std::vector<double> a = got.to_vector<double>();
  const std::vector<double> b = want.to_vector<double>();
  for (std::size_t i = 0; same && i < a.size(); ++i) {
    if (std::isfinite(b[i])) same = std::abs(a[i] - b[i]) <= atol + rtol * std::abs(b[i]);
    else same = a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]));
  }
  return {same ? "" : "got " + describe(got) + "\nwant " + describe(want)};
}

inline Verdict equal(const Tensor& got, const Tensor& want) { return near(got, want, 0, 0); }

// The message of the E that f throws. It fails the test if f returns.
template <std::derived_from<std::exception> E, std::invocable F>
std::string message_of(const F& f) {
  try {
    f();
  } catch (const E& error) {
    return error.what();
  }
  FAIL("nothing was thrown");
  return {};
}

// f throws an E whose message contains `part`.
template <std::derived_from<std::exception> E, std::invocable F>
Verdict throws(const F& f, std::string_view part) {
  const std::string message = message_of<E>(f);
  return {message.find(part) != std::string::npos ? "" : "\"" + message + "\" lacks \"" + std::string(part) + "\""};
}
