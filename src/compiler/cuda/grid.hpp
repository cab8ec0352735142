#pragma once

#include <cstdint>

// How work is spread over a GPU's threads. Every kernel is right on any number of blocks.
namespace lamina::detail::compiler::cuda_c {

inline constexpr std::int64_t warp_size = 32;
// Small enough that several blocks fit on a multiprocessor, even if a thread takes many registers.
inline constexpr std::int64_t max_block_size = 256;

struct Grid {
  std::int64_t blocks, threads;  // With no blocks there is nothing to launch. The threads are a power of two.
};

// A thread for each item.
Grid grid_for(std::int64_t items);
// A block for each task, which has about this many items.
Grid blocks_for(std::int64_t tasks, std::int64_t items);

// A reduction of `terms` terms for each output. Those of one output are dealt out to `lanes` threads in each of `parts`
// blocks. Several parts give a result each, for another launch to combine, so the order is the same in every run.
struct ReductionSplit {
  std::int64_t outputs, terms, lanes, parts;
  bool lanes_are_adjacent;

  Grid grid() const;
};

// `terms_are_adjacent` says whether neighbours in memory are terms of one output.
ReductionSplit split_reduction(std::int64_t outputs, std::int64_t terms, bool terms_are_adjacent);
// The reduction of the results of another, in one part.
ReductionSplit split_of_parts(const ReductionSplit& first);

}  // namespace lamina::detail::compiler::cuda_c
