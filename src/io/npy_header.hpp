#pragma once

#include <string>
#include <string_view>

#include "lamina/shape.hpp"

// The Python dictionary that describes the array in a .npy file:
//   {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }
namespace lamina::detail {

struct NpyHeader {
  Shape shape;
  DType dtype = float64;
  bool is_column_major = false;
  bool needs_byte_swap = false;
};

// Throws a ValueError that names `path` unless the dictionary describes a tensor that can exist.
NpyHeader parse_npy_header(std::string_view dictionary, std::string_view path);

// The dictionary of a row-major array in this machine's byte order.
std::string format_npy_header(const Shape& shape, DType dtype);

}  // namespace lamina::detail
