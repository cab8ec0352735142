#pragma once

// Tensors and all their ops, without the transforms.
#include "lamina/creation.hpp"
#include "lamina/errors.hpp"
#include "lamina/io.hpp"
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/indexing.hpp"
#include "lamina/ops/linalg.hpp"
#include "lamina/ops/nn.hpp"
#include "lamina/ops/products.hpp"
#include "lamina/ops/random.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"
#include "lamina/tensor.hpp"
