#include "src/ops/random_bits.hpp"

#include "lamina/ops/elementwise.hpp"

namespace lamina::detail {

void require_key(const Tensor& key) {
  if (key.dtype() != int64) fail<DTypeError>("key must be int64, got {}; make one with random::key", key.dtype());
  if (key.ndim() != 0)
    fail<ShapeError>("key must be 0-d, got shape {}; take one key with keys[i], or use them all with vmap",
                     key.shape());
}

Tensor encrypt(const Tensor& key, RandomStream stream, const Tensor& counters) {
  // Multiples of 2^64 / golden ratio are far apart, and far from any seed that a person would choose.
  const auto variant = static_cast<std::int64_t>(static_cast<std::uint64_t>(stream) * 0x9E3779B97F4A7C15U);
  return binary(BinaryFn::Threefry, expand_to(key ^ variant, counters.shape()), counters);
}

Tensor random_bits(const Tensor& key, RandomStream stream, const Shape& shape) {
  require_valid_shape(shape);
  return reshape_to(encrypt(key, stream, iota({numel_of(shape)}, 0, key.device())), shape);
}

Tensor open_fractions(const Tensor& key, RandomStream stream, const Shape& shape) {
  const Tensor bits = random_bits(key, stream, shape);
  return convert(binary(BinaryFn::ShiftRight, bits, filled_like(bits, 11)) | 1, float64) * 0x1p-53;
}

TensorType type_of_draws(const OpScope& op, std::initializer_list<Operand> parameters, const Shape& shape) {
  op.limit_rank(rank_of(shape));
  require_valid_shape(shape);
  return {shape.empty() ? common_shape(parameters) : shape, floating_dtype(promoted_dtype(parameters)), op.device()};
}

Tensor draw_parameter(std::string_view name, const Operand& parameter, const TensorType& draws) {
  const Shape own = common_shape({parameter});
  if (broadcast_shapes(own, draws.shape) != draws.shape)
    fail<ShapeError>("{} has shape {}, which does not broadcast to {}", name, own, draws.shape);
  return conform(parameter, {own, float64, draws.device});
}

}  // namespace lamina::detail
