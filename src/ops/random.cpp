#include "lamina/ops/random.hpp"

#include <numbers>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/random_bits.hpp"

namespace lamina::random {

using namespace detail;

namespace {

Tensor shifted_right(const Tensor& bits, int count) {
  return binary(BinaryFn::ShiftRight, bits, filled_like(bits, count));
}
Tensor low_half(const Tensor& bits) { return bits & 0xFFFFFFFF; }
Tensor high_half(const Tensor& bits) { return shifted_right(bits, 32); }

// In [0, 1), with as many bits as the dtype holds exactly.
Tensor fraction(const Tensor& bits, DType dtype) {
  const int digits = traits_of(dtype).digits;
  return convert(shifted_right(bits, 64 - digits), dtype) * (epsilon_of(dtype) / 2);
}

void require_floating_dtype(DType dtype) {
  if (!is_floating(dtype)) fail<DTypeError>("dtype must be {}, got {}", floating_dtypes(), dtype);
}

void require_count(std::int64_t n) {
  if (n < 0) fail<ValueError>("n must be at least 0, got {}", n);
}

// An integer number or tensor as int64, in its own shape.
Tensor as_int64(std::string_view parameter, const Operand& operand, Device device) {
  if (operand.is_tensor()) {
    require_integer(parameter, operand.tensor());
    return convert(operand.tensor(), int64);
  }
  const Scalar& number = operand.scalar();
  if (!is_integer(number.dtype()))
    fail<DTypeError>("{} must be an integer that fits int64, got the {} {}", parameter, number.dtype(),
                     number.to_double());
  return filled({{}, int64, device}, number);
}

}  // namespace

Tensor key(std::int64_t seed, Device device) {
  const OpScope op("random::key");
  require_device(device);
  return filled({{}, int64, device}, seed);
}

Tensor split(const Tensor& key, std::int64_t n) {
  const OpScope op("random::split", key);
  require_key(key);
  require_count(n);
  return random_bits(key, RandomStream::Split, {n});
}

Tensor fold_in(const Tensor& key, const Operand& data) {
  const OpScope op("random::fold_in", key, data);
  require_key(key);
  const Tensor counter = as_int64("data", data, op.device());
  if (counter.ndim() != 0)
    fail<ShapeError>("data must be 0-d, got shape {}; for several keys use vmap", counter.shape());
  return encrypt(key, RandomStream::FoldIn, counter);
}

Tensor uniform(const Tensor& key, const Shape& shape, DType dtype) {
  const OpScope op("random::uniform", key);
  op.limit_rank(rank_of(shape));
  require_key(key);
  require_floating_dtype(dtype);
  require_valid_shape(shape);
  return of_positions(shape, key,
                      [&](const Tensor& at) { return fraction(encrypt(key, RandomStream::Uniform, at), dtype); });
}

// Box and Muller: sqrt(-2 log u) cos(2 pi v).
Tensor normal(const Tensor& key, const Shape& shape, DType dtype) {
  const OpScope op("random::normal", key);
  op.limit_rank(rank_of(shape));
  require_key(key);
  require_floating_dtype(dtype);
  require_valid_shape(shape);
  return of_positions(shape, key, [&](const Tensor& at) {
    // u is in (0, 1], and is rounded from 63 bits so that even float32 has tails out to 9 deviations.
    const Tensor u = convert(shifted_right(encrypt(key, RandomStream::Radius, at), 1) | 1, dtype) * 0x1p-63;
    const Tensor angle = convert(encrypt(key, RandomStream::Angle, at), dtype) * (std::numbers::pi * 0x1p-63);
    return sqrt(-2 * log(u)) * cos(angle);
  });
}

// low + floor(r (high - low)), where the fraction r is long enough that no value is favoured by over 1 part in 2^32.
Tensor randint(const Tensor& key, const Operand& low, const Operand& high, const Shape& shape) {
  const OpScope op("random::randint", key, low, high);
  op.limit_rank(rank_of(shape));
  require_key(key);
  require_valid_shape(shape);
  const Tensor first = as_int64("low", low, op.device());
  const Tensor last = as_int64("high", high, op.device());
  const Tensor count = checked_expand("high", last, shape) - checked_expand("low", first, shape);  // As if unsigned.
  check_values(ErrorKind::Value, first < last, "low must be less than high, got {} and {}", {first, last});

  // Long multiplication in 32-bit digits, keeping only the carry. A count of two digits needs a third digit of r.
  const Tensor bits = random_bits(key, RandomStream::IntegerHigh, shape);
  const auto is_short = [](const Operand& bound) { return !bound.is_tensor() && fits(bound.scalar(), int32); };
  if (is_short(low) && is_short(high))
    return first + high_half(high_half(bits) * count + high_half(low_half(bits) * count));
  const Tensor lowest = where(high_half(count) == 0, 0, low_half(random_bits(key, RandomStream::IntegerLow, shape)));
  Tensor carry = filled_like(bits, 0);
  for (const Tensor& digit : {lowest, low_half(bits), high_half(bits)})
    carry = digit * high_half(count) + high_half(carry) + high_half(digit * low_half(count) + low_half(carry));
  return first + carry;
}

Tensor bernoulli(const Tensor& key, const Operand& p) {
  const OpScope op("random::bernoulli", key, p);
  return bernoulli(key, p, common_shape({p}));
}

Tensor bernoulli(const Tensor& key, const Operand& p, const Shape& shape) {
  const OpScope op("random::bernoulli", key, p);
  op.limit_rank(rank_of(shape));
  require_key(key);
  require_valid_shape(shape);
  const Tensor given = p.is_tensor() ? stop_gradient(p.tensor()) : filled({{}, float64, op.device()}, p.scalar());
  const Tensor chance = checked_expand("p", convert(given, float64), shape);
  check_values(ErrorKind::Value, (given >= 0) & (given <= 1), "p must be from 0 to 1, got {}", {given});
  return fraction(random_bits(key, RandomStream::Bernoulli, shape), float64) < chance;
}

// Threefry is a bijection of its counter, so there are no ties.
Tensor randperm(const Tensor& key, std::int64_t n) {
  const OpScope op("random::randperm", key);
  require_key(key);
  require_count(n);
  return argsort(random_bits(key, RandomStream::Permutation, {n}));
}

// The largest logit after adding Gumbel noise, -log(-log u).
Tensor categorical(const Tensor& key, const Tensor& logits, Dim dim) {
  const OpScope op("random::categorical", key, logits);
  require_key(key);
  require_floating("logits", logits);
  const std::int64_t axis = checked_axis(dim, logits.ndim());
  if (logits.ndim() == 0 || logits.shape()[axis] == 0)
    fail<ShapeError>("logits needs at least one class along dim {}, got shape {}", dim, logits.shape());
  const Tensor scores = convert(stop_gradient(logits), float64);
  const Tensor highest = amax(scores, axis, true);
  check_values(ErrorKind::Value, isfinite(highest), "the largest logit of each draw must be finite, got {}", {highest});
  const Tensor u =
      fraction(random_bits(key, RandomStream::Categorical, logits.shape()) | (1 << 11), float64);  // Never 0.
  return argmax(scores - highest - log(-log(u)), axis);
}

}  // namespace lamina::random
