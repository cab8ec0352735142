#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lamina/detail/tensor_impl.hpp"

namespace lamina::detail {

struct StoredTensor {
  std::string name;
  TensorType type;
  std::uint64_t begin, end;  // In the data that follows the header.
};

// In the order of their data, which they fill with no gap and no overlap. The path is for messages.
std::vector<StoredTensor> parse_safetensors_header(const std::string& header, const std::string& path);
std::string format_safetensors_header(const std::vector<StoredTensor>& tensors);

// In quotes, and cut short if it is long.
std::string quoted_name(const std::string& name);

}  // namespace lamina::detail
