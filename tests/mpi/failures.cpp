// An error on one rank is an error on all, after which they are still in step.
#include "tests/mpi/ranks.hpp"

namespace {

// Its check fails on the last rank alone, unless p is large.
Tensor checked_part(const Tensor& p, const mpi::Communicator& world) {
  const Tensor x = sum(p) - (is_last(world) ? 10 : 0);
  lm::check(x > 0, "the part is negative");
  return log(x);
}

}  // namespace

TEST_CASE("a check that fails on one rank is the same error on all") {
  const mpi::Communicator world = everyone();
  const Function loss = [&](const Tensor& p) { return mpi::psum(checked_part(p, world), world); };
  const Function late = [&](const Tensor& p) { return loss(mpi::psum(p, world) / world.size()); };
  for (const Function& f : {loss, late}) {
    for (const Function& g :
         std::vector<Function>{f, lm::jit(f), mpi::grad(f, world), lm::jit(mpi::grad(f, world)), lm::grad(lm::jit(f)),
                               lm::hessian(f), lm::vmap(f), mpi::vmap(f, world)}) {
      for (int repeat = 0; repeat < 2; ++repeat)
        CHECK(throws<lm::ValueError>([&] { g(lm::ones({2})); }, "the part is negative"));
      MPI_Barrier(MPI_COMM_WORLD);
      CHECK(all(isfinite(g(lm::full({2}, 20.0)))).item<bool>());
    }
  }

  const lm::Kernel kernel = lm::compile(loss, lm::ones({2}));
  lm::Workspace work = kernel.workspace();
  std::vector<double> out(1);
  CHECK_FALSE(kernel.try_run({lm::ones({2})}, {out}, work));
  CHECK(kernel.try_run({lm::full({2}, 20.0)}, {out}, work));
}

TEST_CASE("an example that fails in one rank's share fails the whole batch") {
  const mpi::Communicator world = everyone();
  const auto pick = [](const Tensor& i) { return lm::arange(3)[i]; };
  const Tensor indices = tensor({0, 1, 2, 0, 7});
  CHECK(throws<lm::IndexError>([&] { mpi::vmap(pick, world)(indices); }, "7"));
  CHECK(throws<lm::IndexError>([&] { lm::jit(mpi::vmap(pick, world))(indices); }, "7"));
  CHECK(are_in_step(world));
}

TEST_CASE("other errors reach the other ranks too") {
  const mpi::Communicator world = everyone();
  const Tensor mine = lm::ones({is_last(world) ? 3 : 2});
  const Function misshapen = [&](const Tensor& p) { return mpi::psum(sum(p * mine), world); };
  for (const Function& f : {misshapen, Function(lm::jit(mpi::grad(misshapen, world)))}) {
    const std::string message = message_of<lm::ShapeError>([&] { f(lm::ones({2})); });
    CHECK(message.ends_with(" (on rank " + std::to_string(world.size() - 1) + ")") != is_last(world));
  }
  const auto users_own = [&](const Tensor& p) {
    if (is_last(world)) throw std::logic_error("no data file");
    return mpi::psum(p, world);
  };
  CHECK(throws<std::exception>([&] { mpi::grad(users_own, world)(tensor(1.0)); }, "no data file"));
  CHECK(throws<std::exception>([&] { mpi::jacfwd(users_own, world)(tensor(1.0)); }, "no data file"));
  CHECK(are_in_step(world));
}

TEST_CASE("an error that is caught in a sharded transform, or alone, stays on its rank") {
  const mpi::Communicator world = everyone();
  const auto recovering = [&](const Tensor& p) {
    try {
      return checked_part(p, world);
    } catch (const lm::ValueError&) {
      return p;
    }
  };
  mpi::alone([&] { recovering(tensor(1.0)); });
  CHECK(near(mpi::grad([&](const Tensor& p) { return mpi::psum(recovering(p), world); }, world)(tensor(1.0)),
             tensor(1.0 * world.size())));
}

TEST_CASE("ranks that disagree all get an error") {
  const mpi::Communicator world = everyone();
  if (world.size() == 1) return;
  const Tensor x = lm::ones({is_last(world) ? 3 : 2});
  const Function total = [&](const Tensor& y) { return mpi::psum(y, world); };
  CHECK(throws<lm::ShapeError>([&] { total(x); }, "psum of float64[3]"));
  CHECK(throws<lm::ShapeError>([&] { lm::jit(total)(x); }, "psum of float64[2]"));
  CHECK(throws<lm::ShapeError>([&] { mpi::all_gather(reshape(lm::ones({6}), {x.numel(), -1}), world); },
                               "the shapes must agree"));
  CHECK(
      throws<lm::ShapeError>([&] { mpi::vmap([](const Tensor& y) { return y; }, world)(x); }, "the shapes must agree"));
  CHECK(throws<lm::DTypeError>([&] { total(lm::ones({2}, is_last(world) ? lm::int64 : lm::float64)); },
                               "the dtypes must agree"));
  CHECK(throws<lm::ValueError>([&] { is_last(world) ? total(x[0]) : mpi::all_gather(x[0], world); },
                               "the same collectives"));
  CHECK(are_in_step(world));
}

TEST_CASE("no derivative is silently that of one rank's part") {
  const mpi::Communicator world = everyone();
  if (world.size() == 1) return;
  const Tensor mine = drawn({2}, world.rank());
  // At 0, all of these have the same value on every rank.
  const Function never_summed = [&](const Tensor& p) { return dot(mine, p); };
  const Function partly_summed = [&](const Tensor& p) { return mpi::psum(dot(mine, p), world) + dot(mine, p); };
  const Function scaled_apart = [&](const Tensor& p) { return mine[0] * mpi::psum(dot(mine, p), world); };
  for (const Function& f : {Function(mpi::grad(never_summed, world)), Function(lm::grad(partly_summed)),
                            Function(lm::jit(mpi::grad(partly_summed, world))),
                            Function(lm::jacrev(lm::jit(partly_summed))), Function(mpi::grad(scaled_apart, world))})
    CHECK(throws<lm::ValueError>([&] { f(lm::zeros({2})); }, "result differs between the ranks"));

  for (const Function& f : {Function(mpi::hessian(never_summed, world)), Function(mpi::jacrev(never_summed, world))})
    CHECK(throws<lm::ValueError>([&] { f(lm::ones({2})); }, "result differs between the ranks"));

  const Function total = [&](const Tensor& p) { return mpi::psum(sum(square(p)), world); };
  for (const Function& f : {Function(lm::grad(total)), Function(lm::jacfwd(total)),
                            Function(lm::jit(lm::jacfwd(total))), Function(mpi::vmap(total, world))})
    CHECK(throws<lm::ValueError>([&] { f(mine); }, "the argument must be the same on every rank"));
  CHECK(are_in_step(world));
}

TEST_CASE("no rank waits for one that has finished", "[.leaving]") {
  const mpi::Communicator world = everyone();
  CHECK(are_in_step(world));
  if (world.rank() == 1) return;
  for (int repeat = 0; repeat < 2; ++repeat)
    CHECK(throws<lm::ValueError>([&] { mpi::psum(tensor(1.0), world); }, "rank 1 has finished"));
}
