#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include "lamina/tensor.hpp"

// A second reader of .npy files, which shares nothing with lamina's.
namespace lamina::testing {

struct NpyArray {
  DType dtype = float64;
  Shape shape;
  std::string bytes;  // Row-major, in this machine's byte order.

  bool operator==(const NpyArray&) const = default;
};

inline NpyArray as_npy_array(const Tensor& tensor) {
  const Tensor x = tensor.contiguous();
  const auto of = [&]<class T>(const T* elements) {
    const auto* first = reinterpret_cast<const char*>(elements);
    return NpyArray{x.dtype(), x.shape(), {first, first + x.numel() * sizeof(T)}};
  };
  if (x.dtype() == boolean) return of(x.data<bool>());
  if (x.dtype() == int32) return of(x.data<std::int32_t>());
  if (x.dtype() == int64) return of(x.data<std::int64_t>());
  return x.dtype() == float32 ? of(x.data<float>()) : of(x.data<double>());
}

// In these patterns a space stands for any run of blanks.
inline std::regex spaced(const std::string& pattern) {
  return std::regex(std::regex_replace(pattern, std::regex(" "), R"([ \t\r\n]*)"));
}

// Row-major elements, from `data` in either order.
inline std::string in_row_major_order(const std::string& data, const Shape& shape, std::size_t width, bool is_fortran) {
  if (!is_fortran) return data;
  std::string ordered;
  for (std::size_t position = 0; position < data.size() / width; ++position) {
    std::size_t stored = 0;
    for (std::size_t axis = shape.size(), rest = position; axis-- > 0; rest /= shape[axis])
      stored = stored * shape[axis] + rest % shape[axis];
    ordered += data.substr(stored * width, width);
  }
  return ordered;
}

// Nothing, if the file is damaged or no tensor can hold it.
inline std::optional<NpyArray> naive_load_npy(const std::string& file) {
  static const std::string descr = R"((?:'descr'|"descr") : ('[<>|=]?\w+'|"[<>|=]?\w+"))";
  static const std::string order = R"((?:'fortran_order'|"fortran_order") : (True|False))";
  static const std::string shape = R"((?:'shape'|"shape") : \( ((?:\d+ (?:L )?, )*(?:\d+ (?:L )?)?)\))";
  static const std::string item = "(?:" + descr + "|" + order + "|" + shape + ")";
  static const std::regex dictionary = spaced(R"( \{ )" + item + " , " + item + " , " + item + R"( (?:, )?\} )");
  static const std::vector<std::regex> keys{spaced(descr), spaced(order), spaced(shape)};
  static const std::regex digits(R"(\d+)");
  static const std::map<std::string, DType> dtypes{
      {"b1", boolean}, {"i4", int32}, {"i8", int64}, {"f4", float32}, {"f8", float64}};

  if (file.size() < 12 || !file.starts_with("\x93NUMPY") || file[6] < 1 || file[6] > 3 || file[7] != 0) return {};
  const std::size_t start = file[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;) length = 256 * length + static_cast<unsigned char>(file[i]);
  const std::string header = file.substr(start, length);
  if (header.size() < length || !std::regex_match(header, dictionary)) return {};
  std::vector<std::string> values;
  for (const std::regex& key : keys) {
    std::smatch match;
    if (!std::regex_search(header, match, key)) return {};
    values.push_back(match[1]);
  }

  const std::string code =
      values[0].substr(1, values[0].size() - 2).substr(values[0].find_first_of("<>|=") == 1 ? 1 : 0);
  if (!dtypes.contains(code)) return {};
  NpyArray array{dtypes.at(code), {}, {}};
  double count = 1;
  double count_without_zeros = 1;
  for (std::sregex_iterator size(values[2].begin(), values[2].end(), digits), end; size != end; ++size) {
    const double extent = std::strtod(size->str().c_str(), nullptr);
    count *= extent;
    count_without_zeros *= std::max(extent, 1.0);
    if (count_without_zeros > 0x1p48 || array.shape.size() == 64) return {};
    array.shape.push_back(static_cast<std::int64_t>(extent));
  }

  const std::size_t width = code[1] - '0';
  const std::size_t size = static_cast<std::size_t>(count) * width;
  const std::string data = file.substr(start + length, size);
  if (data.size() < size) return {};
  array.bytes = in_row_major_order(data, array.shape, width, values[1] == "True");
  if (array.dtype == boolean)
    for (char& byte : array.bytes) byte = byte == 0 ? '\0' : '\1';
  if (values[0][1] == (std::endian::native == std::endian::little ? '>' : '<'))
    for (std::size_t i = 0; i < size; i += width) std::reverse(&array.bytes[i], &array.bytes[i + width]);
  return array;
}

}  // namespace lamina::testing
