#pragma once

#include <optional>

#include "tests/calls/call.hpp"
#include "tests/calls/transformed.hpp"

// Data for the other examples in a batch. Only the call's tensors at `positions` change.
namespace lamina::testing {

// Other values that the op accepts. Each `variant`, from 1, gives different ones.
Tensors varied(const Call& call, const Positions& positions, int variant);

// For a call that is refused for its values: values that the op accepts, if simple ones do.
std::optional<Tensors> repaired(const Call& call, const Positions& positions);

}  // namespace lamina::testing
