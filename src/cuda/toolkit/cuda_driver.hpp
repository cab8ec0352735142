#pragma once

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

#include "src/cuda/driver.hpp"
#include "src/cuda/toolkit/toolkit.hpp"

namespace lamina::detail::gpu {

// It lasts until the process ends.
class CudaDriver final : public Driver {
 public:
  CudaDriver(int index, Toolkit::Fail fail);

  // runtime.cpp
  void* allocate(std::size_t bytes) override;
  void release(void* memory, std::size_t bytes) noexcept override;
  void upload(void* memory, const void* host, std::size_t bytes) override;
  void download(void* host, const void* memory, std::size_t bytes) override;
  void synchronize() override;
  std::string compiler() const override { return describe_compiler(architecture_); }
  std::string compile(const std::string& source) const override;
  std::unique_ptr<const Library> load(std::string image) override;
  void launch(const void* kernel, std::int64_t blocks, std::int64_t threads, void** host_arguments) override;
  void sort_pairs(const std::uint64_t* keys, std::uint64_t* sorted_keys, const std::int64_t* values,
                  std::int64_t* sorted_values, std::int64_t count, int bits) override;

  // fourier.cpp
  void fft(const Transforms& transforms, void* input, void* output) override;

  // graphs.cpp
  std::unique_ptr<const Replay> record(const Commands::Block& add_commands) override;

  // linalg.cpp
  void gemm(const Gemm& gemm) override;
  void trsm(const PackedMatrix& a, const PackedMatrix& b, bool upper, bool unit_diagonal) override;
  void potrf(const PackedMatrix& a, int* info) override;
  void getrf(const PackedMatrix& a, int* pivots, int* info) override;
  void geqrf(const PackedMatrix& a, double* weights) override;
  void orgqr(const PackedMatrix& q, std::int64_t reflections, const double* weights) override;
  void syevd(const PackedMatrix& a, double* values, bool vectors, int* info) override;
  void gesvd(const PackedMatrix& a, double* values, double* u, double* vt, int* info) override;

 private:
  class LoadedLibrary;
  class GraphCommands;
  class GraphReplay;
  class SolverCall;

  // Pushes the context of a GPU that has been opened, and pops it again. So the thread is left with the context that
  // the program had chosen, or with none. To go back by cudaSetDevice would make one, on GPU 0 by default.
  class Current {
   public:
    explicit Current(int index);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    bool is_pushed_;
  };

  struct Releaser {
    CudaDriver* driver;
    std::size_t bytes = 0;
    void operator()(void* memory) const { driver->release(memory, bytes); }
  };
  using Scratch = std::unique_ptr<void, Releaser>;
  // Never null.
  Scratch scratch(std::size_t bytes) { return {allocate(bytes + 1), {this, bytes + 1}}; }

  void open_context() const;  // contexts.cpp
  void bound_pool();
  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
  cublasHandle_t blas();
  cusolverDnHandle_t solver();

  void require(cudaError_t status, const char* action) const;
  void require(cublasStatus_t status, const char* action) const;
  void require(cusolverStatus_t status, const char* action) const;
  void require(cufftResult status, const char* action) const;
  void fail(const std::string& action, const std::string& cause) const;

  int index_;
  Toolkit::Fail fail_;
  int architecture_ = 0;
  cudaStream_t stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  std::atomic<std::uint64_t> used_bytes_ = 0;
  std::mutex handles_mutex_;  // Held for each call of a library.
  cublasHandle_t blas_ = nullptr;
  cusolverDnHandle_t solver_ = nullptr;

  struct FftPlan {
    cufftHandle handle;
    std::size_t work_bytes;
  };
  std::map<std::tuple<cufftType, std::int64_t, std::int64_t>, FftPlan> fft_plans_;  // By type, length and count.
};

}  // namespace lamina::detail::gpu
