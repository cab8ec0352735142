#pragma once

#include <cstdint>
#include <initializer_list>

#include "src/ops/validation.hpp"

// What the distributions share.
namespace lamina::detail {

// Each use of a key encrypts its counters under a different variant of it, so no two uses share any bits.
enum class RandomStream : std::uint8_t {
  FoldIn,
  Split,
  Uniform,
  Radius,
  Angle,
  IntegerLow,
  IntegerHigh,
  Bernoulli,
  Permutation,
  Categorical,
  Exponential,
  Gamma,
  BetaFirst,
  BetaSecond,
  Dirichlet,
  StudentNormal,
  StudentScale,
  Poisson,
  Binomial
};

void require_key(const Tensor& key);

Tensor encrypt(const Tensor& key, RandomStream stream, const Tensor& counters);
// 64 random bits for each element, from its row-major position.
Tensor random_bits(const Tensor& key, RandomStream stream, const Shape& shape);
// The same as float64 fractions that are symmetric about 1/2, and are never 0 or 1.
Tensor open_fractions(const Tensor& key, RandomStream stream, const Shape& shape);

// The type of a continuous draw. An empty shape means the one that the parameters broadcast to.
TensorType type_of_draws(const OpScope& op, std::initializer_list<Operand> parameters, const Shape& shape);
// A parameter as float64, in its own shape. It is a ShapeError if that does not broadcast to the draws'.
Tensor draw_parameter(std::string_view name, const Operand& parameter, const TensorType& draws);

}  // namespace lamina::detail
