#pragma once

#include "lamina/detail/flat_transforms.hpp"
#include "src/dispatch/closure.hpp"

namespace lamina::detail {

struct JacobianCall {
  const char* transform;
  const TensorList& x;
  JacobianOptions options;
  const Ranks* ranks;
};

// How many floating elements the tensors have.
std::int64_t basis_size(const TensorList& space);

// Whether a function of x can only be recorded, and reads no value of it.
bool is_compiled_at(const TensorList& x);

// The user's function, called once, as a graph that is to be differentiated.
struct RecordedFunction {
  RecordedFunction(const JacobianCall& call, FlatFunction f);
  FlatResult operator()(const TensorList& x) const;

  Closure closure;
  std::size_t values = 0;  // Its first outputs. The others are the aux.
};

// `graph` is all that f runs, or null.
FlatJacobian by_forward_mode(const JacobianCall& call, FlatFunction f, const Graph* graph);
FlatJacobian by_forward_mode(const JacobianCall& call, const Linearized& linear);
FlatJacobian by_reverse_mode(const JacobianCall& call, const Linearized& linear);

}  // namespace lamina::detail
