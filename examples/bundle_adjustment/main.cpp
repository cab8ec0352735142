// Bundle adjustment with Ceres, twice from one templated residual: through AutoDiffCostFunction, and through
// lm::CeresBatch. It takes a file in the BAL format, or makes up a scene.
#include <ceres/autodiff_cost_function.h>
#include <ceres/problem.h>
#include <ceres/rotation.h>
#include <ceres/solver.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <lamina/ceres.hpp>
#include <random>

#include "bal_file.hpp"

namespace lm = lamina;
using namespace bundle;

namespace {

// Where the camera, which looks down its negative z axis, sees the point, less where it was observed.
struct Reprojection {
  template <class T, class Data>
  bool operator()(const T* camera, const T* point, const Data* pixel, T* residuals) const {
    T p[3];
    ceres::AngleAxisRotatePoint(camera, point, p);  // It branches on the angle.
    const T x = -(p[0] + camera[3]) / (p[2] + camera[5]);
    const T y = -(p[1] + camera[4]) / (p[2] + camera[5]);
    const T r2 = x * x + y * y;
    const T scale = camera[6] * (1.0 + r2 * (camera[7] + camera[8] * r2));
    residuals[0] = scale * x - pixel[0];
    residuals[1] = scale * y - pixel[1];
    return true;
  }
};

// AutoDiffCostFunction keeps each observation in a functor of its own.
struct ReprojectionOf {
  template <class T>
  bool operator()(const T* camera, const T* point, T* residuals) const {
    return Reprojection()(camera, point, pixel.data(), residuals);
  }

  std::array<double, 2> pixel;
};

// Cameras around a cloud of points, with half a pixel of noise and a poor first guess.
Scene make_scene() {
  std::mt19937 engine(1);
  const auto noise = [&](double size) { return std::normal_distribution(0.0, size)(engine); };
  Scene scene{std::vector<Camera>(20), std::vector<Point>(4000), {}};
  for (std::size_t i = 0; i < scene.cameras.size(); ++i)
    scene.cameras[i] = {noise(0.02), 0.1 * static_cast<double>(i), noise(0.02), noise(1), noise(1), -12, 800, -0.1,
                        0.01};
  for (std::size_t j = 0; j < scene.points.size(); ++j) {
    Point& point = scene.points[j] = {noise(1), noise(1), noise(1)};
    for (std::size_t i = j % 4; i < scene.cameras.size(); i += 3) {
      const std::array error{noise(0.5), noise(0.5)};
      Observation& seen = scene.observations.emplace_back(Observation{i, j, {}});
      Reprojection()(scene.cameras[i].data(), point.data(), error.data(), seen.pixel.data());
    }
    for (double& coordinate : point) coordinate += noise(0.1);
  }
  for (Camera& camera : scene.cameras)
    for (std::size_t k = 0; k < 6; ++k) camera[k] += noise(0.02);
  std::fill_n(scene.cameras[0].begin(), 3, 0);  // No rotation at all takes the other branch.
  return scene;
}

Scene read_scene(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path);
  return read_bal(file);
}

// Solves a copy of the scene, and prints a row of the table.
ceres::Solver::Summary solve(Scene scene, bool with_lamina) {
  const auto start = std::chrono::steady_clock::now();
  lm::CeresBatch<2, 9, 3> batch{Reprojection()};
  ceres::Problem::Options problem_options;
  if (with_lamina) problem_options.evaluation_callback = &batch;
  ceres::Problem problem(problem_options);

  for (const Observation& seen : scene.observations) {
    double* camera = scene.cameras[seen.camera].data();
    double* point = scene.points[seen.point].data();
    ceres::CostFunction* cost =
        with_lamina ? batch.add({camera, point}, seen.pixel)
                    : new ceres::AutoDiffCostFunction<ReprojectionOf, 2, 9, 3>(new ReprojectionOf{seen.pixel});
    problem.AddResidualBlock(cost, nullptr, camera, point);
  }

  ceres::Solver::Options options;
  options.linear_solver_type = scene.cameras.size() <= 200 ? ceres::DENSE_SCHUR : ceres::ITERATIVE_SCHUR;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  if (!summary.IsSolutionUsable()) throw std::runtime_error("Ceres found no solution: " + summary.message);

  const std::chrono::duration<double> with_setup = std::chrono::steady_clock::now() - start;
  std::printf("%-10s %14.8g %14.8g %11d %18.4f %10.4f %16.4f\n", with_lamina ? "lamina" : "AutoDiff",
              summary.initial_cost, summary.final_cost, summary.num_jacobian_evaluations,
              summary.jacobian_evaluation_time_in_seconds, summary.total_time_in_seconds, with_setup.count());
  return summary;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2) throw std::runtime_error("usage: example-bundle_adjustment [FILE]");
  const Scene scene = argc == 2 ? read_scene(argv[1]) : make_scene();
  const lm::ProgressReporter progress;
  lm::set_num_threads(1);  // As Ceres has by default.

  std::printf("%zu cameras, %zu points, %zu observations\n", scene.cameras.size(), scene.points.size(),
              scene.observations.size());
  std::puts("             initial cost     final cost   Jacobians  time for them (s)  solve (s)  with set-up (s)");
  const ceres::Solver::Summary jets = solve(scene, false);
  const ceres::Solver::Summary batched = solve(scene, true);
  const auto seconds_each = [](const ceres::Solver::Summary& summary) {
    return summary.jacobian_evaluation_time_in_seconds / summary.num_jacobian_evaluations;
  };
  std::printf("lamina's speed: %.2f times on Jacobians, %.2f times on the solve\n",
              seconds_each(jets) / seconds_each(batched), jets.total_time_in_seconds / batched.total_time_in_seconds);

  const double tolerance = 1e-5 * jets.final_cost + 1e-12 * jets.initial_cost;
  return std::abs(batched.final_cost - jets.final_cost) <= tolerance ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
