#include "tests/conformance/replay.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "tests/calls/free_signs.hpp"
#include "tests/conformance/other_examples.hpp"

namespace lamina::testing {
namespace {

Positions all_positions(const Tensors& tensors) {
  Positions positions(tensors.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

// Every non-empty subset of the call's tensors. Past a thousand of them: each tensor alone, and each leading run.
std::vector<Positions> subsets_of(const Call& call) {
  const bool exhaustive = call.tensors().size() <= 10;
  std::vector<Positions> subsets;
  for (std::size_t i = 0; i < call.tensors().size(); ++i) {
    const std::size_t earlier = subsets.size();
    subsets.push_back({i});
    for (std::size_t j = exhaustive || earlier == 0 ? 0 : earlier - 1; j < earlier; ++j) {
      subsets.push_back(subsets[j]);
      subsets.back().push_back(i);
    }
  }
  return subsets;
}

bool decides_shape(const Call& call, const Positions& positions) {
  return std::ranges::any_of(positions, [&](std::size_t i) { return call.decides_shape(i); });
}

// The tensors that jit can take as arguments.
Positions recordable(const Call& call) {
  Positions positions = all_positions(call.tensors());
  std::erase_if(positions, [&](std::size_t i) { return call.decides_shape(i); });
  return positions;
}

// Some of a call's tensors, batched at one dim.
struct Batching {
  Positions positions;
  std::int64_t dim;
  InDims in_dims;
};

void for_each_batching(const Call& call, const std::function<void(const Batching&)>& body) {
  for (const Positions& positions : subsets_of(call)) {
    for (const std::int64_t dim : {0, -1}) {
      Batching batching{positions, dim, InDims(call.tensors().size())};
      std::string label = "vmap at dim " + std::to_string(dim) + " of";
      for (const std::size_t i : positions) {
        batching.in_dims[i] = dim;
        label += " " + call.tensor_names()[i];
      }
      step(label, [&] { body(batching); });
    }
  }
}

void twice(const std::string& label, const std::function<void()>& body) {
  step(label + ", first call", body);
  step(label + ", second call", body);
}

// The call's tensors -> its results, then the jvp, vjp and hvp that the case asks for.
Tensors results_and_derivatives(const Case& tested, const Tensors& x) {
  Tensors results = tested.call(x);
  if (!tested.derivatives) return results;
  const ExpectedDerivatives& expected = *tested.derivatives;
  const std::string& op = tested.call.op();
  const std::size_t inputs = expected.wrt.size();
  const std::size_t outputs = expected.outputs.size();

  const Function f = [&](const Tensors& wrt) {
    return picked(with_signs_of(op, tested.call(replaced(x, expected.wrt, wrt)), tested.out), expected.outputs);
  };
  const Function gradient = [&](const Tensors& wrt) {
    Tensors gradients = part(reverse_mode(f, inputs)(joined(wrt, expected.cotangents)), outputs, inputs);
    if (takes_symmetric_matrix(tested.call)) gradients.at(0) = symmetric_part(gradients.at(0));
    return gradients;
  };
  const Tensors point = picked(x, expected.wrt);
  const Tensors duals = joined(point, expected.tangents);
  const Tensors first = joined(joined(results, part(forward_mode(f)(duals), outputs, outputs)), gradient(point));
  return expected.hvp ? joined(first, part(forward_mode(gradient)(duals), inputs, inputs)) : first;
}

void expect_values(const Case& tested, const Tensors& got) {
  expect_results(tested.call.op(), got, tested.out, tested.tolerance);
}

void expect_results_and_derivatives(const Case& tested, const Tensors& got) {
  if (!tested.derivatives) return expect_values(tested, got);
  std::size_t next = 0;
  const auto take = [&](const Tensors& like) {
    next += like.size();
    return part(got, next - like.size(), like.size());
  };
  const ExpectedDerivatives& expected = *tested.derivatives;
  expect_values(tested, take(tested.out));
  step("jvp", [&] { expect_close(take(expected.jvp), expected.jvp, expected.first); });
  step("vjp", [&] { expect_close(take(expected.vjp), expected.vjp, expected.first); });
  if (expected.hvp) step("hvp", [&] { expect_close(take(*expected.hvp), *expected.hvp, expected.second); });
}

// The case is the middle example of three. The others, which have no expected results, are held to eager calls.
void replay_batched(const Case& tested, const Function& evaluate, const Batching& batching) {
  const Call& call = tested.call;
  const Function mapped = batched(evaluate, batching.in_dims, batching.dim);
  if (decides_shape(call, batching.positions)) {
    const Tensors batch = stacked({call.tensors(), call.tensors()}, batching.in_dims);
    return expect_refusal_by(call, refusal_of(mapped, batch), "transform");
  }
  const std::vector<Tensors> examples{varied(call, batching.positions, 1), call.tensors(),
                                      varied(call, batching.positions, 2)};
  const Tensors results = mapped(stacked(examples, batching.in_dims));
  for (const Tensor& result : results)
    if (result.size(batching.dim) != 3) throw Failure("a result has shape " + to_string(result.shape()));
  expect_results_and_derivatives(tested, example_of(results, batching.dim, 1));
  for (const std::size_t i : {0, 2}) {
    step("other example " + std::to_string(i), [&] {
      const Tensors got = example_of(part(results, 0, tested.out.size()), batching.dim, i);
      expect_results(call.op(), got, call(examples[i]), {tested.tolerance.rtol, tested.tolerance.atol});
    });
  }
}

void replay_results(const Case& tested) {
  const Call& call = tested.call;
  const Tensors& x = call.tensors();
  const std::size_t count = tested.out.size();
  const Function evaluate = [&](const Tensors& tensors) { return results_and_derivatives(tested, tensors); };

  step("value", [&] { expect_values(tested, call(x)); });
  step("derivatives", [&] { expect_results_and_derivatives(tested, evaluate(x)); });
  step("value under jvp", [&] { expect_values(tested, part(forward_mode(call)(joined(x, ones_like(x))), 0, count)); });
  step("value under vjp",
       [&] { expect_values(tested, part(reverse_mode(call, x.size())(joined(x, ones_like(tested.out))), 0, count)); });
  for_each_batching(call, [&](const Batching& batching) { replay_batched(tested, evaluate, batching); });

  const Positions arguments = recordable(call);
  const Function fast = compiled(restricted(evaluate, x, arguments));
  twice("jit", [&] { expect_results_and_derivatives(tested, fast(picked(x, arguments))); });
  if (arguments.size() < x.size()) {
    const Function dynamic = compiled(call);
    twice("jit of a dynamic shape", [&] { expect_refusal_by(call, refusal_of(dynamic, x), "transform"); });
  }
}

void replay_error(const Case& tested) {
  const Call& call = tested.call;
  const Tensors& x = call.tensors();
  const std::optional<Refusal> eager = refusal_of(call, x);
  expect_refusal_by(call, eager, tested.error->kind);

  // An error that depends on a dynamic shape cannot be reached when that shape is refused.
  const auto expect_same = [&](const std::optional<Refusal>& got, const Positions& traced) {
    if (tested.error->data_dependent && decides_shape(call, traced) && got != eager)
      return expect_refusal_by(call, got, "transform");
    expect_refusal(got, *eager);
  };
  step("jvp", [&] { expect_refusal(refusal_of(forward_mode(call), joined(x, ones_like(x))), *eager); });
  const Function unused = [&](const Tensors& tensors) {
    call(tensors);
    return Tensors{};
  };
  step("vjp", [&] { expect_refusal(refusal_of(reverse_mode(unused, x.size()), x), *eager); });

  for_each_batching(call, [&](const Batching& batching) {
    const Function mapped = batched(call, batching.in_dims, batching.dim);
    expect_same(refusal_of(mapped, stacked({x, x}, batching.in_dims)), batching.positions);
    if (!tested.error->data_dependent) return;
    if (const std::optional<Tensors> valid = repaired(call, batching.positions)) {
      step("among valid examples", [&] {
        expect_same(refusal_of(mapped, stacked({*valid, x, *valid}, batching.in_dims)), batching.positions);
      });
    }
  });

  const auto replay_compiled = [&](const std::string& label, const Function& f, const Positions& arguments) {
    const Function fast = compiled(restricted(f, x, arguments));
    twice(label, [&] { expect_same(refusal_of(fast, picked(x, arguments)), arguments); });
  };
  replay_compiled("jit", call, all_positions(x));
  replay_compiled("jit with the result unused", unused, recordable(call));
}

}  // namespace

void replay(const Case& tested) { tested.error ? replay_error(tested) : replay_results(tested); }

}  // namespace lamina::testing
