// cuBLAS and cuSOLVER as column-major reference routines, which hold their arguments to NVIDIA's documented limits.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <cmath>
#include <cstring>
#include <utility>

#include "tests/cuda/stand_in/stand_in.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
};
struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};
struct cusolverDnParams {};

namespace {

using namespace stand_in;
using std::int64_t;

template <class T>
struct Matrix {
  Matrix(const T* device_pointer, int64_t rows, int64_t columns, int64_t its_leading) : leading(its_leading) {
    require(rows > 0 && columns > 0 && leading >= rows, "a matrix is not empty, and its columns do not overlap");
    data = resolve_array(device_pointer, (columns - 1) * leading + rows);
  }
  T& operator()(int64_t i, int64_t j) const { return data[j * leading + i]; }

  T* data;
  int64_t leading;
};

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n,
                    int64_t k, T alpha, const T* as, int64_t lda, int64_t step_a, const T* bs, int64_t ldb,
                    int64_t step_b, T beta, T* cs, int64_t ldc, int64_t step_c, int64_t count) {
  require(count == 1 || (count > 1 && step_a > 0 && step_b > 0 && step_c > 0), "batch strides are positive");
  enqueue(handle->stream, [=] {
    const bool flips_a = op_a == CUBLAS_OP_T;
    const bool flips_b = op_b == CUBLAS_OP_T;
    std::vector<bool> is_written((count - 1) * step_c + n * ldc);
    for (int64_t each = 0; each < count; ++each) {
      const Matrix a(as + each * step_a, flips_a ? k : m, flips_a ? m : k, lda);
      const Matrix b(bs + each * step_b, flips_b ? n : k, flips_b ? k : n, ldb);
      const Matrix c(cs + each * step_c, m, n, ldc);
      for (int64_t j = 0; j < n; ++j) {
        for (int64_t i = 0; i < m; ++i) {
          auto place = is_written[each * step_c + j * ldc + i];
          if (place) require(false, "the products of a batch do not overlap");
          place = true;
          T sum = 0;
          for (int64_t l = 0; l < k; ++l) sum += (flips_a ? a(l, i) : a(i, l)) * (flips_b ? b(j, l) : b(l, j));
          c(i, j) = alpha * sum + (beta == 0 ? 0 : beta * c(i, j));
        }
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t trsm(cublasHandle_t handle, cublasFillMode_t fill, cublasDiagType_t diagonal, int64_t m, int64_t n,
                    T alpha, const T* as, int64_t lda, T* bs, int64_t ldb) {
  enqueue(handle->stream, [=] {
    const Matrix a(as, m, m, lda);
    const Matrix b(bs, m, n, ldb);
    const auto row = [&](int64_t step) { return fill == CUBLAS_FILL_MODE_UPPER ? m - 1 - step : step; };
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t step = 0; step < m; ++step) {
        T& x = b(row(step), j) *= alpha;
        for (int64_t known = 0; known < step; ++known) x -= a(row(step), row(known)) * b(row(known), j);
        if (diagonal == CUBLAS_DIAG_NON_UNIT) x /= a(row(step), row(step));
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

// Every routine of ints asks for this much work space, which may wrap around, and checks that it has got it.
cusolverStatus_t ask(int* size, int64_t columns) {
  return *size = static_cast<int>(3 * columns), CUSOLVER_STATUS_SUCCESS;
}

// The routine gives the info.
template <class T, class Routine>
cusolverStatus_t solve(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* work, int size, int* info,
                       Routine routine) {
  require(size >= 3 * n, "the work space is as large as was asked for");
  enqueue(handle->stream, [=] {
    std::fill_n(resolve_array(work, size), size, NAN);
    *resolve_array(info, 1) = routine(Matrix(a, m, n, lda));
  });
  return CUSOLVER_STATUS_SUCCESS;
}

template <class T>
int potrf(const Matrix<T>& a, int n) {
  for (int j = 0; j < n; ++j) {
    for (int i = j; i < n; ++i)
      for (int k = 0; k < j; ++k) a(i, j) -= a(i, k) * a(j, k);
    if (a(j, j) <= 0) return a(j, j) = 1, j + 1;  // Only the info is documented to tell.
    a(j, j) = std::sqrt(a(j, j));
    for (int i = j + 1; i < n; ++i) a(i, j) /= a(j, j);
  }
  return 0;
}

template <class T>
int getrf(const Matrix<T>& a, int m, int n, int* pivots) {
  int info = 0;
  for (int k = 0; k < std::min(m, n); ++k) {
    int row = k;
    for (int i = k; i < m; ++i)
      if (std::abs(a(i, k)) > std::abs(a(row, k))) row = i;
    *resolve_array(pivots + k, 1) = row + 1;
    for (int j = 0; j < n; ++j) std::swap(a(k, j), a(row, j));
    if (a(k, k) == 0 && info == 0) info = k + 1;
    for (int i = k + 1; i < m && a(k, k) != 0; ++i) {
      a(i, k) /= a(k, k);
      for (int j = k + 1; j < n; ++j) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return info;
}

Eigen::MatrixXd finite_copy(const Matrix<double>& a, int64_t m, int64_t n) {
  Eigen::MatrixXd copy(m, n);
  for (int64_t i = 0; i < m * n; ++i) copy(i) = a(i % m, i / m);
  require(copy.allFinite(), "cuSOLVER is given finite matrices");
  return copy;
}

void store(const Eigen::MatrixXd& from, const Matrix<double>& to) {
  for (int64_t i = 0; i < from.size(); ++i) to(i % from.rows(), i / from.rows()) = from(i);
}

// The 64-bit routines count bytes, and ask for so many that from 23,171 rows the elements would overflow an int.
std::size_t device_bytes_for(int64_t n) { return 4 * n * n * sizeof(double); }

// Some versions of cuSOLVER refuse large matrices even here.
cusolverStatus_t ask_64(int64_t n, std::size_t* device_bytes, std::size_t* host_bytes) {
  if (n > 32768) return CUSOLVER_STATUS_INVALID_VALUE;
  return *device_bytes = device_bytes_for(n), *host_bytes = n, CUSOLVER_STATUS_SUCCESS;
}

struct WorkSpace {
  void* device;
  std::size_t device_bytes;
  void* host;
  std::size_t host_bytes;
};

// The routine gets a copy of the matrix, which is itself destroyed.
template <class Routine>
cusolverStatus_t solve_64(cusolverDnHandle_t handle, std::initializer_list<cudaDataType> types, int64_t n, void* as,
                          int64_t lda, WorkSpace work, int* info, Routine routine) {
  for (const cudaDataType type : types)
    if (type != CUDA_R_64F) return CUSOLVER_STATUS_NOT_SUPPORTED;
  require(work.device_bytes >= device_bytes_for(n) && std::cmp_greater_equal(work.host_bytes, n),
          "the work space is as large as was asked for");
  enqueue(handle->stream, [=] {
    std::memset(resolve(work.device, work.device_bytes), 0xFF, work.device_bytes);
    std::memset(work.host, 0xFF, work.host_bytes);  // AddressSanitizer sees if it has been freed.
    const Matrix a(static_cast<double*>(as), n, n, lda);
    const Eigen::MatrixXd copy = finite_copy(a, n, n);
    store(Eigen::MatrixXd::Constant(n, n, NAN), a);
    routine(copy, a);
    *resolve_array(info, 1) = 0;
  });
  return CUSOLVER_STATUS_SUCCESS;
}

// Applies the reflection in column k of v to x, which is as long.
void reflect(const Matrix<double>& v, int m, int k, double tau, double* x) {
  double along = x[k];
  for (int i = k + 1; i < m; ++i) along += v(i, k) * x[i];
  for (int i = k; i < m; ++i) x[i] -= tau * along * (i == k ? 1 : v(i, k));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

cublasStatus_t cublasCreate(cublasHandle_t* handle) { return *handle = new cublasContext(), CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUBLAS_STATUS_SUCCESS;
}
const char* cublasGetStatusString(cublasStatus_t) { return "error"; }
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  return *handle = new cusolverDnContext(), CUSOLVER_STATUS_SUCCESS;
}
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUSOLVER_STATUS_SUCCESS;
}
cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) {
  return *params = new cusolverDnParams(), CUSOLVER_STATUS_SUCCESS;
}
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params) { return delete params, CUSOLVER_STATUS_SUCCESS; }

#define DEFINE_ROUTINES(P, T)                                                                                         \
  cublasStatus_t cublas##P##gemm_v2_64(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m,   \
                                       int64_t n, int64_t k, const T* alpha, const T* a, int64_t lda, const T* b,     \
                                       int64_t ldb, const T* beta, T* c, int64_t ldc) {                               \
    return gemm(h, op_a, op_b, m, n, k, *alpha, a, lda, 0, b, ldb, 0, *beta, c, ldc, 0, 1);                           \
  }                                                                                                                   \
  cublasStatus_t cublas##P##gemmStridedBatched_64(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b,   \
                                                  int64_t m, int64_t n, int64_t k, const T* alpha, const T* a,        \
                                                  int64_t lda, long long sa, const T* b, int64_t ldb, long long sb,   \
                                                  const T* beta, T* c, int64_t ldc, long long sc, int64_t count) {    \
    return gemm(h, op_a, op_b, m, n, k, *alpha, a, lda, sa, b, ldb, sb, *beta, c, ldc, sc, count);                    \
  }                                                                                                                   \
  cublasStatus_t cublas##P##trsm_v2_64(cublasHandle_t h, cublasSideMode_t side, cublasFillMode_t fill,                \
                                       cublasOperation_t op, cublasDiagType_t diagonal, int64_t m, int64_t n,         \
                                       const T* alpha, const T* a, int64_t lda, T* b, int64_t ldb) {                  \
    if (side != CUBLAS_SIDE_LEFT || op != CUBLAS_OP_N) return CUBLAS_STATUS_NOT_SUPPORTED;                            \
    return trsm(h, fill, diagonal, m, n, *alpha, a, lda, b, ldb);                                                     \
  }                                                                                                                   \
  cusolverStatus_t cusolverDn##P##potrf_bufferSize(cusolverDnHandle_t, cublasFillMode_t, int n, T*, int, int* size) { \
    return ask(size, n);                                                                                              \
  }                                                                                                                   \
  cusolverStatus_t cusolverDn##P##potrf(cusolverDnHandle_t h, cublasFillMode_t fill, int n, T* a, int lda, T* work,   \
                                        int size, int* info) {                                                        \
    if (fill != CUBLAS_FILL_MODE_LOWER) return CUSOLVER_STATUS_NOT_SUPPORTED;                                         \
    return solve(h, n, n, a, lda, work, size, info, [=](const Matrix<T>& x) { return potrf(x, n); });                 \
  }                                                                                                                   \
  cusolverStatus_t cusolverDn##P##getrf_bufferSize(cusolverDnHandle_t, int, int n, T*, int, int* size) {              \
    return ask(size, n);                                                                                              \
  }                                                                                                                   \
  cusolverStatus_t cusolverDn##P##getrf(cusolverDnHandle_t h, int m, int n, T* a, int lda, T* work, int* pivots,      \
                                        int* info) {                                                                  \
    return solve(h, m, n, a, lda, work, 3 * n, info, [=](const Matrix<T>& x) { return getrf(x, m, n, pivots); });     \
  }

DEFINE_ROUTINES(S, float)
DEFINE_ROUTINES(D, double)

cusolverStatus_t cusolverDnDgeqrf_bufferSize(cusolverDnHandle_t, int, int n, double*, int, int* size) {
  return ask(size, n);
}

cusolverStatus_t cusolverDnDgeqrf(cusolverDnHandle_t handle, int m, int n, double* as, int lda, double* taus,
                                  double* work, int size, int* info) {
  return solve(handle, m, n, as, lda, work, size, info, [=](const Matrix<double>& a) {
    finite_copy(a, m, n);
    for (int k = 0; k < std::min(m, n); ++k) {
      double below = 0;
      for (int i = k + 1; i < m; ++i) below = std::hypot(below, a(i, k));
      const double beta = -std::copysign(std::hypot(a(k, k), below), a(k, k));
      const double tau = *resolve_array(taus + k, 1) = below == 0 ? 0 : (beta - a(k, k)) / beta;
      if (tau == 0) continue;
      for (int i = k + 1; i < m; ++i) a(i, k) /= a(k, k) - beta;
      a(k, k) = beta;
      for (int j = k + 1; j < n; ++j) reflect(a, m, k, tau, &a(0, j));
    }
    return 0;
  });
}

cusolverStatus_t cusolverDnDorgqr_bufferSize(cusolverDnHandle_t, int, int n, int, const double*, int, const double*,
                                             int* size) {
  return ask(size, n);
}

cusolverStatus_t cusolverDnDorgqr(cusolverDnHandle_t handle, int m, int n, int k, double* as, int lda,
                                  const double* taus, double* work, int size, int* info) {
  if (m < n || n < k) return CUSOLVER_STATUS_INVALID_VALUE;
  return solve(handle, m, n, as, lda, work, size, info, [=](const Matrix<double>& a) {
    Eigen::MatrixXd q = Eigen::MatrixXd::Identity(m, n);
    for (int j = 0; j < n; ++j)
      for (int step = k; step-- > 0;) reflect(a, m, step, *resolve_array(taus + step, 1), &q(0, j));
    return store(q, a), 0;
  });
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                             cublasFillMode_t, int64_t n, cudaDataType, const void*, int64_t,
                                             cudaDataType, const void*, cudaDataType, size_t* device_bytes,
                                             size_t* host_bytes) {
  return ask_64(n, device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t, cusolverEigMode_t job,
                                  cublasFillMode_t fill, int64_t n, cudaDataType a_type, void* as, int64_t lda,
                                  cudaDataType value_type, void* values, cudaDataType type, void* device,
                                  size_t device_bytes, void* host, size_t host_bytes, int* info) {
  if (fill != CUBLAS_FILL_MODE_LOWER) return CUSOLVER_STATUS_NOT_SUPPORTED;
  const auto routine = [=](const Eigen::MatrixXd& copy, const Matrix<double>& a) {
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(copy);
    store(solver.eigenvalues(), {static_cast<double*>(values), n, 1, n});
    if (job == CUSOLVER_EIG_MODE_VECTOR) store(solver.eigenvectors(), a);
  };
  return solve_64(handle, {a_type, value_type, type}, n, as, lda, {device, device_bytes, host, host_bytes}, info,
                  routine);
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, signed char, signed char, int64_t,
                                             int64_t n, cudaDataType, const void*, int64_t, cudaDataType, const void*,
                                             cudaDataType, const void*, int64_t, cudaDataType, const void*, int64_t,
                                             cudaDataType, size_t* device_bytes, size_t* host_bytes) {
  return ask_64(n, device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t, signed char job_u, signed char job_vt,
                                  int64_t m, int64_t n, cudaDataType a_type, void* as, int64_t lda,
                                  cudaDataType value_type, void* values, cudaDataType u_type, void* u, int64_t ldu,
                                  cudaDataType vt_type, void* vt, int64_t ldvt, cudaDataType type, void* device,
                                  size_t device_bytes, void* host, size_t host_bytes, int* info) {
  if (m != n) return CUSOLVER_STATUS_NOT_SUPPORTED;
  if (ldu < m || ldvt < n) return CUSOLVER_STATUS_INVALID_VALUE;  // Even with no vectors.
  const auto routine = [=](const Eigen::MatrixXd& copy, const Matrix<double>&) {
    const Eigen::JacobiSVD<Eigen::MatrixXd, Eigen::NoQRPreconditioner> solver(
        copy, Eigen::ComputeFullU | Eigen::ComputeFullV);
    store(solver.singularValues(), {static_cast<double*>(values), n, 1, n});
    if (job_u == 'A') store(solver.matrixU(), {static_cast<double*>(u), m, m, ldu});
    if (job_vt == 'A') store(solver.matrixV().transpose(), {static_cast<double*>(vt), n, n, ldvt});
  };
  return solve_64(handle, {a_type, value_type, u_type, vt_type, type}, n, as, lda,
                  {device, device_bytes, host, host_bytes}, info, routine);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
