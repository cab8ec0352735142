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

// f(x) is `want` eagerly, for each example under vmap, and under jit.
inline Verdict holds_everywhere(const Function& f, const Tensor& x, const Tensor& want, double rtol = 1e-7,
                                double atol = 1e-12) {
  if (const Verdict verdict = near(f(x), want, rtol, atol); !verdict) return {"eager: " + verdict.problem};
  if (const Verdict verdict = near(lm::vmap(f)(lm::stack({x, x})), lm::stack({want, want}), rtol, atol); !verdict)
    return {"vmap: " + verdict.problem};
  if (const Verdict verdict = near(lm::jit(f)(x), want, rtol, atol); !verdict) return {"jit: " + verdict.problem};
  return {};
}

// The same of the derivative of the given order, by every nesting of the two modes.
inline Verdict derivative_holds_everywhere(const Function& f, const Tensor& x, const Tensor& want, int order = 1,
                                           double rtol = 1e-7, double atol = 1e-12) {
  if (order == 0) return holds_everywhere(f, x, want, rtol, atol);
  if (const Verdict verdict = derivative_holds_everywhere(forward(f), x, want, order - 1, rtol, atol); !verdict)
    return {"jacfwd, then " + verdict.problem};
  if (const Verdict verdict = derivative_holds_everywhere(reverse(f), x, want, order - 1, rtol, atol); !verdict)
    return {"jacrev, then " + verdict.problem};
  return {};
}
