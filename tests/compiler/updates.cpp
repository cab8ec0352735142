// Loops that read and write a few elements of a table: their results, and that their work follows their steps.
#include <map>
#include <random>

#include "src/compiler/compile.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/control.hpp"
#include "tests/compiler/stages.hpp"

namespace lamina::detail::compiler {
namespace {

using TableStep = std::function<Tensor(const Tensor& table, const Tensor& step)>;

Tensor swept(const Tensor& start, std::int64_t steps, const TableStep& step) {
  const auto body = [&](const Tensor& y, const Tensor& i) { return std::pair{step(y, i), std::tuple{}}; };
  return scan(body, start, steps).first;
}

Tensor wavy(std::int64_t size) { return sin(arange(static_cast<double>(size)) * 1.7) + 0.25; }

// Each takes about as many steps as x has elements, which is a multiple of 4.
const std::map<std::string, UnaryFunction> table_loops{
    {"a write from the element before",
     [](const Tensor& x) {
       return swept(x, x.size(0) - 1, [](auto& y, auto& i) { return index_put(y, {i + 1}, sin(y[i]) + y[i + 1]); });
     }},
    {"reads of an invariant",
     [](const Tensor& x) { return swept(x[0], x.size(0), [&](auto& c, auto& i) { return sin(c) * x[i] + x[1]; }); }},
    {"fixed slices of an invariant",
     [](const Tensor& x) {
       const auto reads = checkpoint([&](const Tensor& c) { return sin(c) * sum(reshape(x, {-1, 4})[1]); });
       return swept(x[0], x.size(0), [&](auto& c, auto&) { return reads(c) + sum(x[slice(0, 3)]); });
     }},
    {"a carry that never changes",
     [](const Tensor& x) {
       const auto step = [](const std::vector<Tensor>& c, const Tensor& i) {
         const auto passing = [&](double factor) { return [&, factor] { return std::vector{c[0], factor * c[1]}; }; };
         const std::vector<Tensor> next = cond(c[1] > 0, passing(0.5), passing(-0.5));
         return std::pair{std::vector{next[0], next[1] + sin(c[0][i])}, std::tuple{}};
       };
       return scan(step, std::vector{x, x[0]}, x.size(0)).first[1];
     }},
    {"a swap",
     [](const Tensor& x) {
       return swept(x, x.size(0), [](auto& y, auto& i) {
         const Tensor j = (7 * i + 3) % y.size(0);
         const Tensor half_done = index_put(y, {i}, sin(y[j]));
         return index_put(half_done, {j}, y[i]);
       });
     }},
    {"a Monte Carlo sweep",
     [](const Tensor& x) {
       return swept(x, x.size(0), [&](auto& y, auto& i) {
         return cond(y[i] * y[i - 1] > 0, [&] { return index_put(y, {i}, -y[i] * x[i - 2]); }, [&] { return y; });
       });
     }},
    {"a choice between tables",
     [](const Tensor& x) {
       return swept(x, x.size(0), [&](auto& y, auto& i) {
         return where(y[i] > y[i - 1], index_put(y, {i}, sin(y[i - 1])), index_put(y, {i - 2}, x[i] * y[i], true));
       });
     }},
    {"a histogram",
     [](const Tensor& x) {
       return swept(zeros_like(x), x.size(0),
                    [&](auto& y, auto& i) { return index_put(y, {i * i % y.size(0)}, square(x[i]), true); });
     }},
    {"writes that may meet",
     [](const Tensor& x) {
       return swept(x, x.size(0), [](auto& y, auto& i) {
         const Tensor places = stack({i, i * i % y.size(0), i - 1});
         return index_put(y, {places}, sin(y[places - 1]));
       });
     }},
    {"rows",
     [](const Tensor& x) {
       const Tensor rows = unsqueeze(x, 1) * tensor({1.0, 2, 3});
       return swept(rows, x.size(0), [](auto& y, auto& i) { return index_put(y, {i}, flip(sin(y[i - 1]), 0) + y[i]); });
     }},
    {"columns and parts of rows",
     [](const Tensor& x) {
       const auto by_column = [](auto& y, auto& i) { return index_put(y, {slice(), i}, sin(y(slice(), i - 1))); };
       const auto by_part = [](auto& y, auto& i) {
         return index_put(y, {i, slice(1, none, 2)}, cos(y(i - 1, slice(0, 2))));
       };
       const Tensor columns = swept(unsqueeze(tensor({1.0, 2, 3, 4, 5}), 1) * x, x.size(0), by_column);
       return swept(transpose(columns, 0, 1), x.size(0), by_part);
     }},
    {"writes at fixed positions",
     [](const Tensor& x) {
       return swept(x, x.size(0), [](auto& y, auto& i) {
         const Tensor ends = index_put(index_put(y, {0}, sin(y[i])), {slice(-2, none)}, 0.5);
         return index_put(index_put(ends, {i}, y[0] + y[i - 1]), {1}, y[1] * y[i]);
       });
     }},
    {"nested loops over a matrix",
     [](const Tensor& x) {
       return swept(reshape(x, {-1, 4}), x.size(0) / 4 - 1, [&](auto& rows, auto& i) {
         return swept(index_put(rows, {i + 1, 0}, cos(rows(i, 3))), 3, [&](auto& r, auto& j) {
           return index_put(r, {i + 1, j + 1}, sin(r(i, j) + r(i + 1, j)) * x[i + j]);
         });
       });
     }},
    {"an inner loop that only reads",
     [](const Tensor& x) {
       return swept(x, x.size(0), [](auto& y, auto& i) {
         return index_put(y, {i}, swept(y[0], 3, [&](auto& c, auto& j) { return sin(c + y[i - j]); }));
       });
     }},
    {"a while loop",
     [](const Tensor& x) {
       const auto goes_on = [&](const std::vector<Tensor>& c) { return c[1] < x.size(0); };
       const auto step = [](const std::vector<Tensor>& c) {
         return std::vector{index_put(c[0], {c[1]}, cos(c[0][c[1] - 1])), c[1] + 1};
       };
       return while_loop(goes_on, step, std::vector{x, tensor(1)}, {.max_steps = x.size(0)})[0];
     }},
};

UnaryFunction sum_of_sines(const UnaryFunction& f) {
  return [f](const Tensor& x) { return sum(sin(f(x))); };
}

// How many instructions run, at most.
double instructions_run(const Program& program, const Block& block) {
  double count = 0;
  for (const Step& step : block) {
    if (const auto* nest = std::get_if<Nest>(&step.what))
      count += static_cast<double>(program.size_of(nest->loops) * std::ssize(nest->code));
    const auto* loop = std::get_if<Loop>(&step.what);
    for (const Block* inner : blocks_of(step))
      count +=
          instructions_run(program, *inner) * static_cast<double>(loop != nullptr ? program.extent(loop->step) : 1);
  }
  return count;
}

// How many times the work grows for ten times the size.
double growth_of(const UnaryFunction& f) {
  const auto work = [&](std::int64_t size) {
    const Program program = compile_graph(*recorded(f, {size}), avx2);
    return instructions_run(program, program.steps);
  };
  return work(4000) / work(400);
}

// A step that reads and writes old and new values of two tables, in an order that the seed decides.
std::vector<Tensor> random_step(std::vector<Tensor> tables, const Tensor& i, unsigned seed, int depth) {
  std::minstd_rand random(seed);
  const auto any_table = [&] { return tables[random() % tables.size()]; };
  const auto any_place = [&] { return (i * (1 + random() % 5) + 3) % tables[0].size(0); };
  std::vector<Tensor> latest = tables;
  for (int k = 0; k < 4; ++k) {
    const Tensor source = any_table();
    Tensor value = random() % 2 == 0 ? source[2] : sin(source[any_place()]);
    if (random() % 8 == 0) value = value + mean(source);
    if (random() % 4 == 0) value = swept(value, 2, [](auto& c, auto&) { return cos(c); });
    const auto inner_seed = static_cast<unsigned>(random());
    const auto inner = [&](const std::vector<Tensor>& c, const Tensor& j) {
      return std::pair{random_step(c, i + j, inner_seed, depth - 1), std::tuple{}};
    };
    Tensor& target = latest[random() % 2];
    const auto kind = random() % (depth > 0 ? 8 : 6);
    const Tensor place = any_place();
    if (kind == 5) target = any_table();
    else if (kind == 6) latest = scan(inner, latest, 2).first;
    else if (kind == 7)
      latest = cond(value > 0, [&] { return inner(latest, i).first; }, [&] { return std::vector{latest[0], source}; });
    else target = index_put(target, {place}, value, kind == 4);
    tables.insert(tables.end(), latest.begin(), latest.end());
  }
  return latest;
}

}  // namespace

TEST_CASE("a loop over a table and its gradient are right, and linear in its size") {
  const Tensor x = wavy(20);
  for (const auto& [name, f] : table_loops) {
    INFO(name);
    const UnaryFunction gradient = grad(sum_of_sines(f));
    const Tensor want = jacfwd(sum_of_sines(f))(x);
    CHECK(near(jit(f)(x), f(x)));
    CHECK(near(gradient(x), want));
    CHECK(near(jit(gradient)(x), want));
    CHECK(near(run(*recorded(gradient, x.shape()), Inputs::of(x))[0], want));
    CHECK(equal(x, wavy(20)));
    CHECK(growth_of(gradient) < 11);
  }
}

TEST_CASE("updates in place compose with the other transforms") {
  const Tensor x = wavy(20);
  const UnaryFunction f = sum_of_sines(table_loops.at("nested loops over a matrix"));
  const UnaryFunction along = [&](const Tensor& y) { return jvp(f, y, cos(y)).second; };
  const UnaryFunction of_batch = [&](const Tensor& y) { return vmap(grad(f))(stack({y, -y})); };
  const UnaryFunction second = grad(sum_of_sines(grad(f)));
  for (const UnaryFunction& each : {along, of_batch, second}) {
    CHECK(near(jit(each)(x), each(x)));
    CHECK(growth_of(each) < 11);
  }
  const UnaryFunction clipped = [](const Tensor& y) {
    return swept(y, y.size(0), [](auto& c, auto& i) {
      return cond(c[i] < c[i - 1], [&] { return index_put(c, {i}, 0); }, [&] { return c; });
    });
  };
  const UnaryFunction slope = [&](const Tensor& y) { return jvp(clipped, y, cos(y)).second; };
  CHECK(near(jit(slope)(x), slope(x)));
  CHECK(growth_of(slope) < 11);
  const UnaryFunction& sweep = table_loops.at("a Monte Carlo sweep");
  CHECK(near(jit(jacrev(sweep))(x), jacfwd(sweep)(x)));
}

TEST_CASE("examples that write under their own conditions do not go through their tables") {
  const UnaryFunction& sweep = table_loops.at("a Monte Carlo sweep");
  const UnaryFunction until = [](const Tensor& y) {
    const auto goes_on = [&](const std::vector<Tensor>& c) { return c[1] < y.size(0) - (y[1] > 0) * 3; };
    const auto step = [](const std::vector<Tensor>& c) {
      return std::vector{index_put(c[0], {c[1]}, cos(c[0][c[1] - 1])), c[1] + 1};
    };
    return while_loop(goes_on, step, std::vector{y, tensor(1)}, {.max_steps = y.size(0)})[0];
  };
  const auto on_pair = [](const UnaryFunction& f) -> UnaryFunction {
    return [f](const Tensor& y) { return vmap(f)(stack({y, 0.5 - y})); };
  };
  const Tensor x = wavy(20);
  for (const UnaryFunction& f : {sweep, until, UnaryFunction(grad(sum_of_sines(sweep)))}) {
    CHECK(near(jit(on_pair(f))(x), stack({f(x), f(0.5 - x)})));
    CHECK(growth_of(on_pair(f)) < 11);
  }
  const UnaryFunction total = sum_of_sines(on_pair(sweep));
  CHECK(near(jit(grad(total))(x), grad(sum_of_sines(sweep))(x) - grad(sum_of_sines(sweep))(0.5 - x)));
  CHECK(growth_of(grad(total)) < 11);
}

TEST_CASE("a table's old values stay readable after it is updated") {
  const Tensor x = wavy(18);
  for (unsigned seed = 1; seed <= 4; ++seed) {
    INFO(seed);
    const UnaryFunction f = [&](const Tensor& y) {
      const auto step = [&](const std::vector<Tensor>& c, const Tensor& i) {
        return std::pair{random_step(c, i, 7919 * seed, 1), c[1][i]};
      };
      const auto [tables, read] = scan(step, std::vector{y, y}, 3);
      return cat({tables[0], tables[1], read});
    };
    CHECK(near(jit(f)(x), f(x)));
    CHECK(near(run(*recorded(f, x.shape()), Inputs::of(x))[0], f(x)));
    CHECK(near(jit(grad(sum_of_sines(f)))(x), jacfwd(sum_of_sines(f))(x)));
  }
}

TEST_CASE("a loop in registers reads its start before the table is overwritten") {
  const UnaryFunction f = [](const Tensor& x) {
    const auto step = [](const Tensor& y, const Tensor& i) {
      return std::pair{index_put(y, {i}, 0), swept(y, 3, [](auto& c, auto&) { return cos(c); })};
    };
    return scan(step, x, 3).second;
  };
  CHECK(near(jit(f)(wavy(40)), f(wavy(40))));
}

TEST_CASE("an element that is overwritten or never read adds no NaN to a gradient") {
  const UnaryFunction f = [](const Tensor& x) {
    const Tensor y = swept(sqrt(x), 10, [](auto& c, auto& i) { return index_put(c, {i + 1}, 2 * c[i]); });
    return swept(zeros({}), 11, [&](auto& c, auto& i) { return c + y[i]; });
  };
  const Tensor x = index_put(zeros({20}), {0}, 0.25);
  CHECK(equal(grad(f)(x), 4 * 2047 * x));
  CHECK(equal(jit(grad(f))(x), 4 * 2047 * x));
}

TEST_CASE("of a few writes to one element of a long table the last wins, bit for bit") {
  const Tensor places = tensor({5, 9, 5});
  const UnaryFunction f = [&](const Tensor& v) { return index_put(full({40}, not_a_number), {places}, v)[places]; };
  const Tensor values = tensor({inf, -0.0, 2.0});
  for (const UnaryFunction& each : {f, UnaryFunction(jit(f))}) {
    CHECK(equal(1 / each(values), tensor({0.5, -inf, 0.5})));
    CHECK(equal(jacrev(each)(values), tensor({{0.0, 0.0, 1.0}, {0.0, 1.0, 0.0}, {0.0, 0.0, 1.0}})));
  }
}

TEST_CASE("the executor copies a table once, however deep the loops that write to it") {
  const Tensor x = wavy(80);
  const UnaryFunction& f = table_loops.at("nested loops over a matrix");
  int copies = 0;
  const auto counting = [&](const Primitive& primitive, const Inputs& inputs) {
    copies += is_one_of<Scatter>(primitive) ? 1 : 0;
    return bind_all(primitive, inputs);
  };
  const auto step = [&](const Primitive& primitive, const Inputs& inputs) {
    const auto* loop = std::get_if<Scan>(&primitive);
    return loop != nullptr ? run_control(*loop, inputs, counting) : bind_all(primitive, inputs);
  };
  CHECK(equal(Executor(*recorded(f, x.shape()))(Inputs::of(x), step)[0], f(x)));
  CHECK(copies == 1);
}

TEST_CASE("a gather of a few elements computes only those") {
  const auto places = [](const Tensor& x) { return stack({x[0] > 0, x[1] > 0}).to(int64) * tensor({7, -5}); };
  const auto pairs = [](const Tensor& x) { return exp(-square(unsqueeze(x, 1) - x) * x[2]); };
  const auto wide = [](const Tensor& x) { return sin(unsqueeze(x, 1) * x[slice(0, 20)]); };
  const std::vector<UnaryFunction> gathers{
      [&](const Tensor& x) { return where(x > 0, exp(x) * x[3], sin(x))[places(x)]; },
      [&](const Tensor& x) { return pairs(x)(places(x), flip(places(x), 0) + 9); },
      [&](const Tensor& x) { return logsumexp(wide(x), 1)[places(x)[0]]; },
      [&](const Tensor& x) { return matmul(wide(x), reshape(x[slice(0, 60)], {20, 3}))[places(x)]; },
      [&](const Tensor& x) { return matmul(reshape(x[slice(0, 6)], {3, 2}), reshape(x, {2, -1}))(slice(), places(x)); },
      [&](const Tensor& x) { return gather(cos(reshape(x, {2, -1})), 1, unsqueeze(abs(places(x)), 1)); },
      [&](const Tensor& x) {
        return swept(x[0], 3, [&](auto& c, auto& i) {
          const Tensor y = sin(x * c);
          return y[i] + y[i + 1];
        });
      }};
  for (const UnaryFunction& f : gathers) {
    CHECK(near(jit(f)(wavy(200)), f(wavy(200))));
    CHECK(growth_of(f) < 1.1);
  }
}

TEST_CASE("a version of a buffer is not used after the next one") {
  Schedule schedule = chain_of_copies(3, 4, 2);
  schedule.buffers[2].allocation = 1;
  schedule.buffers[2].is_version = true;
  verify(schedule);
  schedule.steps.push_back(schedule.steps[1]);
  CHECK(throws<std::logic_error>([&] { verify(schedule); }, "b1 is used after it is updated in place"));
}

}  // namespace lamina::detail::compiler
