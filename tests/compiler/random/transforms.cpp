// The control flow and the transforms of random programs.
#include "lamina/lamina.hpp"
#include "src/core/shapes.hpp"
#include "tests/compiler/random/generator.hpp"

namespace lamina::testing {
namespace {

using Function = std::function<Tensors(const Tensors&)>;

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Tensors some_values(Generator& g, std::int64_t most) {
  Tensors values(g.between(1, most));
  for (Tensor& value : values) value = g.chance(0.75) ? g.real() : g.any();
  return values;
}

// Values with the types of these: new ones, and at times an old one as it is, or in the place of another.
Tensors successors(Generator& g, const Tensors& old) {
  Tensors next;
  for (const Tensor& x : old) {
    const Tensor& other = old[g.between(0, std::ssize(old) - 1)];
    if (detail::type_of(other) == detail::type_of(x) && g.chance(0.15)) next.push_back(other);
    else next.push_back(g.result(x.shape(), x.dtype()));
  }
  return next;
}

// The same, but they do not grow from step to step.
Tensors next_carry(Generator& g, const Tensors& carry) {
  Tensors next = successors(g, carry);
  for (std::size_t i = 0; i < next.size(); ++i)
    if (is_floating(next[i].dtype()) && g.chance(0.8)) next[i] = carry[i] * 0.5 + atan(next[i]);
  return next;
}

Tensors apply_cond(Generator& g) {
  const Tensors operands = some_values(g, 2);
  const auto branch = [&] {
    return [body = g.nested(1, false)](const Tensors& x) {
      Generator inner = body(x);
      return successors(inner, x);
    };
  };
  const Function if_true = branch();
  const Function if_false = branch();
  return cond(g.of_type({}, boolean), if_true, if_false, operands);
}

Tensors apply_scan(Generator& g) {
  const Tensors init = some_values(g, 3);
  const std::int64_t length = g.chance(0.8) ? g.between(0, 6) : std::min<std::int64_t>(g.extent(), 40);
  const Generator::Body body = g.nested(length, false);
  const auto step = [&](const Tensors& carry, const Tensor& x) {
    Generator inner = body(joined({x}, carry));
    Tensors next = next_carry(inner, carry);
    Tensors ys(inner.between(0, 2));
    for (Tensor& y : ys) y = inner.chance(0.3) ? next[0] : inner.any();
    return std::pair(std::move(next), std::move(ys));
  };
  Shape rows = detail::inserted(g.shape(0, 2), 0, length);
  if (detail::numel_of(rows) > g.style().max_numel) rows = {length};
  const auto [carry, ys] = g.chance(0.3) ? scan(step, init, length) : scan(step, init, g.of_type(rows, g.dtype()));
  return joined(carry, ys);
}

Tensors apply_while(Generator& g) {
  constexpr std::int64_t most_steps = 4;
  const Tensor steps = g.of_type({}, int64) % (most_steps + 1);
  const Generator::Body body = g.nested(most_steps, false);
  const bool watches_carry = g.chance(0.3);
  const auto test = [&](const Tensors& carry) {
    return watches_carry ? (carry.back() < steps) & (sum(carry[0]) < 1.137) : carry.back() < steps;
  };
  const auto step = [&](const Tensors& carry) {
    const Tensors values(carry.begin(), carry.end() - 1);
    Generator inner = body(joined({carry.back()}, values));
    return joined(next_carry(inner, values), {carry.back() + 1});
  };
  WhileOptions options;
  if (g.style().is_differentiated || g.chance(0.4)) options.max_steps = g.style().may_fail ? 2 : most_steps;
  return while_loop(test, step, joined(some_values(g, 2), {tensor(0)}), options);
}

Function with_any_results(const Generator::Body& body) {
  return [body](const Tensors& x) { return body(x).results(); };
}

Tensors apply_custom_rule(Generator& g) {
  const auto rule = [](const auto& primals, const auto& tangents) {
    return std::pair(sin(std::get<0>(primals)), std::get<0>(tangents) * std::get<0>(primals));
  };
  const auto forward = [](const Tensor& x) { return std::pair(sin(x), x); };
  const auto backward = [](const Tensor& x, const Tensor& cotangent) { return std::tuple(cotangent * cos(x) * 2); };
  const auto f = [](const Tensor& x) { return sin(x); };
  return {g.chance(0.5) ? custom_jvp(f, rule)(g.real()) : custom_vjp(f, forward, backward)(g.real())};
}

Tensors apply_vmap(Generator& g) {
  const Tensor first = g.chance(0.8) ? g.real(1) : g.any(1);
  const std::int64_t dim = g.chance(0.6) ? 0 : g.dim(first);
  const std::int64_t size = first.size(dim);
  Shape shape = detail::inserted(g.shape(0, 2), 0, size);
  if (detail::numel_of(shape) > g.style().max_numel) shape = {size};
  const Tensor second = g.of_type(shape, g.dtype());
  const Generator::Body body = g.nested(size, false);
  const auto f = [&](const Tensor& a, const Tensor& b) { return body({b, a}).results(); };
  VmapOptions options{.in_dims = {dim, 0}, .out_dims = g.chance(0.8) ? 0 : -1};
  if (g.chance(0.05)) options.chunk_size = size / 2 + 1;
  return vmap(f, options)(first, second);
}

Tensors some_reals(Generator& g) { return g.chance(0.6) ? Tensors{g.real()} : Tensors{g.real(), g.real()}; }

Tensors apply_grad(Generator& g) {
  const Tensors x = some_reals(g);
  const Generator::Body body = g.nested(1, true);
  const auto f = [&](const Tensors& arguments) {
    Generator inner = body(arguments);
    Tensor total = zeros({}, g.style().real);
    for (const Tensor& y : inner.results()) total += sum(sin(inner.converted(y, total.dtype())));
    return total;
  };
  const auto [value, gradient] = value_and_grad(f)(x);
  return g.chance(0.5) ? gradient : joined({value}, gradient);
}

Tensors apply_jvp(Generator& g) {
  const Tensors x = some_reals(g);
  Tensors direction;
  for (const Tensor& each : x) direction.push_back(g.like(each));
  const auto [values, tangents] = jvp(with_any_results(g.nested(1, true)), x, direction);
  return g.chance(0.5) ? tangents : joined(values, tangents);
}

Tensors apply_jacobian(Generator& g) {
  const auto small_shape = [&] {
    const Shape shape = g.shape(0, 2);
    return detail::numel_of(shape) <= 70 ? shape : Shape{g.between(2, 12)};
  };
  const Tensor x = g.of_type(small_shape(), g.style().real);
  const std::int64_t mode = g.between(0, 4);
  const Shape shape = mode == 4 ? Shape{} : small_shape();
  const Generator::Body body = g.nested(std::max(x.numel(), detail::numel_of(shape)), true);
  const auto f = [&](const Tensor& argument) { return body({argument}).result(shape, argument.dtype()); };
  if (mode == 4) return {hessian(f)(x)};
  const auto [value, jacobian] = mode < 2 ? value_and_jacfwd(f)(x) : value_and_jacrev(f)(x);
  return mode % 2 == 0 ? Tensors{jacobian} : Tensors{value, jacobian};
}

}  // namespace

void apply_control_flow(Generator& g) {
  switch (g.between(0, 9)) {
    case 0: return g.add(apply_custom_rule(g));
    case 1: return g.add(checkpoint(with_any_results(g.nested(1, false)))(some_values(g, 2)));
    default: return g.add(g.one_of({apply_cond, apply_scan, apply_scan, apply_cond, apply_while})(g));
  }
}

void apply_transform(Generator& g) {
  g.add(g.one_of(
      {apply_vmap, apply_vmap, apply_vmap, apply_grad, apply_grad, apply_jvp, apply_jacobian, apply_jacobian})(g));
}

}  // namespace lamina::testing
