#include "src/primitives/failed_check.hpp"

#include <algorithm>

#include "src/core/bits.hpp"
#include "src/core/fail.hpp"
#include "src/core/shapes.hpp"

namespace lamina::detail {

struct ErrorAccess {
  static auto& example(auto& error) { return error.example_; }
};

namespace {

// Only as many {} as there are values are special, so a message without values may hold anything.
std::string message_for(const FailedCheck& failure) {
  std::string message = failure.check.op.message;
  std::size_t position = 0;
  const std::vector<DType>& dtypes = failure.check.dtypes;
  for (std::size_t i = 0; i + (failure.check.op.chunk_radices.empty() ? 0 : 1) < dtypes.size(); ++i) {
    position = message.find("{}", position);
    if (position != std::string::npos) message.replace(position, 2, number_text(failure.words[i], dtypes[i]));
  }
  return message;
}

IntList example_in(const FailedCheck& failure) {
  const auto& [op, shape, dtypes] = failure.check;
  const Strides strides = row_major_strides(shape);
  std::int64_t firsts = op.chunk_radices.empty() ? 0 : static_cast<std::int64_t>(failure.words[dtypes.size() - 1]);
  IntList example;
  for (std::size_t level = 0; level < op.example_axes.size(); ++level) {
    const std::int64_t radix = level < op.chunk_radices.size() ? op.chunk_radices[level] : 1;
    const std::size_t axis = shape.size() - op.example_axes[level];
    example.push_back(firsts % radix + (axis < shape.size() ? failure.element / strides[axis] % shape[axis] : 0));
    firsts /= radix;
  }
  std::ranges::reverse(example);
  return example;
}

template <std::derived_from<Error> E>
E error_for(const FailedCheck& failure) {
  E error(message_for(failure));
  set_example(error, example_in(failure));
  return error;
}

}  // namespace

void raise(const FailedCheck& failure) {
  switch (failure.check.op.kind) {
    case ErrorKind::Shape: announce_and_throw(error_for<ShapeError>(failure));
    case ErrorKind::Index: announce_and_throw(error_for<IndexError>(failure));
    case ErrorKind::Linalg: announce_and_throw(error_for<LinalgError>(failure));
    case ErrorKind::Transform: announce_and_throw(error_for<TransformError>(failure));
    case ErrorKind::Value: break;
  }
  announce_and_throw(error_for<ValueError>(failure));
}

void set_example(Error& error, IntList example) {
  ErrorAccess::example(error) = std::make_shared<const IntList>(std::move(example));
}

}  // namespace lamina::detail
