#pragma once

#include "transforms/taylor/series.hpp"

// The rules of the Taylor layer that run other code under a layer of their own.
namespace lamina::detail {

// Continues the results of a primitive from the first order to this one, by y' = jvp(x, x'). See lazy_series.cpp.
void continue_by_jvp_rule(const Primitive& primitive, const SeriesList& operands, SeriesList& results,
                          std::size_t order);

// In body_rules.cpp.
SeriesList series_rule(const Cond& op, const SeriesList& operands, std::size_t order);
SeriesList series_rule(const Scan& op, const SeriesList& operands, std::size_t order);
SeriesList series_rule(const While& op, const SeriesList& operands, std::size_t order);
SeriesList series_rule(const Sweeps& op, const SeriesList& operands, std::size_t order);
SeriesList series_rule(const ClosedCall& op, const SeriesList& operands, std::size_t order);

// In custom_rules.cpp. The second serves any primitive, and suits one whose jvp rule calls the user's code.
SeriesList series_rule(const LinearCall& op, const SeriesList& operands, std::size_t order);
SeriesList integrate_jvp_rule(const Primitive& primitive, const SeriesList& operands, std::size_t order);

}  // namespace lamina::detail
