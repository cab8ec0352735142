#include "src/primitives/failed_check.hpp"

#include <cstring>

#include "lamina/errors.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail {

std::string element_text(const void* element, DType dtype) {
  return with_element_type(dtype, [&]<class T>() {
    T value;
    std::memcpy(&value, element, sizeof value);
    return text("{}", value);
  });
}

void raise(const Check& op, const std::vector<std::string>& values) {
  // Only as many {} as there are values are special, so a message without values may hold anything.
  std::string message = op.message;
  std::size_t position = 0;
  for (std::size_t k = 0; k < values.size() && (position = message.find("{}", position)) != std::string::npos; ++k)
    message.replace(position, 2, values[k]);
  switch (op.kind) {
    case ErrorKind::Shape: throw ShapeError(message);
    case ErrorKind::Index: throw IndexError(message);
    case ErrorKind::Linalg: throw LinalgError(message);
    case ErrorKind::Transform: throw TransformError(message);
    case ErrorKind::Value: break;
  }
  throw ValueError(message);
}

}  // namespace lamina::detail
