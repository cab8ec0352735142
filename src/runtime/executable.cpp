#include "src/runtime/executable.hpp"

#include <range/v3/view/enumerate.hpp>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/layer.hpp"
#include "src/graph/text.hpp"

namespace lamina::detail {

bool Executable::run(const void* const* inputs, void* const* outputs, std::byte* /*workspace*/, int /*workers*/,
                     OnError /*on_error*/) const {
  const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
  const ScopedValue<Layer*> not_numbered(tracing.numbering_layer, nullptr);
  TensorList arguments;
  for (const auto [slot, input] : ranges::views::enumerate(graph_->inputs)) {
    const Tensor argument = Dense::borrowed(graph_->type(input).shape, graph_->type(input).dtype, inputs[slot]);
    arguments.push_back(graph_->effects.calls_user ? host::row_major_copy(argument) : argument);
  }
  const TensorList results = executor_(arguments, bind_step);
  for (const auto [slot, result] : ranges::views::enumerate(results))
    host::copy_into(Dense::borrowed(result.shape(), result.dtype(), outputs[slot]), result);
  return true;
}

std::string Executable::report(const Inputs* /*inputs*/) const {
  return "there is no LLVM here, so each of these primitives runs on its own kernel:\n" + to_text(*graph_);
}

}  // namespace lamina::detail
