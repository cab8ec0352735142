#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "tests/calls/expect.hpp"
#include "tests/laws/agreement.hpp"
#include "tests/laws/laws.hpp"
#include "tests/laws/property.hpp"
#include "tests/laws/spoil.hpp"

namespace lamina::testing {
namespace {

// x with its first slice repeated along some dims, through a stride of 0. Matrices stay whole, and so regular.
Tensor repeated(const Tensor& x, bool matrices) {
  Tensor slice = x;
  for (std::int64_t dim = 0; dim < x.ndim() - (matrices ? 2 : 0); ++dim)
    if (x.size(dim) > 0 && choose(2) == 1) slice = narrow(slice, dim, 0, 1);
  return broadcast_to(slice, x.shape());
}

}  // namespace

void vmap_equals_a_loop(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Any, rng), rng);
  const std::array<std::size_t, 6> sizes{1, 2, 3, 2, 3, 0};
  const Batching batching = choose_batching(subject, sizes.begin()[choose(sizes.size())]);
  const Subject mapped = under_vmap(subject, batching, rng);
  step(mapped.description, [&] {
    const Tensors results = mapped.f(choose_strides(mapped.arguments));
    expect_types(results, mapped.results);
    for (std::size_t example = 0; example < batching.size; ++example) {
      Tensors x = mapped.arguments;
      for (std::size_t i = 0; i < x.size(); ++i)
        if (const auto dim = batching.in_dims[i]) x[i] = select(x[i], *dim, Dim(example));
      step("example " + std::to_string(example), [&] {
        expect_agreement(example_of(results, batching.out_dim, example), subject.f(x), precision_of(subject));
      });
    }
  });
}

void jit_equals_eager(const Row& row, Transform inner, Rng& rng) {
  const Subject subject = under(inner, subject_of(row, Data::Any, rng), rng);
  const Function fast = compiled(restricted(subject.f, subject.arguments, subject.traceable));
  step("jit of " + subject.description, [&] {
    for (const Tensors& x : {subject.arguments, subject.draw(rng)})
      expect_agreement(fast(choose_strides(picked(x, subject.traceable))), subject.f(x), precision_of(subject));
  });
}

void strides_do_not_matter(const Row& row, Transform inner, Rng& rng) {
  const Subject plain = subject_of(row, Data::Any, rng);
  const Subject subject = under(inner, plain, rng);
  Tensors views = choose_strides(subject.arguments);
  // Repeating a value makes ties, where rounding may decide a derivative. So under one, only its seeds are repeated.
  for (std::size_t i = inner == Transform::None ? 0 : plain.arguments.size(); i < views.size(); ++i) {
    if (std::ranges::count(subject.traceable, i) == 0 || choose(2) == 0) continue;
    views[i] = repeated(views[i], row.op.starts_with("linalg."));
  }
  Tensors copies;
  for (const Tensor& x : views) copies.push_back(x.contiguous());
  step(subject.description, [&] {
    // An op may refuse repeated values, as interp does in its knots.
    if (const auto refusal = refusal_of(subject.f, copies)) expect_refusal(refusal_of(subject.f, views), *refusal);
    else expect_agreement(subject.f(views), subject.f(copies), precision_of(subject));
  });
}

void transforms_refuse_alike(const Row& row, Transform inner, Rng& rng) {
  Draw d(choose, rng, Data::Any);
  Arguments arguments = row.generate(d);
  spoil(arguments.begin()[choose(std::ssize(arguments))], d);
  const Call call(row.op, arguments);
  std::optional<Refusal> eager;
  step(to_string(call), [&] {
    eager = refusal_of(call, call.tensors());
    if (eager && row.op != "check") expect_refusal_by(call, eager, eager->kind);
  });
  const Subject once = under(inner, subject_of(call), rng);
  for (const Transform outer : {Transform::Jvp, Transform::Vjp, Transform::Vmap}) {
    const Subject twice = under(outer, once, rng);
    step(twice.description, [&] {
      if (eager) expect_refusal(refusal_of(twice.f, twice.arguments), *eager);
      else expect_types(twice.f(twice.arguments), twice.results);
    });
  }
}

}  // namespace lamina::testing
