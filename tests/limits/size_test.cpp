// The limits on rank and on the number of elements.
#include "tests/calls/transformed.hpp"
#include "tests/laws/table.hpp"
#include "tests/support/testing.hpp"

using namespace lamina::testing;

namespace {

using Unary = std::function<Tensor(const Tensor&)>;

lm::Shape ones(std::int64_t rank) { return lm::Shape(rank, 1); }
constexpr std::int64_t power_of_two(int exponent) { return std::int64_t{1} << exponent; }

// f, with one more hidden batch axis, of size 1.
Function under_vmap(const Function& f) {
  return [f](const Tensors& x) {
    const auto with_flag = [&](const Tensor& flag) {
      Tensors batched;
      for (const Tensor& each : x) batched.push_back(where(flag, each, each));
      return f(batched);
    };
    return example_of(lm::vmap(with_flag)(tensor({true})), 0, 0);
  };
}

// Each gives a result of the rank that it is asked for, from a 0-d tensor.
using Raiser = Tensor (*)(const Tensor& x, std::int64_t rank);
Tensor of_rank(const Tensor& x, std::int64_t rank) { return reshape(x, ones(rank)); }
Tensor zero_index(std::int64_t rank) { return lm::zeros(ones(rank), lm::int64); }
Tensor key() { return lm::random::key(0); }
const double number = 1;

// clang-format off
const std::vector<std::pair<std::string, Raiser>> raisers{
  {"zeros", [](const Tensor& x, std::int64_t n) { return x + lm::zeros(ones(n)); }},
  {"full", [](const Tensor& x, std::int64_t n) { return x + lm::full(ones(n), 2.0); }},
  {"tensor", [](const Tensor& x, std::int64_t n) { return x + tensor(std::vector{1.0}, ones(n)); }},
  {"borrow", [](const Tensor& x, std::int64_t n) { return x + lm::borrow(&number, ones(n)); }},
  {"reshape", of_rank},
  {"unsqueeze", [](const Tensor& x, std::int64_t n) { return unsqueeze(of_rank(x, n - 1), 3); }},
  {"expand", [](const Tensor& x, std::int64_t n) { return expand(x, ones(n)); }},
  {"broadcast_to", [](const Tensor& x, std::int64_t n) { return broadcast_to(x, ones(n)); }},
  {"tile", [](const Tensor& x, std::int64_t n) { return tile(x, ones(n)); }},
  {"stack", [](const Tensor& x, std::int64_t n) { return lm::stack({of_rank(x, n - 1)}, -1); }},
  {"meshgrid", [](const Tensor& x, std::int64_t n) { return lm::meshgrid(Tensors(n, x))[1]; }},
  {"diag_embed", [](const Tensor& x, std::int64_t n) { return diag_embed(of_rank(x, n - 1)); }},
  {"index", [](const Tensor& x, std::int64_t n) { return of_rank(x, n - 1)[lm::none]; }},
  {"index", [](const Tensor& x, std::int64_t n) { return of_rank(x, 30)[zero_index(n - 29)]; }},
  {"one_hot", [](const Tensor& x, std::int64_t n) { return x * one_hot(zero_index(n - 1), 1); }},
  {"nn::embedding", [](const Tensor& x, std::int64_t n) { return lm::nn::embedding(zero_index(n - 1), of_rank(x, 2)); }},
  {"tensordot", [](const Tensor& x, std::int64_t n) { return tensordot(of_rank(x, 40), of_rank(x, n - 38), 0, 0); }},
  {"einsum", [](const Tensor& x, std::int64_t n) { return einsum("...,ab->...ab", of_rank(x, n - 2), of_rank(x, 2)); }},
  {"random::uniform", [](const Tensor& x, std::int64_t n) { return x * lm::random::uniform(key(), ones(n)); }},
  {"random::normal", [](const Tensor& x, std::int64_t n) { return x * lm::random::normal(key(), ones(n)); }},
  {"random::randint", [](const Tensor& x, std::int64_t n) { return x * lm::random::randint(key(), 1, 9, ones(n)); }},
  {"random::bernoulli", [](const Tensor& x, std::int64_t n) { return x * lm::random::bernoulli(key(), 1, ones(n)); }},
  {"vmap", [](const Tensor& x, std::int64_t n) {
     return lm::vmap([=](const Tensor& y) { return of_rank(y, n - 1); })(of_rank(x, 1)); }},
  {"jacfwd", [](const Tensor& x, std::int64_t n) {
     return lm::jacfwd([=](const Tensor& y) { return of_rank(sin(y), n - 30); })(of_rank(x, 30)); }},
  {"jacrev", [](const Tensor& x, std::int64_t n) {
     return lm::jacrev([=](const Tensor& y) { return of_rank(sin(y), n - 30); })(of_rank(x, 30)); }},
  {"scan", [](const Tensor& x, std::int64_t n) {
     return lm::scan([=](const Tensor& c, const Tensor&) { return std::pair{c, of_rank(c, n - 1)}; }, x, 1).second; }},
};

// The last two give the sum of the result, since it may have no room for another dim.
const std::vector<std::pair<const char*, Unary (*)(const Unary&)>> modes{
  {"eager", [](const Unary& f) -> Unary { return [f](const Tensor& x) { return sum(f(x)); }; }},
  {"jit", [](const Unary& f) -> Unary { return [f](const Tensor& x) { return sum(lm::jit(f)(x)); }; }},
  {"grad of vmap", [](const Unary& f) -> Unary {
     const auto total = [f](const Tensor& y) { return sum(f(y)); };
     return [total](const Tensor& x) {
       const auto mean_of_two = [&](const Tensor& y) { return mean(lm::vmap(total)(lm::stack({y, y}))); };
       return lm::value_and_grad(mean_of_two)(x).first;
     };
   }},
};
// clang-format on

}  // namespace

TEST_CASE("a result may have 64 dims and no more, in every mode") {
  const Tensor x = tensor(0.5);
  for (const auto& entry : raisers) {
    const auto at_rank = [&](std::int64_t rank) { return [=](const Tensor& y) { return entry.second(y, rank); }; };
    CAPTURE(entry.first);
    const Tensor want = at_rank(64)(x);
    CHECK(want.shape() == ones(64));
    for (const auto& mode : modes) {
      CAPTURE(mode.first);
      CHECK(near(mode.second(at_rank(64))(x), sum(want)));
      CHECK(message_of<lm::ShapeError>([&] { mode.second(at_rank(65))(x); }) ==
            entry.first + ": the result would have 65 dims; a tensor has at most 64");
    }
  }
}

TEST_CASE("an op may use more dims inside") {
  const Tensor matrix = tensor({{2.0, 1.0}, {1.0, 3.0}});
  const std::vector<Unary> functions{
      [](const Tensor& a) { return kron(a, a); },
      [](const Tensor& a) { return tile(a, {2, 2}); },
      [](const Tensor& a) { return repeat_interleave(a, 2, -1); },
      [](const Tensor& a) { return einsum("...ij,...jk->...ik", a, a); },
      [](const Tensor& a) { return cumprod(a, -1) + sort(a).values + logcumsumexp(a, -2) + prod(a); },
      [](const Tensor& a) { return lm::linalg::eigh(a).eigenvalues * lm::linalg::svdvals(a); },
      [](const Tensor& a) { return lm::linalg::matrix_exp(a) * lm::linalg::solve(a, a * a) * lm::linalg::pinv(a); }};
  for (const Unary& f : functions) {
    CAPTURE(&f - functions.data());
    const auto slope = lm::grad([&](const Tensor& a) { return sum(sin(f(a))); });
    const Tensor deep = expand(matrix, [] {
      lm::Shape shape = ones(62);
      shape.append(lm::Shape{2, 2});
      return shape;
    }());
    CHECK(near(flatten(slope(deep)), flatten(slope(matrix))));
    CHECK(near(flatten(lm::jit(slope)(deep)), flatten(slope(matrix))));
  }
}

TEST_CASE("every op, its derivative and its compiled code take more than 64 hidden batch axes") {
  for (const Row& row : op_table()) {
    Rng rng(1);
    Draw draw([&](std::int64_t count) { return static_cast<std::int64_t>(rng() % count); }, rng, Data::Smooth);
    const Call call(row.op, row.generate(draw));
    CAPTURE(to_string(call));
    Positions traceable;
    for (std::size_t i = 0; i < call.tensors().size(); ++i)
      if (!call.decides_shape(i)) traceable.push_back(i);
    const Tensors x = picked(call.tensors(), traceable);
    const Function shallow = restricted(call, call.tensors(), traceable);
    Function deep = shallow;
    for (int level = 0; level < 66; ++level) deep = under_vmap(deep);

    const Tensors arguments = joined(x, ones_like(shallow(x)));
    const Tensors want = reverse_mode(shallow, x.size())(arguments);
    for (const Function& f : {reverse_mode(deep, x.size()), compiled(reverse_mode(deep, x.size()))}) {
      const Tensors got = f(arguments);
      for (std::size_t i = 0; i < want.size(); ++i) CHECK(near(got[i], want[i], 1e-5, 1e-7));
    }
  }
}

TEST_CASE("nothing has more than 2^48 elements, not counting sizes of 0") {
  const std::int64_t half = power_of_two(40);
  Tensor wide = lm::ones({half});
  const auto spread = [=](const Tensor& x) { return sum(expand(x, {half})); };
  const auto carry_and_row = [&](const Tensor& c, const Tensor&) { return std::pair{c, wide}; };
  const std::vector<Unary> functions{
      [](const Tensor& x) { return expand(x, {power_of_two(48) + 1}); },
      [](const Tensor& x) { return expand(x, {power_of_two(32), power_of_two(32)}); },  // The product wraps to 0.
      [&](const Tensor& x) { return expand(x, {0, half, half}); },
      [&](const Tensor& x) { return outer(expand(x, {half}), wide); },
      [&](const Tensor& x) { return matmul(expand(x, {half, 0}), lm::ones({0, half})); },
      [&](const Tensor& x) { return lm::ravel(Tensors(1 << 16, expand(x, {power_of_two(48)}))).first; },
      [&](const Tensor& x) { return lm::vmap(spread)(expand(x, {half})); },
      [&](const Tensor& x) { return lm::vmap([&](const Tensor&) { return wide; })(expand(x, {half})); },
      [&](const Tensor& x) {
        return lm::vmap([&](const Tensor& y) { return lm::cat({y, wide}); })(expand(x, {half, 1}));
      },
      [&](const Tensor& x) {
        return lm::vmap([&](const Tensor& y) { return reshape(y, {half, 0, 2}); })(expand(x, {half, 0}));
      },
      [&](const Tensor& x) {
        return lm::vmap([&](const Tensor&) { return wide; }, {.chunk_size = 1})(expand(x, {half}));
      },
      [&](const Tensor& x) { return lm::jacfwd([](const Tensor& y) { return y; })(expand(x, {half})); },
      [&](const Tensor& x) { return lm::jacrev([](const Tensor& y) { return y; })(expand(x, {half})); },
      [&](const Tensor& x) { return lm::scan(carry_and_row, x, half).second; }};
  for (const Unary& f : functions) {
    CAPTURE(&f - functions.data());
    CHECK(throws<lm::ShapeError>([&] { f(tensor(0.5)); }, "at most 2^48 elements"));
    CHECK(throws<lm::ShapeError>([&] { lm::jit(f)(tensor(0.5)); }, "at most 2^48 elements"));
  }
  CHECK(lm::ones({power_of_two(24), power_of_two(24)})(-1, -1).item<double>() == 1);
}

TEST_CASE("a request for more memory than the machine has fails at once") {
  const std::int64_t absurd = power_of_two(45);
  const Tensor wide = lm::ones({absurd});
  const auto doubled = [](const Tensor& x) { return cumsum(x, 0); };
  const auto repeat = [](const Tensor& c, const Tensor&) { return std::pair{c, c}; };
  const std::vector<std::pair<std::string, std::function<void()>>> requests{
      {"arange", [&] { lm::arange(absurd); }},
      {"cumsum", [&] { doubled(wide); }},
      {"contiguous", [&] { wide.contiguous(); }},
      {"to_vector", [&] { wide.to_vector<double>(); }},
      {"to_vector", [&] { wide.to_vector<bool>(); }},
      {"unbind", [&] { unbind(wide); }},
      {"split", [&] { split(wide, 1); }},
      {"random::randperm", [&] { lm::random::randperm(key(), absurd); }},
      {"scan", [&] { lm::scan(repeat, tensor(0.5), absurd); }},
      {"vmap", [&] { lm::vmap([](const Tensor& x) { return x; }, {.chunk_size = 1})(wide); }},
      {"jacfwd", [&] { lm::jacfwd([](const Tensor& x) { return x; })(lm::ones({power_of_two(23)})); }},
      {"jit", [&] { lm::jit(doubled)(wide); }},
      {"jit", [&] { lm::jit([&](const Tensor& x) { return lm::scan(repeat, x, absurd); })(tensor(0.5)); }},
      {"Kernel::workspace", [&] { lm::compile(doubled, wide).workspace(); }}};
  for (const auto& request : requests) {
    CAPTURE(request.first);
    CHECK(throws<lm::DeviceError>(request.second, request.first + ": the cpu is out of memory: cannot allocate "));
  }
}
