// The printed forms of dtypes, devices, shapes and tensor types.
#include <ostream>

#include "src/core/fail.hpp"

namespace lamina {

std::string to_string(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::Int32: return "int32";
    case DType::Int64: return "int64";
    case DType::Float32: return "float32";
    case DType::Float64: return "float64";
  }
  return detail::text("dtype {}", static_cast<int>(dtype));
}

std::string to_string(Device device) {
  return device.kind == Device::Kind::Cpu ? "cpu" : detail::text("cuda:{}", device.index);
}

std::string to_string(const IntList& list) {
  std::string out = "[";
  for (const std::int64_t value : list) out += (out.size() > 1 ? ", " : "") + std::to_string(value);
  return out + "]";
}

std::string detail::to_string(const TensorType& type) {
  const std::string out = text("{}{}", type.dtype, type.shape);
  return type.device == cpu ? out : text("{} on {}", out, type.device);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }
std::ostream& operator<<(std::ostream& out, const IntList& list) { return out << to_string(list); }

}  // namespace lamina
