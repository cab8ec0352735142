// cuBLAS and cuSOLVER as column-major reference routines, which hold their arguments to NVIDIA's documented limits.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <cmath>

#include "tests/cuda/stand_in/stand_in.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
};
struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};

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
    for (int64_t each = 0; each < count; ++each) {
      const Matrix a(as + each * step_a, flips_a ? k : m, flips_a ? m : k, lda);
      const Matrix b(bs + each * step_b, flips_b ? n : k, flips_b ? k : n, ldb);
      const Matrix c(cs + each * step_c, m, n, ldc);
      for (int64_t j = 0; j < n; ++j) {
        for (int64_t i = 0; i < m; ++i) {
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

// Every routine asks for this much work space, and checks that it has got it.
cusolverStatus_t ask(int* size, int columns) { return *size = 3 * columns, CUSOLVER_STATUS_SUCCESS; }

// The routine gives the info.
template <class T, class Routine>
cusolverStatus_t solve(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* work, int size, int* info,
                       Routine routine) {
  require(size >= 3 * n, "the work space is as large as was asked for");
  enqueue(handle->stream, [=] {
    resolve_array(work, size);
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

Eigen::MatrixXd finite_copy(const Matrix<double>& a, int m, int n) {
  Eigen::MatrixXd copy(m, n);
  for (int i = 0; i < m * n; ++i) copy(i) = a(i % m, i / m);
  require(copy.allFinite(), "cuSOLVER is given finite matrices");
  return copy;
}

void store(const Eigen::MatrixXd& from, const Matrix<double>& to) {
  for (int64_t i = 0; i < from.size(); ++i) to(i % from.rows(), i / from.rows()) = from(i);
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

cusolverStatus_t cusolverDnDsyevd_bufferSize(cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t, int n,
                                             const double*, int, const double*, int* size) {
  return ask(size, n);
}

cusolverStatus_t cusolverDnDsyevd(cusolverDnHandle_t handle, cusolverEigMode_t job, cublasFillMode_t fill, int n,
                                  double* as, int lda, double* values, double* work, int size, int* info) {
  if (fill != CUBLAS_FILL_MODE_LOWER) return CUSOLVER_STATUS_NOT_SUPPORTED;
  return solve(handle, n, n, as, lda, work, size, info, [=](const Matrix<double>& a) {
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(finite_copy(a, n, n));
    std::copy_n(solver.eigenvalues().data(), n, resolve_array(values, n));
    if (job == CUSOLVER_EIG_MODE_VECTOR) store(solver.eigenvectors(), a);
    return 0;
  });
}

cusolverStatus_t cusolverDnDgesvd_bufferSize(cusolverDnHandle_t, int, int n, int* size) { return ask(size, n); }

cusolverStatus_t cusolverDnDgesvd(cusolverDnHandle_t handle, signed char job_u, signed char job_vt, int m, int n,
                                  double* as, int lda, double* values, double* u, int ldu, double* vt, int ldvt,
                                  double* work, int size, double* unconverged, int* info) {
  if (m != n) return CUSOLVER_STATUS_NOT_SUPPORTED;
  return solve(handle, m, n, as, lda, work, size, info, [=](const Matrix<double>& a) {
    resolve_array(unconverged, n - 1);
    const Eigen::JacobiSVD<Eigen::MatrixXd, Eigen::NoQRPreconditioner> solver(
        finite_copy(a, m, n), Eigen::ComputeFullU | Eigen::ComputeFullV);
    std::copy_n(solver.singularValues().data(), n, resolve_array(values, n));
    if (job_u == 'A') store(solver.matrixU(), {u, m, m, ldu});
    if (job_vt == 'A') store(solver.matrixV().transpose(), {vt, n, n, ldvt});
    return 0;
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
