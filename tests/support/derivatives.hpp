#pragma once

#include <functional>

#include "tests/support/testing.hpp"

using Function = std::function<Tensor(const Tensor&)>;

inline Function forward(const Function& f) { return lm::jacfwd(f); }
inline Function reverse(const Function& f) { return lm::jacrev(f); }

// The derivative of the given order is `want`, by every nesting of the two modes.
inline Verdict derivative_is(const Function& f, const Tensor& x, const Tensor& want, int order = 1, double rtol = 1e-7,
                             double atol = 1e-12) {
  if (order == 0) return near(f(x), want, rtol, atol);
  if (const Verdict verdict = derivative_is(forward(f), x, want, order - 1, rtol, atol); !verdict)
    return {"jacfwd, then " + verdict.problem};
  if (const Verdict verdict = derivative_is(reverse(f), x, want, order - 1, rtol, atol); !verdict)
    return {"jacrev, then " + verdict.problem};
  return {};
}

inline Verdict second_derivative_is(const Function& f, const Tensor& x, const Tensor& want) {
  return derivative_is(f, x, want, 2);
}
