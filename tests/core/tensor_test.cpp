#include <algorithm>
#include <array>
#include <list>
#include <numeric>
#include <span>
#include <sstream>
#include <thread>

#include "tests/support/derivatives.hpp"

namespace {

// The mistakes that C++ would let through, were the interface plainer.
template <class T>
concept AssignsToElement = requires(T x) { x[0] = x; };
template <class T>
concept AddsToElement = requires(T x) { x(0, 1) += x; };
template <class T>
concept Rebinds = requires(T x) { (x = x[0]) += x; };
static_assert(!AssignsToElement<Tensor> && !AddsToElement<Tensor> && Rebinds<Tensor>);

template <class Dim>
concept IsDim = requires(Tensor x, Dim dim) { lm::sum(x, dim); } || requires(Tensor x, Dim dim) { x.size(dim); } ||
                requires(Tensor x, Dim dim) { x[dim]; } || requires(Dim dim) { lm::zeros({dim, 3}); };
static_assert(IsDim<int> && IsDim<std::size_t> && !IsDim<bool> && !IsDim<double>);

static_assert(!std::is_convertible_v<Tensor, bool> && !std::is_convertible_v<double, Tensor>);
static_assert(std::same_as<decltype(lm::cpu), const lm::Device> && lm::cuda() == lm::cuda(0) && lm::cuda(1) != lm::cpu);

template <class... Errors>
constexpr bool are_errors = (std::derived_from<Errors, lm::Error> && ...);
static_assert(are_errors<lm::ShapeError, lm::DTypeError, lm::IndexError, lm::ValueError, lm::LinalgError,
                         lm::DeviceError, lm::TransformError>);
static_assert(std::derived_from<lm::Error, std::runtime_error>);

using Numbers = std::vector<double>;

// The dtype and the shape as they print, and the elements.
Verdict is(const Tensor& x, std::string_view type, const Numbers& elements) {
  std::ostringstream printed;
  printed << x.dtype() << x.shape();
  return {printed.str() == type && x.to_vector<double>() == elements ? "" : printed.str() + " " + to_string(x)};
}

}  // namespace

TEST_CASE("literals give their shape and dtype") {
  CHECK(is(tensor(2.0), "float64[]", {2}));
  CHECK(is(tensor(2.0F), "float32[]", {2}));
  CHECK(is(tensor(2), "int64[]", {2}));
  CHECK(is(tensor(true), "bool[]", {1}));
  CHECK(is(tensor({2.0}), "float64[1]", {2}));
  CHECK(is(tensor({1.5, 0, 0}), "float64[3]", {1.5, 0, 0}));
  CHECK(is(tensor({0, 1.5F}), "float32[2]", {0, 1.5}));
  CHECK(is(tensor({{1.0}, {2.0}}), "float64[2, 1]", {1, 2}));
  CHECK(is(tensor({{1.0, 2.0}}), "float64[1, 2]", {1, 2}));
  CHECK(is(tensor({{{1}, {2}}, {{3}, {4}}}), "int64[2, 2, 1]", {1, 2, 3, 4}));
  CHECK(is(tensor({1, 2}, lm::int32, lm::cpu), "int32[2]", {1, 2}));
  CHECK(is(tensor({1.0, 2.0, 3.0, 4.0}, {2, 2}), "float64[2, 2]", {1, 2, 3, 4}));
  CHECK(tensor({INT64_MAX, 0}).to_vector<std::int64_t>()[0] == INT64_MAX);
  CHECK(throws<lm::ShapeError>([] { tensor({{1.0, 2.0}, {3.0}}); }, "tensor: "));
  CHECK(throws<lm::ShapeError>([] { tensor({{1.0, 2.0}, 3.0}); }, "tensor: "));
}

TEST_CASE("a range is copied, and borrowed memory is not") {
  Numbers values{1, 2, 3, 4, 5, 6};
  const Tensor copy = tensor(values, {2, 3});
  CHECK(lm::borrow(values.data(), {2, 3}).data<double>() == values.data());
  CHECK(is(lm::borrow(values.data(), {3, 2})[1], "float64[2]", {3, 4}));
  values[0] = 9;
  CHECK(is(copy, "float64[2, 3]", {1, 2, 3, 4, 5, 6}));
  CHECK(is(tensor(std::array{1, 2}), "int64[2]", {1, 2}));
  CHECK(is(tensor(std::list<unsigned char>{1, 255}), "int64[2]", {1, 255}));
  CHECK(is(tensor(std::vector{true, false}), "bool[2]", {1, 0}));
  CHECK(is(tensor(std::span(values).last(1), lm::float32), "float32[1]", {6}));
  CHECK(is(tensor(Numbers()), "float64[0]", {}));
  CHECK(throws<lm::ShapeError>([&] { tensor(values, {2, 2}); }, "tensor: "));
  CHECK(throws<lm::ValueError>([] { lm::borrow(static_cast<const double*>(nullptr), {2}); }, "borrow: "));
}

TEST_CASE("filled tensors and sequences") {
  const Numbers two(2);
  CHECK(is(lm::zeros({two.size(), 1}), "float64[2, 1]", {0, 0}));
  CHECK(is(lm::ones({}, lm::int32, lm::cpu), "int32[]", {1}));
  CHECK(is(lm::ones(2), "float64[2]", {1, 1}));
  CHECK(is(lm::full({2}, 7), "int64[2]", {7, 7}));
  CHECK(is(zeros_like(tensor({1.0F})), "float32[1]", {0}));
  CHECK(is(ones_like(tensor({5}), lm::boolean), "bool[1]", {1}));
  CHECK(is(full_like(tensor({1.0}), 3), "float64[1]", {3}));
  CHECK(is(lm::eye(2, 3), "float64[2, 3]", {1, 0, 0, 0, 1, 0}));
  CHECK(is(lm::arange(3), "int64[3]", {0, 1, 2}));
  CHECK(is(lm::arange(1, 0, -0.5), "float64[2]", {1, 0.5}));
  CHECK(is(lm::linspace(0, 1, 3, lm::float32), "float32[3]", {0, 0.5, 1}));
  CHECK(throws<lm::ShapeError>([] { lm::zeros({2, -1}); }, "zeros: a size cannot be negative"));
  CHECK(throws<lm::ShapeError>([] { lm::ones({1LL << 40, 1LL << 40}); }, "too large"));
  CHECK(throws<lm::ShapeError>([&] { lm::ones({two.size() - 3}); }, "too large"));
  CHECK(throws<lm::ValueError>([] { lm::arange(0, 1, 0); }, "arange: "));
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): it is meant to be no dtype.
  CHECK(throws<lm::DTypeError>([] { lm::zeros({2}, lm::DType{77}); }, "zeros: dtype 77 is not supported"));
}

TEST_CASE("asking and reading") {
  const Tensor x = transpose(tensor({{1.5, 2.0, 3.0}, {4.0, 5.0, -6.5}}), 0, 1);
  CHECK(x.shape() == lm::Shape{3, 2});
  CHECK((x.ndim() == 2 && x.numel() == 6 && x.size(0) == 3 && x.size(-1) == 2 && x.device() == lm::cpu));
  CHECK(x(2, 1).item<double>() == -6.5);
  CHECK(x.to_vector<int>() == std::vector{1, 4, 2, 5, 3, -6});
  std::array<float, 2> row{};
  x[0].copy_to(std::span(row));
  CHECK(row == std::array{1.5F, 4.0F});
  const auto* elements = x.contiguous().data<double>();
  CHECK(Numbers(elements, elements + 6) == Numbers{1.5, 4, 2, 5, 3, -6.5});
  CHECK((x(0, 0) > 0 && !static_cast<bool>(x(2, 1) > 0)));
  CHECK((allclose(x, x + 1e-9) && !allclose(x, x + 1e-9, 0, 1e-10)));

  CHECK(throws<lm::ShapeError>([&] { x.size(2); }, "size: dim 2 is out of range"));
  CHECK(throws<lm::ShapeError>([&] { x.item<double>(); }, "item: "));
  CHECK(throws<lm::ShapeError>([&] { x.copy_to(row); }, "copy_to: there is room for exactly 2 elements"));
  CHECK(throws<lm::ShapeError>([&] { return static_cast<bool>(x > 0); }, "reduce it with lm::all or lm::any"));
  CHECK(throws<lm::DTypeError>([&] { x.data<float>(); }, "data: asked for float32"));
}

TEST_CASE("conversions saturate, and those between floats are differentiable") {
  CHECK(tensor({-1.9, 1e30, -inf, not_a_number}).to(lm::int32).to_vector<int>() ==
        std::vector{-1, INT32_MAX, INT32_MIN, 0});
  CHECK(is(tensor({0.0, 0.1}).to(lm::boolean), "bool[2]", {0, 1}));
  CHECK(derivative_is([](const Tensor& x) { return square(x.to(lm::float32).to(lm::cpu)); }, tensor(3.0), tensor(6.0)));
}

TEST_CASE("an update leaves other copies as they were") {
  const Tensor original = tensor({{1.0, 2.0}, {3.0, 4.0}});
  Tensor x = original;
  x += x;
  x *= 2;
  x -= original;
  x /= tensor({3.0, 6.0});
  CHECK(is(x, "float64[2, 2]", {1, 1, 3, 2}));
  CHECK(is(index_put(original, {1, lm::slice(0, 2)}, tensor({7.0, 8.0})), "float64[2, 2]", {1, 2, 7, 8}));
  CHECK(is(original, "float64[2, 2]", {1, 2, 3, 4}));

  const Tensor i = tensor({1, 0});
  CHECK(is(lm::index(original, {i, i}), "float64[2]", {4, 1}));
  CHECK(is(lm::index(original, {1, 0}), "float64[]", {3}));
  CHECK(is(lm::index(original, std::vector{i, 1 - i}), "float64[2]", {3, 2}));
}

TEST_CASE("views share their data, and keep it alive") {
  const std::int64_t size = GENERATE(6, 60000);
  Tensor x = lm::arange(size, lm::float64);
  const auto* elements = x.data<double>();
  const Tensor view = squeeze(unsqueeze(reshape(x, {2, -1}), 0), 0)[1];
  x = Tensor();
  const Tensor other = -lm::arange(size, lm::float64);
  CHECK(view.data<double>() == elements + size / 2);
  CHECK(equal(view, -other[lm::slice(size / 2)]));
}

TEST_CASE("a shape may have more dims than are held inline") {
  const Tensor x = reshape(lm::arange(256.0), lm::Shape(8, 2));
  CHECK(is(sum(transpose(x, 0, 7) * 2, {1, 2, 3, 4, 5, 6, 7}), "float64[2]", {32512, 32768}));
  CHECK(equal(lm::vmap(lm::grad([](const Tensor& y) { return sum(y * y); }), {7, 7})(x), 2 * x));
}

TEST_CASE("an undefined tensor is an error wherever it is used") {
  const Tensor undefined;
  CHECK(!undefined.defined());
  CHECK(throws<lm::ValueError>([&] { undefined.shape(); }, "undefined tensor"));
  CHECK(throws<lm::ValueError>([&] { sin(undefined); }, "sin: got an undefined tensor"));
  CHECK(throws<lm::ValueError>([&] { lm::stack({tensor(1), undefined}); }, "stack: got an undefined tensor"));
  const Function same = [](const Tensor& x) { return x; };
  const Function gives_undefined = [](const Tensor&) { return Tensor(); };
  using Transform = Function (*)(const Function&);
  for (const Transform transform :
       std::initializer_list<Transform>{forward, reverse, [](const Function& f) -> Function { return lm::vmap(f); },
                                        [](const Function& f) -> Function { return lm::jit(f); }}) {
    CHECK(throws<lm::ValueError>([&] { transform(same)(undefined); }, "undefined tensor"));
    CHECK(throws<lm::ValueError>([&] { transform(gives_undefined)(lm::ones({1})); }, "undefined tensor"));
  }
}

TEST_CASE("devices and threads") {
  CHECK(to_string(lm::cpu) + " " + to_string(lm::cuda(1)) == "cpu cuda:1");
  CHECK(throws<lm::DeviceError>([] { lm::zeros({1}, lm::float64, lm::cuda(1000)); }, "zeros: cuda:1000 is not"));
  CHECK(throws<lm::DeviceError>([] { tensor(1.0).to(lm::cuda(1000)); }, "to: cuda:1000 is not"));
  const int before = lm::num_threads();
  lm::set_num_threads(3);
  CHECK(lm::num_threads() == 3);
  CHECK(throws<lm::ValueError>([] { lm::set_num_threads(0); }, "set_num_threads: "));
  lm::set_num_threads(before);
}

TEST_CASE("a tensor outlives the thread that made it, and several may read it at once") {
  Tensor shared;
  std::thread([&] { shared = flip(lm::arange(100.0), 0); }).join();
  std::array<const double*, 4> seen{};
  {
    std::vector<std::jthread> readers;
    readers.reserve(seen.size());
    for (const double*& elements : seen) readers.emplace_back([&] { elements = shared.data<double>(); });
  }
  CHECK(std::ranges::count(seen, seen[0]) == 4);
  CHECK((seen[0][0] == 99 && seen[0][99] == 0));
}
