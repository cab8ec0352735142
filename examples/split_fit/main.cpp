// Fits a damped oscillation to measurements that are split among processes: mpirun -n 4 example-split_fit
// No rank sees another's data. Only the loss, its gradient and its Hessian cross between them.
#include <iostream>
#include <lamina/mpi.hpp>

namespace lm = lamina;
using lm::Tensor;

namespace {

struct Measurements {
  Tensor times, values;
  LAMINA_FIELDS(times, values)
};

// p is (amplitude, decay, frequency, phase).
Tensor model(const Tensor& p, const Tensor& t) { return p[0] * lm::exp(-p[1] * t) * lm::cos(p[2] * t + p[3]); }

// Each rank has another number of them, and rank 1 has none.
Measurements measure(const Tensor& truth, std::int64_t rank) {
  const std::int64_t count = rank == 1 ? 0 : 20'000 + 5'000 * rank;
  const Tensor times = 5 * lm::random::uniform(lm::random::key(2 * rank), {count});
  return {times, model(truth, times) + 0.05 * lm::random::normal(lm::random::key(2 * rank + 1), {count})};
}

bool fit(const lm::mpi::Communicator& world) {
  const Tensor truth = lm::tensor({2.0, 0.4, 3.0, 0.5});
  const Measurements mine = measure(truth, world.rank());
  const Tensor count = lm::mpi::psum(lm::tensor(mine.times.numel()), world);

  const auto loss = [&](const Tensor& p, const Measurements& data) {
    return lm::mpi::psum(lm::sum(lm::square(model(p, data.times) - data.values)), world) / count;
  };
  const auto value = lm::jit(loss);
  const auto gradient = lm::jit(lm::mpi::grad(loss, world));
  const auto hessian = lm::jit(lm::hessian(loss));

  // Damped Newton steps. All ranks see the same numbers, and so take the same branches.
  Tensor p = lm::tensor({1.5, 0.3, 2.9, 0.3});
  double damping = 1;
  for (int step = 0; step < 100 && lm::amax(lm::abs(gradient(p, mine))).item<double>() > 1e-8; ++step) {
    const Tensor next = p - lm::linalg::solve(hessian(p, mine) + damping * lm::eye(4), gradient(p, mine));
    const bool is_better = (value(next, mine) < value(p, mine)).item<bool>();
    if (is_better) p = next;
    damping *= is_better ? 0.2 : 5;
  }

  const Tensor noise = lm::sqrt(value(p, mine));
  if (world.rank() == 0)
    std::cout << count << " measurements on " << world.size() << " ranks\nfit    " << p << "\ntruth  " << truth
              << "\nnoise  " << noise << '\n';
  return lm::allclose(p, truth, 0, 0.01) && lm::allclose(noise, lm::tensor(0.05), 0.02, 0);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bool is_right = fit(lm::mpi::Communicator(MPI_COMM_WORLD));
  MPI_Finalize();
  return is_right ? 0 : 1;
}
