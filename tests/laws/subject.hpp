#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/calls/call.hpp"
#include "tests/calls/transformed.hpp"
#include "tests/laws/table.hpp"

// Everything here makes RapidCheck choices, so it must run inside a property.
namespace lamina::testing {

// A function that a law is tried on: a call of an op, under any transforms.
struct Subject {
  std::string op;
  std::string description;
  Function f;
  std::function<Tensors(Rng&)> draw;  // Another example of the arguments.
  Tensors arguments;                  // One example.
  Tensors results;                    // These have the right dtypes and shapes, but any values.
  Positions traceable;                // The arguments that can be batched or recorded.
  bool is_symmetric = false;          // See takes_symmetric_matrix.
  bool is_complex = false;            // Then f takes and gives real and imaginary parts.
};

enum class Transform : std::uint8_t { None, Jvp, Vjp, Vmap };

Subject subject_of(const Row& row, Data data, Rng& rng);
// A call with fixed arguments. If the op refuses them, it has no results.
Subject subject_of(const Call& call);
Subject under(Transform transform, const Subject& subject, Rng& rng);

// jvp or vjp, in the arguments at `wrt` of an f that takes `arity` of them; the others are captured.
// (x..., tangents or cotangents...) -> (y..., derivatives...)
Function derivative(Transform mode, const Function& f, std::size_t arity, const Positions& wrt);

struct Batching {
  InDims in_dims;
  std::int64_t out_dim;
  std::size_t size;
};

// Batches some of the arguments, each at any dim.
Batching choose_batching(const Subject& subject, std::size_t size);
// The arguments of vmap: the first `size` of at least one example.
Tensors batch_of(const std::vector<Tensors>& examples, const Batching& batching);
Subject under_vmap(const Subject& subject, const Batching& batching, Rng& rng);

Positions floating_positions(const Tensors& tensors);
// A subset, which is empty only if the whole is.
Positions choose_some(const Positions& positions);
// The same values in a permuted, flipped or sliced view.
Tensors choose_strides(const Tensors& tensors);

}  // namespace lamina::testing
