#include "lamina/ceres.hpp"

#include <ceres/autodiff_cost_function.h>
#include <ceres/covariance.h>
#include <ceres/loss_function.h>
#include <ceres/manifold.h>
#include <ceres/problem.h>
#include <ceres/rotation.h>
#include <ceres/solver.h>
#include <sys/mman.h>

#include <atomic>
#include <deque>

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

struct WithObservation {
  template <class T>
  bool operator()(const T* a, const T* b, T* residuals) const {
    return Templated()(a, b, std::array{T(1), T(2)}.data(), residuals);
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

// The residual x^2 - y + offset, which counts its evaluations.
struct Counted {
  int during(const std::function<void()>& work) const {
    const int before = calls;
    work();
    return calls - before;
  }

  std::atomic<int> calls = 0;
  double offset = 0;
  lm::CeresBatch<1, 1> batch{[this](const Tensor& x, const Tensor& y) {
    const auto foreign = lm::external([this](const Tensor& same) { return ++calls, same - offset; }, y);
    return x * x - foreign(y);
  }};
};

ceres::Problem::Options options_with(ceres::EvaluationCallback* callback,
                                     ceres::Ownership ownership = ceres::TAKE_OWNERSHIP) {
  ceres::Problem::Options options;
  options.evaluation_callback = callback;
  options.cost_function_ownership = ownership;
  return options;
}

ceres::Solver::Summary solve(ceres::Problem& problem, int threads = 1) {
  ceres::Solver::Options options;
  options.num_threads = threads;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  return summary;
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
    Doubles values(2);
    for (const auto& [cost, at] : {std::pair(second.get(), &b[1]), {first.get(), &b[0]}})
      CHECK(cost->Evaluate(std::array<const double*, 2>{a, at}.data(), values.data(), nullptr));
    CHECK(values == Doubles{7, 4});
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

TEST_CASE("the callback evaluates every new block that is left, and Evaluate then only copies") {
  Counted counted;
  const double x[] = {1, 2, 3};
  CostPointer removed(counted.batch.add({&x[0]}, 0.0));
  const CostPointer first(counted.batch.add({&x[1]}, 0.0));
  const CostPointer second(counted.batch.add({&x[2]}, 1.0));
  removed.reset();
  CHECK(counted.during([&] { counted.batch.PrepareForEvaluation(true, true); }) == 2);
  double residual = 0;
  const auto evaluate_second = [&] { CHECK(second->Evaluate(std::array{&x[2]}.data(), &residual, nullptr)); };
  CHECK(counted.during([&] { counted.batch.PrepareForEvaluation(true, false), evaluate_second(); }) == 0);
  CHECK(residual == 8);

  counted.offset = 10;  // No result outlives a new point, since foreign code may have state of its own.
  counted.batch.PrepareForEvaluation(true, true);
  evaluate_second();
  CHECK(residual == 18);
}

TEST_CASE("after a step that a solver accepts, all the Jacobians come from the callback") {
  struct Observer : ceres::EvaluationCallback {
    void PrepareForEvaluation(bool with_jacobians, bool is_new) override {
      batched += counted.during([&] { counted.batch.PrepareForEvaluation(with_jacobians, is_new); });
    }
    Counted counted;
    int batched = 0;
  };
  for (const int threads : {1, 2}) {
    Observer observer;
    ceres::Problem problem(options_with(&observer));
    std::vector<double> x(50, 1);
    for (double& one : x) problem.AddResidualBlock(observer.counted.batch.add({&one}, 9.0), nullptr, &one);
    const ceres::Solver::Summary summary = solve(problem, threads);
    CHECK(near(tensor(x), 3 * lm::ones({50}), 1e-6));
    CHECK(observer.batched == 50 * summary.num_jacobian_evaluations);
    CHECK(observer.counted.calls - observer.batched == 50 * summary.num_residual_evaluations);
  }
}

TEST_CASE("evaluating n blocks one by one takes about n evaluations, at the parameters as they then are") {
  Counted counted;
  ceres::Problem problem(options_with(&counted.batch));
  constexpr int n = 100;
  std::vector<double> x(n, 1);
  std::vector<ceres::ResidualBlockId> blocks(n);
  for (int i = 0; i < n; ++i) blocks[i] = problem.AddResidualBlock(counted.batch.add({&x[i]}, 0.0), nullptr, &x[i]);
  for (const auto member :
       {&ceres::Problem::EvaluateResidualBlock, &ceres::Problem::EvaluateResidualBlockAssumingParametersUnchanged}) {
    for (const bool with_jacobian : {true, false, true}) {
      const int before = counted.calls;
      bool are_right = true;
      for (int i = 0; i < n; ++i) {
        x[i] += i % 2;
        double cost = 0;
        double residual = 0;
        double slope = 2 * x[i];
        double* jacobian = &slope;
        are_right &= (problem.*member)(blocks[i], false, &cost, &residual, with_jacobian ? &jacobian : nullptr);
        are_right &= residual == x[i] * x[i] && slope == 2 * x[i];
      }
      CHECK(are_right);
      CHECK(counted.calls - before <= 2 * n);
    }
  }
}

TEST_CASE("a sliding window costs the same at each step, and its old parameters are never read") {
  const auto unmap = [](double* page) { munmap(page, sizeof(double)); };
  for (const ceres::Ownership ownership : {ceres::TAKE_OWNERSHIP, ceres::DO_NOT_TAKE_OWNERSHIP}) {
    Counted counted;
    std::vector<CostPointer> kept;
    std::deque<std::unique_ptr<double, decltype(unmap)>> window;
    ceres::Problem problem(options_with(&counted.batch, ownership));
    for (int step = 0; step < 20; ++step) {
      void* page = mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      double* x = window.emplace_back(new (page) double(1)).get();
      ceres::CostFunction* cost = counted.batch.add({x}, 4.0);
      if (ownership == ceres::DO_NOT_TAKE_OWNERSHIP) kept.emplace_back(cost);
      problem.AddResidualBlock(cost, nullptr, x);
      if (window.size() > 3) {
        problem.RemoveParameterBlock(window.front().get());
        window.pop_front();
      }
      const int before = counted.calls;
      const ceres::Solver::Summary summary = solve(problem);
      CHECK(near(tensor(*x), tensor(2.0), 1e-6));
      CHECK(counted.calls - before ==
            std::ssize(window) * (summary.num_jacobian_evaluations + summary.num_residual_evaluations));
    }
  }
}

TEST_CASE("a batch works with the rest of Ceres as AutoDiffCostFunction does") {
  lm::CeresBatch<2, 2, 1> batch{Templated()};
  // Gives the solution, and then the variance of b.
  const auto fit = [&](bool is_batched, bool has_callback) {
    Doubles x{0.6, 0.8, 2, 3, 0};
    ceres::Problem problem(options_with(has_callback ? &batch : nullptr));
    ceres::CostFunction* shared =
        is_batched ? batch.add({x.data(), &x[2]}, {1, 2})
                   : new ceres::AutoDiffCostFunction<WithObservation, 2, 2, 1>(new WithObservation());
    problem.AddResidualBlock(shared, new ceres::HuberLoss(1), x.data(), &x[2]);
    problem.AddResidualBlock(shared, nullptr, x.data(), &x[3]);
    problem.SetManifold(x.data(), new ceres::SubsetManifold(2, {0}));
    problem.SetParameterBlockConstant(&x[3]);
    ceres::Solver::Options options;
    options.logging_type = ceres::SILENT;
    options.use_inner_iterations = options.check_gradients = !has_callback;
    // Inner iterations take the blocks in an order that depends on addresses, so only the limits agree.
    options.function_tolerance = options.parameter_tolerance = 1e-14;
    ceres::Solver::Summary summary;
    ceres::Solve(options, &problem, &summary);
    CHECK(summary.termination_type == ceres::CONVERGENCE);
    ceres::Covariance::Options dense;
    dense.algorithm_type = ceres::DENSE_SVD;
    ceres::Covariance covariance(dense);
    REQUIRE(covariance.Compute(std::vector<const double*>{&x[2]}, &problem));
    covariance.GetCovarianceBlock(&x[2], &x[2], &x[4]);
    return tensor(x);
  };
  for (const bool has_callback : {true, false}) CHECK(near(fit(true, has_callback), fit(false, has_callback), 1e-6));
}

TEST_CASE("a residual that is never set is NaN, an exception fails the block, and a cost may outlive its batch") {
  const double a[] = {2, 3};
  const auto sets_one = [](const auto* x, const auto*, auto* residuals) { return residuals[0] = x[0], true; };
  const CostPointer forgetful(lm::CeresBatch<2, 2, 1>(sets_one).add({a, a}));
  const Doubles results = evaluate(forgetful, a, a);
  CHECK((results.at(0) == 2 && std::isnan(results.at(1))));

  const auto refuse = lm::external([](const Tensor&) -> Tensor { throw std::logic_error("no"); }, lm::zeros({1}));
  lm::CeresBatch<2, 2, 1> batch([&](const Tensor& x, const Tensor& y) { return x + refuse(lm::stop_gradient(y)); });
  const CostPointer throwing(batch.add({a, a}));
  batch.PrepareForEvaluation(true, true);
  CHECK(evaluate(throwing, a, a).empty());
}

TEST_CASE("Ceres fits a curve through a batch, on two threads, and also if the callback is forgotten") {
  for (const bool has_callback : {true, false}) {
    lm::CeresBatch<1, 1, 1> batch([](const auto* rate, const auto* size, const auto* sample, auto* residual) {
      *residual = *size * exp(*rate * sample[0]) - sample[1];
      return true;
    });
    ceres::Problem problem(options_with(has_callback ? &batch : nullptr));
    double rate = 0;
    double size = 1;
    for (int i = 0; i < 100; ++i)
      problem.AddResidualBlock(batch.add({&rate, &size}, {0.05 * i, 3 * std::exp(-0.025 * i)}), nullptr, &rate, &size);
    solve(problem, 2);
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
