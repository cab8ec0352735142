#include "src/primitives/failed_check.hpp"

#include <range/v3/view/zip.hpp>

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
  for (const auto [word, dtype] : ranges::views::zip(failure.words, failure.check.dtypes)) {
    position = message.find("{}", position);
    if (position != std::string::npos) message.replace(position, 2, number_text(word, dtype));
  }
  return message;
}

template <std::derived_from<Error> E>
E error_for(const FailedCheck& failure) {
  const Strides strides = row_major_strides(failure.check.shape);
  IntList example;
  for (const auto [extent, stride] : ranges::views::zip(failure.check.shape, strides))
    example.push_back(failure.element / stride % extent);
  example.resize(failure.check.op.batch_dims);
  E error(message_for(failure));
  ErrorAccess::example(error) = std::make_shared<const IntList>(std::move(example));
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

IntList example_of(const Error& error) {
  return ErrorAccess::example(error) ? *ErrorAccess::example(error) : IntList();
}

}  // namespace lamina::detail
