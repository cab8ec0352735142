#include "lamina/ceres.hpp"

#include <ceres/problem.h>
#include <ceres/rotation.h>
#include <ceres/solver.h>

#include "tests/support/scalar_code.hpp"

namespace {

using CostPointer = std::unique_ptr<ceres::CostFunction>;

// The two residuals (a0 b - y0, a1 sqrt(b) - y1). It fails for a negative b.
struct Templated {
  template <class T>
  bool operator()(const T* a, const T* b, const T* y, T* residuals) const {
    if (b[0] < 0) return false;
    residuals[0] = a[0] * b[0] - y[0];
    residuals[1] = a[1] * sqrt(b[0]) - y[1];
    return true;
  }
};

Tensor on_tensors(const Tensor& a, const Tensor& b, const Tensor& y) {
  lm::check(b >= 0, "b is negative");
  return a * lm::cat({b, sqrt(b)}) - y;
}

// The residuals and then the Jacobians, or nothing if the block fails.
Doubles evaluate(const CostPointer& cost, const double* a, const double* b, bool skips_a = false) {
  Doubles out(8);
  std::array jacobians{skips_a ? nullptr : &out[2], &out[6]};
  return cost->Evaluate(std::array{a, b}.data(), out.data(), jacobians.data()) ? out : Doubles();
}

}  // namespace

TEST_CASE("Ceres's rotation functions run on Real, at zero rotation too") {
  const std::vector<Doubles> rotations{{0, 0, 0}, {0.3, -0.2, 0.5}, {3, 0.1, 0.2}, {0.1, -3, 0.2}, {0.1, 0.2, 3}};
  const auto rotate = []<class T>(const std::vector<T>& r) {
    std::vector<T> out(12);
    const T point[] = {1, 2, r[0] + 3};
    ceres::AngleAxisRotatePoint(r.data(), point, out.data());
    ceres::AngleAxisToRotationMatrix(r.data(), &out[3]);
    return out;
  };
  check_like_doubles(rotate, rotations, 2);

  const auto by_quaternion = []<class T>(const std::vector<T>& r) {
    std::vector<T> out(6);
    T q[4];
    T twice[4];
    ceres::AngleAxisToQuaternion(r.data(), q);
    ceres::QuaternionProduct(q, q, twice);
    ceres::QuaternionRotatePoint(twice, r.data(), out.data());
    ceres::QuaternionToAngleAxis(twice, &out[3]);
    return out;
  };
  check_like_doubles(by_quaternion, rotations, 6);

  const auto by_matrix = []<class T>(const std::vector<T>& r) {
    std::vector<T> out(3);
    const T degrees[] = {r[0] * 57, r[1] * 57, r[2] * 57};
    T matrix[9];
    ceres::EulerAnglesToRotationMatrix(degrees, 3, matrix);
    ceres::RotationMatrixToAngleAxis(matrix, out.data());
    return out;
  };
  check_like_doubles(by_matrix, rotations, 15);
}

TEST_CASE("each block of a batch gives its own residuals and row-major Jacobians") {
  const auto check_batch = [](auto function) {
    lm::CeresBatch<2, 2, 1> batch(function);
    const double a[] = {2, 3};
    double b[] = {4, 16, -1};
    const CostPointer first(batch.add({a, &b[0]}, {1, 2}));
    const CostPointer second(batch.add({a, &b[1]}, Eigen::Vector2d(0, 5)));
    const Doubles of_first{7, 4, 4, 0, 0, 2, 2, 0.75};
    const Doubles of_second{32, 7, 16, 0, 0, 4, 2, 0.375};
    CHECK(evaluate(first, a, &b[0]) == of_first);  // Before any callback.

    batch.PrepareForEvaluation(false, true);
    CHECK(evaluate(second, a, &b[1]) == of_second);  // The callback was not asked for Jacobians.
    batch.PrepareForEvaluation(true, false);
    CHECK(evaluate(first, a, &b[0]) == of_first);
    CHECK(evaluate(second, a, &b[1]) == of_second);
    CHECK(evaluate(second, a, &b[1], true) == Doubles{32, 7, 0, 0, 0, 0, 2, 0.375});
    b[0] = 1;  // Behind the callback's back.
    CHECK(evaluate(first, a, &b[0]) == Doubles{1, 1, 1, 0, 0, 1, 2, 1.5});

    const CostPointer failing(batch.add({a, &b[2]}, std::array{0.0, 0.0}));
    batch.PrepareForEvaluation(true, false);
    CHECK(evaluate(failing, a, &b[2]).empty());
    CHECK(evaluate(second, a, &b[1]) == of_second);
  };
  check_batch(Templated());
  check_batch(on_tensors);
}

TEST_CASE("the callback evaluates every block that is left, and Evaluate then only copies") {
  int calls = 0;
  const auto counted = lm::external(
      [&](const Tensor& x) {
        ++calls;
        return x;
      },
      lm::zeros({1}));
  lm::CeresBatch<1, 1> batch([&](const Tensor& x) { return x + counted(lm::stop_gradient(x)); });
  const double x[] = {1, 2};
  const CostPointer first(batch.add({&x[0]}));
  const CostPointer second(batch.add({&x[1]}));
  auto freed = std::make_unique<double>(3);
  delete batch.add({freed.get()});
  freed.reset();
  batch.PrepareForEvaluation(true, true);
  const int calls_in_callback = calls;
  double residual = 0;
  CHECK(second->Evaluate(std::array{&x[1]}.data(), &residual, nullptr));
  CHECK(residual == 4);
  CHECK(calls == calls_in_callback);
}

TEST_CASE("Ceres fits a curve through a batch, on two threads, and also if the callback is forgotten") {
  for (const bool has_callback : {true, false}) {
    lm::CeresBatch<1, 1, 1> batch([](const auto* rate, const auto* size, const auto* sample, auto* residual) {
      *residual = *size * exp(*rate * sample[0]) - sample[1];
      return true;
    });
    ceres::Problem::Options problem_options;
    if (has_callback) problem_options.evaluation_callback = &batch;
    ceres::Problem problem(problem_options);
    double rate = 0;
    double size = 1;
    for (int i = 0; i < 100; ++i)
      problem.AddResidualBlock(batch.add({&rate, &size}, {0.05 * i, 3 * std::exp(-0.025 * i)}), nullptr, &rate, &size);
    ceres::Solver::Options options;
    options.num_threads = 2;
    ceres::Solver::Summary summary;
    ceres::Solve(options, &problem, &summary);
    CHECK(near(tensor({rate, size}), tensor({-0.5, 3.0}), 1e-6));
  }
}

TEST_CASE("a batch refuses what does not fit its function") {
  const double a[] = {2, 3};
  lm::CeresBatch<2, 2, 1> batch(on_tensors);
  CHECK(throws<lm::ValueError>([&] { batch.add({a}, 1.0); }, "needs 2 parameter blocks"));
  CHECK(throws<lm::ValueError>([&] { batch.add({a, a}); }, "takes an observation"));
  const CostPointer cost(batch.add({a, a}, 1.0));
  CHECK(throws<lm::ShapeError>([&] { batch.add({a, a}, {1, 2}); }, "has shape [2], but the first had []"));
  lm::CeresBatch<1, 1> too_many([](const Tensor& x) { return lm::cat({x, x}); });
  CHECK(throws<lm::ShapeError>([&] { too_many.add({a}); }, "must give 1 residuals, got shape [2]"));
}
