// Loops and branches that the GPU takes by itself: as a thread for each example, or as a CUDA graph.
#include "tests/compiler/looping_programs.hpp"
#include "tests/cuda/counters.hpp"
#include "tests/cuda/on_gpu.hpp"

namespace {

// Of a call that is not the first.
long count_in_call(const char* counter, const Function& fused, const Tensors& x) {
  const Tensors there = moved(x, gpu);
  fused(there);
  return counted(counter, [&] { fused(there); });
}

long launches_of(const Function& fused, const Tensors& x) { return count_in_call("stand_in_launches", fused, x); }

// Each step mixes the elements of y, and rescales it if it has grown.
Tensor recurrent(const Tensor& weights, const Tensor& y, std::int64_t steps) {
  const auto step = [&](const Tensor& at, const Tensor& /*number*/) {
    const Tensor next = tanh(matmul(weights, at));
    const auto halved = [](const Tensor& a) { return a / 2; };
    return std::pair(lm::cond(sum(next) > 0, halved, [](const Tensor& a) { return Tensor(a); }, next), amax(next));
  };
  return lm::scan(step, y, steps).second;
}

// The steps go up to `end`, and each has a sum, a table and a loop of its own.
Tensor wander(const Tensor& p, const Tensor& end) {
  const Tensor weights = lm::linspace(0.5, 1, 20, p.dtype(), p.device());
  const auto step = [&](const std::pair<Tensor, Tensor>& at) {
    const auto& [t, y] = at;
    const auto inner = [&](const Tensor& z, const Tensor& /*number*/) { return std::pair(sin(z) + p[2], lm::none); };
    return std::pair(t + p[0], lm::scan(inner, y * p[1] * mean(cos(weights * y[0])), 3).first);
  };
  const auto goes_on = [&](const std::pair<Tensor, Tensor>& at) { return at.first < end; };
  return sum(lm::while_loop(goes_on, step, std::pair(p[3], p[lm::slice(0, 2)])).second);
}

const Function wandering_slopes = [](const Tensors& x) {
  return Tensors{lm::vmap(lm::grad([&](const Tensor& p) { return wander(p, x[1]); }))(x[0])};
};

}  // namespace

TEST_CASE("loops that no thread can run alone equal the CPU's", "[loops]") {
  const Function all = [](const Tensors& x) {
    Tensors results{recurrent(x[1], x[2], 9),
                    lm::grad([&](const Tensor& w) { return sum(recurrent(w, x[2], 9)); })(x[1])};
    for (const LoopingProgram& program : looping_programs())
      if (!program.is_in_nests) results.push_back(program.f(x[0]));
    return results;
  };
  check_fused(all, {noise({40, 4}) / 2 + 1, noise({20, 20}), noise({20, 20})});
}

TEST_CASE("reverse mode through a while_loop equals the CPU's", "[loops]") {
  const Tensor p = noise({40, 4}) / 2 + 1;
  // With the first some examples take no steps, and with the second all.
  for (const double end : {1.0, 0.0, 9.0}) check_fused(wandering_slopes, {p, tensor(end)});
  const auto grown = [](const Tensor& a) { return square(growth(a)); };
  const Function others = [&](const Tensors& x) {
    return Tensors{lm::grad(grown)(x[0][1] / 2), lm::vmap(lm::jacrev(lm::grad(grown)))(x[0])};
  };
  check_fused(others, {p});
}

TEST_CASE("the launches do not grow with the steps", "[loops][stand-in]") {
  const Tensor p = noise({40, 4}) / 2 + 1;
  const Function slopes = lm::jit(wandering_slopes);
  CHECK(launches_of(slopes, {p, tensor(3.0)}) == launches_of(slopes, {p, tensor(300.0)}));

  const auto launches_for = [](std::int64_t steps) {
    return launches_of(lm::jit([=](const Tensors& x) { return Tensors{recurrent(x[0], x[1], steps)}; }),
                       {noise({20, 20}), noise({20, 20})});
  };
  CHECK(launches_for(5) == launches_for(45));

  const Function mixing = lm::jit([](const Tensors& x) {
    const auto step = [](const Tensor& y) { return y + mean(y) / 8; };
    return Tensors{lm::while_loop([&](const Tensor& y) { return sum(y) < x[1]; }, step, x[0])};
  });
  CHECK(launches_of(mixing, {p, tensor(200.0)}) == launches_of(mixing, {p, tensor(1e9)}));
}

TEST_CASE("a graph in a loop that the host takes is built once", "[loops][stand-in]") {
  const Function f = [](const Tensors& x) {
    const auto step = [&](const Tensor& y, const Tensor& row) {
      const auto spread = [&](const Tensor& z, const Tensor& /*number*/) {
        return std::pair(sin(z + roll(z, 1, 0) + row), lm::none);
      };
      return std::pair(lm::scan(spread, cumsum(y, 0), 40).first, lm::none);
    };
    const auto goes_on = [](const Tensor& y) { return amax(y) < 1e4; };
    const Tensor y = lm::scan(step, x[0][0], x[0]).first;
    return Tensors{y, lm::while_loop(goes_on, [](const Tensor& z) { return cumsum(z, 0); }, abs(y) + 0.1)};
  };
  const Tensors x{noise({6, 100}) / 100};
  check_fused(f, x, 1e-6);
  CHECK(count_in_call("stand_in_instantiations", lm::jit(f), x) <= 1);
}
