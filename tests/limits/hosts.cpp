#include "tests/limits/hosts.hpp"

#include <limits>
#include <memory>
#include <optional>

#include "lamina/eigen/sparse.hpp"
#include "lamina/lamina.hpp"
#include "lamina/transforms/branches.hpp"

namespace lamina::testing {
namespace {

using F = VectorFunction;
using One = std::tuple<Tensor>;

Tensor same(const Tensor& x) { return x; }

F total(const F& f) {
  return [f](const Tensor& x) { return sum(f(x)); };
}

F in_batch(const F& f) {
  return [f](const Tensor& x) { return vmap(f)(stack({x, -x}))[0]; };
}

F in_cond(const F& f) {
  return [f](const Tensor& x) { return cond(x[0] > 0, f, same, x); };
}

F in_scan(const F& f) {
  const auto body = [f](const Tensor& carry, const Tensor&) { return std::pair{f(carry), carry}; };
  return [body](const Tensor& x) { return scan(body, x, 2).first; };
}

F in_while(const F& in_test, const F& in_body) {
  using Carry = std::pair<Tensor, Tensor>;
  const auto test = [in_test](const Carry& c) { return c.second & isfinite(sum(in_test(c.first))); };
  const auto body = [in_body](const Carry& c) { return Carry{in_body(c.first), tensor(false)}; };
  return [=](const Tensor& x) { return while_loop(test, body, Carry{x, x[0] > 0}, {.max_steps = 2}).first; };
}

F with_jvp(const F& value, const F& slope) {
  return custom_jvp(value, [=](const One& x, const One& dx) {
    return std::pair{value(std::get<0>(x)), slope(std::get<0>(x)) * std::get<0>(dx)};
  });
}

F with_vjp(const F& in_forward, const F& in_backward) {
  return custom_vjp(
      same, [=](const Tensor& x) { return std::pair{x, in_forward(x)}; },
      [=](const Tensor& saved, const Tensor& ct) { return One{in_backward(saved) * ct}; });
}

// The root of x - p, unless one of the functions changes it.
F with_root(const F& in_residual, const F& in_solve, const F& in_linear_solve) {
  const auto root =
      custom_root([=](const Tensor& x, const Tensor& p) { return x - in_residual(p); },
                  [=](const Tensor&, const Tensor& p) { return in_solve(p); },
                  {.linear_solve = [=](const MatVec&, const Tensor& b) { return b * in_linear_solve(ones_like(b)); },
                   .tolerance = std::numeric_limits<double>::infinity()});
  return [root](const Tensor& x) { return root(x, x); };
}

// Opaque code, with a derivative that makes no claim about it.
F in_external(const F& f) {
  return with_jvp([f](const Tensor& x) { return external(f, x)(x); }, same);
}

// The kernel and its workspace are made once, so a later call meets whatever an earlier one left in them.
F on_buffers(const F& f, Kernel (*make)(const F&, const Tensor&)) {
  const auto kept = std::make_shared<std::optional<std::pair<Kernel, Workspace>>>();
  return [=](const Tensor& x) {
    if (!*kept) {
      const Kernel kernel = make(f, x);
      kept->emplace(kernel, kernel.workspace());
    }
    std::vector<double> y(x.numel());
    (*kept)->first.run({x.to_vector<double>()}, {y}, (*kept)->second);
    return tensor(y);
  };
}

Kernel compile_one(const F& f, const Tensor& x) { return compile(f, x); }
Kernel compile_many(const F& f, const Tensor& x) { return compile_batched(f, x); }

// clang-format off
const std::vector<Host> table{
  {"grad", [](const F& f) -> F { return grad(total(f)); }},
  {"jvp", [](const F& f) -> F { return [f](const Tensor& x) { return jvp(f, x, x).second; }; }},
  {"vjp", [](const F& f) -> F { return [f](const Tensor& x) { return std::get<0>(vjp(f, x).second(x)); }; }},
  {"jacfwd in chunks", [](const F& f) -> F { return jacfwd(total(f), {.chunk_size = 1}); }},
  {"jacrev", [](const F& f) -> F { return jacrev(total(f)); }},
  {"hessian", [](const F& f) -> F { return [f](const Tensor& x) { return hessian(total(f))(x)[0]; }; }},
  {"vmap", in_batch},
  {"jit", [](const F& f) -> F { return jit(f); }},
  {"checkpoint", [](const F& f) -> F { return grad(total(checkpoint(f))); }},
  {"cond", in_cond},
  {"batched cond", [](const F& f) { return in_batch(in_cond(f)); }},
  {"scan", in_scan},
  {"recorded scan", [](const F& f) -> F { return jit(in_scan(f)); }},
  {"while_loop's test", [](const F& f) { return in_while(f, same); }},
  {"batched while_loop's body", [](const F& f) { return in_batch(in_while(same, f)); }},
  {"custom_jvp's function", [](const F& f) { return with_jvp(f, same); }},
  {"custom_jvp's rule", [](const F& f) -> F { return grad(total(with_jvp(same, f))); }},
  {"recorded rule", [](const F& f) -> F { return grad(total(jit(with_jvp(same, f)))); }},
  {"rule in two recordings", [](const F& f) -> F { return grad(total(jit(F(jit(with_jvp(same, f)))))); }},
  {"custom_vjp's forward", [](const F& f) -> F { return grad(total(with_vjp(f, same))); }},
  {"custom_vjp's backward", [](const F& f) -> F { return grad(total(with_vjp(same, f))); }},
  {"custom_root's residual", [](const F& f) -> F { return grad(total(with_root(f, same, same))); }},
  {"custom_root's solve", [](const F& f) { return with_root(same, f, same); }},
  {"custom_root's linear_solve", [](const F& f) -> F { return grad(total(with_root(same, same, f))); }},
  {"branches", [](const F& f) { return in_batch(branches(f)); }},
  {"tree_map", [](const F& f) -> F { return [f](const Tensor& x) { return tree_map(f, std::vector{x, x})[1]; }; }},
  {"external", in_external},
  {"batched external", [](const F& f) { return in_batch(in_external(f)); }},
  {"compiled external", [](const F& f) -> F { return jit(in_scan(in_external(f))); }},
  {"compile", [](const F& f) { return on_buffers(f, compile_one); }, false},
  {"Kernel::run", [](const F& f) { return on_buffers(in_external(f), compile_one); }, false},
  {"batched Kernel::run", [](const F& f) { return on_buffers(in_external(f), compile_many); }, false},
  {"sparse_jacobian", [](const F& f) -> F {
     return [f](const Tensor& x) { return x * sum(sparse_jacobian(f, x).values(x)); }; }, false},
  {"sparse_hessian", [](const F& f) -> F {
     return [f](const Tensor& x) { return x * sum(sparse_hessian(total(f), x).values(x)); }; }, false},
};
// clang-format on

}  // namespace

const std::vector<Host>& hosts() { return table; }

}  // namespace lamina::testing
