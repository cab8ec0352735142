#include "src/compiler/lowering/symbol.hpp"

namespace lamina::detail::compiler {
namespace {

// The layout of a float64.
constexpr std::int64_t fraction_bits = 52;
constexpr double exponent_bias = 1023;

}  // namespace

// A subnormal number is scaled first.
Symbol exponent_of(Symbol x) {
  Builder& b = x.lowering->b;
  const auto number = [&](double value) { return constant_like(value, x); };
  const Symbol is_tiny = abs(x) < number(0x1p-1000);
  const Id bits = b.reinterpret((abs(x) * select(is_tiny, number(0x1p100), number(1))).id, int64);
  const Symbol field{x.lowering, b.binary(BinaryFn::ShiftRight, bits, b.constant(fraction_bits, int64))};
  return in_float64(field.to(int32)) - select(is_tiny, number(exponent_bias + 100), number(exponent_bias));
}

// The product of two normal powers, since it may be subnormal. Adding 2^52 puts an integer in the lowest bits.
Symbol power_of_two(Symbol exponent) {
  Builder& b = exponent.lowering->b;
  const auto normal_power = [&](Symbol e) {
    const Id field = b.reinterpret((e + constant_like(0x1p52 + exponent_bias, e)).id, int64);
    const Id bits = b.multiply(field, b.constant(std::int64_t{1} << fraction_bits, int64));
    return Symbol{e.lowering, b.reinterpret(bits, float64)};
  };
  const Symbol half = floor(exponent * constant_like(0.5, exponent));
  return normal_power(half) * normal_power(exponent - half);
}

}  // namespace lamina::detail::compiler
