// Eigen's sparse algorithms on Real, at inputs with zeros, where Eigen's own code skips work.
#include <Eigen/Sparse>
#include <unsupported/Eigen/MatrixFunctions>

#include "tests/interop/eigen_checks.hpp"

using Sparse = Eigen::SparseMatrix<Real>;

namespace {

Sparse sparse_of(const Matrix& a) { return a.sparseView(); }

// The solution of a x = b, as a function of [a b]. Both have stored zeros.
template <class Solver>
Verdict solves() {
  const Tensor a = tensor({{4.0, 1.0, 0.0}, {1.0, 3.0, 0.0}, {0.0, 0.0, 2.0}});
  const Tensor b = tensor({{0.0}, {2.0}, {0.0}});
  const auto code = [](const Matrix& x) -> Matrix {
    return Vector(Solver(sparse_of(x.leftCols(3))).solve(Vector(x.col(3))));
  };
  return is_smooth(code, lm::cat({a, b}, 1), lm::linalg::solve(a, b));
}

}  // namespace

TEST_CASE("a sparse matrix keeps a variable that is 0, and drops a constant that is") {
  Sparse a = sparse_of(Matrix{{tensor(0.0), 0}, {1, tensor(1e-20)}});
  CHECK(a.nonZeros() == 3);
  a.prune(Real(0));
  CHECK(a.nonZeros() == 3);
  a.prune(Real(1), 1e-10);
  CHECK(a.nonZeros() == 1);
}

TEST_CASE("sparse products have derivatives at zeros") {
  const Tensor x = tensor({{0.0, 2.0}, {0.0, 1.0}});
  const auto pruned = [](const Matrix& a) -> Matrix { return Sparse((sparse_of(a) * sparse_of(a)).pruned()); };
  CHECK(is_smooth(pruned, x, lm::matmul(x, x)));
  const auto outer = [](const Matrix& a) -> Matrix {
    const Eigen::SparseVector<Real> v = sparse_of(a).col(0);
    return Sparse(a.col(1) * v.transpose());
  };
  CHECK(is_smooth(outer, x, lm::zeros({2, 2})));
  const Eigen::SparseMatrix<double> m = Eigen::MatrixXd{{1, 0}, {3, 4}}.sparseView();
  CHECK(is_smooth([&](const Matrix& a) -> Matrix { return m * a; }, x, tensor({{0.0, 2.0}, {0.0, 10.0}})));
}

TEST_CASE("a sparse rank update adds if its factor is a variable that is 0, and overwrites if it is a constant 0") {
  const auto updated = [](const Real& factor) {
    Sparse a = sparse_of(Matrix{{1, 0}, {2, 3}});
    a.selfadjointView<Eigen::Lower>().rankUpdate(sparse_of(Matrix{{1, 0}, {4, 0}}), factor);
    return tensor_of(a);
  };
  const Tensor square = tensor({{1.0, 0.0}, {4.0, 16.0}});
  CHECK(holds_everywhere(updated, tensor(0.0), tensor({{1.0, 0.0}, {2.0, 3.0}})));
  CHECK(derivative_holds_everywhere(updated, tensor(0.0), square));
  CHECK(equal(updated(0), square));
}

TEST_CASE("sparse solves have derivatives where the right-hand side is 0") {
  const Function solution = lm::branches([](const Tensor& b) {
    const Eigen::SimplicialLDLT<Sparse> solver(sparse_of(Matrix{{4, 1}, {1, 3}}));
    return lm::pack(Vector(solver.solve(lm::unpack<Eigen::Dynamic>(b))));
  });
  CHECK(derivative_holds_everywhere(solution, tensor({0.0, 2.0}), tensor({{3.0, -1.0}, {-1.0, 4.0}}) / 11));
  CHECK(solves<Eigen::SimplicialLDLT<Sparse>>());
  CHECK(solves<Eigen::SimplicialLLT<Sparse>>());
  CHECK(solves<Eigen::SparseLU<Sparse>>());

  const auto with_sparse_side = [](const Matrix& a) -> Matrix {
    const Sparse triangle = sparse_of(a);
    Sparse b = triangle;
    triangle.triangularView<Eigen::Lower>().solveInPlace(b);
    return b;
  };
  CHECK(is_smooth(with_sparse_side, tensor({{2.0, 0.0}, {1.0, 3.0}}), lm::eye(2)));
}

TEST_CASE("a sparse LU that has failed throws when it is used, and only on that path") {
  const Function solution = lm::branches([](const Tensor& t) {
    return lm::pack(Vector(Eigen::SparseLU<Sparse>(sparse_of(Matrix{{2, 1}, {0, t}})).solve(Vector{{1, 1}})));
  });
  CHECK(holds_everywhere(forward(solution), tensor(1.0), tensor({0.5, -1.0})));
  CHECK(throws<lm::LinalgError>([&] { solution(tensor(0.0)); }, "singular"));
  CHECK(throws<lm::LinalgError>([&] { lm::jit(solution)(tensor(0.0)); }, "singular"));
}
