#pragma once

#include <concepts>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include "lamina/index.hpp"
#include "lamina/tensor.hpp"

namespace lamina {
namespace detail {

template <class Range>
concept IndexRange = std::convertible_to<RangeValue<Range>, Index>;

}  // namespace detail

// input(indices...), for a list that is built at run time.
Tensor index(const Tensor& input, const std::vector<Index>& indices);
template <detail::IndexRange Range>
Tensor index(const Tensor& input, const Range& indices) {
  return index(input, std::vector<Index>(std::begin(indices), std::end(indices)));
}

// A copy of input with input(indices...) set to values, or increased by them. Of repeated indices the last wins.
Tensor index_put(const Tensor& input, const std::vector<Index>& indices, const Operand& values,
                 bool accumulate = false);
template <detail::IndexRange Range>
Tensor index_put(const Tensor& input, const Range& indices, const Operand& values, bool accumulate = false) {
  return index_put(input, std::vector<Index>(std::begin(indices), std::end(indices)), values, accumulate);
}

// What take does with an index that is negative or past the end.
enum class OutOfRange : std::uint8_t { Error, Clamp, Fill };

struct TakeOptions {
  OutOfRange out_of_range = OutOfRange::Error;
  Scalar fill_value = 0;
};

// index_select for an index of any shape, whose dims take the place of `dim`.
Tensor take(const Tensor& input, Dim dim, const Tensor& index, const TakeOptions& options = {});

Tensor index_select(const Tensor& input, Dim dim, const Tensor& index);
Tensor index_add(const Tensor& input, Dim dim, const Tensor& index, const Tensor& source);
Tensor index_fill(const Tensor& input, Dim dim, const Tensor& index, const Operand& value);
Tensor gather(const Tensor& input, Dim dim, const Tensor& index);
Tensor scatter(const Tensor& input, Dim dim, const Tensor& index, const Operand& src);
Tensor scatter_add(const Tensor& input, Dim dim, const Tensor& index, const Tensor& src);
// The reduction is "sum", "prod", "mean", "amax" or "amin". An element that no index names stays as it is.
Tensor scatter_reduce(const Tensor& input, Dim dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                      bool include_self = true);
Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<Dim> dim = none);
Tensor slice_scatter(const Tensor& input, const Tensor& src, Dim dim = 0, std::optional<std::int64_t> start = none,
                     std::optional<std::int64_t> end = none, std::int64_t step = 1);
Tensor select_scatter(const Tensor& input, const Tensor& src, Dim dim, std::int64_t index);

Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value);
Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source);
// The first `size` rows of nonzero(input), padded with fill_value.
Tensor nonzero_static(const Tensor& input, std::int64_t size, std::int64_t fill_value = -1);

// The shapes of these results depend on values, which therefore cannot be batched or recorded.
Tensor masked_select(const Tensor& input, const Tensor& mask);
Tensor nonzero(const Tensor& input);
Tensor one_hot(const Tensor& input, std::int64_t num_classes = -1);  // Only with num_classes -1.

}  // namespace lamina
