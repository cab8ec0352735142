#pragma once

#include <string_view>

#include "lamina/detail/flat_transforms.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/core/nesting.hpp"
#include "src/dispatch/trace_context.hpp"
#include "src/primitives/signature.hpp"

// Checks of what the user gives to a transform, and of what the user's function gives back.
namespace lamina::detail {

// Each tensor is defined and has not escaped its layer.
void require_usable(const char* transform, const TensorList& tensors);

// The same, and at least one is floating, unless there are none at all.
void require_differentiable(const char* transform, const TensorList& tensors);

// Each tensor has the shape, dtype and device of its counterpart. The two nouns go into the message.
void require_like(const char* transform, std::string_view noun, const TensorList& tensors, std::string_view other_noun,
                  const TypeList& others);

void require_chunk_size(const char* transform, const std::optional<std::int64_t>& chunk_size);

// The scope of a call of the user's function: it is one level of nesting, and its errors name its own ops.
class UserCall {
 public:
  explicit UserCall(const char* transform) : transform_(transform) {}

 private:
  ErrorContext transform_;  // Names the error if the level is one too many.
  NestingLevel level_;
  ErrorContext own_ops_{nullptr};
  ScopedValue<WatchedOp*> in_no_op_{tracing.watched_op, nullptr};
};

// Calls the user's function, and checks its results.
FlatResult call_user(const char* transform, FlatFunction f, const TensorList& arguments);
TensorList call_user(const char* transform, ListFunctionRef f, const TensorList& arguments);

}  // namespace lamina::detail
