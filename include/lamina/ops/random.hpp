#pragma once

#include <cstdint>

#include "lamina/tensor.hpp"

// A key is a 0-d int64 tensor. The same key gives the same draws, on the key's device and under every transform.
namespace lamina::random {

Tensor key(std::int64_t seed, Device device = cpu);
// n independent keys, along a new first dim.
Tensor split(const Tensor& key, std::int64_t n = 2);
// A new key for each value of an integer or a 0-d integer tensor.
Tensor fold_in(const Tensor& key, const Operand& data);

Tensor uniform(const Tensor& key, const Shape& shape = {}, DType dtype = float64);  // In [0, 1).
Tensor normal(const Tensor& key, const Shape& shape = {}, DType dtype = float64);
// int64 in [low, high). Tensor bounds broadcast to the shape.
Tensor randint(const Tensor& key, const Operand& low, const Operand& high, const Shape& shape = {});
// Bools, true with probability p, in the shape of p or in a shape that p broadcasts to.
Tensor bernoulli(const Tensor& key, const Operand& p);
Tensor bernoulli(const Tensor& key, const Operand& p, const Shape& shape);
Tensor randperm(const Tensor& key, std::int64_t n);
// Classes drawn with probabilities softmax(logits, dim).
Tensor categorical(const Tensor& key, const Tensor& logits, Dim dim = -1);

// The parameters of these broadcast to the shape, which by default is their own. The draws have their floating dtype,
// and are differentiable by them.
Tensor exponential(const Tensor& key, const Operand& rate, const Shape& shape = {});
Tensor gamma(const Tensor& key, const Operand& concentration, const Shape& shape = {});  // With a rate of 1.
Tensor beta(const Tensor& key, const Operand& a, const Operand& b, const Shape& shape = {});
Tensor student_t(const Tensor& key, const Operand& df, const Shape& shape = {});
// The classes lie along the last dim, which the shape leaves out.
Tensor dirichlet(const Tensor& key, const Tensor& concentration, const Shape& shape = {});

// These broadcast alike, and give int64.
Tensor poisson(const Tensor& key, const Operand& rate, const Shape& shape = {});
Tensor binomial(const Tensor& key, const Operand& count, const Operand& p, const Shape& shape = {});

}  // namespace lamina::random
