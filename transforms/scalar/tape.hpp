#pragma once

#include <memory>

#include "transforms/scalar/scalar_value.hpp"

namespace lamina::detail {

// The record of any layer but that of `branches`. It closes the instructions that a tensor needs into one TapeValue, or
// binds each of them as a primitive where a layer or the compiler should see them.
std::unique_ptr<ScalarRecord> make_tape(const Layer& layer);

}  // namespace lamina::detail
