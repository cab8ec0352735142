// Eigen's dense algorithms on Real, at inputs with zeros, where Eigen's own code skips work.
#include "tests/interop/eigen_checks.hpp"

// These come after lamina's header here, and before it in the test of sparse matrices.
#include <Eigen/Eigenvalues>
#include <unsupported/Eigen/MatrixFunctions>
#include <unsupported/Eigen/SpecialFunctions>

namespace linalg = lm::linalg;

namespace {

Tensor diagonal() { return lm::diag(tensor({2.0, 5.0, 3.0})); }
Tensor upper() { return tensor({{2.0, 1.0, 0.0}, {0.0, 5.0, -1.0}, {0.0, 0.0, 3.0}}); }
Tensor hollow() { return tensor({{0.0, 2.0, 0.0}, {0.0, 0.0, -3.0}, {1.0, 0.0, 0.0}}); }

Matrix mirrored(const Matrix& a) { return a.selfadjointView<Eigen::Lower>(); }

// The solution of a x = b, as a function of [a b], where b has zeros.
template <class Solver>
Verdict solves(const Tensor& a, bool is_symmetric = false) {
  const Tensor b = tensor({{0.0}, {2.0}, {0.0}});
  const auto code = [&](const Matrix& x) -> Matrix {
    const Matrix left = x.leftCols(x.cols() - 1);
    return Vector(Solver(is_symmetric ? mirrored(left) : left).solve(Vector(x.col(x.cols() - 1))));
  };
  return is_smooth(code, lm::cat({a, b}, 1), linalg::lstsq(a, b));
}

}  // namespace

TEST_CASE("a scalar factor of a product keeps its derivative, and doubles mix with Reals") {
  const Eigen::MatrixXd m{{1, 2}, {3, 4}};
  const Eigen::VectorXd ones = Eigen::VectorXd::Ones(2);
  const Function scaled = [&](const Tensor& s) { return lm::pack(Real(s) * m * ones); };
  CHECK(derivative_holds_everywhere(scaled, tensor(1.0), tensor({3.0, 7.0})));
  const Function mixed = [&](const Tensor& s) { return tensor_of(m * matrix_of(s * lm::eye(2))); };
  CHECK(derivative_holds_everywhere(mixed, tensor(0.0), lm::from_eigen(m)));
}

TEST_CASE("products with triangular and symmetric views, and into them") {
  const Tensor x = tensor({{1.0, 0.0}, {3.0, 0.0}});
  const Eigen::MatrixXd m{{1, 2}, {3, 4}};
  CHECK(is_smooth([&](const Matrix& a) -> Matrix { return (a(0, 0) * a).triangularView<Eigen::UnitLower>() * m; }, x,
                  tensor({{1.0, 2.0}, {6.0, 10.0}})));
  CHECK(is_smooth([&](const Matrix& a) -> Matrix { return a * m.selfadjointView<Eigen::Upper>(); }, x,
                  tensor({{1.0, 2.0}, {3.0, 6.0}})));
  const auto updated = [&](Matrix a) {
    const Matrix u = a;
    a.triangularView<Eigen::StrictlyUpper>() = u * m;
    a.selfadjointView<Eigen::Lower>().rankUpdate(u.row(1), 2).rankUpdate(u, u(1, 1));
    return a;
  };
  CHECK(is_smooth(updated, x, tensor({{19.0, 2.0}, {3.0, 0.0}})));
}

TEST_CASE("triangular and Cholesky solves have derivatives where the right-hand side is 0") {
  const Function solution = [](const Tensor& b) {
    return lm::pack(Matrix{{4, 2}, {2, 5}}.llt().solve(lm::unpack<Eigen::Dynamic>(b)));
  };
  CHECK(derivative_holds_everywhere(solution, lm::zeros({2}), tensor({{5.0, -2.0}, {-2.0, 4.0}}) / 16));
  CHECK(solves<Eigen::LLT<Matrix>>(diagonal(), true));
  CHECK(solves<Eigen::LDLT<Matrix, Eigen::Upper>>(symmetric(upper()), true));
  CHECK(is_smooth([](const Matrix& a) -> Matrix { return Eigen::LDLT<Matrix, Eigen::Upper>(a).vectorD(); }, diagonal(),
                  tensor({{5.0}, {3.0}, {2.0}})));
  const auto from_right = [](const Matrix& a) -> Matrix {
    return a.triangularView<Eigen::Upper>().solve<Eigen::OnTheRight>(a);
  };
  CHECK(is_smooth(from_right, upper(), lm::eye(3)));
  const auto updated = [](const Matrix& a) -> Matrix {
    return Eigen::LLT<Matrix>(a).rankUpdate(a.col(2)).reconstructedMatrix();
  };
  CHECK(is_smooth(updated, diagonal(), lm::diag(tensor({2.0, 5.0, 12.0}))));
}

TEST_CASE("the LU and QR factorisations solve matrices that need no elimination") {
  const Function solution = lm::branches(
      [](const Tensor& t) { return lm::pack(Matrix{{2, 1}, {t, 3}}.householderQr().solve(Vector(Vector::Ones(2)))); },
      {.max_paths = 1});
  CHECK(derivative_holds_everywhere(solution, tensor(0.0), tensor({1.0 / 18, -1.0 / 9})));

  for (const Tensor& a : {upper(), hollow()}) {
    INFO(a);
    CHECK(solves<Eigen::PartialPivLU<Matrix>>(a));
    CHECK(solves<Eigen::FullPivLU<Matrix>>(a));
    CHECK(solves<Eigen::HouseholderQR<Matrix>>(a));
    CHECK(solves<Eigen::ColPivHouseholderQR<Matrix>>(a));
    CHECK(solves<Eigen::FullPivHouseholderQR<Matrix>>(a));
  }
  CHECK(solves<Eigen::CompleteOrthogonalDecomposition<Matrix>>(lm::cat({diagonal(), lm::zeros({3, 1})}, 1)));
  CHECK(is_smooth([](const Matrix& a) { return a.householderQr().matrixQR(); }, upper()));
}

TEST_CASE("at a zero pivot the factors have no derivative, but the determinant has") {
  const Tensor singular = tensor({{0.0, 1.0, 2.0}, {0.0, 1.0, 0.0}, {0.0, 0.0, 3.0}});
  const Tensor rank_one = lm::diag(tensor({2.0, 0.0, 0.0}));
  const auto determinants = [](const Matrix& a) {
    return Matrix{{a.determinant(), a.lu().determinant(), a.fullPivLu().determinant()}};
  };
  CHECK(is_smooth(determinants, singular, lm::zeros({1, 3})));
  CHECK(is_smooth(determinants, rank_one, lm::zeros({1, 3})));
  CHECK(has_unknown_slope([](const Matrix& a) -> Matrix { return a.lu().matrixLU(); }, singular));
  CHECK(has_unknown_slope([](const Matrix& a) -> Matrix { return a.fullPivLu().matrixLU(); }, rank_one));
  CHECK(has_unknown_slope([](const Matrix& a) -> Matrix { return a.fullPivHouseholderQr().matrixQR(); }, rank_one));
  CHECK(has_unknown_slope([](const Matrix& a) { return a.householderQr().matrixQR(); }, singular));
  CHECK(has_unknown_slope([](const Matrix& a) -> Matrix { return Eigen::LDLT<Matrix, Eigen::Upper>(a).matrixLDLT(); },
                          rank_one));

  const auto in_place = [](Matrix a) {
    const Eigen::PartialPivLU<Eigen::Ref<Matrix>> lu(a);
    return Matrix{{lu.determinant(), a(1, 0)}};
  };
  CHECK(is_smooth(in_place, upper(), tensor({{30.0, 0.0}})));
  CHECK(is_smooth([&](const Matrix& a) { return Matrix{{in_place(a)(0, 0)}}; }, singular, lm::zeros({1, 1})));
  CHECK(has_unknown_slope(in_place, singular));

  // While the rank stays the same, the solutions are smooth.
  const auto solutions = [](const Matrix& u) {
    const Matrix a = u * u.transpose();
    const Vector b = u.col(0);
    Matrix x(3, 3);
    x.col(0) = Vector(a.completeOrthogonalDecomposition().solve(b));
    x.col(1) = Vector(a.fullPivLu().solve(b));
    x.col(2) = Vector(Eigen::LDLT<Matrix, Eigen::Upper>(a).solve(b));
    return Matrix(a * x);
  };
  CHECK(derivative_is(on_tensors(solutions), tensor({2.0, 0.0, 0.0}),
                      lm::stack({lm::eye(3), lm::eye(3), lm::eye(3)}, 1)));
}

TEST_CASE("rotations and reductions to condensed forms are smooth where there is nothing to eliminate") {
  const auto rotated = [](Matrix a) {
    Eigen::JacobiRotation<Real> rotation;
    rotation.makeGivens(a(0, 0), a(1, 0));
    a.applyOnTheLeft(0, 1, rotation.adjoint());
    rotation.makeJacobi(a, 1, 2);
    a.applyOnTheRight(1, 2, rotation);
    return a;
  };
  CHECK(is_smooth(rotated, diagonal(), diagonal()));
  const auto diagonalised = [](Matrix a) {
    Eigen::JacobiRotation<Real> rotation;
    rotation.makeJacobi(a, 0, 1);
    a.applyOnTheLeft(0, 1, rotation.adjoint());
    a.applyOnTheRight(0, 1, rotation);
    return a;
  };
  CHECK(near(on_tensors(diagonalised)(tensor({{1.0, 2.0}, {2.0, 4.0}})), lm::diag(tensor({0.0, 5.0}))));

  const auto condensed = [](const Matrix& a) {
    const Eigen::HessenbergDecomposition<Matrix> form(a);
    const Matrix q = form.matrixQ();
    return Matrix(Matrix(q * Matrix(form.matrixH())) * q.transpose());
  };
  CHECK(is_smooth(condensed, transposed(upper()), transposed(upper())));
  CHECK(has_unknown_slope(condensed, diagonal()));
}

TEST_CASE("eigenvalues and eigenvectors have derivatives at a diagonal matrix") {
  const auto solver = [](const Tensor& t) { return Eigen::SelfAdjointEigenSolver<Matrix>(Matrix{{1, 0}, {t, 3}}); };
  const Function product = [&](const Tensor& t) { return solver(t).eigenvectors().col(0).prod().tensor(); };
  const Function value = [&](const Tensor& t) { return solver(t).eigenvalues()[0].tensor(); };
  CHECK(derivative_holds_everywhere(product, tensor(0.0), tensor(-0.5)));
  CHECK(derivative_holds_everywhere(value, tensor(0.0), tensor(-1.0), 2));
  CHECK(solver(tensor(0.0)).info() == Eigen::Success);
  CHECK(solver(tensor(not_a_number)).info() == Eigen::NoConvergence);

  const auto general = [](const Matrix& a) -> Matrix {
    return Eigen::GeneralizedSelfAdjointEigenSolver<Matrix>(a, a * a).eigenvalues();
  };
  CHECK(is_smooth(general, diagonal(), 1 / tensor({{5.0}, {3.0}, {2.0}})));
}

TEST_CASE("singular values and vectors have derivatives at a diagonal matrix") {
  const Tensor tall = lm::cat({diagonal(), lm::zeros({1, 3})});
  const auto rebuilt = [](const Matrix& a) {
    const Eigen::JacobiSVD<Matrix> svd(a, Eigen::ComputeThinU | Eigen::ComputeFullV);
    return Matrix(Matrix(svd.matrixU() * svd.singularValues().asDiagonal()) * svd.matrixV().transpose());
  };
  CHECK(is_smooth(rebuilt, tall, tall));
  CHECK(is_smooth([](const Matrix& a) -> Matrix { return Eigen::BDCSVD<Matrix>(a).singularValues(); }, hollow(),
                  tensor({{3.0}, {2.0}, {1.0}})));
  CHECK(solves<Eigen::JacobiSVD<Matrix>>(lm::eye(3)));
  const Eigen::JacobiSVD<Matrix> singular(matrix_of(lm::diag(tensor({2.0, 0.0, 1.0}))), Eigen::ComputeFullU);
  CHECK(singular.rank() == 2);
  CHECK(singular.nonzeroSingularValues() == 2);
}

TEST_CASE("at a repeated value, a root and a polar factor are smooth, and what needs single vectors is NaN") {
  const auto root = [](const Matrix& a) { return Eigen::SelfAdjointEigenSolver<Matrix>(a).operatorSqrt(); };
  CHECK(is_smooth(root, 4 * lm::eye(2), 2 * lm::eye(2)));
  const auto rotation = [](const Matrix& a) {
    const Eigen::JacobiSVD<Matrix> svd(a, Eigen::ComputeFullU | Eigen::ComputeFullV);
    return Matrix(svd.matrixU() * svd.matrixV().transpose());
  };
  CHECK(is_smooth(rotation, lm::eye(2), lm::eye(2)));
  const auto rebuilt = [](const Matrix& a) {
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(a);
    return Matrix(Matrix(solver.eigenvectors() * solver.eigenvalues().asDiagonal()) *
                  solver.eigenvectors().transpose());
  };
  CHECK(has_unknown_slope(rebuilt, 4 * lm::eye(2)));
}

TEST_CASE("the matrix exponential, norms and special functions") {
  CHECK(is_smooth([](const Matrix& a) -> Matrix { return a.exp(); }, lm::zeros({2, 2}), lm::eye(2)));
  const auto norms = [](const Matrix& a) { return Matrix{{a.stableNorm(), a.blueNorm(), a.hypotNorm()}}; };
  CHECK(is_smooth(norms, tensor({{0.0, 0.0}, {0.0, -2.0}}), lm::full({1, 3}, 2.0)));
  const auto through_base = [](const Eigen::MatrixBase<Matrix>& a) { return Matrix{{a.stableNorm(), a.hypotNorm()}}; };
  CHECK(is_smooth(through_base, tensor({{0.0, 0.0, 0.0}, {0.0, 3.0, -4.0}}), lm::full({1, 2}, 5.0)));
  for (const double unit : {0.0, 1e-200, 1e200})
    CHECK(near(on_tensors(through_base)(unit * tensor({{0.0, 3.0, -4.0}})), lm::full({1, 2}, 5 * unit), 1e-14, 0));
  CHECK(is_smooth([](const Matrix& a) -> Matrix { return a.array().erf(); }, upper(), lm::erf(upper())));
}

TEST_CASE("what is computed from constants takes the dtype of what it meets") {
  const Matrix constants{{2, 1}, {1, 3}};
  const Real x = tensor(1.0F);
  CHECK(near((x * constants.determinant()).tensor(), tensor(5.0F)));
  CHECK(near((x * Eigen::SelfAdjointEigenSolver<Matrix>(constants).eigenvalues().sum()).tensor(), tensor(5.0F)));
}
