#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "lamina/transforms/jacobian.hpp"
#include "tests/calls/expect.hpp"
#include "tests/laws/agreement.hpp"
#include "tests/laws/laws.hpp"
#include "tests/laws/property.hpp"

namespace lamina::testing {
namespace {

// All the elements of all the tensors.
std::vector<double> elements(const Tensors& tensors) {
  std::vector<double> all;
  for (const Tensor& x : tensors)
    for (const double value : x.to_vector<double>()) all.push_back(value);
  return all;
}

Tensors zeros_like(const Tensors& tensors) {
  Tensors result;
  for (const Tensor& x : tensors) result.push_back(lamina::zeros_like(x));
  return result;
}

// x + step * direction
Tensors moved(Tensors x, const Tensors& direction, double step) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] + step * direction[i];
  return x;
}

// Runs a derivative on strided arguments, holds its values to the eager ones, and gives the derivatives.
Tensors derivatives(Transform mode, const Subject& subject, const Positions& wrt, const Tensors& seeds) {
  const Tensors& x = subject.arguments;
  const Tensors both = derivative(mode, subject.f, x.size(), wrt)(choose_strides(joined(x, seeds)));
  const std::size_t count = subject.results.size();
  step("values", [&] { expect_agreement(part(both, 0, count), subject.f(x), precision_of(subject)); });
  const Tensors found = part(both, count, both.size() - count);
  expect_types(found, mode == Transform::Jvp ? subject.results : picked(x, wrt));
  for (const Tensor& d : found)
    if (!is_floating(d.dtype())) expect_close(d, lamina::zeros_like(d), {});
  return found;
}

// Each element must match the central difference at some step: one step may cross a kink, or drown in rounding.
void expect_finite_differences(const Function& f, const Tensors& x, const Tensors& direction, const Tensors& tangents) {
  const Positions floats = floating_positions(tangents);
  const Tensors values = picked(f(x), floats);
  const double scale = largest_finite(values);
  const std::vector<double> got = elements(picked(tangents, floats));
  Positions open;
  const std::vector<double> at = elements(values);
  for (std::size_t i = 0; i < at.size(); ++i)
    if (std::isfinite(at[i])) open.push_back(i);

  std::vector<double> want(at.size());
  for (const double h : {1e-5, 1e-7, 1e-4, 1e-9, 1e-6}) {
    if (open.empty()) return;
    const std::vector<double> above = elements(picked(f(moved(x, direction, h)), floats));
    const std::vector<double> below = elements(picked(f(moved(x, direction, -h)), floats));
    std::erase_if(open, [&](std::size_t i) {
      want[i] = (above[i] - below[i]) / (2 * h);
      return std::abs(got[i] - want[i]) <= 1e-6 * (1 + std::abs(want[i])) + 1e-15 * scale / h;
    });
  }
  if (!open.empty()) {
    throw Failure("tangent element " + std::to_string(open[0]) + " is " + describe(got[open[0]]) +
                  ", but finite differences give " + describe(want[open[0]]));
  }
}

struct InnerProduct {
  double value = 0;
  double magnitude = 0;  // Of the terms, to which the rounding error is proportional.
};

InnerProduct inner_product(const Tensors& a, const Tensors& b) {
  const std::vector<double> left = elements(a);
  const std::vector<double> right = elements(b);
  InnerProduct product;
  for (std::size_t i = 0; i < left.size(); ++i) {
    product.value += left[i] * right[i];
    product.magnitude += std::abs(left[i] * right[i]);
  }
  return product;
}

Tensors widened(Tensors tensors) {
  for (Tensor& x : tensors) x = is_floating(x.dtype()) ? x.to(float64) : x;
  return tensors;
}

// where(masks, f, 0) for each floating-point result.
Function masked(const Function& f, const Tensors& masks) {
  return [=](const Tensors& x) {
    Tensors results = f(x);
    for (const std::size_t i : floating_positions(results)) results[i] = where(masks[i], results[i], 0);
    return results;
  };
}

Tensors gradients(const Function& f, const Tensors& x, const Positions& wrt, const Tensors& cotangents) {
  return part(derivative(Transform::Vjp, f, x.size(), wrt)(joined(x, cotangents)), cotangents.size(), wrt.size());
}

std::string in(const Positions& wrt, const Subject& subject) {
  return " in " + to_string(IntList(wrt)) + " of " + subject.description;
}

}  // namespace

void jvp_matches_finite_differences(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
  const Positions wrt = choose_some(floating_positions(subject.arguments));
  const Tensors point = picked(subject.arguments, wrt);
  const Tensors direction = random_like(point, rng);
  step("jvp" + in(wrt, subject), [&] {
    const Tensors tangents = derivatives(Transform::Jvp, subject, wrt, direction);
    if (row.op == "stop_gradient") expect_close(tangents, zeros_like(tangents), {});
    else expect_finite_differences(restricted(subject.f, subject.arguments, wrt), point, direction, tangents);
  });
}

void vjp_is_the_adjoint_of_jvp(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Any, rng), rng);
  const Positions wrt = choose_some(floating_positions(subject.arguments));
  const Tensors v = random_like(picked(subject.arguments, wrt), rng);
  const Tensors u = random_like(subject.results, rng);
  step("vjp" + in(wrt, subject), [&] {
    const InnerProduct forward = inner_product(u, derivatives(Transform::Jvp, subject, wrt, v));
    const InnerProduct reverse = inner_product(derivatives(Transform::Vjp, subject, wrt, u), v);
    if (!std::isfinite(forward.value) || !all_finite(subject.f(subject.arguments))) return;
    const double bound = precision_of(subject) * (1 + forward.magnitude + reverse.magnitude);
    if (!std::isfinite(reverse.value) || std::abs(forward.value - reverse.value) > bound)
      throw Failure("<u, J v> is " + describe(forward.value) + ", but <J^T u, v> is " + describe(reverse.value));
  });
}

void float32_follows_float64(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(Transform::Jvp, under(inner, subject_of(row, Data::Single, rng), rng), rng);
  step(subject.description, [&] {
    const Tensors results = subject.f(subject.arguments);
    expect_types(results, subject.results);
    const Positions floats = floating_positions(results);
    expect_agreement(widened(picked(results, floats)), widened(picked(subject.f(widened(subject.arguments)), floats)),
                     2e-4);
  });
}

void perturbations_stay_apart(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = subject_of(row, Data::Smooth, rng);
  const std::size_t arity = subject.arguments.size();
  const Positions wrt = choose_some(floating_positions(subject.arguments));
  const Tensors point = picked(subject.arguments, wrt);
  const Tensors x = joined(subject.arguments, random_like(inner == Transform::Jvp ? point : subject.results, rng));

  const Function direct = derivative(inner, subject.f, arity, wrt);
  const Function shifted = [&](const Tensors& outer) {
    const Function g = [&](const Tensors& y) {
      return subject.f(replaced(part(outer, 0, arity), wrt, moved(picked(outer, wrt), picked(y, wrt), 1)));
    };
    return derivative(inner, g, arity, wrt)(replaced(outer, wrt, zeros_like(point)));
  };
  const Positions floats = floating_positions(x);
  for (const Transform outer : {Transform::Jvp, Transform::Vjp}) {
    const Tensors all = joined(x, random_like(outer == Transform::Jvp ? picked(x, floats) : direct(x), rng));
    step((outer == Transform::Jvp ? "jvp of a derivative" : "vjp of a derivative") + in(wrt, subject), [&] {
      expect_agreement(derivative(outer, shifted, x.size(), floats)(all),
                       derivative(outer, direct, x.size(), floats)(all), precision_of(subject));
    });
  }
}

void masking_equals_multiplying(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
  const Tensors& x = subject.arguments;
  const Positions wrt = choose_some(floating_positions(x));
  const Tensors cotangents = random_like(subject.results, rng);
  Draw d(choose, rng, Data::Smooth);
  Tensors masks;
  Tensors products;
  std::string label = "vjp through the masks";
  for (const Tensor& cotangent : cotangents) {
    masks.push_back(d.mask(d.broadcastable(cotangent.shape())));
    products.push_back(cotangent * masks.back());
    label += " " + describe(masks.back());
  }
  step(label + in(wrt, subject), [&] {
    const Tensors want = gradients(subject.f, x, wrt, products);
    const Tensors got = gradients(masked(subject.f, masks), x, wrt, cotangents);
    if (all_finite(want)) expect_agreement(got, want, precision_of(subject));
  });
}

void masked_examples_add_nothing(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
  const Positions floats = floating_positions(subject.arguments);
  InDims in_dims(subject.arguments.size());
  Tensors poisoned = subject.arguments;
  for (const std::size_t i : floats) {
    in_dims[i] = -choose(2);
    poisoned[i] = full_like(poisoned[i], std::numeric_limits<double>::quiet_NaN());
  }
  if (floats.empty() || !std::ranges::includes(subject.traceable, floats) || refusal_of(subject.f, poisoned)) return;

  const Tensors cotangents = random_like(subject.results, rng);
  const Tensors masks(cotangents.size(), tensor({true, false}, boolean, drawing_device()));
  step("vjp through a mask and vmap" + in(floats, subject), [&] {
    const Tensors got =
        gradients(masked(batched(subject.f, in_dims, -1), masks), stacked({subject.arguments, poisoned}, in_dims),
                  floats, stacked({cotangents, cotangents}, InDims(cotangents.size(), -1)));
    Tensors want = gradients(subject.f, subject.arguments, floats, cotangents);
    if (!all_finite(want)) return;
    for (std::size_t i = 0; i < want.size(); ++i)
      want[i] = stack({want[i], lamina::zeros_like(want[i])}, *in_dims[floats[i]]);
    expect_agreement(got, want, precision_of(subject));
  });
}

void jacobians_keep_examples_apart(const Row& row, Transform inner, Rng& rng) {
  constexpr std::int64_t max_directions = 200;
  const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
  const Positions floats = floating_positions(subject.arguments);
  const Positions outputs = floating_positions(subject.results);
  if (floats.empty() || outputs.empty() || !std::ranges::includes(subject.traceable, floats)) return;
  const Positions wrt{floats[choose(std::ssize(floats))]};
  const Tensor& x = subject.arguments[wrt[0]];
  const Function f = restricted(subject.f, subject.arguments, wrt);
  const Tensor poison = full_like(x, std::numeric_limits<double>::quiet_NaN());
  const Tensor direction = random_like({x}, rng)[0];
  const Tensor want = forward_mode(f)({x, direction})[subject.results.size() + outputs[0]];
  if (std::max(x.numel(), want.numel()) > max_directions || !all_finite({want}) || refusal_of(f, {poison})) return;

  const auto of_both = [&](const Tensor& pair) { return batched(f, {0})({pair})[outputs[0]]; };
  const Tensor pair = stack({x, poison});
  for (const bool is_forward : {true, false}) {
    step((is_forward ? "jacfwd of vmap" : "jacrev of vmap") + in(wrt, subject), [&] {
      const Tensor blocks =
          reshape(is_forward ? jacfwd(of_both)(pair) : jacrev(of_both)(pair), {2, want.numel(), 2, x.numel()});
      const Tensor product = matmul(select(blocks[0], 1, 0), flatten(direction));
      expect_agreement({reshape(product, want.shape()).to(want.dtype())}, {want}, 10 * precision_of(subject));
      const Tensors across{select(blocks[0], 1, 1), select(blocks[1], 1, 0)};
      expect_agreement(across, zeros_like(across), 0);
    });
  }
}

}  // namespace lamina::testing
