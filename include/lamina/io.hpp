#pragma once

#include <iosfwd>
#include <string>

#include "lamina/tensor.hpp"

namespace lamina {

// The values as NumPy prints them, with the middle of a long tensor left out.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

// NumPy's .npy files. A path is a string or a std::filesystem::path. A file that cannot be used is a ValueError.
Tensor load_npy(const std::string& path);
void save_npy(const std::string& path, const Tensor& tensor);

}  // namespace lamina
