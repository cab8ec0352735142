#include <Eigen/Geometry>
#include <Eigen/LU>

#include "lamina/eigen.hpp"
#include "tests/support/scalar_code.hpp"

using lm::Real;

namespace {

template <class T>
void append(std::vector<T>& list, const T& number) {
  list.push_back(number);
}
template <class T, class Derived>
void append(std::vector<T>& list, const Eigen::DenseBase<Derived>& expression) {
  const auto& matrix = expression.eval();
  list.insert(list.end(), matrix.data(), matrix.data() + matrix.size());
}

template <class T, class... Parts>
std::vector<T> joined(const Parts&... parts) {
  std::vector<T> list;
  (append<T>(list, parts), ...);
  return list;
}

// A matrix that depends on all of v, and is positive definite if v[0] is not too far below 0.
template <int N, class T>
Eigen::Matrix<T, N, N> spread(const std::vector<T>& v) {
  Eigen::Matrix<T, N, N> matrix;
  for (int i = 0; i < N; ++i)
    for (int j = 0; j < N; ++j) matrix(i, j) = i == j ? v[0] + 3 + i : v[(i + j) % v.size()] / (1 + i + j);
  return matrix;
}

}  // namespace

TEST_CASE("pack and unpack keep rows as rows") {
  const Tensor x = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  const Eigen::Matrix<Real, 2, 3> matrix = lm::unpack<2, 3>(x);
  CHECK(static_cast<double>(matrix(0, 2)) == 3);
  CHECK(equal(lm::pack(matrix), x));
  CHECK(equal(lm::pack(matrix.transpose()), lm::transpose(x, 0, 1)));
  CHECK(equal(lm::pack(matrix.row(1)), x[1]));
  CHECK(equal(lm::pack(lm::unpack<1, 3>(x[0]) * Eigen::Matrix3d::Ones()), tensor({6.0, 6.0, 6.0})));
  CHECK(equal(lm::pack(lm::unpack<Eigen::Dynamic, Eigen::Dynamic>(x).array() * 2), 2 * x));
  CHECK(equal(lm::pack(lm::unpack<Eigen::Dynamic>(lm::zeros({0}))), lm::zeros({0})));
  CHECK(matrix.cast<double>() == lm::to_eigen<double>(x));
  CHECK(message_of<lm::ShapeError>([&] { lm::unpack<3, 2>(x); }) ==
        "unpack: the matrix must be 3 by 2, got shape [2, 3]");
}

TEST_CASE("vectors, products and small inverses need no branch") {
  const auto code = []<class T>(const std::vector<T>& v) {
    const Eigen::Vector3<T> a(v[0], v[1], v[2]);
    const Eigen::Matrix3<T> m = spread<3>(v);
    return joined<T>(a.cross(m * a), a.norm(), a.cwiseAbs().maxCoeff(), a.cwiseMin(0.5), a.array().sin() * 2.0, m * m,
                     m.determinant(), m.inverse(), spread<2>(v).inverse(), spread<4>(v).inverse());
  };
  check_like_doubles(code, {{0.3, -1.2, 0.8}, {2, 0, -0.1}});
}

TEST_CASE("normalized is differentiable where it leaves a zero vector alone") {
  const auto f = lm::branches([](const Tensor& q) { return lm::pack(lm::unpack<3>(q).normalized()); });
  CHECK(near(lm::jit(lm::vmap(lm::jacfwd(f)))(tensor({{0.0, 0.0, 0.0}, {0.0, 2.0, 0.0}})),
             lm::stack({lm::eye(3), lm::diag(tensor({0.5, 0.0, 0.5}))})));
}

TEST_CASE("quaternions and transforms work") {
  const auto pose = []<class T>(const std::vector<T>& v) {
    const Eigen::Quaternion<T> q = Eigen::Quaternion<T>(v[0], v[1], v[2], v[3]).normalized();
    const Eigen::Vector3<T> p(v[1], 2, v[0]);
    const Eigen::Transform<T, 3, Eigen::Isometry> frame =
        Eigen::Translation<T, 3>(p) * q * Eigen::AngleAxis<T>(v[2], Eigen::Vector3<T>::UnitY());
    return joined<T>(q.conjugate() * p, (q * q).coeffs(), frame.inverse() * Eigen::Vector3<T>(1, 2, 3), frame * p);
  };
  check_like_doubles(pose, {{1, 0, 0, 0}, {0.3, -1.2, 0.8, 0.5}}, 2);

  const auto from_matrix = []<class T>(const std::vector<T>& v) {
    return joined<T>(Eigen::Quaternion<T>(Eigen::Quaternion<T>(v[0], v[1], v[2], v[3]).toRotationMatrix()).coeffs());
  };
  check_like_doubles(from_matrix, {{1, 0, 0, 0}, {0.1, 0.9, 0.2, 0.3}, {0.1, 0.3, 0.9, 0.2}, {0.1, 0.2, 0.3, 0.9}}, 5);

  const auto between = []<class T>(const std::vector<T>& v) {
    const Eigen::Quaternion<T> q(v[0], v[1], v[2], v[3]);
    return joined<T>(Eigen::Quaternion<T>::Identity().slerp(0.3, q).coeffs(), q.inverse().coeffs());
  };
  check_like_doubles(between, {{0.5, 0.5, -0.5, 0.5}, {-0.6, 0, 0.8, 0}}, 2);
}

TEST_CASE("at an angle of 0, slerp is smooth and an axis has no derivative") {
  const auto turn = [](const Real& angle) { return Eigen::Quaternion<Real>(cos(angle), sin(angle), 0, 0); };
  const Function part = [&](const Tensor& angle) { return lm::pack(turn(0).slerp(0.3, turn(angle)).coeffs()); };
  for (const double angle : {0.0, 1e-7, 0.06, 0.07})
    CHECK(second_derivative_is(part, tensor(angle), -0.09 * lm::pack(turn(0.3 * angle).coeffs())));

  const Function rotation_vector = [&](const Tensor& angle) {
    const Eigen::AngleAxis<Real> rotation(turn(angle));
    return (rotation.angle() * rotation.axis().x()).tensor();
  };
  CHECK(holds_everywhere(rotation_vector, tensor(0.0), tensor(0.0)));
  CHECK(derivative_is(rotation_vector, tensor(0.0), tensor(not_a_number)));
  CHECK(derivative_is(rotation_vector, tensor(-2.0), tensor(2.0)));

#if EIGEN_VERSION_AT_LEAST(5, 0, 0)
  const Function exponential = [](const Tensor& v) {
    return Eigen::SkewSymmetricMatrix3<Real>(lm::unpack<3>(v)).exponential()(1, 0).tensor();
  };
  CHECK(derivative_is(exponential, lm::zeros({3}), tensor({0.0, 0.0, 1.0})));
#endif
}

TEST_CASE("Ceres's names for the functions of <cmath> take Reals") {
  const Function f = [](const Tensor& t) {
    const Real x = t;
    return lm::pack({ceres::sqrt(ceres::abs(x)), ceres::pow(x, 2), ceres::fmax(0.0, x), ceres::fdim(1, x),
                     ceres::lerp(1, 3, x), ceres::isless(x, 0)});
  };
  CHECK(holds_everywhere(f, tensor(-4.0), tensor({2.0, 16.0, 0.0, 5.0, -7.0, 1.0})));
  CHECK(derivative_holds_everywhere(f, tensor(-4.0), tensor({-0.25, -8.0, 0.0, -1.0, 2.0, 0.0})));
}

TEST_CASE("Cholesky does not branch, and a solve has derivatives where the right-hand side is 0") {
  const auto code = []<class T>(const std::vector<T>& v) {
    const Eigen::LLT<Eigen::Matrix3<T>> small = spread<3>(v).llt();
    const Eigen::LLT<Eigen::Matrix3<T>, Eigen::Upper> upper(spread<3>(v));
    Eigen::Vector<T, 9> b = Eigen::Vector<T, 9>::Zero();
    b[0] = v[1];
    return joined<T>(Eigen::Matrix3<T>(small.matrixL()), Eigen::Matrix3<T>(upper.matrixU()),
                     small.solve(Eigen::Matrix3<T>::Identity()), spread<9>(v).llt().solve(b));
  };
  check_like_doubles(code, {{0.3, -1.2, 0.8}, {2, 0, -0.1}});
}

TEST_CASE("asking whether Cholesky failed is one branch") {
  const auto code = []<class T>(const std::vector<T>& v) {
    const Eigen::LLT<Eigen::Matrix3<T>> factor(spread<3>(v));
    const Eigen::Vector3<T> b(v[1], 1, v[2]);
    return factor.info() == Eigen::Success ? joined<T>(factor.solve(b)) : joined<T>(b);
  };
  check_like_doubles(code, {{0.3, -1.2, 0.8}, {-4, 1, 1}, {-2.9, 3, 0}}, 2);
}
