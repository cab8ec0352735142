#pragma once

#include "transforms/derivative_rules/masked.hpp"

namespace lamina::detail {

// Fails with the probe's message if a live element is NaN. A derivative of it is then checked in the same way.
void check_derivative(const Probe& probe, const Masked& derivative);

}  // namespace lamina::detail
