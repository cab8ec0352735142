#pragma once

#include "src/ops/validation.hpp"

namespace lamina::detail {

// The user's condition as a 0-d bool.
inline Tensor checked_condition(const char* transform, std::string_view noun, const Tensor& condition) {
  const ErrorContext context(transform);
  require_usable(condition);
  require_bool(noun, condition);
  if (condition.numel() != 1)
    fail<ShapeError>("{} must have one element, got shape {}; reduce it with lm::all or lm::any, or use lm::where",
                     noun, condition.shape());
  return reshape_to(condition, {});
}

}  // namespace lamina::detail
