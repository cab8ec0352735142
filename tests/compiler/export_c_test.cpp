#include <functional>
#include <numbers>

#include "lamina/real.hpp"
#include "tests/compiler/c_module.hpp"
#include "tests/compiler/looping_programs.hpp"

namespace {

using lm::testing::CModule;
using Tensors = std::vector<Tensor>;
using Exported = std::function<Tensors(const Tensors&)>;

// Undefined behaviour in the C is a crash.
constexpr std::string_view trapping = "-fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error";

std::vector<lm::detail::TensorType> types_of(const Tensors& tensors) {
  std::vector<lm::detail::TensorType> types;
  for (const Tensor& x : tensors) types.push_back(lm::detail::type_of(x));
  return types;
}

// The exported f gives what f does on each list of arguments, built without and with optimisation.
void check_in_c(const Exported& f, const std::vector<Tensors>& calls) {
  const lm::CSource code = lm::export_c(f, "exported", calls[0]);
  for (const std::string_view flags : {trapping, lm::testing::optimising}) {
    const CModule module(code, calls[0].size(), types_of(f(calls[0])), flags);
    for (const Tensors& arguments : calls) {
      const Tensors want = f(arguments);
      const auto [status, got] = module(arguments);
      REQUIRE(status == 0);
      for (std::size_t i = 0; i < want.size(); ++i) {
        CAPTURE(flags, i);
        const bool is_single = want[i].dtype() == lm::float32;
        CHECK(near(got[i], want[i], is_single ? 2e-5 : 1e-11, is_single ? 1e-6 : 1e-13));
        if (lm::is_integer(want[i].dtype()))
          CHECK(got[i].to_vector<std::int64_t>() == want[i].to_vector<std::int64_t>());
      }
    }
  }
}

Tensor noise(const lm::Shape& shape, std::int64_t seed = 0) { return lm::random::normal(lm::random::key(seed), shape); }

}  // namespace

TEST_CASE("exported C has every floating-point function") {
  const auto f = [](const Tensors& in) {
    const Tensor& x = in[0];
    const Tensor column = lm::unsqueeze(x, 1);
    Tensors out;
    using namespace lamina;
    for (const auto op : std::initializer_list<Tensor (*)(const Tensor&)>{neg, abs, sign, square, floor, ceil, trunc,
                                                                          round, digamma, sinc, isnan, nn::relu})
      out.push_back(op(x));
    for (const auto op : {add, sub, mul, lm::div, lm::fmod, lm::pow, maximum, minimum, eq, ne, lt, le})
      out.push_back(op(column, x));
#define LAMINA_UNARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(out.push_back(lm::name(x));)
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, name, exposure, ...) LAMINA_IF_OP_##exposure(out.push_back(lm::name(column, x));)
#include "lamina/detail/binary_functions.def"
    out.push_back(polygamma(2, x));
    out.push_back(clamp(x, -1, 1));
    // These derivatives are functions of their own.
    for (const auto op : std::initializer_list<Tensor (*)(const Tensor&)>{tanh, asin, erf, sinc})
      out.push_back(jvp(op, x, ones_like(x)).second);
    for (const DType dtype : {boolean, int32, int64, float32, float64}) out.push_back(x.to(dtype));
    return out;
  };
  const Tensor x = tensor({0.0, -0.0, 0.3, -0.7, 1.0, -1.0, 2.5, -3.25, 40.0, -800.0, 3e9, -1e19, 0.999, 1e-9, 3.5, inf,
                           -inf, not_a_number});
  check_in_c(f, {{x.to(GENERATE(lm::float32, lm::float64))}});
}

TEST_CASE("exported C has the special functions, with their derivatives") {
  const auto f = [](const Tensors& in) {
    using namespace lm::special;
    const Tensor& x = in[0];
    const Tensor column = lm::unsqueeze(x, 1);
    Tensors out{gammainc(column, x), gammaincc(column, x), betainc(column, x, 0.3)};
    for (const auto op : {erfcx, ndtr, log_ndtr, ndtri, bessel_j0, bessel_j1, i0, i1, i0e, i1e}) {
      out.push_back(op(x));
      out.push_back(lm::jvp(op, x, ones_like(x)).second);
    }
    out.push_back(lm::grad([](const Tensor& a) { return sum(gammainc(a, 2) + betainc(a, 2, 0.6)); })(in[1]));
    return out;
  };
  const lm::DType dtype = GENERATE(lm::float32, lm::float64);
  check_in_c(f, {{tensor({0.0, 1e-20, 0.3, -0.7, 1.0, 3.5, 25.0, 30.0, inf, not_a_number}, dtype),
                  tensor({0.1, 1.0, 8.0}, dtype)}});
}

TEST_CASE("exported C has statistics, interpolation and draws") {
  const auto f = [](const Tensors& in) {
    const Tensor& key = in[0];
    const Tensor& x = in[1];
    const Tensor bins = lm::random::poisson(key, x);
    const Tensor gamma_slopes = lm::grad([&](const Tensor& a) { return sum(lm::random::gamma(key, a)); })(x);
    return Tensors{bins,
                   gamma_slopes,
                   lm::random::binomial(key, 60, x / 100),
                   lm::random::dirichlet(key, x),
                   quantile(x, 0.3),
                   corrcoef(lm::stack({x, sin(x)})),
                   scatter_reduce(x, 0, bins % 2, -x, "amax", false),
                   take(x, 0, bins, {lm::OutOfRange::Fill}),
                   interp(x + 1, x, cos(x)),
                   cubic_spline(x, cos(x))(x + 1)};
  };
  check_in_c(f, {{lm::random::key(1), tensor({0.2, 1.5, 4.0, 12.0, 80.0})}});
}

TEST_CASE("exported C updates a table in place") {
  const auto total = [](const Tensor& x) {
    const auto step = [&](const Tensor& y, const Tensor& i) {
      return std::pair{lm::index_put(y, {lm::stack({i, i * i % 20})}, sin(y[i - 1]) * x[i]), lm::none};
    };
    return sum(square(lm::scan(step, x, 20).first));
  };
  check_in_c([&](const Tensors& in) { return Tensors{lm::grad(total)(in[0])}; }, {{noise({20})}});
}

TEST_CASE("exported integers wrap, and bools are logical") {
  const lm::DType dtype = GENERATE(lm::int32, lm::int64);
  const auto f = [](const Tensors& in) -> Tensors {
    const Tensor& b = in[0];
    const Tensor a = lm::unsqueeze(b, 1);
    const Tensor p = a > 0;
    const Tensor q = b % 2 == 0;
    return {a + b,
            a - b,
            a * b + a,
            -b,
            lm::abs(b),
            lm::sign(b),
            ~b,
            a & b,
            a | b,
            a ^ b,
            lm::maximum(a, b),
            lm::minimum(b, b),
            lm::floor_divide(a, b | 1),
            lm::fmod(a, b | 1),
            lm::pow(a, b & 63),
            lm::le(b, b),
            lm::sum(a * b),
            lm::prod(b | 1),
            b.to(lm::int32),
            b.to(lm::float32),
            p & q,
            p | q,
            p ^ q,
            !q,
            p < q,
            lm::all(p | q, 0),
            lm::any(p & q, 1),
            lm::random::uniform(lm::random::key(0) + b[2], {5})};
  };
  check_in_c(f, {{lm::cat({lm::arange(-7, 8, dtype), tensor({1e9, inf, -inf}).to(dtype)})}});
}

TEST_CASE("exported reductions, indexing and products") {
  const std::int64_t n = GENERATE(3, 150);
  const Tensor table = lm::cat({noise({n - 2}, 5), tensor({-inf, 1e-310})});
  const auto f = [&](const Tensors& in) -> Tensors {
    const Tensor& x = in[0];
    const Tensor& w = in[1];
    const Tensor& i = in[2];
    const auto loss = [&](const Tensor& weights) { return lm::sum(lm::tanh(lm::matmul(x, weights))); };
    return {lm::sum(x),
            lm::mean(x, 0),
            lm::amax(x, 1),
            lm::argmin(x, 0),
            lm::prod(1 + x / 100, 1),
            lm::softmax(x, 1),
            lm::logsumexp(x, 0),
            lm::linalg::vector_norm(x),
            lm::cumsum(x, 1),
            lm::index_select(x, 1, i),
            lm::index_add(w, 0, i, w[i]),
            lm::index_put(w, {i}, 1.0),
            table[i],
            lm::cat({lm::transpose(x, 0, 1), lm::flip(w, 0)}, 1),
            lm::matmul(x, w),
            lm::grad(loss)(w),
            lm::narrow(x, 0, 0, 0),
            in[3],
            table};
  };
  check_in_c(f, {{noise({2 * n, n}), noise({n, 5}, 1), tensor({2, 0, 2, 1}), lm::zeros({0})}});
}

TEST_CASE("exported long sums are accurate, and fma is exact") {
  const Exported sums = [](const Tensors& x) { return Tensors{lm::mean(x[0], 0), lm::mean(x[0], 1), lm::mean(x[0])}; };
  check_in_c(sums, {{lm::full({20'000, 300}, 1.1, lm::float32)}});
  const Exported residue = [](const Tensors& x) {
    const lm::Real y = x[0];
    return Tensors{0x1p60 * fma(y, y, -(y * y)).tensor()};
  };
  check_in_c(residue, {{tensor(1 + 0x1p-30)}});
}

TEST_CASE("exported small solves") {
  const std::int64_t n = GENERATE(1, 4);
  const auto f = [n](const Tensors& in) -> Tensors {
    const Tensor& a = in[0];
    const Tensor& b = in[1];
    const Tensor factor = lm::linalg::cholesky(lm::matmul(a, lm::transpose(a, 0, 1)) + lm::eye(n));
    const auto solution = [&](const Tensor& matrix) { return lm::sum(lm::linalg::solve(matrix, b)); };
    return {
        lm::linalg::solve(a, b), lm::linalg::inv(a), lm::linalg::det(a), factor, lm::linalg::cholesky_solve(b, factor),
        lm::grad(solution)(a)};
  };
  check_in_c(f, {{noise({n, n}), noise({n, 2}, 1)}, {lm::flip(lm::eye(n), 0), noise({n, 2}, 2)}});
}

TEST_CASE("exported small factorisations") {
  check_in_c(small_factorisations, {{noise({2, 2})}, {1e-200 * noise({2, 2})}, {lm::full({2, 2}, not_a_number)}});
}

TEST_CASE("exported loops inside nests") {
  const auto all = [](const Tensors& in) {
    Tensors results;
    for (const LoopingProgram& program : looping_programs()) results.push_back(program.f(in[0]));
    return results;
  };
  check_in_c(all, {{lm::random::uniform(lm::random::key(3), {21, 4}) + 0.5}});
}

TEST_CASE("exported control flow") {
  const auto trajectory = [](const Tensor& x) {
    const auto step = [&](const Tensor& state, const Tensor& u) {
      const Tensor next = lm::cond(u > 0, [&] { return lm::sin(state) * u; }, [&] { return state - x; });
      return std::pair(next, lm::sum(next));
    };
    return lm::scan(step, x, noise({7})).second;
  };
  const auto doubled = [](const Tensor& x) {
    return lm::while_loop([](const Tensor& y) { return lm::sum(y) < 100; }, [](const Tensor& y) { return y * 2; },
                          lm::abs(x));
  };
  const auto f = [&](const Tensors& in) -> Tensors {
    return {trajectory(in[0]), lm::jacrev(trajectory)(in[0]), doubled(in[0]), lm::vmap(doubled)(in[0])};
  };
  check_in_c(f, {{tensor({1.0, -2.0, 3.0})}, {tensor({10.0, 20.0, 30.0})}, {tensor({100.0, 0.5, 7.0})}});
}

TEST_CASE("exported C returns the number of the first failed check") {
  const auto f = [](const Tensor& x, const Tensor& i) {
    lm::check(x > 0, "x must be /* positive */ ?\?/\n\\");
    return lm::linalg::cholesky(lm::diag(x - 1))[i];
  };
  const lm::CSource code = lm::export_c(f, "exported", lm::zeros({2}), tensor(0));
  const CModule module(code, 2, types_of({lm::zeros({2})}), trapping);
  const auto message = [&](const Tensor& x, std::int64_t i) {
    return lm::testing::listed_message(code, module({x, tensor(i)}).status);
  };
  CHECK(module({tensor({2.0, 5.0}), tensor(1)}).status == 0);
  CHECK(module({tensor({2.0, -5.0}), tensor(9)}).status == 1);
  CHECK(message(tensor({2.0, -5.0}), 9).find("x must be") != std::string::npos);
  CHECK(message(tensor({2.0, 0.5}), 9).find("cholesky") != std::string::npos);
  CHECK(message(tensor({2.0, 5.0}), INT64_MAX).find("index") != std::string::npos);
  CHECK_NOTHROW(lm::testing::require_usable_from_cpp(code));
}

TEST_CASE("exported C has the documented interface, and nothing that it does not use") {
  const auto f = [](const Tensor& x, const Tensor& /*unused*/) { return std::pair(lm::erfinv(x), x > 0); };
  const lm::CSource code = lm::export_c(f, "my_Step2", lm::zeros({2, 3}), lm::zeros({}, lm::int32));
  CHECK(
      code.header.find("int my_Step2(const double* in0, const int32_t* in1, double* out0, bool* out1, void* work);") !=
      std::string::npos);
  CHECK(code.header.find("#define MY_STEP2_WORK_BYTES ") != std::string::npos);
  CHECK(code.header.find("in0: float64[2, 3]") != std::string::npos);
  CHECK(code.source.find("lm_polygamma") == std::string::npos);
  check_in_c([](const Tensors&) { return Tensors{}; }, {{}});
}

TEST_CASE("export_c refuses by name what it cannot print") {
  const auto eigenvalues = [](const Tensor& a) { return lm::linalg::eigvalsh(a); };
  CHECK(throws<lm::TransformError>([&] { lm::export_c(eigenvalues, "f", lm::eye(9)); },
                                   "export_c: eigh of float64[9, 9] has no form in C"));
  const auto same = [](const Tensor& x) { return x; };
  CHECK(
      throws<lm::TransformError>([&] { lm::export_c(lm::external(same, tensor(0.0)), "f", tensor(0.0)); }, "external"));
  for (const char* name : {"", "2x", "a b", "a-b", "f()", "é"})
    CHECK(throws<lm::ValueError>([&] { lm::export_c(same, name, tensor(0.0)); }, "must be a C identifier"));
  for (const char* name : {"for", "class", "main", "sin", "powf", "int32_t", "INT32_MAX", "_Bool", "lm_pi"})
    CHECK(throws<lm::ValueError>([&] { lm::export_c(same, name, tensor(0.0)); }, "is reserved"));
}

TEST_CASE("exported C has a convolution of any size, and its gradients") {
  const auto loss = [](const Tensors& in) {
    return sum(sin(lm::nn::conv2d(in[0], in[1], lm::none, {2, 1}, 1, {1, 2})));
  };
  check_in_c(lm::grad(loss), {{noise({2, 2, 12, 30}), noise({5, 2, 6, 7}, 1) / 10}});
}

TEST_CASE("exported C has the sine, cosine, exponential and logarithm to the last bits, in lanes and alone") {
  const Tensor spread = exp(lm::linspace(-745, 709.7, 3000));
  const Tensor near_zeros = lm::linspace(1, 600'000, 1000).to(lm::int64) * (std::numbers::pi / 2);
  const Tensor x = lm::cat({lm::linspace(-750, 750, 5001), lm::linspace(0.5, 2, 1000), spread, near_zeros,
                            tensor({-0.0, inf, not_a_number})});
  const auto f = [](const Tensor& y) { return Tensors{sin(y), cos(y), exp(y), log(y), sin(y[7000]), exp(y[3000])}; };
  const auto [status, got] = CModule(lm::export_c(f, "exported", x), 1, types_of(f(x)), lm::testing::optimising)({x});
  const std::array<double (*)(double), 4> exact{std::sin, std::cos, std::exp, std::log};
  for (std::size_t i = 0; i < exact.size(); ++i) {
    std::vector<double> want = x.to_vector<double>();
    std::ranges::transform(want, want.begin(), exact[i]);
    CAPTURE(i);
    CHECK(near(got[i], tensor(want), 5e-16, 0));
  }
  CHECK(std::signbit(got[0][-3].item<double>()));
  CHECK(equal(got[4], got[0][7000]));
  CHECK(equal(got[5], got[2][3000]));
}

TEST_CASE("batched C takes any number of examples, and does shared work once") {
  const auto f = [](const Tensor& x, const Tensor& table) {
    lm::check(table[0] >= 0, "a bad table");
    lm::check(x[0] < 1000, "too far");
    return std::pair{x * sum(sin(table) * sin(table) + cos(table) * cos(table)), x[0] > 1};
  };
  const lm::CSource code = lm::export_c_batched(f, "exported", lm::zeros({2}), lm::shared(lm::zeros({5000})));
  CHECK(code.source.find("lm_once") != std::string::npos);
  const std::string printed = lm::testing::output_of(code, R"(
    static double x[1002][2], y[1002][2], table[5000], work[EXPORTED_WORK_BYTES / sizeof(double)];
    static bool flags[1002];
    void report(char* out) {
      for (int i = 0; i < 1002; ++i) x[i][0] = i, x[i][1] = -i;
      for (int count = 0; count <= 1000; count += count < 3 ? 1 : 997) {
        out += sprintf(out, "%d ", exported(count, x[0], table, y[0], flags, work));
        out += sprintf(out, "%g %d %g, ", y[count - (count > 0)][1] + 0, flags[count - (count > 0)], y[count][0]);
      }
      out += sprintf(out, "%d ", exported(1001, x[0], table, y[0], flags, work));
      table[0] = -1;
      sprintf(out, "%d", exported(1, x[0], table, y[0], flags, work));
    })");
  CHECK(printed == "0 0 0 0, 0 0 0 0, 0 -5000 0 0, 0 -10000 1 0, 0 -4.995e+06 1 0, 2 1");
  CHECK(lm::testing::listed_message(code, 2) == "too far");
}

TEST_CASE("the C of a sparse derivative has its pattern") {
  const auto f = [](const Tensor& x) { return x[lm::slice(1, 3)] * x[0]; };
  const std::string printed = lm::testing::output_of(lm::sparse_jacobian(f, lm::zeros({3})).export_c("exported"), R"(
    void report(char* out) {
      double x[EXPORTED_COLS] = {2, 3, 4}, values[EXPORTED_NNZ], work[EXPORTED_WORK_BYTES / sizeof(double)];
      exported(x, values, work);
      for (int row = 0; row < EXPORTED_ROWS; ++row)
        for (int k = exported_row_starts[row]; k < exported_row_starts[row + 1]; ++k)
          out += sprintf(out, "%d %d %g, ",
                                                     row, exported_cols[k], values[k]);
})");
  CHECK(printed == "0 0 3, 0 1 2, 1 0 4, 1 2 2, ");
}
