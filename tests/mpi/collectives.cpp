// What the collectives and the sharded transforms give.
#include "tests/mpi/ranks.hpp"

TEST_CASE("psum and all_gather take trees of any dtype") {
  const mpi::Communicator world = everyone();
  const std::int64_t n = world.size();
  for (const lm::DType dtype : {lm::int32, lm::int64, lm::float32, lm::float64}) {
    const Tensor own = transpose(reshape(lm::arange(6).to(dtype), {2, 3}), 0, 1) * (world.rank() + 1);
    const auto [total, empty] = mpi::psum(std::pair(own, lm::zeros({0, 2})), world);
    CHECK(equal(total * (world.rank() + 1), own * (n * (n + 1) / 2)));
    CHECK(empty.shape() == lm::Shape{0, 2});
    CHECK(equal(mpi::all_gather(own, world)[world.rank()], own));
  }
  CHECK(equal(mpi::psum(tensor({true, is_last(world)}), world), tensor({n, std::int64_t{1}})));
  CHECK(equal(mpi::all_gather(tensor(is_last(world)), world), lm::arange(n) == n - 1));
}

TEST_CASE("a tree of parameters has a gradient, with a value and aux") {
  const mpi::Communicator world = everyone();
  using Parameters = std::pair<Tensor, Tensor>;
  const auto loss = [&](const Tensor& mine, const Parameters& p) {
    return lm::with_aux(mpi::psum(sum(mine * p.first) * p.second.to(lm::float64), world), mine);
  };
  const Tensor mine = lm::full({3}, world.rank() + 1.0);
  const double total = world.size() * (world.size() + 1) / 2.0;
  const auto [result, gradient] =
      lm::jit(mpi::value_and_grad<1>(loss, world))(mine, Parameters{lm::ones({3}), tensor(2.0F)});
  CHECK(near(result.value, tensor(6 * total)));
  CHECK(equal(result.aux, mine));
  CHECK(near(gradient.first, lm::full({3}, 2 * total)));
  CHECK(near(gradient.second, tensor(3 * total, lm::float32)));
}

TEST_CASE("each rank runs only its share") {
  const mpi::Communicator world = everyone();
  std::int64_t calls = 0;
  const auto counted = lm::external([&](const Tensor& y) { return ++calls, 2 * y; }, lm::zeros({3}));
  for (const std::int64_t count : {0, 1, 5, 8}) {
    const Tensor xs = drawn({3, count}, 1);
    calls = 0;
    CHECK(equal(mpi::vmap(counted, world, {.in_dims = 1, .out_dims = 1, .chunk_size = 2})(xs), 2 * xs));
    CHECK(calls <= (count + world.size() - 1) / world.size());
    CHECK(mpi::psum(tensor(calls), world).item<std::int64_t>() == count);
  }
  const auto f = [](const Tensor& x) { return cumsum(sin(x), 0); };
  const Tensor x = drawn({11}, 2);
  CHECK(near(lm::jit(mpi::jacfwd(f, world, {.chunk_size = 2}))(x), lm::jacfwd(f)(x)));
  CHECK(near(lm::jit(mpi::jacrev(f, world, {.chunk_size = 2}))(x), lm::jacfwd(f)(x)));
}

TEST_CASE("a structural zero stays one across the ranks") {
  const mpi::Communicator world = everyone();
  const Tensor x = tensor({0.0, 4.0, 1.0});
  const Tensor want = tensor({{inf, 0.0, 0.0}, {0.0, 0.25, 0.0}, {0.0, 0.0, 0.5}});
  const auto root = [](const Tensor& y) { return sqrt(y); };
  CHECK(derivative_holds_everywhere(mpi::vmap(root, world), x, want));
  CHECK(
      derivative_holds_everywhere([&](const Tensor& y) { return sqrt(mpi::psum(y, world) / world.size()); }, x, want));
}

TEST_CASE("collectives run in kernels, custom rules and sparse derivatives") {
  const mpi::Communicator world = everyone();
  const Tensor all = drawn({7, 3}, 3);
  const Tensor mine = own_rows(all, world, 5);
  const auto local = [](const Tensor& p, const Tensor& rows) { return sum(square(sin(rows * p) - rows)); };
  const auto loss = [&](const Tensor& p, const Tensor& rows) { return mpi::psum(local(p, rows), world); };
  const Tensor p = drawn({3}, 4);
  CHECK(near(lm::compile(mpi::grad(loss, world), p, mine)(p, mine)[0], lm::grad(local)(p, all)));
  CHECK(near(lm::sparse_hessian(loss, p, mine).values(p, mine), flatten(lm::hessian(local)(p, all))));
  CHECK(throws<lm::TransformError>([&] { lm::export_c(loss, "loss", p, mine); }, "a collective has no form in C"));

  const auto total =
      lm::custom_jvp([&](const Tensor& x) { return mpi::psum(x, world); },
                     [&](const auto& x, const auto& dx) {
                       return std::pair(mpi::psum(std::get<0>(x), world), mpi::psum(std::get<0>(dx), world));
                     });
  CHECK(derivative_holds_everywhere([&](const Tensor& q) { return total(local(q, all) * world.rank()); }, p,
                                    lm::grad(local)(p, all) * (world.size() * (world.size() - 1) / 2)));
}

TEST_CASE("communicators may nest") {
  const mpi::Communicator world = everyone();
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world.rank() % 2, 0, &half);
  const mpi::Communicator team(half);
  const auto loss = [&](const Tensor& p) {
    return mpi::psum(square(mpi::psum(p * (world.rank() + 1), team)) / team.size(), world);
  };
  const Tensor weights = lm::arange(world.size()).to(lm::float64) + 1;
  const Tensor slope =
      square(sum(weights[lm::slice(0, lm::none, 2)])) + square(sum(weights[lm::slice(1, lm::none, 2)]));
  CHECK(near(mpi::grad(loss, world)(tensor(1.5)), 3 * slope));
  MPI_Comm_free(&half);
  CHECK(throws<lm::ValueError>([&] { mpi::psum(weights, team); }, "the communicator has been freed"));
  CHECK(throws<lm::ValueError>([] { mpi::Communicator{MPI_COMM_NULL}; }, "MPI_COMM_NULL"));
  CHECK(are_in_step(world));
}
