#pragma once

#include "lamina/detail/list_function.hpp"
#include "transforms/taylor/series.hpp"

namespace lamina::detail {

// Runs f on series of at most this order, under a fresh Taylor layer. The caller counts that many pending derivatives.
SeriesList run_taylor(std::size_t order, const SeriesList& arguments, ListFunctionRef f);

}  // namespace lamina::detail
