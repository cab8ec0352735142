#pragma once

#include "src/cuda/checks.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/indexing.hpp"
#include "src/cuda/linalg.hpp"
#include "src/cuda/products.hpp"
#include "src/cuda/reduction.hpp"
#include "src/cuda/shape.hpp"
