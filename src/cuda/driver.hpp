#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "lamina/dtype.hpp"

// All that lamina asks of the CUDA toolkit. The implementation, in toolkit/, is a library of its own that is loaded
// when a GPU is first asked for, so a program that stays on the CPU neither needs nor pays for NVIDIA's libraries.
namespace lamina::detail::gpu {

// A column-major matrix, or the first of several that are `stride` elements apart.
struct BlasMatrix {
  void* data;
  std::int64_t leading, stride;
  bool is_transposed;
};

// c [m, n] = a [m, k] b [k, n], or c += a b, for each of `count`. No size is 0, and c is not transposed.
struct Gemm {
  DType dtype;
  std::int64_t m, n, k, count;
  BlasMatrix a, b, c;
  bool accumulates;
};

// One column-major matrix with no gaps, which is not empty.
struct PackedMatrix {
  DType dtype;
  void* data;
  std::int64_t rows, columns;
};

// `count` transforms of this length, one after another with no gaps. Unless `is_real`, both sides are complex. If it
// is, the signal is real and the spectrum has length / 2 + 1 entries. No size is 0, and the input may be overwritten.
struct Transforms {
  DType dtype;  // Of a part.
  std::int64_t length, count;
  bool is_real, is_inverse;
};

// Loaded kernels.
class Library {
 public:
  virtual ~Library() = default;
  virtual const void* kernel(const std::string& name) const = 0;
};

// Launches in order, with loops and branches that the GPU takes by itself: a CUDA graph as it is built.
class Commands {
 public:
  // What a kernel passes to cudaGraphSetConditional. Each serves one loop or branch among these same commands.
  using Condition = std::uint64_t;
  using Block = std::function<void(Commands&)>;

  virtual ~Commands() = default;
  virtual void launch(const void* kernel, std::int64_t blocks, std::int64_t threads, void** host_arguments) = 0;
  virtual Condition make_condition() = 0;
  virtual void repeat_while(Condition condition, const Block& body) = 0;
  virtual void branch(Condition condition, const Block& if_true, const Block& if_false) = 0;
};

// Commands that are queued as one, with the arguments that they had. One thread at a time may use it.
class Replay {
 public:
  virtual ~Replay() = default;
  virtual void launch() const = 0;
};

// One GPU. All threads queue their work on one stream, so a tensor is valid on any of them and may be freed on any.
// Pointers are to device memory unless they are named `host`. Every failure is a DeviceError.
class Driver {
 public:
  virtual ~Driver() = default;

  // The size is not 0.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory, std::size_t bytes) noexcept = 0;

  // These three wait for all that is queued.
  virtual void upload(void* memory, const void* host, std::size_t bytes) = 0;
  virtual void download(void* host, const void* memory, std::size_t bytes) = 0;
  virtual void synchronize() = 0;

  // Names all that an image depends on besides its source.
  virtual std::string compiler() const = 0;
  virtual std::string compile(const std::string& source) const = 0;
  virtual std::unique_ptr<const Library> load(std::string image) = 0;
  // `host_arguments` points to each argument's value.
  virtual void launch(const void* kernel, std::int64_t blocks, std::int64_t threads, void** host_arguments) = 0;
  virtual std::unique_ptr<const Replay> record(const Commands::Block& add_commands) = 0;

  // A stable sort by the lowest bits of the keys.
  virtual void sort_pairs(const std::uint64_t* keys, std::uint64_t* sorted_keys, const std::int64_t* values,
                          std::int64_t* sorted_values, std::int64_t count, int bits) = 0;

  virtual void fft(const Transforms& transforms, void* input, void* output) = 0;

  // These are the BLAS and LAPACK routines of the same names. Those that take a double* are for float64 alone.
  virtual void gemm(const Gemm& gemm) = 0;
  virtual void trsm(const PackedMatrix& a, const PackedMatrix& b, bool upper, bool unit_diagonal) = 0;
  virtual void potrf(const PackedMatrix& a, int* info) = 0;  // In the lower triangle.
  virtual void getrf(const PackedMatrix& a, int* pivots, int* info) = 0;
  virtual void geqrf(const PackedMatrix& a, double* weights) = 0;
  virtual void orgqr(const PackedMatrix& q, std::int64_t reflections, const double* weights) = 0;
  virtual void syevd(const PackedMatrix& a, double* values, bool vectors, int* info) = 0;
  // For a square matrix. It computes no vectors if u and vt are null.
  virtual void gesvd(const PackedMatrix& a, double* values, double* u, double* vt, int* info) = 0;
};

// What the driver's library exports, as `lamina_cuda_toolkit`.
struct Toolkit {
  // Throws the DeviceError.
  using Fail = void (*)(std::string_view cause);

  // If there are none, it says why.
  int (*count_devices)(std::string& reason);
  std::unique_ptr<Driver> (*open)(int index, Fail fail);
};

}  // namespace lamina::detail::gpu
