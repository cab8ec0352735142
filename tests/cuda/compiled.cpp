// compile, compile_batched and sparse derivatives on GPU tensors.
#include "tests/compiler/failing_programs.hpp"
#include "tests/compiler/looping_programs.hpp"
#include "tests/cuda/counters.hpp"
#include "tests/cuda/on_gpu.hpp"

namespace {

void check_same(const Tensor& got, const Tensor& want) {
  CHECK(got.device() == gpu);
  CHECK(near(got.to(lm::cpu), want));
}

// `make` takes the arguments, and gives a sparse derivative for them.
void check_sparse(const std::function<lm::SparseJacobian(const Tensor&, const Tensor&)>& make, const Tensor& x,
                  const Tensor& parameter) {
  const lm::SparseJacobian want = make(x, parameter);
  const lm::SparseJacobian got = make(x.to(gpu), parameter.to(gpu));
  CHECK(got.rows() == want.rows());
  CHECK(got.cols() == want.cols());
  CHECK(got.colors() == want.colors());
  check_same(got.values(x.to(gpu), parameter.to(gpu)), want.values(x, parameter));
}

}  // namespace

TEST_CASE("a GPU's kernel takes and gives complex tensors", "[compiled]") {
  const Tensor z = lm::view_as_complex(noise({5, 6, 2}));
  const auto f = [](const Tensor& w) { return lm::fft::fft(w * w); };
  check_same(lm::compile(f, z.to(gpu))(z.to(gpu))[0], f(z));
  check_same(lm::compile_batched(f, z[0].to(gpu))(z.to(gpu))[0], f(z));
  check_same(lm::compile_batched(lm::square, z[0].to(gpu))(z.to(gpu))[0], z * z);
}

TEST_CASE("a kernel runs where its examples were", "[compiled]") {
  const auto f = [](const Tensor& x, const Tensor& index) { return sin(x)[index]; };
  const Tensor x = noise({50});
  const Tensor index = lm::arange(30);
  const lm::Kernel on_cpu = lm::compile(f, x, index);
  const lm::Kernel kernel = lm::compile(f, x.to(gpu), index.to(gpu));
  check_same(kernel(x.to(gpu), index.to(gpu))[0], on_cpu(x, index)[0]);
  CHECK(kernel.is_native());
  CHECK_FALSE(kernel.plan().empty());

  CHECK(description_of_error([&] { kernel(x.to(gpu), (index * 2).to(gpu)); }) ==
        description_of_error([&] { on_cpu(x, index * 2); }));
  CHECK(description_of_error([&] { kernel(x.to(gpu), x.to(gpu)); }) == description_of_error([&] { on_cpu(x, x); }));
  CHECK(throws<lm::DeviceError>([&] { kernel(x.to(gpu), index); }, "input 1 must be on cuda:0, got cpu"));
  CHECK(throws<lm::DeviceError>([&] { on_cpu(x.to(gpu), index); }, "input 0 must be on cpu, got cuda:0"));
  CHECK(throws<lm::DeviceError>([&] { kernel.workspace(); }, "call it with tensors"));
  CHECK(throws<lm::DeviceError>([&] { kernel.save("never-written"); }, "must be on the CPU"));
  CHECK(throws<lm::DeviceError>([&] { lm::export_c(f, "f", x.to(gpu), index.to(gpu)); }, "must be on the CPU"));
  CHECK(throws<lm::DeviceError>([&] { lm::compile([](const Tensor& a) { return a.to(gpu); }, x); }, "on one device"));
  const auto unbounded = lm::grad([](const Tensor& p) { return growth(p); });
  CHECK(description_of_error([&] { lm::compile(unbounded, x.to(gpu)); }) ==
        description_of_error([&] { lm::compile(unbounded, x); }));
}

TEST_CASE("a batched kernel takes any number of examples", "[compiled]") {
  const auto f = [](const Tensor& index, const Tensor& table) {
    const Tensor first = table[index[0]];
    return first * table[index[1]];
  };
  const Tensor table = noise({5});
  const Tensor index = reshape(lm::arange(64) % 5, {32, 2});
  const lm::Kernel on_cpu = lm::compile_batched(f, index[0], lm::shared(table));
  const lm::Kernel kernel = lm::compile_batched(f, index[0].to(gpu), lm::shared(table.to(gpu)));
  for (const std::int64_t count : {0, 1, 19, 32}) {
    const Tensor some = narrow(index, 0, 0, count);
    check_same(kernel(some.to(gpu), table.to(gpu))[0], on_cpu(some, table)[0]);
  }
  // The earlier example fails the later check.
  const Tensor bad = reshape(bad_at(40, {15, 38}), {20, 2});
  CHECK(description_of_error([&] { kernel(bad.to(gpu), table.to(gpu)); }) ==
        description_of_error([&] { on_cpu(bad, table); }));

  std::vector<double> seen;
  const Tensor there = table.to(gpu);
  const auto note =
      lm::external([&](const Tensor& a) { return seen.push_back(a.item<double>()), Tensor(a); }, there[0]);
  check_same(lm::compile_batched(note, there[0])(there)[0], table);
  CHECK(seen == table.to_vector<double>());
}

TEST_CASE("a small example is a thread's, with its own loops and branches", "[compiled][stand-in]") {
  const auto f = [](const Tensor& p, const Tensor& weights) {
    const auto step = [&](const Tensor& y, const Tensor& weight) {
      const Tensor next = lm::cond(y[0] < weight, [&] { return y + growth(y / 2) / 8; }, [&] { return sin(y) + 1.5; });
      return std::pair(next, sum(next[0] * weights));
    };
    return lm::scan(step, p, weights);
  };
  const Tensor p = noise({70, 4}) / 2 + 1;
  const Tensor weights = noise({20}) + 1;
  const lm::Kernel on_cpu = lm::compile_batched(f, p[0], lm::shared(weights));
  const lm::Kernel kernel = lm::compile_batched(f, p[0].to(gpu), lm::shared(weights.to(gpu)));
  for (const std::int64_t count : {0, 3, 70}) {
    const Tensor some = narrow(p, 0, 0, count);
    const Tensors there = moved({some, weights}, gpu);
    Tensors got;
    CHECK(counted("stand_in_launches", [&] { got = kernel(there); }) == (count > 0 ? 1 : 0));
    for (const std::size_t i : {0, 1}) check_same(got[i], on_cpu(some, weights)[i]);
  }
}

TEST_CASE("sparse derivatives have the CPU's pattern and entries", "[compiled]") {
  const auto stencil = [](const Tensor& u, const Tensor& rate) {
    return roll(u, 1, 0) * u - rate * sin(roll(u, -1, 0)) * lm::linspace(1, 2, u.size(0), u.dtype(), u.device());
  };
  check_sparse([&](const Tensor& u, const Tensor& rate) { return lm::sparse_jacobian(stencil, u, rate); }, noise({90}),
               tensor(0.5));

  const auto springs = [](const Tensor& x, const Tensor& ends) {
    const auto energy = [](const Tensor& pair) { return square(sum(square(pair[0] - pair[1])) - 1); };
    return sum(lm::vmap(energy)(x[ends]));
  };
  const Tensor x = noise({40, 2});
  const Tensor ends = lm::stack({lm::arange(120) % 40, (lm::arange(120) * 7 + 1) % 40}, 1);
  check_sparse([&](const Tensor& at, const Tensor& e) { return lm::sparse_hessian(springs, at, e).lower(); }, x, ends);

  // A rule of the user's, with a tensor that it captures.
  const auto with_rule = [](const Tensor& u, const Tensor& rate) {
    const Tensor slope = lm::linspace(1, 2, u.size(0), u.dtype(), u.device());
    const auto steep = lm::custom_jvp(
        [](const Tensor& a) { return sin(a); },
        [slope](const auto& a, const auto& da) { return std::pair(sin(std::get<0>(a)), std::get<0>(da) * slope); });
    return steep(u) * roll(u, 1, 0) * rate;
  };
  check_sparse([&](const Tensor& u, const Tensor& rate) { return lm::sparse_jacobian(with_rule, u, rate); },
               noise({30}), tensor(0.5));

  const lm::SparseHessian hessian = lm::sparse_hessian(springs, x.to(gpu), ends.to(gpu));
  const auto twice = lm::vmap([&](const Tensor& at) { return hessian.values(at, ends.to(gpu)); });
  check_same(twice(lm::stack({x, x}).to(gpu))[1], lm::sparse_hessian(springs, x, ends).values(x, ends));
  CHECK(throws<lm::ValueError>([&] { hessian.values(x.to(gpu), flip(ends, 1).to(gpu)); }, "is a connectivity"));
  CHECK(throws<lm::DeviceError>([&] { hessian.values(x, ends); }, "must be like"));
  CHECK(throws<lm::DeviceError>([&] { lm::sparse_hessian(springs, x.to(gpu), ends); }, "on one device"));
}
