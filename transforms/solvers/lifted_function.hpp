#pragma once

#include "lamina/detail/list_function.hpp"
#include "src/dispatch/closure.hpp"

namespace lamina::detail {

// Closure conversion: a function with one result, whose captured tracers have become operands. So a custom rule can
// differentiate by them.
class LiftedFunction {
 public:
  // Outside every transform there are no tracers. Then f may be called as it is, and may read its arguments.
  enum class Recording : bool { UnderTransforms, Always };

  // f must outlive this.
  LiftedFunction(const char* transform, const TypeList& arguments, ListFunctionRef f,
                 Recording recording = Recording::UnderTransforms);

  const TensorList& captures() const { return closure_.captures; }
  // With other tensors in the place of captures().
  Tensor operator()(const TensorList& arguments, const TensorList& captures) const;
  bool calls_user() const { return closure_.graph == nullptr || closure_.graph->effects.calls_user; }

 private:
  ListFunctionRef f_;
  Closure closure_;
};

}  // namespace lamina::detail
