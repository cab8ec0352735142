#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "lamina/tensor.hpp"

namespace lamina {

// These leave out every NaN.
Tensor nansum(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor nanmean(const Tensor& input, const Dims& dim = {}, bool keepdim = false);

// q is in [0, 1]; a vector of them gives the result a new first dim. Between two elements, the interpolation is
// "linear", "lower", "higher", "nearest" or "midpoint".
Tensor quantile(const Tensor& input, const Operand& q, std::optional<Dim> dim = none, bool keepdim = false,
                std::string_view interpolation = "linear");

// Rows are variables, and columns are observations. fweights count repeats, and aweights give importance.
Tensor cov(const Tensor& input, double correction = 1, const std::optional<Tensor>& fweights = none,
           const std::optional<Tensor>& aweights = none);
Tensor corrcoef(const Tensor& input);

// How often each of 0 to length - 1 occurs in a vector, or the sum of the weights where it does.
Tensor bincount(const Tensor& input, std::int64_t length, const std::optional<Tensor>& weights = none);

}  // namespace lamina
