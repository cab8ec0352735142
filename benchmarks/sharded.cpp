// Times the workload `ba` with its observations split among the ranks, each of which has one thread.

#include <cstdio>
#include <iostream>
#include <lamina/mpi.hpp>
#include <thread>

#include "benchmarks/timing.hpp"
#include "benchmarks/workload.hpp"

namespace bench {
namespace {

using lm::mpi::Communicator;

// `ba` takes the cameras and the points, and then three tensors with a row for each observation.
using Task = Tensors (*)(const Function& ba, const Tensors& inputs, const Communicator& world);

Tensors blocks_and_cost(const Function& ba, const Tensors& inputs, const Communicator& world) {
  Tensors results = ba(inputs);
  results.push_back(lm::mpi::psum(sum(square(results[0])), world));
  return results;
}

// J^T J and J^T r of each camera, which a Gauss-Newton step needs on every rank.
Tensors normal_equations(const Function& ba, const Tensors& inputs, const Communicator& world) {
  const Tensors results = ba(inputs);
  const Tensor products = matmul(transpose(results[1], 1, 2), lm::cat({results[1], unsqueeze(results[0], 2)}, 2));
  return {lm::mpi::psum(index_add(lm::zeros({inputs[0].size(0), 9, 10}), 0, inputs[2], products), world)};
}

Tensors gradient(const Function& ba, const Tensors& inputs, const Communicator& world) {
  const auto cost = [&](const Tensors& x) {
    return blocks_and_cost(ba, {x[0], x[1], inputs[2], inputs[3], inputs[4]}, world).back();
  };
  return lm::mpi::grad(cost, world)(Tensors{inputs[0], inputs[1]});
}

// A rank that spun would take cycles from one that shares its core.
void sleep_until_all_are_here() {
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  for (int is_over = 0; MPI_Test(&barrier, &is_over, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_over == 0;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Three ways take turns: rank 0 alone with all the observations; each rank with its share and no messages, which is
// the most that the machine allows; and the ranks together.
void report(const char* name, Task task, const Workload& ba, const Communicator& world) {
  constexpr int rounds = 41;
  constexpr int calls = 10;
  Tensors own = ba.inputs;
  const std::int64_t count = own.back().size(0);
  for (Tensor& rows : std::span(own).subspan(2))
    rows = rows[lm::slice(count * world.rank() / world.size(), count * (world.rank() + 1) / world.size())].contiguous();
  const auto compiled = [&](const Communicator& ranks) {
    return Function(lm::jit([=](const Tensors& inputs) { return task(ba.function, inputs, ranks); }));
  };
  const Function alone = compiled(Communicator(MPI_COMM_SELF));
  const Function together = compiled(world);

  const auto slowest = [&](const Function& f, const Tensors& inputs, bool takes_part) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double seconds = takes_part ? seconds_for(calls, [&] { f(inputs); }) / calls : 0;
    sleep_until_all_are_here();
    return amax(lm::mpi::all_gather(lm::tensor(seconds), world));
  };
  Tensors times;
  for (int round = 0; round < rounds; ++round)
    times.push_back(lm::stack(
        {slowest(alone, ba.inputs, world.rank() == 0), slowest(alone, own, true), slowest(together, own, true)}));
  const std::vector<double> ms = (1e3 * sort(lm::stack(times), 0).values[rounds / 2]).to_vector<double>();
  if (world.rank() == 0)
    std::printf("%-20s %12.2f %12.2f %12.2f %12.2f\n", name, ms[0], ms[2], ms[0] / ms[2], ms[0] / ms[1]);
}

void run(const Folder& folder) {
  const Communicator world(MPI_COMM_WORLD);
  lm::set_num_threads(1);
  const Workload workload = ba(folder);
  if (world.rank() == 0)
    std::printf("%-20s %12s %12s %12s %12s\n", "", "one rank, ms", "all, ms", "speed-up", "no messages");
  report("blocks and cost", blocks_and_cost, workload, world);
  report("normal equations", normal_equations, workload, world);
  report("gradient", gradient, workload, world);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = EXIT_SUCCESS;
  try {
    if (argc != 2) throw std::invalid_argument("usage: mpirun -n RANKS lamina-sharded-bench FOLDER");
    bench::run({argv[1], lamina::cpu});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = EXIT_FAILURE;
  }
  MPI_Finalize();
  return status;
}
