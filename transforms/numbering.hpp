#pragma once

#include <optional>

#include "src/dispatch/executor.hpp"
#include "src/dispatch/trace_context.hpp"

namespace lamina::detail {

// The examples of a user's vmap have numbers, which a failed check reports.
struct Numbering {
  std::optional<Tensor> first{};  // A 0-d int64, if these examples are a chunk of `count`.
  std::int64_t count = 0;
};

// For a batching rule that runs a body under another layer. Any chunk has been added to that body's checks.
inline const Numbering* numbering_of_bodies() {
  static const auto* const whole = new Numbering();
  return tracing.numbering != nullptr ? whole : nullptr;
}

// Hands `step` the primitive with the chunk's first example added to each of its checks; see control/effects.cpp.
TensorList bind_in_chunk(const Primitive& primitive, const Inputs& inputs, const Numbering& chunk, Executor::Step step);

}  // namespace lamina::detail
