#pragma once

#include "lamina/mpi.hpp"
#include "tests/support/derivatives.hpp"

namespace mpi = lm::mpi;

inline mpi::Communicator everyone() { return mpi::Communicator(MPI_COMM_WORLD); }
inline bool is_last(const mpi::Communicator& world) { return world.rank() == world.size() - 1; }

// The same on all ranks.
inline Tensor drawn(const lm::Shape& shape, std::int64_t seed) {
  return lm::random::uniform(lm::random::key(seed), shape) + 0.25;
}

// This rank's rows. The shares are uneven, and with some seeds empty.
inline Tensor own_rows(const Tensor& all, const mpi::Communicator& world, std::int64_t seed) {
  const std::int64_t rows = all.size(0);
  const Tensor cuts = lm::random::randint(lm::random::key(seed), -rows / 2, 3 * rows / 2, {world.size() - 1});
  std::vector<std::int64_t> starts = clamp(cuts, 0, rows).to_vector<std::int64_t>();
  starts.insert(starts.end(), {0, rows});
  std::ranges::sort(starts);
  return all[lm::slice(starts[world.rank()], starts[world.rank() + 1])];
}

// The ranks are still in step.
inline Verdict are_in_step(const mpi::Communicator& world) {
  return equal(mpi::all_gather(tensor(world.rank()), world), lm::arange(world.size()));
}
