#include "lamina/eigen.hpp"

#include <Eigen/Geometry>

#include "tests/support/testing.hpp"

TEST_CASE("from_eigen copies any dense expression, in either storage order") {
  const Tensor want = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  const Eigen::MatrixXd by_columns{{1, 2, 3}, {4, 5, 6}};
  const Eigen::Matrix<double, 2, 3, Eigen::RowMajor> by_rows = by_columns;
  CHECK(equal(lm::from_eigen(by_columns), want));
  CHECK(equal(lm::from_eigen(by_rows), want));
  CHECK(equal(lm::from_eigen(by_columns.rightCols(2).transpose()), tensor({{2.0, 5.0}, {3.0, 6.0}})));
  CHECK(equal(lm::from_eigen(by_columns * by_columns.transpose()), tensor({{14.0, 32.0}, {32.0, 77.0}})));
  CHECK(equal(lm::from_eigen(by_columns.array() > 4), tensor({{false, false, false}, {false, true, true}})));
  CHECK(equal(lm::from_eigen(by_columns, lm::float32), want.to(lm::float32)));
  CHECK(equal(lm::from_eigen(Eigen::MatrixXd(0, 3)), lm::zeros({0, 3})));
}

TEST_CASE("only a compile-time vector gives one dim") {
  CHECK(equal(lm::from_eigen(Eigen::Vector2f(1, 2)), tensor({1.0F, 2.0F})));
  CHECK(equal(lm::from_eigen(Eigen::RowVector2i(1, 2)), tensor({1, 2})));
  CHECK(equal(lm::from_eigen(Eigen::MatrixXd{{1}, {2}}), tensor({{1.0}, {2.0}})));
}

TEST_CASE("to_eigen keeps rows as rows, and makes a vector a column") {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
  const Eigen::MatrixXd want{{1, 2, 3}, {4, 5, 6}};
  CHECK(lm::to_eigen<double>(x) == want);
  CHECK(lm::to_eigen<double, 2, 3>(x) == want);
  CHECK(lm::to_eigen<double>(lm::transpose(x, 0, 1)) == want.transpose());
  CHECK(lm::to_eigen<double>(x[1]) == Eigen::MatrixXd{{4}, {5}, {6}});
  CHECK(lm::to_eigen<float, 3, 1>(x[1]) == Eigen::Vector3f(4, 5, 6));
  CHECK(lm::to_eigen<int, 1, Eigen::Dynamic>(x[1]) == Eigen::RowVector3i(4, 5, 6));
  CHECK(lm::to_eigen<double>(x(1, 1)) == Eigen::MatrixXd{{5}});
  CHECK(lm::to_eigen<double>(lm::zeros({0, 3})).cols() == 3);
}

TEST_CASE("to_eigen refuses a shape that does not fit, and a batch") {
  CHECK(message_of<lm::ShapeError>([] { lm::to_eigen<double, 3, 3>(lm::ones({2, 3})); }) ==
        "to_eigen: the matrix must be 3 by 3, got shape [2, 3]");
  CHECK(throws<lm::ShapeError>([] { lm::to_eigen<double, Eigen::Dynamic, 1>(lm::ones({1, 3})); }, "any by 1"));
  CHECK(throws<lm::ShapeError>([] { lm::to_eigen<double>(lm::ones({1, 1, 1})); }, "at most 2 dims"));
  const auto round_trip = [](const Tensor& x) { return lm::from_eigen(lm::to_eigen<double>(x)); };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(round_trip)(lm::ones({2, 3})); }, "to_eigen: "));
}

TEST_CASE("jit compares a block, a map or an expression by its values") {
  const auto f = lm::jit([](const Tensor& x, const auto& k) { return x * k.sum(); });
  const auto of_rotation = lm::jit([](const Tensor& x, const auto& q) { return x * q.x(); });
  const Tensor one = tensor(1.0);
  Eigen::VectorXd k = Eigen::VectorXd::Zero(4);
  for (const double value : {1.0, 2.0, 2.0}) {
    k[0] = value;
    CHECK(equal(f(one, k), tensor(value)));
    CHECK(equal(f(one, k.head(2)), tensor(value)));
    CHECK(equal(f(one, Eigen::Map<const Eigen::Vector2d>(k.data())), tensor(value)));
    CHECK(equal(f(one, Eigen::Ref<const Eigen::VectorXd>(2 * k)), tensor(2 * value)));
    CHECK(equal(f(one, k.array() * k.array()), tensor(value * value)));
    CHECK(equal(of_rotation(one, Eigen::Map<const Eigen::Quaterniond>(k.data())), tensor(value)));
  }
  CHECK(f.compilations() == 10);
}
