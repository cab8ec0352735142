// An extended Kalman filter on a model that is written for Eigen. Its Jacobians come from a compiled kernel, which
// allocates nothing, and again from the C that export.cpp wrote, which needs no lamina.
#include <Eigen/Cholesky>
#include <cstdlib>
#include <iostream>
#include <new>
#include <random>

#include "linearized.hpp"

// In run_exported.c.
extern "C" int run_exported(const double* state, double dt, double* next, double* motion, double* distances,
                            double* sensor);

namespace lm = lamina;

namespace {

long allocations = 0;

constexpr double dt = 0.1;
constexpr double range_error = 0.3;

using State = vehicle::State<double>;

// Row-major, as the C function writes them. A kernel takes either order.
struct Linearization {
  State state;
  Eigen::Matrix<double, 5, 5, Eigen::RowMajor> motion;
  Eigen::Vector3d distances;
  Eigen::Matrix<double, 3, 5, Eigen::RowMajor> sensor;
};

struct Filter {
  State state{2, -2, 0.3, 4, 0};  // With no turn, the first step takes the model's other branch.
  Eigen::Matrix<double, 5, 5> covariance = State(9, 9, 0.25, 4, 0.1).asDiagonal();

  void step(const Linearization& at, const Eigen::Vector3d& measured) {
    covariance = at.motion * covariance * at.motion.transpose();
    covariance.diagonal() += State(0, 0, 0, 1e-3, 1e-4);
    const Eigen::Matrix<double, 3, 5> cross = at.sensor * covariance;
    const Eigen::Matrix3d spread =
        cross * at.sensor.transpose() + range_error * range_error * Eigen::Matrix3d::Identity();
    const Eigen::Matrix<double, 5, 3> gain = spread.llt().solve(cross).transpose();
    state = at.state + gain * (measured - at.distances);
    covariance -= gain * spread * gain.transpose();
    covariance = (covariance + covariance.transpose()).eval() / 2;  // Otherwise rounding errors grow.
  }
};

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return ++allocations, std::malloc(bytes + 1); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }

int main() {
  const lm::Kernel kernel = lm::compile(vehicle::linearized, lm::zeros({5}), lm::tensor(dt));
  lm::Workspace work = kernel.workspace();

  std::mt19937 engine(1);
  std::normal_distribution noise(0.0, range_error);
  State truth(0, 0, 0, 5, 0.2);
  Filter by_kernel;
  Filter by_c;
  Linearization at;
  double squared_error = 0;

  const long allocations_before = allocations;
  for (int step = 0; step < 400; ++step) {
    truth = vehicle::move(truth, dt);
    const Eigen::Vector3d measured = vehicle::distances(truth).unaryExpr([&](double d) { return d + noise(engine); });

    kernel.run({by_kernel.state, dt}, {at.state, at.motion, at.distances, at.sensor}, work);
    by_kernel.step(at, measured);

    if (run_exported(by_c.state.data(), dt, at.state.data(), at.motion.data(), at.distances.data(), at.sensor.data()) !=
        0)
      return 1;
    by_c.step(at, measured);

    if (step >= 100) squared_error += (by_kernel.state - truth).head<2>().squaredNorm() / 300;
  }
  const long allocations_in_loop = allocations - allocations_before;

  const double difference = (by_kernel.state - by_c.state).norm();
  std::cout << "truth     " << truth.transpose() << "\nestimate  " << by_kernel.state.transpose()
            << "\nRMS error of the position  " << std::sqrt(squared_error) << "\nthe C differs by           "
            << difference << "\nallocations in 400 steps   " << allocations_in_loop << '\n';

  // The filter beats a single measurement, and finds the rate of turn, which it sees only through the Jacobians.
  const bool tracks = std::sqrt(squared_error) < 0.7 * range_error && std::abs(by_kernel.state[4] - truth[4]) < 0.05;
  return tracks && difference < 1e-9 && (allocations_in_loop == 0 || !kernel.is_native()) ? 0 : 1;
}
