#pragma once

#include <vector>

#include "transforms/provenance/provenance.hpp"

// The vectors of a repeated value turn into each other at the rate 1 / gap, which the rules of Eigh and Svd leave out.
// That loses a term exactly where something that changes with the gap is multiplied by something made of the vectors.
// These functions find such places, and make the tangent NaN there.
namespace lamina::detail {

struct FollowedResults {
  Duals duals;
  std::vector<Provenance> provenances;  // With `splitting` and `has_vectors` filled in.
};
FollowedResults apply_and_watch_splitting(const ForwardLayer& layer, const Primitive& primitive, const Inputs& inputs);

// A direction for the values that draws the repeated ones apart and keeps their sum; none if plainly none repeats.
// `repeats_zero` marks singular values that count as a repeated 0.
Tangent splitting_of_values(const Tensor& values, const Tensor& repeats_zero);

// The results of a body, where their provenance ends.
TensorList leave_body(const ForwardLayer& layer, TensorList results);

}  // namespace lamina::detail
