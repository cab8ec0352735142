#pragma once

#include <string_view>

#include "lamina/detail/flat_transforms.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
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

// Calls the user's function, so that its errors name its own ops, and checks its results.
FlatResult call_user(const char* transform, FlatFunction f, const TensorList& arguments);
TensorList call_user(const char* transform, ListFunctionRef f, const TensorList& arguments);

}  // namespace lamina::detail
