#pragma once

#include <bitset>

#include "batching_rules/batched.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

inline constexpr std::int64_t max_skipped_directions = 512;
using DirectionSet = std::bitset<max_skipped_directions>;

// What one direction of a Jacobian computes, as a graph that is yet to be batched.
struct DirectionSweep {
  struct Value {
    Batched input{};    // Of an input: its value in all the directions, or one that they share.
    DirectionSet live;  // In the others it is 0, or false.
  };

  DirectionSet all() const { return DirectionSet().set() >> (max_skipped_directions - size); }

  std::int64_t size;
  Graph graph{};
  std::vector<Value> values{};  // By variable.
};

// A direction has the same lane in every vector that holds it, so values with different directions meet in a blend.
struct LanePlan {
  std::vector<DirectionSet> lanes;   // The directions that each lane may hold.
  std::vector<DirectionSet> wanted;  // By node: those to compute.
};

// The lanes of a SIMD vector.
std::int64_t direction_lanes();

// If skipping would save little, each direction has a lane of its own, and all are wanted.
LanePlan plan_lanes(const DirectionSweep& sweep);

// Binds each node once for each of its vectors, and gives the outputs in all the directions.
BatchedList run_sweep(const DirectionSweep& sweep, const LanePlan& plan);

}  // namespace lamina::detail
