#pragma once

#include "batching_rules/control.hpp"
#include "batching_rules/elementwise.hpp"
#include "batching_rules/indexing.hpp"
#include "batching_rules/linalg.hpp"
#include "batching_rules/products.hpp"
#include "batching_rules/reduction.hpp"
#include "batching_rules/shape.hpp"
