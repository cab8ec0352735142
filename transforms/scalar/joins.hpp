#pragma once

#include <map>

#include "transforms/scalar/path_recorder.hpp"

namespace lamina::detail {

// From these positions on, two paths do the same steps on the same C++ objects.
struct Join {
  Ref first, second;
  // For the earlier objects that those steps use: where the second path made each one that the first made.
  std::map<Ref, Ref> objects;
};

struct OtherSide {
  Path path;
  Join join;
};

// Runs the function to the other side of a path's branch, and finds the earliest join that holds whichever way so many
// more pairs of runs go on from it.
OtherSide other_side_of(PathRecorder& recorder, const Path& path, Ref branch, int probes);

// A fixed toss for each pair of numbers. It comes up true seldom, half the time or mostly, by the seed.
bool toss(std::uint64_t seed, std::uint64_t number);

}  // namespace lamina::detail
