// Compares compiled code with the executor on random programs. Program i of a run has the seed S + i.
#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "src/compiler/compile.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/text.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "src/runtime/native_program.hpp"
#include "src/runtime/sweep_blocks.hpp"
#include "tests/compiler/c_module.hpp"
#include "tests/compiler/guarded_memory.hpp"
#include "tests/compiler/random/generator.hpp"
#include "tests/compiler/random/gpu.hpp"
#include "tests/compiler/random/reference.hpp"

namespace lamina::testing {
namespace {

using namespace detail;

struct Options {
  std::uint64_t seed = 0;
  std::uint64_t count = 100;
  bool exports_c = false;
  bool uses_gpu = false;
  bool shows = false;
};

struct Case {
  GraphPtr graph;
  Tensors inputs;
  std::optional<double> compile_budget{};
};

std::size_t instructions_in(const compiler::Block& block) {
  std::size_t count = 0;
  for (const compiler::Step& step : block) {
    if (const auto* nest = std::get_if<compiler::Nest>(&step.what))
      count += nest->code.size() * (nest->loops.empty() ? 1 : 2);
    for (const compiler::Block* inner : blocks_of(step)) count += instructions_in(*inner);
  }
  return count;
}

// Nearly all the time goes into making machine code, so a draw with too many instructions is repeated.
Case draw_case(std::uint64_t seed, bool is_exportable) {
  constexpr std::size_t max_nodes = 500;
  std::size_t max_instructions = seed % 7 == 0 ? 1000 : 250;
  if (seed % 101 == 0) max_instructions = 10'000;
  for (;; seed += std::uint64_t{1} << 40) {
    Generator g(seed, Generator::draw_style(seed, is_exportable));
    Tensors inputs(g.between(1, 3));
    for (Tensor& input : inputs) input = g.constant(g.shape(), g.dtype());
    const auto f = [&](const TensorList& x) {
      Generator program = g;
      program.add(Tensors(x.begin(), x.end()));
      program.grow();
      const Tensors results = program.results();
      return TensorList(results.begin(), results.end());
    };
    const GraphPtr graph = record("random program", types_of(inputs), f).graph;
    if (count_nodes(*graph) <= max_nodes &&
        instructions_in(compiler::compile_graph(*graph, {.has_library = true}).steps) <= max_instructions)
      return {graph, inputs};
  }
}

std::unique_ptr<const Executable> executable_for(const Case& program, Executable::Purpose purpose) {
  if (!program.compile_budget || !has_compiler(cpu)) return make_executable(program.graph, purpose);
  return std::make_unique<NativeProgram>(with_planned_sweeps(program.graph), purpose, program.compile_budget);
}

// As jit runs it.
Outcome run_on_tensors(const Case& program, bool shows) {
  const auto executable = executable_for(program, Executable::Purpose::Tensors);
  if (shows) std::cout << executable->report(nullptr) << std::flush;
  try {
    const TensorList values = (*executable)(program.inputs);
    return {{values.begin(), values.end()}};
  } catch (const Error& error) {
    return outcome_of(error);
  }
}

// As a Kernel runs it. The second run starts from what the first left in the workspace.
Outcome run_on_buffers(const Case& program, bool shows) {
  const auto executable = executable_for(program, Executable::Purpose::Buffers);
  if (shows) std::cout << executable->report(nullptr) << std::flush;
  const int workers = executable->is_parallel() ? num_threads() : 1;
  const std::size_t work_bytes = (executable->workspace_bytes(workers) + 63) / 64 * 64;
  const GuardedArrays arrays(program.inputs, output_types(*program.graph), work_bytes);
  const auto run_once = [&] {
    executable->run(arrays.inputs(), arrays.outputs(), arrays.work(), workers, OnError::Throw);
  };
  try {
    run_once();
    run_once();
  } catch (const Error& error) {
    return outcome_of(error);
  }
  return {arrays.results()};
}

Outcome run_from_file(const Case& program) {
  const std::string path = std::filesystem::temp_directory_path() / text("lamina-random-{}.kernel", getpid());
  flat_compile([&](const TensorList& x) { return run(*program.graph, x); },
               TensorList(program.inputs.begin(), program.inputs.end()))
      .save(path);
  const Kernel kernel = load_kernel(path);
  std::filesystem::remove(path);
  try {
    return {kernel(program.inputs)};
  } catch (const Error& error) {
    return outcome_of(error);
  }
}

Outcome run_as_c(const Case& program, bool shows, bool optimises) {
  const CSource code = flat_export_c([&](const TensorList& x) { return run(*program.graph, x); }, "exported",
                                     TensorList(program.inputs.begin(), program.inputs.end()));
  if (shows) std::cout << code.header << code.source << std::flush;
  const CModule module(
      code, program.inputs.size(), output_types(*program.graph),
      optimises ? optimising : "-fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error");
  const auto [status, outputs] = module(program.inputs);
  return status == 0 ? Outcome{outputs} : Outcome{{}, listed_message(code, status)};
}

Comparison test(std::uint64_t seed, const Options& options) {
  Case program;
  Comparison comparison;
  try {
    set_num_threads(1);
    program = draw_case(seed, options.exports_c);
    if (seed % 5 == 0) program.compile_budget = seed % 15 == 0 ? 100 : 0;  // So that the interpreter runs.
    if (options.shows) std::cout << to_text(*program.graph) << std::flush;
    set_num_threads(1 + static_cast<int>(seed % 3));
    Outcome outcome;
    if (options.exports_c) outcome = run_as_c(program, options.shows, seed % 4 == 0);
    else if (options.uses_gpu) outcome = run_on_gpu(*program.graph, program.inputs, seed % 4 != 0);
    else if (seed % 6 == 1 && !program.compile_budget) outcome = run_from_file(program);
    else outcome = seed % 2 == 0 ? run_on_tensors(program, options.shows) : run_on_buffers(program, options.shows);
    set_num_threads(1);
    comparison = compare_with_executor(*program.graph, program.inputs, outcome);
  } catch (const std::exception& error) {
    comparison.problem = text("threw {}", error.what());
  }
  if (!comparison.problem.empty()) {
    std::cout << "seed " << seed << " failed: " << comparison.problem << '\n';
    if (program.graph && !options.shows) std::cout << to_text(*program.graph);
    std::cout << std::flush;
  }
  return comparison;
}

char crash_report[64];

void report_crash(int signal) {
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, crash_report, std::strlen(crash_report));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

int test_all(const Options& options) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGTERM})
    std::signal(signal, report_crash);
  int failed = 0;
  int rounded = 0;
  int checked = 0;
  for (std::uint64_t i = 0; i < options.count; ++i) {
    *fmt::format_to(crash_report, "seed {} failed: it did not finish\n", options.seed + i) = '\0';
    const Comparison comparison = test(options.seed + i, options);
    failed += comparison.problem.empty() ? 0 : 1;
    rounded += comparison.depends_on_rounding ? 1 : 0;
    checked += comparison.failed_a_check ? 1 : 0;
  }
  std::cout << text("{} passed ({} with results that rounding moves, {} with a failed check), {} failed\n",
                    options.count - failed, rounded, checked, failed);
  return failed == 0 ? 0 : 1;
}

std::optional<Options> parse(std::span<char* const> words) {
  Options options;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--export-c" || word == "--cuda" || word == "--show") {
      options.exports_c |= word == "--export-c";
      options.uses_gpu |= word == "--cuda";
      options.shows |= word == "--show";
      continue;
    }
    if ((word != "--seed" && word != "--count") || ++i == words.size()) return none;
    const std::string_view digits = words[i];
    const auto [end, error] =
        std::from_chars(digits.begin(), digits.end(), word == "--seed" ? options.seed : options.count);
    if (error != std::errc() || end != digits.end()) return none;
  }
  return options;
}

}  // namespace
}  // namespace lamina::testing

int main(int argc, char** argv) {
  setenv("LAMINA_VERIFY", "1", 1);
  if (const auto options = lamina::testing::parse(std::span(argv, argc))) return lamina::testing::test_all(*options);
  std::cerr << "usage: lamina-random-programs [--seed S] [--count N] [--export-c | --cuda] [--show]\n";
  return 2;
}
