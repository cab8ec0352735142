#pragma once

#include "lamina/ops.hpp"
#include "lamina/transforms/compile.hpp"
#include "lamina/transforms/control_flow.hpp"
#include "lamina/transforms/custom_root.hpp"
#include "lamina/transforms/custom_rules.hpp"
#include "lamina/transforms/derivatives.hpp"
#include "lamina/transforms/gradcheck.hpp"
#include "lamina/transforms/jacobian.hpp"
#include "lamina/transforms/jit.hpp"
#include "lamina/transforms/sparse.hpp"
#include "lamina/transforms/vmap.hpp"
#include "lamina/tree.hpp"
