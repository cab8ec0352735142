#pragma once

#include <vector>

#include "lamina/errors.hpp"
#include "src/primitives/elementwise.hpp"

// The error of a Check, which is the same on every device, eagerly and in compiled code.
namespace lamina::detail {

struct TypedCheck {
  Check op;
  Shape shape;
  std::vector<DType> dtypes{};  // Of its values.
};

// What a check stores when it fails.
struct FailedCheck {
  TypedCheck check;
  std::int64_t element = 0;            // In row-major order.
  std::vector<std::uint64_t> words{};  // Each starts with the bytes of a value at that element.
};

[[noreturn]] void raise(const FailedCheck& failure);

void set_example(Error& error, IntList example);

}  // namespace lamina::detail
