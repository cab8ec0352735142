#include <array>
#include <numeric>
#include <sstream>
#include <thread>

#include "lamina/eigen.hpp"
#include "tests/compiler/failing_programs.hpp"

namespace {

using Doubles = std::vector<double>;
using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

static_assert(std::convertible_to<std::span<double>, lm::OutputBuffer>);
static_assert(std::convertible_to<Eigen::Map<Eigen::MatrixXd>, lm::OutputBuffer>);
static_assert(!std::convertible_to<const Doubles&, lm::OutputBuffer>);
static_assert(!std::convertible_to<std::span<const double>, lm::OutputBuffer>);
static_assert(!std::convertible_to<const Eigen::MatrixXd&, lm::OutputBuffer>);
static_assert(!std::convertible_to<Eigen::Map<const Eigen::MatrixXd>, lm::OutputBuffer>);
static_assert(!std::convertible_to<Tensor&, lm::OutputBuffer>);
// What is written to a temporary would be lost.
static_assert(!std::convertible_to<Doubles, lm::OutputBuffer>);
static_assert(!std::convertible_to<Eigen::MatrixXd, lm::OutputBuffer>);
static_assert(!std::convertible_to<double, lm::OutputBuffer>);
static_assert(!std::convertible_to<double*, lm::InputBuffer>);
static_assert(!std::convertible_to<std::vector<bool>&, lm::InputBuffer>);
static_assert(!std::convertible_to<std::vector<Doubles>&, lm::InputBuffer>);

// Only the library makes these.
using lm::detail::Graph, lm::detail::CompiledKernel, lm::detail::KernelMemory, lm::detail::LinearMap,
    lm::detail::SparseState;
static_assert(!std::constructible_from<lm::Kernel, std::shared_ptr<const CompiledKernel>>);
static_assert(!std::constructible_from<lm::Workspace, std::unique_ptr<KernelMemory>>);
static_assert(!std::constructible_from<lm::RecordedProgram, std::shared_ptr<const Graph>>);
static_assert(!std::constructible_from<lm::SparseJacobian, std::shared_ptr<const SparseState>>);
static_assert(!std::constructible_from<lm::SparseHessian, lm::SparseJacobian>);
static_assert(!std::constructible_from<lm::Pullback<Tensor, Tensor>, LinearMap, Tensor, std::tuple<Tensor>>);
static_assert(!std::constructible_from<lm::Pushforward<Tensor, Tensor>, LinearMap, Tensor, std::tuple<Tensor>>);
static_assert(!std::constructible_from<Tensor, const lm::detail::TensorImpl*, std::in_place_t>);

// Their members are declared in public classes.
template <class Member, class Class>
constexpr std::type_identity<Class> declarer(Member Class::*) {
  return {};
}
static_assert(std::same_as<decltype(declarer(&lm::SparseHessian::run))::type, lm::SparseJacobian>);
static_assert(std::same_as<decltype(declarer(&lm::SparseHessian::lower))::type, lm::SparseHessian>);
static_assert(std::same_as<decltype(lm::vjp(lm::sin, Tensor()).second), lm::Pullback<Tensor, Tensor>>);
static_assert(std::same_as<decltype(lm::linearize(lm::sin, Tensor()).second), lm::Pushforward<Tensor, Tensor>>);
static_assert(!std::convertible_to<lm::Shape*, lm::detail::SmallVector<std::int64_t, 6>*>);

Tensor counting(const lm::Shape& shape) {
  return lm::reshape(lm::arange(lm::zeros(shape).numel(), lm::float64), shape);
}

// No element stays in its place, so reading an input after writing the output would show.
Tensor reversed(const Tensor& x) { return lm::reshape(lm::flip(lm::flatten(x), 0), x.shape()) * 2; }

Tensor pair_of_products(const Tensor& x) { return lm::stack({x[0] * x[1], x[1] * x[2] * x[2]}); }

class ThreadCount {
 public:
  explicit ThreadCount(int count) { lm::set_num_threads(count); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { lm::set_num_threads(saved_); }

 private:
  int saved_ = lm::num_threads();
};

struct Line {
  Tensor slope, offset;
  LAMINA_FIELDS(slope, offset)
};

}  // namespace

TEST_CASE("a kernel runs on ranges, numbers and tensors") {
  const auto f = [](const Tensor& x, const Tensor& scale) { return std::tuple(x * scale, lm::sum(x)); };
  const lm::Kernel kernel = lm::compile(f, lm::zeros({2, 3}), tensor(0.0));
  lm::Workspace work = kernel.workspace();
  const Doubles x{0, 1, 2, 3, 4, 5};
  const Doubles want{0, 2, 4, 6, 8, 10};
  Doubles y(6);
  double total = 0;

  SECTION("vectors and numbers") { kernel.run({x, 2.0}, {y, total}, work); }
  SECTION("spans") {
    kernel.run({std::span(x), std::span(x).subspan(2, 1)}, {std::span(y), std::span(&total, 1)}, work);
  }
  SECTION("arrays") {
    const double rows[2][3] = {{0, 1, 2}, {3, 4, 5}};
    std::array<std::array<double, 3>, 2> out{};
    kernel.run({rows, std::array{2.0}}, {out, total}, work);
    y = {out[0][0], out[0][1], out[0][2], out[1][0], out[1][1], out[1][2]};
  }
  SECTION("tensors") { kernel.run({counting({2, 3}), tensor(2.0)}, {y, total}, work); }
  SECTION("a strided tensor") {
    kernel.run({lm::flip(lm::transpose(tensor({{2.0, 5.0}, {1.0, 4.0}, {0.0, 3.0}}), 0, 1), 1), 2.0}, {y, total}, work);
  }
  SECTION("lists made at run time") {
    const double scale = 2;
    const std::vector<lm::InputBuffer> inputs{x, scale};
    const std::array<lm::OutputBuffer, 2> outputs{y, total};
    CHECK(kernel.try_run(inputs, outputs, work));
  }
  CHECK(y == want);
  CHECK(total == 15);
}

TEST_CASE("a kernel takes trees, constants, every dtype and empty tensors") {
  const Tensor captured = tensor({10.0, 20.0});
  const auto f = [&](const Line& line, const Tensor& count, const Tensor& flag, const Tensor& nothing, int power,
                     double shift) {
    return std::tuple(lm::pow(line.slope, power) + line.offset + captured + shift, count + 1, !flag, nothing, captured);
  };
  const lm::Kernel kernel = lm::compile(f, Line{lm::zeros({2}), lm::zeros({}, lm::float32)}, lm::zeros({}, lm::int32),
                                        lm::zeros({2}, lm::boolean), lm::zeros({0, 3}), 2, lm::constant(0.5));
  REQUIRE(kernel.inputs().size() == 5);
  CHECK(kernel.inputs()[1].dtype == lm::float32);
  CHECK(kernel.outputs()[3].shape == lm::Shape{0, 3});
  CHECK_FALSE(kernel.outputs()[0].is_batched);

  lm::Workspace work = kernel.workspace();
  Doubles y(2);
  Doubles copy(2);
  Doubles empty;
  std::int32_t next = 0;
  std::array<bool, 2> flipped{};
  kernel.run({Doubles{2, 3}, 1.0F, 41, std::array{true, false}, empty}, {y, next, flipped, empty, copy}, work);
  CHECK(y == Doubles{15.5, 30.5});
  CHECK(next == 42);
  CHECK(flipped == std::array{false, true});
  CHECK(copy == Doubles{10, 20});

  const std::vector<Tensor> results =
      kernel(Line{tensor({2.0, 3.0}), tensor(1.0F)}, tensor(41, lm::int32), tensor({true, false}), lm::zeros({0, 3}));
  CHECK(equal(results.at(0), tensor({15.5, 30.5})));
  CHECK(equal(results.at(2), tensor({false, true})));
}

TEST_CASE("Eigen objects work in any layout") {
  const lm::Kernel kernel = lm::compile(lm::jacfwd(pair_of_products), lm::zeros({3}));
  lm::Workspace work = kernel.workspace();
  const Eigen::Vector3d x(1, 2, 3);
  const Eigen::MatrixXd want{{2, 1, 0}, {0, 9, 12}};
  const auto fills = [&](const lm::InputBuffer& input, auto&& output) {
    output.setZero();
    kernel.run({input}, {output}, work);
    return output == want;
  };
  Eigen::MatrixXd large = Eigen::MatrixXd::Constant(5, 6, -1);
  CHECK(fills(x, Eigen::Matrix<double, 2, 3>()));
  CHECK(fills(x.transpose(), RowMajorMatrix(2, 3)));
  CHECK(fills(x, large.block(1, 2, 2, 3)));
  CHECK(large.sum() == want.sum() - 24);
  CHECK(fills(x, large.block<3, 2>(0, 0).transpose()));
  CHECK(fills(x, Eigen::Map<Eigen::MatrixXd, 0, Eigen::Stride<7, 2>>(large.data(), 2, 3)));
  CHECK(fills(x, Eigen::Ref<Eigen::MatrixXd>(large.topLeftCorner(2, 3))));

  const Eigen::Matrix3d square{{1, 2, 3}, {0, 2, 0}, {0, 0, 3}};
  CHECK(fills(square.row(0), RowMajorMatrix(2, 3)));
  CHECK(fills(square.diagonal(), RowMajorMatrix(2, 3)));
  CHECK(fills(Eigen::Array3d(1, 2, 3), RowMajorMatrix(2, 3)));

  SECTION("a shape that would transpose is refused") {
    Eigen::MatrixXd tall(3, 2);
    Eigen::VectorXd flat(6);
    CHECK(message_of<lm::ShapeError>([&] { kernel.run({x}, {tall}, work); }) ==
          "Kernel::run: output 0 must have shape [2, 3], got a 3 x 2 matrix");
    CHECK(throws<lm::ShapeError>([&] { kernel.run({x}, {flat}, work); }, "got a 6 x 1 matrix"));
  }
  SECTION("a square column-major input") {
    const lm::Kernel first_row = lm::compile([](const Tensor& a) { return a[0]; }, lm::zeros({3, 3}));
    lm::Workspace its_work = first_row.workspace();
    Eigen::RowVector3d row;
    first_row.run({square}, {row}, its_work);
    CHECK(row == square.row(0));
  }
}

TEST_CASE("an output may overlap an input, but not another output") {
  const lm::Kernel kernel = lm::compile([](const Tensor& x) { return std::pair(reversed(x), x + 1); }, lm::zeros({40}));
  lm::Workspace work = kernel.workspace();
  const Tensor start = counting({40});
  Doubles x = counting({80}).to_vector<double>();
  Doubles other(40);
  const auto part = [&](std::size_t first) { return std::span(x).subspan(first, 40); };

  for (const std::size_t shift : {0, 1, 39, 40}) {
    std::iota(x.begin(), x.end(), 0);
    kernel.run({part(0)}, {part(shift), other}, work);
    CHECK(equal(tensor(part(shift)), reversed(start)));
    CHECK(equal(tensor(other), start + 1));
  }
  CHECK(message_of<lm::ValueError>([&] { kernel.run({other}, {part(0), part(39)}, work); }) ==
        "Kernel::run: outputs 0 and 1 overlap");

  // The rows of a column-major matrix interleave, and share nothing.
  Eigen::MatrixXd rows = Eigen::MatrixXd::Ones(40, 40);
  kernel.run({rows.row(1)}, {rows.row(0), rows.row(2)}, work);
  CHECK(rows.sum() == 42 * 40);
  CHECK(throws<lm::ValueError>([&] { kernel.run({other}, {rows.row(7), rows.col(39)}, work); }, "overlap"));
  using Repeating = Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<>>;
  CHECK(throws<lm::ValueError>(
      [&] { kernel.run({other}, {Repeating(x.data(), 40, Eigen::InnerStride<>(0)), other}, work); },
      "two elements in one place"));
}

TEST_CASE("two blocks of a matrix are refused as outputs exactly if they share an element") {
  const lm::Kernel kernel = lm::compile([](const Tensor& x) { return std::pair(x, x); }, lm::zeros({2, 3}));
  lm::Workspace work = kernel.workspace();
  const Doubles x(6);
  Eigen::MatrixXd matrix(7, 8);
  for (int row = 0; row <= 4; ++row) {
    for (int column = 0; column <= 6; ++column) {
      auto fixed = matrix.block(2, 2, 2, 3);
      auto moving = matrix.block(row, column, 3, 2).transpose();
      matrix.setZero();
      fixed.setOnes();
      const bool are_apart = moving.sum() == 0;
      CHECK(kernel.try_run({x}, {fixed, moving}, work) == are_apart);
      CHECK(kernel.try_run({x}, {moving, fixed}, work) == are_apart);
    }
  }
}

TEST_CASE("bad arguments of run are refused") {
  const lm::Kernel kernel = lm::compile(reversed, lm::zeros({2, 3}));
  lm::Workspace work = kernel.workspace();
  Doubles x(6);
  Doubles y(6);
  Doubles five(5);
  std::vector<float> singles(6);
  CHECK(throws<lm::ValueError>([&] { kernel.run({x, x}, {y}, work); }, "the number of inputs must be 1, got 2"));
  CHECK(throws<lm::ValueError>([&] { kernel.run({x}, {}, work); }, "the number of outputs must be 1, got 0"));
  CHECK(
      throws<lm::ShapeError>([&] { kernel.run({five}, {y}, work); }, "input 0 must have shape [2, 3], got 5 elements"));
  CHECK(throws<lm::ShapeError>([&] { kernel.run({x}, {five}, work); }, "output 0 must have shape [2, 3]"));
  CHECK(throws<lm::ShapeError>([&] { kernel.run({lm::zeros({3, 2})}, {y}, work); }, "got shape [3, 2]"));
  CHECK(throws<lm::DTypeError>([&] { kernel.run({x}, {singles}, work); }, "output 0 must be float64, got float32"));
  CHECK(throws<lm::ValueError>([&] { kernel.run({Tensor()}, {y}, work); }, "undefined"));
  CHECK(throws<lm::ValueError>([&] { kernel.run({Eigen::Map<Eigen::MatrixXd>(nullptr, 2, 3)}, {y}, work); }, "null"));
  CHECK(throws<lm::ShapeError>([&] { kernel(lm::zeros({6})); }, "Kernel: input 0 must have shape [2, 3]"));
  CHECK(throws<lm::TransformError>(
      [&] { lm::grad([&](const Tensor& t) { return lm::sum(kernel(t)[0]); })(lm::zeros({2, 3})); }, "use jit"));
  CHECK(throws<lm::ValueError>([&] { kernel.workspace({.threads = 0}); }, "threads must be at least 1"));

  const lm::Kernel twin = lm::compile(reversed, lm::zeros({2, 3}));
  CHECK(throws<lm::ValueError>([&] { twin.run({x}, {y}, work); }, "belongs to another kernel"));
  CHECK(lm::Kernel(kernel).try_run({x}, {y}, work));
  const lm::Workspace taken = std::move(work);
  CHECK(throws<lm::ValueError>([&] { kernel.run({x}, {y}, work); }, "moved from"));  // NOLINT(bugprone-use-after-move)

  const auto captures = [](const Tensor& t) { return lm::compile([&](const Tensor& u) { return u * t; }, t), t; };
  CHECK(throws<lm::TransformError>([&] { lm::grad(captures)(tensor(1.0)); },
                                   "compile: the function captures a tensor that belongs to grad"));
}

TEST_CASE("a failed check is the eager error, and leaves the workspace usable") {
  const auto f = [](const Tensor& x, const Tensor& i) { return x + x[i]; };
  const lm::Kernel kernel = lm::compile(f, lm::zeros({3}), tensor(0));
  lm::Workspace work = kernel.workspace();
  Doubles x{1, 2, 3};
  CHECK(message_of<lm::IndexError>([&] { kernel.run({x, std::int64_t{3}}, {x}, work); }) ==
        message_of<lm::IndexError>([&] { f(tensor(x), tensor(3)); }));
  CHECK_FALSE(kernel.try_run({x, std::int64_t{-4}}, {x}, work));
  CHECK(kernel.try_run({x, std::int64_t{-1}}, {x}, work));
  CHECK(x == Doubles{4, 5, 6});
}

TEST_CASE("of several failures, compiled code reports the one that eager mode does") {
  const ThreadCount threads(3);
  for (const auto& [name, function, argument] : failing_programs(100'003)) {
    INFO(name);
    const auto error_of = [&x = argument](const auto& f) { return description_of_error([&] { f(x); }); };
    CHECK(error_of(lm::jit(function)) == error_of(function));
    CHECK(error_of(lm::compile(function, argument)) == error_of(function));
  }
}

TEST_CASE("a failed check keeps the index of its example") {
  const auto look_up = [](const Tensor& i) { return look_up_in(5, i); };
  const auto nested = lm::jit(lm::vmap(lm::vmap(look_up), {.in_dims = 1}));
  const std::string error = description_of_error([&] { nested(reshape(bad_at(600, {308, 311}), {10, 20, 3})); });
  INFO(error);
  CHECK(error.find(" [2, 5] ") != std::string::npos);
  CHECK(error.find("index 1308 ") != std::string::npos);
}

TEST_CASE("an external function runs once before a check that fails, and not after it") {
  int calls = 0;
  const auto counted = lm::external([&](const Tensor& x) { return ++calls, Tensor(x); }, tensor(0));
  const auto f = [&](const Tensor& i) { return counted(look_up_in(5, counted(i))); };
  CHECK(throws<lm::IndexError>([&] { lm::jit(f)(tensor(7)); }, "index 7"));
  CHECK(throws<lm::IndexError>([&] { lm::compile(f, tensor(0))(tensor(8)); }, "index 8"));
  CHECK(calls == 2);
}

TEST_CASE("a batched kernel takes any number of examples") {
  const auto f = [](const Tensor& x, const Tensor& weights, const Tensor& shift) {
    return std::tuple(lm::jacrev(pair_of_products)(x) * weights + shift, lm::sum(weights));
  };
  const Tensor weights = lm::transpose(counting({3, 2}), 0, 1);
  const lm::Kernel kernel = lm::compile_batched(f, lm::zeros({3}), lm::shared(weights), tensor(0.0));
  CHECK(kernel.inputs()[0].is_batched);
  CHECK_FALSE(kernel.inputs()[1].is_batched);
  CHECK(kernel.outputs()[0].shape == lm::Shape{2, 3});
  const std::int64_t tile = std::stoi(kernel.plan().substr(std::string_view("for each tile of").size()));
  CHECK(tile % 16 == 0);

  const ThreadCount threads(GENERATE(1, 3));
  lm::Workspace work = kernel.workspace();
  for (const std::int64_t n : {0 * tile, 0 * tile + 1, tile - 1, tile, tile + 1, 3 * tile + 5, 200 * tile + 7}) {
    CAPTURE(n);
    const Tensor x = lm::sin(counting({n, 3}));
    const Tensor shift = counting({n});
    const auto [want, total] = lm::vmap(f, {.in_dims = {0, lm::none, 0}})(x, weights, shift);
    Doubles jacobians(6 * n + 1, -1);
    Doubles totals(n);
    kernel.run({x.to_vector<double>(), weights, shift}, {std::span(jacobians).first(6 * n), totals}, work);
    CHECK(near(lm::borrow(jacobians.data(), {n, 2, 3}), want));
    CHECK(jacobians.back() == -1);
    CHECK(equal(tensor(totals), total));

    Eigen::MatrixXd stacked(2 * n, 3);
    kernel.run({lm::to_eigen<double>(x), weights, shift}, {stacked, totals}, work);
    CHECK(near(lm::from_eigen(stacked), lm::reshape(want, {2 * n, 3})));
    CHECK(near(kernel(x, weights, shift)[0], want));
  }
}

TEST_CASE("a batched kernel on large examples, strided ones, and in place") {
  const std::int64_t length = GENERATE(5, 3000, 20000);
  const ThreadCount threads(GENERATE(1, 2));
  const lm::Kernel kernel = lm::compile_batched(reversed, lm::zeros({2, length}));
  lm::Workspace work = kernel.workspace();
  const Tensor x = lm::permute(counting({length, 2, 19}), {2, 1, 0});
  const Tensor want = lm::vmap(reversed)(x);
  CHECK(lm::allclose(kernel(x)[0], want));
  Doubles both = x.to_vector<double>();
  kernel.run({both}, {both}, work);
  CHECK(lm::allclose(tensor(both, x.shape()), want));
}

TEST_CASE("bad arguments of a batched kernel are refused") {
  const auto f = [](const Tensor& x, const Tensor& y) { return x + y; };
  const lm::Kernel kernel = lm::compile_batched(f, lm::zeros({3}), tensor(0.0));
  lm::Workspace work = kernel.workspace();
  Doubles x(13);
  Doubles y(4);
  Doubles out(12);
  const std::span<double> twelve = std::span(x).first(12);
  CHECK(throws<lm::ShapeError>([&] { kernel.run({x, y}, {out}, work); },
                               "input 0 must hold whole examples of shape [3], got 13 elements"));
  CHECK(throws<lm::ShapeError>([&] { kernel.run({twelve, x}, {out}, work); },
                               "input 1 must have shape [4], since input 0 has 4 examples"));
  CHECK(throws<lm::ShapeError>([&] { kernel.run({twelve, y}, {x}, work); }, "output 0 must have shape [4, 3]"));
  CHECK(throws<lm::ShapeError>([&] { kernel.run({Eigen::Matrix3Xd(3, 4), y}, {out}, work); },
                               "must have shape [4, 3], got a 3 x 4 matrix"));
  CHECK(throws<lm::ShapeError>([&] { kernel(lm::zeros({3}), tensor(0.0)); },
                               "input 0 must have a dim for the batch in front of shape [3], got shape [3]"));
  CHECK(throws<lm::ValueError>([&] { kernel.run({twelve, y}, {std::span(x).last(12)}, work); },
                               "each example may overwrite only itself"));
  CHECK(throws<lm::ValueError>([&] { lm::compile_batched(f, lm::shared(tensor(0.0)), lm::shared(tensor(0.0))); },
                               "nothing to map over"));
}

TEST_CASE("the error of a batch is that of its first failing example") {
  const auto f = [](const Tensor& x) {
    lm::check(x > 0, "not positive");
    lm::check(x < 10, "too large");
    return lm::log(x);
  };
  const lm::Kernel kernel = lm::compile_batched(f, tensor(1.0));
  const ThreadCount threads(GENERATE(1, 3));
  lm::Workspace work = kernel.workspace();
  Doubles x(300'001, 1);
  Doubles y(x.size());
  CHECK(kernel.try_run({x}, {y}, work));  // So the padding of the last tile is not 0.
  x.back() = -1;
  CHECK(throws<lm::ValueError>([&] { kernel.run({x}, {y}, work); }, "not positive"));
  x[150'001] = 11, x[150'002] = -1;
  CHECK(throws<lm::ValueError>([&] { kernel.run({x}, {x}, work); }, "too large"));
  CHECK_FALSE(kernel.try_run({x}, {y}, work));
}

TEST_CASE("in a batch, a late step of an early example comes before an early step of a later one") {
  const auto f = [](const Tensor& start, const Tensor& shared) {
    const auto step = [](const Tensor& i) { return look_up_in(5, i), i + 2; };
    const Tensor end = lm::while_loop([](const Tensor& i) { return i != 4; }, step, start);
    return end + lm::vmap([](const Tensor& i) { return look_up_in(9, i); })(shared);
  };
  const lm::Kernel kernel = lm::compile_batched(f, tensor(0), lm::shared(tensor({0, 0, 0})));
  const auto error_of = [&](const Tensor& starts, const Tensor& shared) {
    return message_of<lm::IndexError>([&] { kernel(starts, shared); });
  };
  CHECK(error_of(tensor({0, -3, 6, 7}), tensor({0, 0, 0})) ==
        message_of<lm::IndexError>([&] { f(tensor(-3), tensor({0})); }));
  CHECK(error_of(tensor({0, 0, 2, 7}), tensor({0, 0, 11})) ==
        message_of<lm::IndexError>([&] { f(tensor(0), tensor({11})); }));
}

TEST_CASE("an external function sees each example once, in order") {
  Doubles seen;
  const auto note = [&](const Tensor& x) {
    seen.push_back(x.item<double>());
    if (seen.back() < 0) throw std::domain_error("negative");
    return x * 2;
  };
  const lm::Kernel kernel = lm::compile_batched(lm::external(note, tensor(0.0)), tensor(0.0));
  lm::Workspace work = kernel.workspace();
  Doubles y(3);
  kernel.run({Doubles{3, 1, 2}}, {y}, work);
  CHECK(seen == Doubles{3, 1, 2});
  CHECK(y == Doubles{6, 2, 4});
  CHECK(throws<std::domain_error>([&] { kernel.run({Doubles{3, -1, 2}}, {y}, work); }, "negative"));
  CHECK_FALSE(kernel.try_run({Doubles{3, -1, 2}}, {y}, work));
}

TEST_CASE("a workspace serves one run at a time") {
  std::function<void()> during_run;
  const auto call_back = [&](const Tensor& x) { return during_run(), x; };
  const lm::Kernel kernel = lm::compile(lm::external(call_back, tensor(0.0)), tensor(0.0));
  lm::Workspace work = kernel.workspace();
  double y = 0;
  during_run = [&] { kernel.run({1.0}, {y}, work); };
  CHECK(throws<lm::ValueError>(during_run, "in use by another run"));
}

TEST_CASE("threads share a kernel, each with its own workspace") {
  const lm::Kernel kernel =
      lm::compile(lm::hessian([](const Tensor& x) { return lm::sum(x * x * x); }), lm::zeros({2}));
  std::array<int, 4> right{};
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int k = 0; k < 4; ++k) {
    threads.emplace_back([&, k] {
      lm::Workspace work = kernel.workspace({.threads = 1});
      for (int i = 0; i < 200; ++i) {
        Eigen::Matrix2d hessian;
        kernel.run({Eigen::Vector2d(k, i)}, {hessian}, work);
        right.at(k) += hessian == Eigen::Matrix2d{{6.0 * k, 0}, {0, 6.0 * i}} ? 1 : 0;
      }
    });
  }
  threads.clear();
  CHECK(right == std::array{200, 200, 200, 200});
}

TEST_CASE("a plan and a profile name what is called") {
  const auto f = [](const Tensor& a) { return lm::exp(lm::linalg::eigvalsh(a * 2 + 1)); };
  const Tensor a = lm::eye(30);
  CHECK(lm::compile(f, a).plan().find("eigh") != std::string::npos);
  const lm::Profile profile = lm::profile(f, a);
  CHECK(profile.text().find("eigh") != std::string::npos);
  CHECK((std::ostringstream() << profile).str() == profile.text());
  const auto row = [](const Tensor& x, const Tensor& i) { return x[i]; };
  if (lm::compile(row, a, tensor(0)).is_native())  // Otherwise a profile runs nothing.
    CHECK(throws<lm::IndexError>([&] { lm::profile(row, a, tensor(30)); }, "30"));
  CHECK(throws<lm::TransformError>(
      [&] { lm::vmap([&](const Tensor& x) { return lm::profile(f, x), x; })(lm::zeros({2, 3, 3})); },
      "profile: the arguments must be concrete"));
}

TEST_CASE("a batched kernel does its shared work once, and keeps the order of its checks") {
  const auto f = [](const Tensor& a, const Tensor& x) {
    const Tensor root = lm::linalg::cholesky(a);
    lm::check(x[0] < 5, "too far");
    lm::check(a(0, 0) < 9, "too stiff");
    return std::pair{matmul(root, x), sum(root)};
  };
  const Tensor a = 2 * lm::eye(100) + 0.01;
  const Tensor x = lm::random::uniform(lm::random::key(1), {700, 100});
  const lm::Kernel kernel = lm::compile_batched(f, lm::shared(a), x[0]);
  const std::string plan = kernel.plan();
  CHECK(plan.rfind("cholesky") < plan.find("for each tile"));
  for (const Tensor& matrix : {a, 2 * a}) {
    const auto [moved, sums] = lm::vmap(f, {.in_dims = {lm::none, 0}})(matrix, x);
    CHECK(near(kernel(matrix, x)[0], moved));
    CHECK(near(kernel(matrix, x)[1], sums));
  }
  CHECK(throws<lm::LinalgError>([&] { kernel(-a, x + 5); }, "cholesky"));
  CHECK(throws<lm::ValueError>([&] { kernel(5 * a, x + 5); }, "too far"));
  CHECK(throws<lm::ValueError>([&] { kernel(5 * a, x); }, "too stiff"));
  CHECK(kernel(-a, lm::zeros({0, 100}))[0].shape() == lm::Shape{0, 100});
}
