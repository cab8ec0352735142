#pragma once

#include "transforms/derivative_rules/control.hpp"
#include "transforms/derivative_rules/elementwise.hpp"
#include "transforms/derivative_rules/indexing.hpp"
#include "transforms/derivative_rules/linalg.hpp"
#include "transforms/derivative_rules/products.hpp"
#include "transforms/derivative_rules/reduction.hpp"
#include "transforms/derivative_rules/shape.hpp"
