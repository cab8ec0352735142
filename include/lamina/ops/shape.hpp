#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "lamina/tensor.hpp"

namespace lamina {

Tensor reshape(const Tensor& input, const Shape& shape);  // One size may be -1.
Tensor flatten(const Tensor& input, Dim start_dim = 0, Dim end_dim = -1);
Tensor squeeze(const Tensor& input, const Dims& dim = {});  // A listed dim whose size is not 1 stays.
Tensor unsqueeze(const Tensor& input, Dim dim);
Tensor permute(const Tensor& input, const Dims& dims);
Tensor transpose(const Tensor& input, Dim dim0, Dim dim1);
Tensor movedim(const Tensor& input, const Dims& source, const Dims& destination);
Tensor expand(const Tensor& input, const Shape& size);  // -1 keeps a size.
Tensor broadcast_to(const Tensor& input, const Shape& size);

Tensor narrow(const Tensor& input, Dim dim, std::int64_t start, std::int64_t length);
Tensor select(const Tensor& input, Dim dim, std::int64_t index);
Tensor flip(const Tensor& input, const Dims& dims);
Tensor roll(const Tensor& input, const IntList& shifts, const Dims& dims = {});
Tensor tile(const Tensor& input, const IntList& dims);
Tensor repeat_interleave(const Tensor& input, std::int64_t repeats, std::optional<Dim> dim = none);
// `pad` holds before and after counts, last dim first. A negative count crops.
Tensor pad(const Tensor& input, const IntList& pad, Scalar value = 0);

Tensor cat(const std::vector<Tensor>& tensors, Dim dim = 0);
Tensor stack(const std::vector<Tensor>& tensors, Dim dim = 0);
std::vector<Tensor> split(const Tensor& input, std::int64_t split_size, Dim dim = 0);
std::vector<Tensor> split(const Tensor& input, const IntList& sections, Dim dim = 0);
std::vector<Tensor> split(const Tensor& input, std::initializer_list<Dim> sections, Dim dim = 0);
template <detail::Integer T>  // Without this, Clang takes {4} for a split_size.
std::vector<Tensor> split(const Tensor& input, std::initializer_list<T> sections, Dim dim = 0) {
  return split(input, IntList(std::vector<T>(sections)), dim);
}
std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, Dim dim = 0);
std::vector<Tensor> unbind(const Tensor& input, Dim dim = 0);
std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors, std::string_view indexing = "ij");

Tensor diag(const Tensor& input, std::int64_t diagonal = 0);
Tensor diag_embed(const Tensor& input, std::int64_t offset = 0, Dim dim1 = -2, Dim dim2 = -1);
Tensor diagonal(const Tensor& input, std::int64_t offset = 0, Dim dim1 = 0, Dim dim2 = 1);
Tensor tril(const Tensor& input, std::int64_t diagonal = 0);
Tensor triu(const Tensor& input, std::int64_t diagonal = 0);
Tensor trace(const Tensor& input);
Tensor diff(const Tensor& input, std::int64_t n = 1, Dim dim = -1, const std::optional<Tensor>& prepend = none,
            const std::optional<Tensor>& append = none);

}  // namespace lamina
