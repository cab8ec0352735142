
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/cpu/composites.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/elementwise.hpp"

namespace lamina {

using namespace detail;

Tensor where(const Tensor& condition, const Operand& input, const Operand& other) {
  const OpScope op("where", condition, input, other);
  require_bool("condition", condition);
  const TensorType type{common_shape({condition, input, other}), promoted_dtype({input, other}), op.device()};
  return bind(Select{}, *Conformed(condition, type.shape, boolean, type.device), *Conformed(input, type),
              *Conformed(other, type));
}

Tensor clamp(const Tensor& input, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  const OpScope op("clamp", input, min, max);
  if (!min && !max) fail<ValueError>("at least one of min and max must be given");
  const TensorType type = common_type(op, {input, min.value_or(input), max.value_or(input)});
  const Tensor x = conform(input, type);
  if (!max) return binary(BinaryFn::AtLeast, x, *Conformed(*min, type));
  if (!min) return binary(BinaryFn::AtMost, x, *Conformed(*max, type));
  const bool are_apart =
      !min->is_tensor() && !max->is_tensor() && min->scalar().to_double() != max->scalar().to_double();
  const auto formula = [&](const Tensor& value, const Tensor& low, const Tensor& high) {
    const Tensor clamped = binary(BinaryFn::AtMost, binary(BinaryFn::AtLeast, value, low), high);
    // Between equal bounds the input cannot move the result.
    return are_apart ? clamped : bind(Select{}, (clamped == high) & (low == high), high, clamped);
  };
  const Conformed lower(*min, type);
  const Conformed upper(*max, type);
  if (are_apart && is_floating(type.dtype) && runs_eagerly_on_cpu(Inputs::of(x)))
    return host::clamped(x, *lower, *upper);
  return in_blocks(formula, x, *lower, *upper);
}

Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight) {
  const OpScope op("lerp", input, end, weight);
  const TensorType type = floating_type(common_type(op, {input, end, weight}));
  // Stepping from the nearer end makes weights 0 and 1 exact.
  const auto formula = [&](const Tensor& a, const Tensor& b, const Tensor& w) {
    const Tensor is_near_start = real_part(w) < 0.5;
    return where(is_near_start, a, b) + (w - convert(!is_near_start, type.dtype)) * (b - a);
  };
  return in_blocks(formula, *Conformed(input, type), *Conformed(end, type), *Conformed(weight, type));
}

Tensor isclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  const OpScope op("isclose", input, other);
  if (!(rtol >= 0) || !(atol >= 0)) fail<ValueError>("rtol and atol must be at least 0, got {} and {}", rtol, atol);
  const TensorType type = floating_type(common_type(op, {input, other}));
  const Tensor a = conform(stop_gradient(input), type);
  const Tensor b = conform(stop_gradient(other), type);
  Tensor distance = abs(a - b);
  if (is_integer(input.dtype()) && is_integer(other.dtype())) {
    // Large integers that differ can round to one float64. The exact difference is right unless it wraps.
    const Tensor exact = convert(input, int64) - convert(other, int64);
    distance = where(distance < 0x1p62, abs(convert(exact, float64)), distance);
  } else {
    distance = where(a == b, 0, distance);
  }
  const Tensor close = (distance == 0) | (isfinite(distance) & (distance <= atol + rtol * abs(b)));
  return equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

bool allclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  const OpScope op("allclose", input, other);
  const Tensor verdict = all(isclose(input, other, rtol, atol, equal_nan));
  return read_value(verdict, "the answer is needed as a C++ bool", "use all(isclose(a, b)), which gives a tensor")
      .item<bool>();
}

void check(const Tensor& condition, std::string_view message) {
  {
    const OpScope op("check", condition);
    require_bool("condition", condition);
  }
  bind_all(Check{ErrorKind::Value, std::string(message)}, Inputs::of(condition));
}

}  // namespace lamina
