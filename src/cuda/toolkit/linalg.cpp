// The driver's calls of cuBLAS and cuSOLVER.
#include <climits>
#include <vector>

#include "lamina/errors.hpp"
#include "src/core/dtypes.hpp"
#include "src/cuda/toolkit/cuda_driver.hpp"

// The driver is not linked to the library, and so has its own.
void lamina::detail::fail_unknown(DType /*dtype*/) { throw DTypeError("cuBLAS and cuSOLVER do not take this dtype"); }

namespace lamina::detail::gpu {
namespace {

// NVIDIA's routine for T. A new precision does not compile until it has one.
template <class T, class ForFloat, class ForDouble>
  requires std::same_as<T, float> || std::same_as<T, double>
auto per_precision([[maybe_unused]] ForFloat for_float, [[maybe_unused]] ForDouble for_double) {
  if constexpr (std::same_as<T, float>) return for_float;
  else return for_double;
}

cublasOperation_t operation_on(const BlasMatrix& matrix) { return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

// What one call of cuSOLVER needs: the handle to itself, sizes that fit its ints, and work space.
class CudaDriver::SolverCall {
 public:
  SolverCall(CudaDriver& driver, const PackedMatrix& a, const char* action)
      : driver_(driver),
        current_(driver.index_),
        lock_(driver.handles_mutex_),
        action_(action),
        matrix_(a),
        handle(driver.solver()),
        m(static_cast<int>(a.rows)),
        n(static_cast<int>(a.columns)) {
    if (a.rows * a.columns > INT_MAX) fail_too_large();
  }

  void require(cusolverStatus_t status) const { driver_.require(status, action_); }

  // `asked` is the status of the routine that has set work_size, which counts elements.
  template <class T>
  T* work(cusolverStatus_t asked) {
    require_size(asked);
    if (work_size < 0) fail_too_large();  // It has overflowed.
    work_ = driver_.scratch(sizeof(T) * static_cast<std::size_t>(work_size));
    return static_cast<T*>(work_.get());
  }

  // For the 64-bit routines, whose work space is several times the matrix and would overflow an int. Both functions
  // take the same leading arguments.
  template <class Ask, class Routine, class... Arguments>
  void run_64(Ask ask, Routine routine, int* info, Arguments... arguments) {
    cusolverDnParams_t options = nullptr;
    require(cusolverDnCreateParams(&options));
    const std::unique_ptr<cusolverDnParams, decltype(&cusolverDnDestroyParams)> owner(options, cusolverDnDestroyParams);
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    require_size(ask(handle, options, arguments..., &device_bytes, &host_bytes));
    work_ = driver_.scratch(device_bytes);
    std::vector<std::byte> host(host_bytes);
    const cusolverStatus_t status =
        routine(handle, options, arguments..., work_.get(), device_bytes, host.data(), host_bytes, info);
    if (host_bytes > 0) driver_.synchronize();  // Nothing promises that the routine is done with the host's part.
    require(status);
  }

  // For a routine whose info reports only bad arguments, which its status does too.
  int* unread_info() {
    info_ = driver_.scratch(sizeof(int));
    return static_cast<int*>(info_.get());
  }

 private:
  void fail_too_large() const {
    driver_.fail(action_, "a matrix of " + std::to_string(matrix_.rows) + " x " + std::to_string(matrix_.columns) +
                              " is too large for cuSOLVER; move it with to(lm::cpu)");
  }

  // The limits vary with the version, and are not documented. But only the size can be invalid.
  void require_size(cusolverStatus_t asked) const {
    if (asked == CUSOLVER_STATUS_INVALID_VALUE) fail_too_large();
    require(asked);
  }

  CudaDriver& driver_;
  Current current_;
  std::scoped_lock<std::mutex> lock_;
  const char* action_;
  PackedMatrix matrix_;
  Scratch work_{nullptr, {&driver_}}, info_{nullptr, {&driver_}};

 public:
  cusolverDnHandle_t handle;
  int m, n;
  int work_size = 0;
};

void CudaDriver::require(cublasStatus_t status, const char* action) const {
  if (status != CUBLAS_STATUS_SUCCESS) fail(action, cublasGetStatusString(status));
}

void CudaDriver::require(cusolverStatus_t status, const char* action) const {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) fail(action, "cuSOLVER is out of memory");
  if (status != CUSOLVER_STATUS_SUCCESS) fail(action, "cuSOLVER gave status " + std::to_string(status));
}

cublasHandle_t CudaDriver::blas() {
  if (blas_ != nullptr) return blas_;
  cublasHandle_t made = nullptr;
  require(cublasCreate(&made), "start cuBLAS");
  require(cublasSetStream(made, stream_), "start cuBLAS");
  return blas_ = made;
}

cusolverDnHandle_t CudaDriver::solver() {
  if (solver_ != nullptr) return solver_;
  cusolverDnHandle_t made = nullptr;
  require(cusolverDnCreate(&made), "start cuSOLVER");
  require(cusolverDnSetStream(made, stream_), "start cuSOLVER");
  return solver_ = made;
}

void CudaDriver::gemm(const Gemm& gemm) {
  const Current current(index_);
  const std::scoped_lock lock(handles_mutex_);
  const auto call = [&]<class T>() {
    const auto single = per_precision<T>(cublasSgemm_64, cublasDgemm_64);
    const auto batched = per_precision<T>(cublasSgemmStridedBatched_64, cublasDgemmStridedBatched_64);
    const T one = 1;
    const T beta = gemm.accumulates ? 1 : 0;
    const auto* a = static_cast<const T*>(gemm.a.data);
    const auto* b = static_cast<const T*>(gemm.b.data);
    auto* c = static_cast<T*>(gemm.c.data);
    if (gemm.count == 1)
      return single(blas(), operation_on(gemm.a), operation_on(gemm.b), gemm.m, gemm.n, gemm.k, &one, a, gemm.a.leading,
                    b, gemm.b.leading, &beta, c, gemm.c.leading);
    return batched(blas(), operation_on(gemm.a), operation_on(gemm.b), gemm.m, gemm.n, gemm.k, &one, a, gemm.a.leading,
                   gemm.a.stride, b, gemm.b.leading, gemm.b.stride, &beta, c, gemm.c.leading, gemm.c.stride,
                   gemm.count);
  };
  require(with_floating_type(gemm.dtype, call), "multiply matrices");
}

void CudaDriver::trsm(const PackedMatrix& a, const PackedMatrix& b, bool upper, bool unit_diagonal) {
  const Current current(index_);
  const std::scoped_lock lock(handles_mutex_);
  const auto call = [&]<class T>() {
    const auto routine = per_precision<T>(cublasStrsm_64, cublasDtrsm_64);
    const T one = 1;
    return routine(blas(), CUBLAS_SIDE_LEFT, upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N,
                   unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, b.rows, b.columns, &one,
                   static_cast<const T*>(a.data), a.rows, static_cast<T*>(b.data), b.rows);
  };
  require(with_floating_type(a.dtype, call), "solve a triangular system");
}

void CudaDriver::potrf(const PackedMatrix& a, int* info) {
  SolverCall call(*this, a, "find a Cholesky factor");
  with_floating_type(a.dtype, [&]<class T>() {
    const auto ask = per_precision<T>(cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize);
    const auto routine = per_precision<T>(cusolverDnSpotrf, cusolverDnDpotrf);
    auto* data = static_cast<T*>(a.data);
    T* work = call.work<T>(ask(call.handle, CUBLAS_FILL_MODE_LOWER, call.n, data, call.n, &call.work_size));
    call.require(routine(call.handle, CUBLAS_FILL_MODE_LOWER, call.n, data, call.n, work, call.work_size, info));
  });
}

void CudaDriver::getrf(const PackedMatrix& a, int* pivots, int* info) {
  SolverCall call(*this, a, "find LU factors");
  with_floating_type(a.dtype, [&]<class T>() {
    const auto ask = per_precision<T>(cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize);
    const auto routine = per_precision<T>(cusolverDnSgetrf, cusolverDnDgetrf);
    auto* data = static_cast<T*>(a.data);
    T* work = call.work<T>(ask(call.handle, call.m, call.n, data, call.m, &call.work_size));
    call.require(routine(call.handle, call.m, call.n, data, call.m, work, pivots, info));
  });
}

void CudaDriver::geqrf(const PackedMatrix& a, double* weights) {
  SolverCall call(*this, a, "find QR factors");
  auto* data = static_cast<double*>(a.data);
  auto* work =
      call.work<double>(cusolverDnDgeqrf_bufferSize(call.handle, call.m, call.n, data, call.m, &call.work_size));
  call.require(
      cusolverDnDgeqrf(call.handle, call.m, call.n, data, call.m, weights, work, call.work_size, call.unread_info()));
}

void CudaDriver::orgqr(const PackedMatrix& q, std::int64_t reflections, const double* weights) {
  SolverCall call(*this, q, "find QR factors");
  auto* data = static_cast<double*>(q.data);
  const auto k = static_cast<int>(reflections);
  auto* work = call.work<double>(
      cusolverDnDorgqr_bufferSize(call.handle, call.m, call.n, k, data, call.m, weights, &call.work_size));
  call.require(cusolverDnDorgqr(call.handle, call.m, call.n, k, data, call.m, weights, work, call.work_size,
                                call.unread_info()));
}

void CudaDriver::syevd(const PackedMatrix& a, double* values, bool vectors, int* info) {
  const cusolverEigMode_t job = vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  constexpr cudaDataType real = CUDA_R_64F;
  SolverCall(*this, a, "find eigenvalues")
      .run_64(cusolverDnXsyevd_bufferSize, cusolverDnXsyevd, info, job, CUBLAS_FILL_MODE_LOWER, a.rows, real, a.data,
              a.rows, real, values, real);
}

void CudaDriver::gesvd(const PackedMatrix& a, double* values, double* u, double* vt, int* info) {
  const signed char job = u != nullptr ? 'A' : 'N';
  const std::int64_t n = a.rows;
  constexpr cudaDataType real = CUDA_R_64F;
  SolverCall(*this, a, "find singular values")
      .run_64(cusolverDnXgesvd_bufferSize, cusolverDnXgesvd, info, job, job, n, n, real, a.data, n, real, values, real,
              u, n, real, vt, n, real);
}

}  // namespace lamina::detail::gpu
