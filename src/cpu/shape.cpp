// The shape primitives that give views.
#include "src/cpu/shape.hpp"

#include "src/primitives/views.hpp"

namespace lamina::detail::host {

Tensor kernel(const Reshape& op, const Tensor& x) {
  Tensor view = view_of(op, x);
  if (!view.defined()) view = view_of(op, row_major_copy(x));
  return view;
}

Tensor kernel(const Permute& op, const Tensor& x) { return view_of(op, x); }
Tensor kernel(const Broadcast& op, const Tensor& x) { return view_of(op, x); }
Tensor kernel(const SliceAxis& op, const Tensor& x) { return view_of(op, x); }

}  // namespace lamina::detail::host
