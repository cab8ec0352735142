// Every elementwise function and combiner in every dtype that it takes, on extreme values.
#include <ranges>

#include "src/core/dtypes.hpp"
#include "src/dispatch/bind.hpp"
#include "tests/cuda/on_gpu.hpp"

using namespace lm::detail;

namespace {

constexpr auto dtypes = std::views::transform(dtype_table, &DTypeTraits::dtype);

Tensor extremes(lm::DType dtype) {
  if (is_floating(dtype))
    return tensor({0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 3.0, 1e-20, 1e10, -40.25, inf, -inf, not_a_number}, dtype);
  const std::int64_t lowest = dtype == lm::int32 ? INT32_MIN : INT64_MIN;
  return tensor({0, 1, -1, 2, -7, 31, 64, lowest, -(lowest + 1)}).to(dtype);
}

void check_primitive(const Primitive& primitive, const Tensors& x, double atol = 1e-37) {
  const Tensor want = bind_all(primitive, x)[0];
  const double rtol = want.dtype() == lm::float32 ? 1e-5 : 1e-12;
  CHECK_NOTHROW(lm::testing::expect_close(bind_all(primitive, moved(x, gpu))[0].to(lm::cpu), want, {rtol, atol}));
}

bool takes(UnaryFn fn, lm::DType dtype) {
  return fn == UnaryFn::Not ? !is_floating(dtype) : is_floating(dtype) || (fn <= UnaryFn::Square && is_integer(dtype));
}

bool takes(BinaryFn fn, lm::DType dtype) {
  if (fn == BinaryFn::Threefry) return dtype == lm::int64;
  if (fn >= BinaryFn::And) return fn == BinaryFn::ShiftRight ? is_integer(dtype) : !is_floating(dtype);
  return is_floating(dtype) || (fn <= BinaryFn::AtMost && is_integer(dtype));
}

}  // namespace

TEST_CASE("elementwise functions", "[functions]") {
  for (const lm::DType dtype : dtypes) {
    const Tensor x = extremes(dtype);
    const Tensor b = broadcast_to(x, {x.numel(), x.numel()});
    const Tensor a = transpose(b, 0, 1);
    for (std::size_t number = 0; number < unary_fn_count; ++number) {
      const auto fn = static_cast<UnaryFn>(number);
      CAPTURE(dtype, name_of(fn));
      if (takes(fn, dtype)) check_primitive(Unary{fn}, {x});
    }
    for (std::size_t number = 0; number < binary_fn_count; ++number) {
      const auto fn = static_cast<BinaryFn>(number);
      CAPTURE(dtype, name_of(fn));
      const bool has_order = fn >= BinaryFn::Polygamma && fn < BinaryFn::GammaInc;
      const double atol = fn == BinaryFn::J0Derivative ? 1e-11 : 1e-37;  // Beyond 8, CUDA bounds only that error.
      if (takes(fn, dtype)) check_primitive(Binary{fn}, {has_order ? full_like(a, 1) : a, b}, atol);
    }
    CAPTURE(dtype);
    for (const Comparison fn : {Comparison::Eq, Comparison::Ne, Comparison::Lt, Comparison::Le})
      check_primitive(Compare{fn}, {a, b});
    for (const lm::DType to : dtypes)
      if (to != dtype) check_primitive(Convert{to}, {x});
    check_primitive(Select{}, {a > b, a, b});
    if (lm::is_floating(dtype)) check_primitive(Fma{}, {a, b, a});
  }
}

TEST_CASE("combiners and orders", "[functions]") {
  using enum Combiner;
  for (const lm::DType dtype : dtypes) {
    const Tensor x = extremes(dtype);
    const Tensor b = broadcast_to(x, {x.numel(), x.numel()});
    const Tensor pairs = lm::stack({transpose(b, 0, 1), b});
    for (const Combiner combiner : {Sum, Prod, Max, Min, LogSumExp, Norm}) {
      const bool is_extreme = combiner == Max || combiner == Min;
      if (!is_extreme && (dtype == lm::boolean || (combiner >= LogSumExp && !is_floating(dtype)))) continue;
      CAPTURE(dtype, name_of(combiner));
      check_primitive(Reduce{combiner, {0}}, {pairs}, combiner == LogSumExp ? 1e-15 : 0);
      check_primitive(Reduce{combiner, {0}}, {narrow(pairs, 0, 0, 0)});
      if (is_extreme) check_primitive(ArgReduce{combiner, 0}, {pairs});
      if (combiner != Min && combiner != Norm) check_primitive(Cumulative{combiner, 0, true}, {pairs});
    }
    CAPTURE(dtype);
    check_primitive(ArgSort{0, true, 1, 5}, {x});
    check_primitive(SearchSorted{true}, {x[argsort(x)], x});
  }
}

TEST_CASE("primitives that move elements", "[functions]") {
  const Tensor index = tensor({2, 0, 2, -5, 99, 1, 4, 4});  // Those out of range are harmless.
  for (const lm::DType dtype : dtypes) {
    CAPTURE(dtype);
    const Tensor x = (noise({8, 8}) * 9).to(lm::int64).to(dtype);
    check_primitive(Gather{1, 0}, {x, index});
    if (dtype != lm::boolean) check_primitive(Scatter{Combiner::Sum, 0, 0}, {x, index, x});
    check_primitive(Scatter{lm::none, 0, 0}, {x, index, lm::ones_like(x)});
    if (!is_floating(dtype)) check_primitive(Scatter{Combiner::Max, 0, 0}, {x, index, x});
    if (dtype != lm::boolean) check_primitive(MatMul{}, {x, x});
    if (is_floating(dtype)) check_primitive(Recurrence{0, true}, {narrow(x, 0, 1, 7), x});
    check_primitive(SwapRows{true}, {index.to(lm::int32), x});
    check_primitive(ArgSort{0, false, 0, 192}, {tile(flatten(x), {3})});
    check_primitive(Cumulative{Combiner::Max, 0, false}, {tile(flatten(x), {3})});
    check_primitive(Assemble{{9}, {{Span{0, 8}}, {Span{8, 8, -1}}}}, {x[0], x[1]});

    const Check check{ErrorKind::Index, "got {}"};
    const Tensors operands{index < 99, x[0]};
    CHECK(message_of<lm::IndexError>([&] { bind_all(check, moved(operands, gpu)), lm::synchronize(); }) ==
          message_of<lm::IndexError>([&] { bind_all(check, operands); }));
  }
}
