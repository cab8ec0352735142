// Random nestings of transforms give on every rank what they give in one process.
#include <random>

#include "tests/mpi/ranks.hpp"

namespace {

// How the ranks' parts are added up. One process has all the rows, and adds nothing.
struct Totals {
  Function summed, gathered_and_summed;
};

using Loss = Tensor (*)(const Tensor& p, const Tensor& rows, const Totals& total);

Tensor errors(const Tensor& p, const Tensor& rows) { return sin(matmul(rows, p)) - select(rows, 1, 0); }

const std::vector<std::pair<const char*, Loss>> losses{
    {"with a shared term",
     [](const Tensor& p, const Tensor& rows, const Totals& total) {
       return total.summed(sum(square(errors(p, rows)))) + sum(exp(p));
     }},
    {"variance",
     [](const Tensor& p, const Tensor& rows, const Totals& total) {
       const Tensor count = total.summed(tensor(static_cast<double>(rows.size(0))));
       const Tensor mean = total.summed(sum(errors(p, rows))) / count;
       return total.summed(sum(square(errors(p, rows) - mean))) / count;
     }},
    {"gathered", [](const Tensor& p, const Tensor& rows,
                    const Totals& total) { return tanh(total.gathered_and_summed(sum(cos(rows * p), 0)) / 9) * p; }},
    {"a constant from a rank with no rows",
     [](const Tensor& p, const Tensor& rows, const Totals& total) {
       const Tensor scale = total.summed(rows.size(0) == 0 ? lm::zeros({}) : sum(square(errors(p, rows))));
       return total.summed(rows.size(0) == 0 ? lm::zeros({2}) : sum(sin(rows * scale * p), 0));
     }},
    {"in a scan",
     [](const Tensor& p, const Tensor& rows, const Totals& total) {
       const auto step = [&](const Tensor& q, const Tensor& h) {
         return std::pair(q - h * total.summed(rows.size(0) == 0 ? lm::zeros({2}) : sum(sin(rows * q * p), 0)), q);
       };
       return lm::scan(step, p, tensor({0.1, 0.05})).first;
     }},
    {"in a cond and a loop",
     [](const Tensor& p, const Tensor& rows, const Totals& total) {
       const auto grow = [&](const Tensor& s) {
         return s + 0.6 + 0.01 * total.summed(sum(square(errors(p * s, rows))));
       };
       const Tensor s = lm::while_loop([](const Tensor& x) { return x < 1.5; }, grow, p[0], {.max_steps = 3});
       return lm::cond(p[1] > 0.7, [&] { return s * total.summed(sum(rows * p)); }, [&] { return s * s; });
     }},
    {"with no collective",
     [](const Tensor& p, const Tensor& /*rows*/, const Totals& /*total*/) { return sin(p * flip(p, {0})); }}};

// With no communicator, each gives its namesake for one process.
using World = std::optional<mpi::Communicator>;
using Transform = Function (*)(const Function&, const World&);

Function summed(const Function& f) {
  return [=](const Tensor& p) { return sum(sin(f(p))); };
}
Tensor nearby(const Tensor& p) { return lm::stack({p, 0.5 * p, p + 0.1}); }

const std::vector<std::pair<const char*, Transform>> transforms{
    {"jacfwd", [](const Function& f, const World&) -> Function { return lm::jacfwd(f); }},
    {"jacrev", [](const Function& f, const World&) -> Function { return lm::jacrev(f); }},
    {"jacobian", [](const Function& f, const World&) -> Function { return lm::jacobian(f); }},
    {"grad", [](const Function& f, const World&) -> Function { return lm::grad(summed(f)); }},
    {"jvp",
     [](const Function& f, const World&) -> Function {
       return [=](const Tensor& p) { return lm::jvp(f, p, cos(p)).second; };
     }},
    {"vjp",
     [](const Function& f, const World&) -> Function {
       return [=](const Tensor& p) {
         const auto [y, pull] = lm::vjp(f, p);
         return std::get<0>(pull(cos(y)));
       };
     }},
    {"vmap",
     [](const Function& f, const World&) -> Function {
       return [=](const Tensor& p) { return lm::vmap(f)(nearby(p)); };
     }},
    {"jit", [](const Function& f, const World& world) { return world ? Function(lm::jit(f)) : f; }},
    {"checkpoint", [](const Function& f, const World& world) { return world ? Function(lm::checkpoint(f)) : f; }},
    {"mpi::grad",
     [](const Function& f, const World& world) {
       return world ? Function(mpi::grad(summed(f), *world)) : lm::grad(summed(f));
     }},
    {"mpi::jacfwd",
     [](const Function& f, const World& world) { return world ? Function(mpi::jacfwd(f, *world)) : lm::jacfwd(f); }},
    {"mpi::jacrev",
     [](const Function& f, const World& world) { return world ? Function(mpi::jacrev(f, *world)) : lm::jacrev(f); }},
    {"mpi::hessian",
     [](const Function& f, const World& world) {
       return world ? Function(mpi::hessian(summed(f), *world)) : lm::hessian(summed(f));
     }},
    {"mpi::vmap", [](const Function& f, const World& world) -> Function {
       return [=](const Tensor& p) { return world ? mpi::vmap(f, *world)(nearby(p)) : lm::vmap(f)(nearby(p)); };
     }}};

void check_nestings(std::int64_t first_seed, std::int64_t count) {
  const mpi::Communicator world = everyone();
  const Totals over_ranks{[&](const Tensor& x) { return mpi::psum(x, world); },
                          [&](const Tensor& x) { return sum(mpi::all_gather(x, world), 0); }};
  const Totals in_one{std::identity(), std::identity()};
  for (std::int64_t seed = first_seed; seed < first_seed + count; ++seed) {
    std::mt19937_64 random(seed);
    const Tensor all = drawn({6, 2}, seed);
    const Tensor mine = own_rows(all, world, seed);
    const auto& chosen = losses[random() % losses.size()];
    std::string name = chosen.first;
    Function got = [&](const Tensor& p) { return chosen.second(p, mine, over_ranks); };
    Function want = [&](const Tensor& p) { return chosen.second(p, all, in_one); };
    for (auto depth = 1 + random() % 3; depth > 0; --depth) {
      const auto& [its_name, transform] = transforms[random() % transforms.size()];
      name += std::string(", then ") + its_name;
      got = transform(got, world);
      want = transform(want, std::nullopt);
    }
    INFO("seed " << seed << ": " << name);
    const Tensor p = drawn({2}, seed + 1);
    CHECK_NOTHROW([&] { CHECK(near(got(p), want(p), 1e-8, 1e-9)); }());
  }
}

}  // namespace

TEST_CASE("nested transforms over the ranks equal those of one process") {
  check_nestings(std::int64_t{1000} * everyone().size(), 120);
}

TEST_CASE("many more nested transforms over the ranks", "[.long]") { check_nestings(10000, 2000); }
