// Taylor mode against nested jvp, which the other laws hold to finite differences.
#include <cmath>
#include <cstddef>
#include <vector>

#include "lamina/lamina.hpp"
#include "lamina/transforms/taylor.hpp"
#include "tests/calls/expect.hpp"
#include "tests/laws/agreement.hpp"
#include "tests/laws/laws.hpp"
#include "tests/laws/property.hpp"

namespace lamina::testing {
namespace {

constexpr std::size_t series_order = 3;

// This and the next map the first terms of the series of `arity` arguments, power by power, to those of the results.
Function by_taylor(const Function& f, std::size_t arity) {
  return [=](const Tensors& terms) {
    std::vector<Tensors> series;
    for (std::size_t k = 1; k <= series_order; ++k) {
      series.push_back(part(terms, k * arity < terms.size() ? k * arity : 0, arity));
      if (k * arity >= terms.size())
        for (Tensor& term : series.back()) term = lamina::zeros_like(term);
    }
    auto [results, coefficients] = taylor(f, part(terms, 0, arity), series);
    for (const Tensors& each : coefficients) results = joined(results, each);
    return results;
  };
}

Function by_nested_jvp(const Function& f, std::size_t arity) {
  return [=](const Tensors& terms) {
    Function on_curve = [&](const Tensors& t) {
      Tensors x = part(terms, terms.size() - arity, arity);
      for (std::size_t i = terms.size() - arity; i-- > 0;) x[i % arity] = terms[i] + t[0] * x[i % arity];
      return f(x);
    };
    // Each appends the derivative of the last coefficients, over k.
    for (std::size_t k = 1; k <= series_order; ++k) {
      on_curve = [k, so_far = on_curve](const Tensors& t) {
        const Tensors both = forward_mode(so_far)({t[0], lamina::ones_like(t[0])});
        const std::size_t count = both.size() / 2 / k;
        Tensors next = part(both, both.size() - count, count);
        for (const std::size_t i : floating_positions(next)) next[i] = next[i] / static_cast<double>(k);
        return joined(part(both, 0, both.size() / 2), next);
      };
    }
    return on_curve({tensor(0.0, float64, drawing_device())});
  };
}

// A subject along a polynomial, in some of its arguments.
struct OnCurve {
  OnCurve(const Subject& subject, const Function& f, Rng& rng) {
    Positions wrt = choose_some(floating_positions(subject.arguments));
    std::erase_if(wrt, [&](std::size_t i) { return std::ranges::count(subject.traceable, i) == 0; });
    const Tensors x = picked(subject.arguments, wrt);
    const std::int64_t degree = 1 + choose(series_order);
    for (const Tensor& each : x) terms.push_back(each + 0.0);  // The curve's formula would not keep a -0.
    for (std::int64_t k = 0; k < degree; ++k) terms = joined(terms, random_like(x, rng));
    got = by_taylor(restricted(f, subject.arguments, wrt), x.size());
    want = by_nested_jvp(restricted(f, subject.arguments, wrt), x.size());
    description = "taylor in " + to_string(IntList(wrt)) + " of " + subject.description;
  }

  Tensors terms;  // None if the subject has nothing to vary.
  Function got, want;
  std::string description;
};

// Elements are compared where `want` is finite, and if `may_be_loud`, where `got` is too.
void expect_terms(const Tensors& got, const Tensors& want, double precision, bool may_be_loud = false) {
  expect_types(got, want);
  Tensors compared = got;
  for (const std::size_t i : floating_positions(got))
    compared[i] = where(isfinite(want[i]) & (isfinite(got[i]) | !may_be_loud), got[i], want[i]);
  expect_agreement(compared, want, precision);
}

}  // namespace

void taylor_equals_nested_jvp(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
  const OnCurve curve(subject, subject.f, rng);
  if (curve.terms.empty()) return;
  step(curve.description, [&] {
    const Tensors want = curve.want(curve.terms);
    expect_terms(curve.got(curve.terms), want, 100 * precision_of(subject), !all_finite(want));
  });
}

void transforms_of_taylor_equal_those_of_nested_jvp(const Row& row, Transform outer, Rng& rng) {
  const Subject subject = subject_of(row, Data::Smooth, rng);
  const OnCurve curve(subject, subject.f, rng);
  if (curve.terms.empty()) return;
  const Tensors& x = curve.terms;
  const InDims dims(x.size(), 0);
  step(curve.description, [&] {
    const Tensors seeds = random_like(outer == Transform::Vjp ? curve.got(x) : x, rng);
    const auto transformed = [&](const Function& f) {
      if (outer == Transform::Vmap) return batched(f, dims)(stacked({x, x}, dims));
      return (outer == Transform::Jvp ? forward_mode(f) : reverse_mode(f, x.size()))(joined(x, seeds));
    };
    const Tensors want = transformed(curve.want);
    expect_terms(transformed(curve.got), want, 100 * precision_of(subject), !all_finite(want));
  });
}

void recorded_taylor_equals_eager(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Smooth, rng), rng);
  const OnCurve curve(subject, subject.f, rng);
  if (curve.terms.empty()) return;
  step(curve.description, [&] {
    // A derivative runs the recording of a checkpoint op by op, which spares the time to compile it.
    const auto recorded = [&](const Tensors& x) { return checkpoint(curve.got)(x); };
    const Tensors both = forward_mode(recorded)(joined(curve.terms, curve.terms));
    const Tensors got = part(both, 0, both.size() / 2);
    expect_terms(got, curve.got(curve.terms), 100 * precision_of(subject));
  });
}

void degenerate_series_are_right_or_loud(const Row& row, Transform /*inner*/, Rng& rng) {
  Draw d(choose, rng, Data::Degenerate);
  const Subject subject = subject_of(Call(row.op, row.generate(d)));
  if (subject.results.empty()) return;
  // The sums of cosines may be smooth where the results are not.
  const auto with_sums = [&](const Tensors& x) {
    Tensors results = subject.f(subject.is_symmetric ? Tensors{symmetric_part(x[0])} : x);
    for (const Tensor& y : picked(results, floating_positions(results))) results.push_back(sum(cos(y)));
    return results;
  };
  const OnCurve curve(subject, with_sums, rng);
  if (curve.terms.empty() || refusal_of(curve.want, curve.terms)) return;
  step(curve.description, [&] {
    const Tensors got = curve.got(curve.terms);
    const Tensors want = curve.want(curve.terms);
    const std::size_t count = got.size() / (series_order + 1);
    const bool has_vectors = subject.op == "linalg.eigh" || subject.op == "linalg.svd";
    expect_terms(part(got, 0, 2 * count), part(want, 0, 2 * count), 1e4 * precision_of(subject), has_vectors);
    expect_terms(got, want, 1e4 * precision_of(subject), true);
  });
}

}  // namespace lamina::testing
