#pragma once

#include <map>

#include "benchmarks/workload.hpp"

// The benchmark's workloads on inputs that are made here, and not read from a folder.
using Arrays = std::map<std::string, lamina::Tensor>;

bench::Workload workload_on(bench::Workload (*load)(const bench::Folder&), Arrays arrays, lamina::Device device);

// One that suits a GPU.
struct BatchedWorkload {
  const char* name;
  bench::Workload (*load)(const bench::Folder&);
  // With the benchmark's shapes, but for the batch and, unless `is_full`, narrower layers and fewer steps.
  Arrays (*inputs)(std::int64_t batch, bool is_full);
  std::int64_t test_batch, benchmark_batch;
  double precision = 1e-10;
};

const std::vector<BatchedWorkload>& batched_workloads();
