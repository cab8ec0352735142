#pragma once

#include <functional>

#include "tests/support/testing.hpp"

// Functions of a matrix with 4 columns of numbers from 0.5 to 1.5, whose rows are examples. Each has some loops.
struct LoopingProgram {
  const char* name;
  std::function<Tensor(const Tensor&)> f;
  bool is_in_nests = true;  // Whether all of its loops end up inside nests.
};

// Both carries of a step move to the other's place, and one has a result of its own.
inline Tensor swapping_steps(const Tensor& p, std::int64_t length) {
  const auto step = [&](const std::pair<Tensor, Tensor>& at, const Tensor& i) {
    return std::pair(std::pair(at.second, at.first), sin(at.first * p[2]) * p[3] + i.to(p.dtype()));
  };
  const auto [last, earlier] = lm::scan(step, std::pair(p[0], p[1]), length);
  return lm::cat({lm::stack({last.first, last.second}), earlier});
}

inline Tensor damped_motion(const Tensor& p) {
  const auto step = [&](const std::pair<Tensor, Tensor>& at, const Tensor&) {
    const auto& [y, t] = at;
    return std::pair(std::pair(y + lm::stack({y[1], t - p[2] * y[0] - p[3] * y[1]}) / 8, t + 0.125), lm::none);
  };
  const auto [y, t] = lm::scan(step, std::pair(p[lm::slice(0, 2)], lm::zeros({}, p.dtype(), p.device())), 21).first;
  return sum(y) * t;
}

// It takes from 0 to 12 steps, and counts them.
inline Tensor growth(const Tensor& p, const lm::WhileOptions& options = {}) {
  const auto step = [&](const std::pair<Tensor, Tensor>& at) { return std::pair(at.first + p[1] / 6, at.second + 1); };
  const auto [x, steps] = lm::while_loop([](const auto& at) { return at.first < 1.4; }, step,
                                         std::pair(p[0], lm::zeros({}, lm::int32, p.device())), options);
  return x * steps.to(p.dtype());
}

inline std::vector<LoopingProgram> looping_programs() {
  const auto grown = [](const Tensor& p) { return growth(p); };
  const auto total_below = [](const Tensor& x) {  // Every element takes each step.
    return lm::while_loop([](const Tensor& y) { return any(y < 3); }, [](const Tensor& y) { return y * 1.5; }, x);
  };
  const auto filtered = [](const Tensor& signal, const Tensor& p) {
    const auto step = [&](const Tensor& y, const Tensor& x) {
      lm::check(x > 0, "x must be positive");
      return std::pair(y * p[1] + x, lm::none);
    };
    return lm::scan(step, p[0], signal).first;
  };
  return {
      {"a scalar scan", [](const Tensor& x) { return swapping_steps(x[0], 30); }},
      {"a batched scan", lm::vmap([](const Tensor& p) { return swapping_steps(p, 19); })},
      {"a batched scan with a shared carry", lm::vmap(damped_motion)},
      {"its gradient", lm::vmap(lm::grad(damped_motion))},
      {"a scalar while_loop", [](const Tensor& x) { return growth(x[1] / 2); }},
      {"a batched while_loop", lm::vmap(grown)},
      {"a bounded one", lm::vmap([](const Tensor& p) { return growth(p, {.max_steps = 12}); })},
      {"its Jacobian", lm::vmap(lm::jacfwd(grown))},
      {"a scan with a shared check",
       [=](const Tensor& x) { return lm::vmap([&](const Tensor& p) { return filtered(x[0], p); })(x); }},
      {"a loop that no mask stops", total_below, false},
      {"a scan with a check for each example", lm::vmap([](const Tensor& p) {
         const auto step = [](const Tensor& y, const Tensor& x) {
           lm::check(y > 0, "y must be positive");
           return std::pair(y * x, y);
         };
         return lm::scan(step, p[0], p).second;
       }),
       false},
      {"a scan that mixes its elements",
       [](const Tensor& x) {
         return lm::scan([](const Tensor& y, const Tensor&) { return std::pair(y + roll(y, 1, 0), lm::none); }, x, 3)
             .first;
       },
       false},
  };
}

// Every small factorisation that compiled code has, of matrices of at most 3 by 3.
inline std::vector<Tensor> small_factorisations(const std::vector<Tensor>& x) {
  const Tensor& a = x[0];
  const Tensor symmetric = a + transpose(a, -1, -2);
  const auto [q, r] = lm::linalg::qr(a);
  const auto [tall_q, tall_r] = lm::linalg::qr(narrow(a, -1, 0, 1), "complete");
  const auto [u, s, vh] = lm::linalg::svd(a);
  const auto [w, v] = lm::linalg::eigh(symmetric);
  return {q, r, tall_q, tall_r, u, s, vh, w, v, lm::linalg::matrix_exp(a)};
}
