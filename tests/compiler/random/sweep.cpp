// Looks for cliffs in random programs: a long compile, jit slower than the ops one by one, or time or memory that
// outgrows the work. Program i of a run has the seed FIRST + i.
#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <lamina/lamina.hpp>
#include <string>

#include "benchmarks/timing.hpp"
#include "src/core/buffer_pool.hpp"
#include "src/core/fail.hpp"
#include "src/core/shapes.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/text.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "tests/compiler/random/generator.hpp"

namespace lamina::testing {
namespace {

using namespace detail;
using Function = std::function<Tensors(const Tensors&)>;

// What counts as a cliff. Ten times the work may leave a level of cache, so time gets more slack than memory.
constexpr double max_compile_seconds = 2, max_over_eager = 1.25, max_time_growth = 40, max_memory_growth = 20;
// Less than these is noise.
constexpr double least_seconds = 2e-6, least_bytes = 1 << 20;

// A random function of one row, used n times, so that the work is in proportion to n. The input has n rows.
struct Frame {
  const char* name;
  Tensor (*apply)(Generator& g, const std::function<Tensor(const Tensor&, const Tensor&)>& step, const Tensor& rows);
};

// clang-format off
const std::array<Frame, 5> frames{{
    {"vmap", [](Generator& g, const auto& step, const Tensor& rows) {
       VmapOptions options;
       if (g.chance(0.2)) options.chunk_size = g.between(4, 19);
       return vmap([&](const Tensor& row) { return step(row, rows[0]); }, options)(rows);
     }},
    {"scan", [](Generator& g, const auto& step, const Tensor& rows) {
       const auto body = [&](const Tensor& carry, const Tensor& row) { return std::pair(step(carry, row), carry); };
       return scan(body, rows[0], rows, {.reverse = g.chance(0.2)}).second;
     }},
    {"while_loop", [](Generator&, const auto& step, const Tensor& rows) {
       using Carry = std::pair<Tensor, Tensor>;
       const auto goes_on = [&](const Carry& c) { return c.second < rows.size(0); };
       const auto body = [&](const Carry& c) { return Carry(step(c.first, rows[c.second]), c.second + 1); };
       return while_loop(goes_on, body, Carry(rows[0], tensor(0))).first;
     }},
    {"updates", [](Generator& g, const auto& step, const Tensor& rows) {
       const std::int64_t n = rows.size(0);
       const std::int64_t jump = g.between(1, 7);
       const bool accumulates = g.chance(0.3);
       const auto body = [&](const Tensor& table, const Tensor& i) {
         return std::pair(index_put(table, {i + 1}, step(table[i], table[i * jump % n]), accumulates), none);
       };
       return scan(body, rows, n - 1).first;
     }},
    {"convolution", [](Generator& g, const auto& step, const Tensor& rows) {
       const Tensor signal = unsqueeze(transpose(reshape(rows, {rows.size(0), -1}), 0, 1), 1);
       const std::int64_t half = g.between(0, 20);
       const Tensor taps = g.constant({1, 1, 2 * half + 1}, rows.dtype()) * mean(rows[0]);
       const Tensor smooth = reshape(transpose(nn::conv1d(signal, taps, none, 1, half), 0, 2), rows.shape());
       return vmap(step)(smooth, rows);
     }}}};
// clang-format on

struct Case {
  std::string name;
  Tensors inputs;
  Function f;
};

// Every sixth program has no frame, and so no size to scale. Half of the others are gradients.
Case draw_case(std::uint64_t seed, std::int64_t scale) {
  Style style = Generator::draw_style(seed, false);
  style.is_wild = style.may_fail = false;
  const std::size_t kind = seed % (frames.size() + 1);
  if (kind < frames.size()) style.depth = std::max(style.depth, 1);
  Generator g(seed, style);
  if (kind == frames.size()) {
    Tensors inputs(g.between(1, 3));
    for (Tensor& input : inputs) input = g.constant(g.shape(), g.dtype());
    return {"plain", inputs, [g](const Tensors& x) {
              Generator program = g;
              program.add(x);
              program.grow();
              return program.results();
            }};
  }

  const std::int64_t n = g.between(20, 200);
  const bool is_gradient = g.chance(0.5);
  Shape row = g.shape(0, 2);
  if (numel_of(row) == 0 || numel_of(row) * n > style.max_numel) row = {};
  g.add(g.constant(row, style.real));
  const auto step = [body = g.nested(n, is_gradient)](const Tensor& a, const Tensor& b) {
    return a * 0.5 + atan(body({b, a}).result(a.shape(), a.dtype()));
  };
  const Frame& frame = frames.at(kind);
  const Tensor rows = g.constant(inserted(row, 0, n * scale), style.real);
  return {std::string(is_gradient ? "grad of " : "") + frame.name, {rows}, [=](const Tensors& x) {
            const auto f = [&](const Tensor& input) {
              Generator options = g;
              return frame.apply(options, step, input);
            };
            return Tensors{is_gradient ? grad([&](const Tensor& input) { return sum(sin(f(input))); })(x[0]) : f(x[0])};
          }};
}

// The least of some runs, which take about this long together.
double best_seconds(const Executable& executable, const Tensors& inputs, double duration) {
  const auto call = [&] {
    for (const Tensor& result : executable(inputs)) result.contiguous();
  };
  double best = INFINITY;
  double spent = 0;
  for (int runs = 0; runs < 2 || spent < duration; ++runs) {
    const double seconds = bench::seconds_for(1, call);
    best = std::min(best, seconds);
    spent += seconds;
  }
  return std::max(best, least_seconds);
}

struct Compiled {
  explicit Compiled(const Case& program) : inputs(program.inputs) {
    const auto f = [&](const TensorList& x) {
      const Tensors results = program.f(Tensors(x.begin(), x.end()));
      return TensorList(results.begin(), results.end());
    };
    compile_seconds = bench::seconds_for(1, [&] {
      graph = record("sweep", types_of(inputs), f).graph;
      native = make_executable(graph, Executable::Purpose::Tensors);
    });
    // The pool keeps what a run has taken.
    const auto heap = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
    free_idle_buffers();
    const double before = heap();
    const double first_run = bench::seconds_for(1, [&] { (*native)(inputs); });
    bytes = std::max(heap() - before, least_bytes);
    compile_seconds += std::max(first_run - best_seconds(*native, inputs, 0), 0.0);  // Loops of blocks compile then.
  }

  Tensors inputs;
  GraphPtr graph;
  std::unique_ptr<const Executable> native;
  double compile_seconds, bytes;
};

std::string profile_of(const Compiled& program) {
  const Inputs inputs(program.inputs);
  return make_executable(program.graph, Executable::Purpose::Profile)->report(&inputs);
}

// One figure of every program.
class Figure {
 public:
  Figure(const char* name, double limit) : name_(name), limit_(limit) {}

  void add(double value, const std::string& program) {
    values_.push_back(value);
    if (value > limit_) std::cout << text("{}: {} {:.3g}\n", program, name_, value) << std::flush;
  }
  // A figure over the limit is timed again for longer, and the lower one counts.
  void add_timed(const std::function<double(double duration)>& measure, const std::string& program) {
    const double first = measure(1e-3);
    add(first > limit_ ? std::min(first, measure(0.05)) : first, program);
  }

  void print() {
    if (values_.empty()) return;
    std::ranges::sort(values_);
    std::cout << text("| {} | {} | {:.3g} | {:.3g} | {:.3g} | {} over {} |\n", name_, values_.size(),
                      values_[values_.size() / 2], values_[values_.size() * 99 / 100], values_.back(),
                      values_.end() - std::ranges::upper_bound(values_, limit_), limit_);
  }

 private:
  const char* name_;
  double limit_;
  std::vector<double> values_;
};

void sweep(std::uint64_t first, std::uint64_t count) {
  Figure compile("seconds to record and compile", max_compile_seconds);
  Figure over_eager("jit over op by op", max_over_eager);
  Figure time_growth("time at ten times the size", max_time_growth);
  Figure memory_growth("memory at ten times the size", max_memory_growth);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const Case program = draw_case(seed, 1);
    const std::string name = text("seed {} ({})", seed, program.name);
    const Compiled small(program);
    if (count == 1) std::cout << to_text(*small.graph) << profile_of(small);
    const auto native_seconds = [](const Compiled& c, double time) { return best_seconds(*c.native, c.inputs, time); };
    const Executable op_by_op(small.graph);
    over_eager.add_timed(
        [&](double time) { return native_seconds(small, time) / best_seconds(op_by_op, small.inputs, time); }, name);
    if (program.name == "plain") {
      compile.add(small.compile_seconds, name);
      continue;
    }
    const Compiled large(draw_case(seed, 10));
    if (count == 1) std::cout << profile_of(large);
    compile.add(std::max(small.compile_seconds, large.compile_seconds), name);
    time_growth.add_timed([&](double time) { return native_seconds(large, time) / native_seconds(small, time); }, name);
    memory_growth.add(large.bytes / small.bytes, name);
  }
  std::cout
      << "| | programs | median | 99th percentile | most | cliffs |\n| --- | ---: | ---: | ---: | ---: | ---: |\n";
  for (Figure* figure : {&compile, &over_eager, &time_growth, &memory_growth}) figure->print();
}

}  // namespace
}  // namespace lamina::testing

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::invalid_argument("usage: lamina-sweep FIRST COUNT");
    lamina::set_num_threads(1);
    lamina::testing::sweep(std::stoull(argv[1]), std::stoull(argv[2]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
