#pragma once

#include <functional>
#include <vector>

#include "lamina/transforms/branches.hpp"
#include "tests/support/derivatives.hpp"

using Doubles = std::vector<double>;
using Reals = std::vector<lm::Real>;

// Central differences, as a matrix with a row for each result.
inline Tensor differences(const std::function<Doubles(const Doubles&)>& f, const Doubles& x) {
  constexpr double step = 1e-6;
  std::vector<Tensor> columns;
  for (std::size_t i = 0; i < x.size(); ++i) {
    Doubles above = x;
    Doubles below = x;
    above[i] += step;
    below[i] -= step;
    columns.push_back((tensor(f(above)) - tensor(f(below))) / (2 * step));
  }
  return lm::stack(columns, 1);
}

// On Reals and under every transform, the code gives what it does on doubles. It must be smooth at the points.
inline void check_like_doubles(const std::function<Doubles(const Doubles&)>& on_doubles,
                               const std::function<Reals(const Reals&)>& on_reals, const std::vector<Doubles>& points,
                               std::int64_t max_paths) {
  const Function plain = [&](const Tensor& x) { return lm::pack(on_reals(lm::unpack(x))); };
  const Function f = lm::branches(plain, {.max_paths = max_paths});
  const auto compiled = lm::jit(Function(lm::jacrev(f)));
  const Function total = [&](const Tensor& x) { return lm::sum(f(x)); };

  std::vector<Tensor> inputs;
  std::vector<Tensor> values;
  std::vector<Tensor> jacobians;
  std::vector<Tensor> hessians;
  for (const Doubles& point : points) {
    const Tensor x = inputs.emplace_back(tensor(point));
    INFO("at " << x);
    CHECK(near(plain(x), values.emplace_back(tensor(on_doubles(point))), 1e-11));
    const Tensor jacobian = jacobians.emplace_back(lm::jacfwd(plain)(x));
    CHECK(near(jacobian, differences(on_doubles, point), 1e-6, 1e-7));
    CHECK(near(lm::jacrev(f)(x), jacobian));
    CHECK(near(compiled(x), jacobian));
    CHECK(lm::all(lm::isfinite(hessians.emplace_back(lm::hessian(total)(x)))).item<bool>());
  }

  const Tensor batch = lm::stack(inputs);
  const Function batch_total = [&](const Tensor& x) { return lm::sum(lm::vmap(f)(x)); };
  CHECK(near(lm::vmap(f)(batch), lm::stack(values)));
  CHECK(near(lm::vmap(lm::jacrev(f))(batch), lm::stack(jacobians)));
  CHECK(near(lm::jit(Function(lm::vmap(lm::jacfwd(f))))(batch), lm::stack(jacobians)));
  CHECK(near(lm::grad(batch_total)(batch), lm::sum(lm::stack(jacobians), 1)));
  CHECK(near(lm::vmap(lm::hessian(total))(batch), lm::stack(hessians), 1e-7, 1e-10));
}

// The same for a generic function from a std::vector of numbers to another. It may have at most so many paths.
template <class F>
void check_like_doubles(const F& f, const std::vector<Doubles>& points, std::int64_t max_paths = 1) {
  check_like_doubles(f, f, points, max_paths);
}
