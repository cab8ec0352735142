// Eigen's pivoting solvers on Real: one path each, with the results that they have on doubles.
#include <Eigen/Dense>

#include "lamina/eigen.hpp"
#include "tests/support/scalar_code.hpp"

namespace {

template <class T>
using Matrix = Eigen::MatrixX<T>;

template <class T, class... Parts>
std::vector<T> joined(const Parts&... parts) {
  std::vector<T> list;
  for (const Matrix<T>& part : {Matrix<T>(parts)...}) list.insert(list.end(), part.data(), part.data() + part.size());
  return list;
}

// Each point below has other pivots.
template <class T>
Matrix<T> matrix_at(const std::vector<T>& v, int rows, int cols) {
  Matrix<T> a(rows, cols);
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < cols; ++j)
      a(i, j) = v[(i + 2 * j) % 3] * std::cos(1 + i * i + 3 * j) + std::sin(2 + 5 * i + j * j);
  return a;
}

std::vector<Doubles> points() { return {{0.3, -1.2, 0.8}, {4, 0, -0.1}, {0, 0.5, -6}}; }

// The derivatives need no more than one order here, and so take less time than those of check_like_doubles.
template <class F>
void check_one_path(const F& code, std::int64_t max_paths = 1) {
  const Function f =
      lm::branches([&](const Tensor& x) { return lm::pack(code(lm::unpack(x))); }, {.max_paths = max_paths});
  std::vector<Tensor> inputs;
  for (const Doubles& point : points()) inputs.push_back(tensor(point));
  const auto [values, jacobians] = lm::vmap(lm::value_and_jacrev(f))(lm::stack(inputs));
  for (std::int64_t i = 0; const Doubles& point : points()) {
    CHECK(near(values[i], tensor(code(point)), 1e-9, 1e-11));
    CHECK(near(jacobians[i], differences(code, point), 1e-5, 1e-6));
    CHECK(near(lm::jacfwd(f)(inputs[i]), jacobians[i]));
    ++i;
  }
}

template <class Solver, class T>
std::vector<T> solutions(const Solver& solver, const Matrix<T>& a) {
  const Matrix<T> b = a * Matrix<T>::Ones(a.cols(), 1);
  const Matrix<T> c = a.transpose() * a.col(0);
  return joined<T>(solver.solve(b), solver.transpose().solve(c));
}

}  // namespace

TEST_CASE("LU and LDLT pivot by selects") {
  check_one_path([]<class T>(const std::vector<T>& v) {
    const Matrix<T> a = matrix_at(v, 4, 4);
    const Eigen::PartialPivLU<Matrix<T>> lu(a);
    return joined<T>(Eigen::VectorX<T>::Map(solutions(lu, a).data(), 8), lu.matrixLU(), a.inverse());
  });
  check_one_path([]<class T>(const std::vector<T>& v) {
    const Matrix<T> a = matrix_at(v, 3, 4);
    const Eigen::FullPivLU<Matrix<T>> lu(a);
    return joined<T>(Eigen::VectorX<T>::Map(solutions(lu, a).data(), 7), lu.matrixLU());
  });
  check_one_path([]<class T>(const std::vector<T>& v) {
    const Matrix<T> a = matrix_at(v, 4, 4);
    Eigen::LDLT<Matrix<T>> ldlt(a);
    const Matrix<T> lower = ldlt.matrixL();
    const Matrix<T> x = ldlt.solve(a);
    ldlt.rankUpdate(a.col(1), T(0.5));
    return joined<T>(lower, x, ldlt.vectorD(), ldlt.solve(a));
  });
}

TEST_CASE("the QRs pivot by selects, and solve at a rank that stays the same") {
  check_one_path([]<class T>(const std::vector<T>& v) {
    const Matrix<T> a = matrix_at(v, 4, 3);
    const Eigen::ColPivHouseholderQR<Matrix<T>> qr(a);
    return joined<T>(Eigen::VectorX<T>::Map(solutions(qr, a).data(), 7), qr.matrixQR(), qr.householderQ());
  });
  check_one_path([]<class T>(const std::vector<T>& v) {
    const Matrix<T> a = matrix_at(v, 4, 3);
    const Eigen::FullPivHouseholderQR<Matrix<T>> qr(a);
    return joined<T>(Eigen::VectorX<T>::Map(solutions(qr, a).data(), 7), qr.matrixQR(), qr.matrixQ());
  });
  check_one_path([]<class T>(const std::vector<T>& v) {
    const Matrix<T> a = matrix_at(v, 4, 2) * matrix_at(v, 2, 3);
    Eigen::CompleteOrthogonalDecomposition<Matrix<T>> whole;
    whole.setThreshold(T(1e-9)).compute(a);
    return joined<T>(Eigen::VectorX<T>::Map(solutions(whole, a).data(), 7), whole.pseudoInverse());
  });
}

TEST_CASE("a permutation or a rank forks when it is asked for") {
  check_one_path(
      []<class T>(const std::vector<T>& v) {
        const Matrix<T> a = matrix_at(v, 3, 3);
        const Eigen::FullPivLU<Matrix<T>> lu(a);
        return joined<T>(lu.permutationP() * a * lu.permutationQ());
      },
      36);
  check_one_path(
      []<class T>(const std::vector<T>& v) {
        const Matrix<T> a = matrix_at(v, 3, 3);
        const Eigen::LDLT<Matrix<T>> ldlt(a);
        const Eigen::ColPivHouseholderQR<Matrix<T>> qr(a);
        return joined<T>(ldlt.transpositionsP() * a * T(qr.rank()),
                         a * T(qr.isInvertible() && ldlt.info() == Eigen::Success));
      },
      72);
  const Matrix<lm::Real> singular{{1, 2}, {2, 4}};
  CHECK(near(lm::pack(singular * singular.fullPivLu().kernel()), lm::zeros({2, 1})));
  CHECK(singular.fullPivLu().image(singular).cols() == 1);
  CHECK(singular.completeOrthogonalDecomposition().matrixZ().rows() == 2);
  CHECK(near(Matrix<lm::Real>{{1, 0}, {0, 4}}.lu().rcond().tensor(), tensor(0.25)));
}

TEST_CASE("a 6 by 6 ldlt compiles as one path") {
  using Square = Eigen::Matrix<lm::Real, 6, 6>;
  const Function f = lm::branches(
      [](const Tensor& a) { return lm::pack(lm::unpack<6, 6>(a).ldlt().solve(Square::Identity())); }, {.max_paths = 1});
  const Tensor root = lm::sin(lm::square(lm::reshape(lm::arange(36).to(lm::float64), {6, 6})));
  const Tensor a = lm::matmul(root, lm::transpose(root, 0, 1));
  CHECK(near(lm::jit(f)(a), lm::linalg::inv(a)));
}
