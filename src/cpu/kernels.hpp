#pragma once

#include "src/cpu/elementwise.hpp"
#include "src/cpu/indexing.hpp"
#include "src/cpu/linalg.hpp"
#include "src/cpu/products.hpp"
#include "src/cpu/reduction.hpp"
#include "src/cpu/shape.hpp"
