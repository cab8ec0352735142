#pragma once

#include "src/core/fail.hpp"
#include "src/dispatch/trace_context.hpp"

// A layer sees a primitive only if it owns an operand, which may be so on one rank and not on the next: a rank with no
// data has no tangent to sum. So the operand of a collective is tied to the arguments of all the transforms around it,
// and then every rank differentiates and batches the same collectives.
namespace lamina::detail {

// x, which every layer that has the anchor now has too.
Tensor tied_to(const Tensor& x, Tensor anchor);

// The arguments of one transform, for as long as its function runs. Those of the transforms further out count too,
// unless what is recorded here must capture nothing.
class Anchors {
 public:
  enum class Reach : std::uint8_t { Outwards, Alone };

  explicit Anchors(const TensorList& arguments, Reach reach = Reach::Outwards)
      : arguments_(&arguments), outer_(tracing.innermost_anchors), reach_(reach) {}
  // Hides all anchors, from code that a layer calls with its tracers unwrapped.
  Anchors() = default;

  // For a body that may capture: those outside its recording count after all.
  static void reach_outwards() { tracing.innermost_anchors->reach_ = Reach::Outwards; }

  // x, tied to all that count.
  static Tensor tied(Tensor x);

 private:
  const TensorList* arguments_ = nullptr;
  const Anchors* outer_ = nullptr;
  mutable Reach reach_ = Reach::Alone;
  ScopedValue<const Anchors*> innermost_{tracing.innermost_anchors, this};
};

}  // namespace lamina::detail
