#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "lamina/tensor.hpp"

namespace lamina::nn {

Tensor relu(const Tensor& input);
Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);
Tensor elu(const Tensor& input, double alpha = 1);
Tensor silu(const Tensor& input);
Tensor gelu(const Tensor& input, std::string_view approximate = "none");  // Or "tanh".
Tensor softplus(const Tensor& input, double beta = 1, double threshold = 20);

Tensor linear(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias = none);
Tensor embedding(const Tensor& input, const Tensor& weight);
Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const std::optional<Tensor>& weight = none,
                  const std::optional<Tensor>& bias = none, double eps = 1e-5);

// The batch dim is optional. In two dimensions a size is {height, width}, or one number for both.
Tensor conv1d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias = none,
              std::int64_t stride = 1, std::int64_t padding = 0, std::int64_t dilation = 1, std::int64_t groups = 1);
Tensor conv2d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias = none,
              const IntList& stride = 1, const IntList& padding = 0, const IntList& dilation = 1,
              std::int64_t groups = 1);
// With no stride, the windows lie side by side.
Tensor max_pool2d(const Tensor& input, const IntList& kernel_size, const IntList& stride = {},
                  const IntList& padding = 0, const IntList& dilation = 1, bool ceil_mode = false);
Tensor avg_pool2d(const Tensor& input, const IntList& kernel_size, const IntList& stride = {},
                  const IntList& padding = 0, bool ceil_mode = false, bool count_include_pad = true);

// reduction is "mean", "sum" or "none". The target of cross_entropy holds classes or probabilities.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const std::optional<Tensor>& weight = none,
                     std::int64_t ignore_index = -100, std::string_view reduction = "mean", double label_smoothing = 0);
Tensor mse_loss(const Tensor& input, const Tensor& target, std::string_view reduction = "mean");

}  // namespace lamina::nn
