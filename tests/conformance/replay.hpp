#pragma once

#include "tests/conformance/case.hpp"

namespace lamina::testing {

// Runs a case eagerly and under jvp, vjp, vmap and jit, and throws a Failure at the first difference.
void replay(const Case& tested);

}  // namespace lamina::testing
