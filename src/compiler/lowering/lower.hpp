#pragma once

#include "src/compiler/forms/choose_forms.hpp"
#include "src/compiler/ir/flow.hpp"
#include "src/compiler/ir/target.hpp"

namespace lamina::detail::compiler {

// Scalarises each primitive over the axes of its form. This is partial evaluation too: whatever depends only on
// constants and unrolled positions is computed now, so views cost nothing and the zeros of a Jacobian's basis vanish.
Flow lower(const Graph& graph, const ChosenForms& chosen, const Target& target);

}  // namespace lamina::detail::compiler
