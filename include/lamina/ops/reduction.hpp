#pragma once

#include <cstdint>
#include <optional>

#include "lamina/fields.hpp"
#include "lamina/tensor.hpp"

namespace lamina {

struct ValuesAndIndices {
  Tensor values, indices;
  LAMINA_FIELDS(values, indices)
};

// An empty list of dims, or no dim, means all of them.
Tensor sum(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor mean(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor all(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor any(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor amax(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor amin(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor logsumexp(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor prod(const Tensor& input, std::optional<Dim> dim = none, bool keepdim = false);
Tensor var(const Tensor& input, const Dims& dim = {}, double correction = 1, bool keepdim = false);
Tensor stddev(const Tensor& input, const Dims& dim = {}, double correction = 1, bool keepdim = false);
Tensor count_nonzero(const Tensor& input, const Dims& dim = {});

// The first of equal values, or the first NaN.
Tensor argmax(const Tensor& input, std::optional<Dim> dim = none, bool keepdim = false);
Tensor argmin(const Tensor& input, std::optional<Dim> dim = none, bool keepdim = false);

// The lower of the two middle values.
Tensor median(const Tensor& input);
ValuesAndIndices median(const Tensor& input, Dim dim, bool keepdim = false);

Tensor cumsum(const Tensor& input, Dim dim);
Tensor cumprod(const Tensor& input, Dim dim);
ValuesAndIndices cummax(const Tensor& input, Dim dim);
ValuesAndIndices cummin(const Tensor& input, Dim dim);
Tensor logcumsumexp(const Tensor& input, Dim dim);
Tensor softmax(const Tensor& input, Dim dim);
Tensor log_softmax(const Tensor& input, Dim dim);

// Sorting is stable, and NaN is the largest value.
ValuesAndIndices sort(const Tensor& input, Dim dim = -1, bool descending = false);
Tensor argsort(const Tensor& input, Dim dim = -1, bool descending = false);
ValuesAndIndices topk(const Tensor& input, std::int64_t k, Dim dim = -1, bool largest = true);
Tensor searchsorted(const Tensor& sorted_sequence, const Tensor& input, bool right = false);

}  // namespace lamina
