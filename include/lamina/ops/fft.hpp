#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "lamina/tensor.hpp"

// Discrete Fourier transforms: y[k] is the sum of x[j] exp(-2 pi i j k / n), and the inverse has the other sign.
// `n` or `s` is the length of the signal, to which the input is cut or padded with zeros. `norm` names the direction
// that is divided by n: backward, forward, or ortho for the square root of n in both.
namespace lamina::fft {

// rfft takes a real signal and gives entries 0 to n / 2. irfft undoes it; by default its n is 2 (size - 1).
Tensor fft(const Tensor& input, std::optional<std::int64_t> n = none, Dim dim = -1, std::string_view norm = "backward");
Tensor ifft(const Tensor& input, std::optional<std::int64_t> n = none, Dim dim = -1,
            std::string_view norm = "backward");
Tensor rfft(const Tensor& input, std::optional<std::int64_t> n = none, Dim dim = -1,
            std::string_view norm = "backward");
Tensor irfft(const Tensor& input, std::optional<std::int64_t> n = none, Dim dim = -1,
             std::string_view norm = "backward");

// The real transforms halve the last dim that is listed.
Tensor fft2(const Tensor& input, const IntList& s = {}, const Dims& dim = {-2, -1}, std::string_view norm = "backward");
Tensor ifft2(const Tensor& input, const IntList& s = {}, const Dims& dim = {-2, -1},
             std::string_view norm = "backward");
Tensor rfft2(const Tensor& input, const IntList& s = {}, const Dims& dim = {-2, -1},
             std::string_view norm = "backward");
Tensor irfft2(const Tensor& input, const IntList& s = {}, const Dims& dim = {-2, -1},
              std::string_view norm = "backward");

// With no dims, as many last ones as s has lengths, or else all.
Tensor fftn(const Tensor& input, const IntList& s = {}, const Dims& dim = {}, std::string_view norm = "backward");
Tensor ifftn(const Tensor& input, const IntList& s = {}, const Dims& dim = {}, std::string_view norm = "backward");
Tensor rfftn(const Tensor& input, const IntList& s = {}, const Dims& dim = {}, std::string_view norm = "backward");
Tensor irfftn(const Tensor& input, const IntList& s = {}, const Dims& dim = {}, std::string_view norm = "backward");

// Moves frequency 0 to the middle, and back. With no dims, along all.
Tensor fftshift(const Tensor& input, const Dims& dim = {});
Tensor ifftshift(const Tensor& input, const Dims& dim = {});

}  // namespace lamina::fft
