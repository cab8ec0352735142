#pragma once

#include <array>
#include <string>

#include "src/primitives/collective.hpp"

namespace lamina::detail {

// What each rank says at the start of a step. MPI_MAX combines them.
struct Header {
  // Of one number from each rank.
  struct Range {
    static Range of(double number) { return {number, -number}; }
    double least() const { return -negated_least; }
    double width() const { return greatest + negated_least; }

    double greatest = 0, negated_least = 0;
  };

  static Header of(const Collective& op, const TensorList& operands);

  double has_failed = 0, is_staying = 0;
  double leaver = 0;                     // How many ranks there are from the first that is leaving on.
  Range exchange{}, shapes{}, dtypes{};  // Hashes.
  Range checksum{};                      // Of the values that are compared.
  double tolerance = 0;
};

inline constexpr int header_numbers = sizeof(Header) / sizeof(double);

// "psum of float64[3]"
std::string described(const Collective& op, const TensorList& operands);

}  // namespace lamina::detail
