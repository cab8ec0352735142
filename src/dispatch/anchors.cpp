#include "src/dispatch/anchors.hpp"

#include "src/core/dense.hpp"
#include "src/dispatch/bind.hpp"

namespace lamina::detail {

// A whole table would have to stay as it is until the collective, or be saved for it.
Tensor tied_to(const Tensor& x, Tensor anchor) {
  if (is_concrete(anchor)) return x;
  while (anchor.ndim() > 0 && anchor.shape()[0] > 0)
    anchor = bind(SliceAxis{0, {.size = 1, .drops_axis = true}}, anchor);
  return bind(Tie{}, x, anchor);
}

Tensor Anchors::tied(Tensor x) {
  for (const Anchors* scope = tracing.innermost_anchors; scope != nullptr && scope->arguments_ != nullptr;
       scope = scope->reach_ == Reach::Outwards ? scope->outer_ : nullptr) {
    for (const Tensor& anchor : *scope->arguments_) x = tied_to(x, anchor);
  }
  return x;
}

}  // namespace lamina::detail
