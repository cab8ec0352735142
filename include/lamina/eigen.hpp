#pragma once

// Interop with Eigen. It is compiled with the user's own Eigen and flags: no Eigen type reaches the library.
#include "lamina/detail/ceres/real_math.hpp"
#include "lamina/eigen/dense.hpp"
#include "lamina/eigen/real.hpp"
#include "lamina/eigen/sparse.hpp"
#include "lamina/lamina.hpp"
#include "lamina/transforms/branches.hpp"
