#include "transforms/solvers/lifted_function.hpp"

#include "src/dispatch/bind.hpp"
#include "transforms/control/record_body.hpp"

namespace lamina::detail {

LiftedFunction::LiftedFunction(const char* transform, const TypeList& arguments, ListFunctionRef f, Recording recording)
    : f_(f) {
  if (recording == Recording::Always || tracing.innermost_layer != nullptr)
    closure_ = record_body(transform, arguments, f);
}

Tensor LiftedFunction::operator()(const TensorList& arguments, const TensorList& captures) const {
  return (closure_.graph ? run(*closure_.graph, chain(arguments, captures)) : f_(arguments))[0];
}

}  // namespace lamina::detail
