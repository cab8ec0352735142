#include "src/io/printing_numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <limits>

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/dispatch/complex.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t max_decimals = 8;

// As in NumPy, fixed notation ends where a narrow float runs out of decimal digits, and otherwise at `limit`.
template <std::floating_point T>
double fixed_notation_limit(double limit) {
  return is_narrow_float(dtype_of<T>) ? std::pow(10.0, std::numeric_limits<T>::digits10) : limit;
}

// "-1.5e+07" is {"-1", "5", "+07"}.
struct Digits {
  std::string whole, decimals, exponent;
};

// With no precision, the fewest digits that read back as the value.
template <std::floating_point T, std::same_as<int>... Precision>
Digits digits_of(T value, std::chars_format notation, Precision... precision) {
  std::array<char, 64> buffer{};  // Fixed notation is used only between 1e-4 and 1e16.
  char* end = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, notation, precision...).ptr;
  char* exponent = std::find(buffer.data(), end, 'e');
  char* point = std::find(buffer.data(), exponent, '.');
  return {{buffer.data(), point}, {std::min(point + 1, exponent), exponent}, {std::min(exponent + 1, end), end}};
}

// The shortest digits, rounded to max_decimals if there are more.
template <std::floating_point T>
Digits rounded_digits(T value, std::chars_format notation) {
  Digits digits = digits_of(value, notation);
  if (digits.decimals.size() > max_decimals) digits = digits_of(value, notation, static_cast<int>(max_decimals));
  digits.decimals.erase(digits.decimals.find_last_not_of('0') + 1);
  return digits;
}

std::string print_non_finite(double value) {
  if (std::isnan(value)) return "nan";
  return value < 0 ? "-inf" : "inf";
}

template <std::floating_point T>
std::string print_float(T value) {
  if (!std::isfinite(value)) return print_non_finite(value);
  const double size = std::abs(value);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < fixed_notation_limit<T>(1e16));
  const auto [whole, decimals, exponent] =
      digits_of(value, is_fixed ? std::chars_format::fixed : std::chars_format::scientific);
  if (is_fixed) return whole + "." + (decimals.empty() ? "0" : decimals);
  return whole + (decimals.empty() ? "" : ".") + decimals + "e" + exponent;
}

// Scientific if the finite, non-zero values are large, small or far apart.
template <std::floating_point T>
std::chars_format notation_for(const std::vector<T>& values) {
  T largest = 0;
  T smallest = std::numeric_limits<T>::infinity();
  for (const T value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    largest = std::max(largest, std::abs(value));
    smallest = std::min(smallest, std::abs(value));
  }
  const bool is_scientific =
      largest >= fixed_notation_limit<T>(1e8) || smallest < static_cast<T>(1e-4) || largest / smallest > 1000;
  return is_scientific ? std::chars_format::scientific : std::chars_format::fixed;
}

// Everything from the point onwards has one width, so that aligning the words to the right aligns their points.
template <std::floating_point T>
std::vector<std::string> print_floats(const std::vector<T>& values) {
  const std::chars_format notation = notation_for(values);
  std::size_t decimals = 0;
  std::size_t exponent = 0;
  for (const T value : values) {
    if (!std::isfinite(value)) continue;
    const Digits digits = rounded_digits(value, notation);
    decimals = std::max(decimals, digits.decimals.size());
    exponent = std::max(exponent, digits.exponent.size());
  }

  std::vector<std::string> words;
  for (const T value : values) {
    if (!std::isfinite(value)) {
      words.push_back(print_non_finite(value));
    } else if (notation == std::chars_format::fixed) {
      const Digits digits = rounded_digits(value, notation);
      words.push_back(text("{}.{:<{}}", digits.whole, digits.decimals, decimals));
    } else {
      Digits digits = digits_of(value, notation, static_cast<int>(decimals));
      digits.exponent.insert(1, exponent - std::min(exponent, digits.exponent.size()), '0');
      words.push_back(text("{}.{}e{}", digits.whole, digits.decimals, digits.exponent));
    }
  }
  return words;
}

// It has a sign, and the j comes before any padding.
std::string as_imaginary(std::string word) {
  word.insert(word.find_last_not_of(' ') + 1, 1, 'j');
  return word[0] == '-' ? word : '+' + word;
}

std::vector<std::string> print_elements(const Tensor& values) {
  if (is_complex(values.dtype())) {
    const auto [re, im] = split_complex(values);
    std::vector<std::string> words = print_elements(re);
    std::vector<std::string> others = print_elements(im);
    std::ranges::transform(others, others.begin(), as_imaginary);
    const std::size_t width = std::ranges::max_element(others, {}, &std::string::size)->size();
    for (std::size_t i = 0; i < words.size(); ++i) words[i] += text("{:>{}}", others[i], width);
    return words;
  }
  if (is_floating(values.dtype()))
    return with_floating_type(values.dtype(), [&]<class T>() { return print_floats(values.to_vector<T>()); });
  std::vector<std::string> words;
  for (const std::int64_t value : values.to_vector<std::int64_t>()) {
    if (values.dtype() == boolean) words.emplace_back(value != 0 ? " True" : "False");
    else words.push_back(std::to_string(value));
  }
  return words;
}

}  // namespace

std::string print_scalar(const Tensor& scalar) {
  if (is_complex(scalar.dtype())) {
    const auto part = [](const Tensor& x) {
      const std::string word = print_scalar(x);
      return word.ends_with(".0") ? word.substr(0, word.size() - 2) : word;
    };
    const auto [re, im] = split_complex(scalar);
    return part(re) == "0" ? part(im) + 'j' : text("({}{})", part(re), as_imaginary(part(im)));
  }
  if (scalar.dtype() == boolean) return scalar.item<bool>() ? "True" : "False";
  if (is_integer(scalar.dtype())) return std::to_string(scalar.item<std::int64_t>());
  return with_floating_type(scalar.dtype(), [&]<class T>() { return print_float(scalar.item<T>()); });
}

std::vector<std::string> print_aligned(const Tensor& values) {
  std::vector<std::string> words = print_elements(values);
  const std::size_t width = std::ranges::max_element(words, {}, &std::string::size)->size();
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

}  // namespace lamina::detail
