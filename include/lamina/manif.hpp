#pragma once

// Makes Real a scalar type of manif. Include it before manif's headers.
#include "lamina/eigen.hpp"

// These two need Eigen.
#include <manif/constants.h>
#include <manif/impl/traits.h>

template <>
struct manif::Constants<lamina::Real> : Constants<double> {};

template <>
struct manif::internal::is_ad<lamina::Real> : std::true_type {};
