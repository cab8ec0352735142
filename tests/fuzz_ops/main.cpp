// Feeds every op invalid and extreme arguments, eagerly and under transforms. The trials run in a child process, so
// that whatever ends one (a signal, a sanitizer, the timer), its seed and its call are printed and the run goes on.
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <span>
#include <system_error>

#include "tests/fuzz_ops/trial.hpp"

namespace lamina::testing {
namespace {

constexpr int max_cpu_seconds = 20;  // For one trial.

struct Options {
  std::uint64_t seed = 0;
  std::uint64_t count = 1000;
  std::string op;
  bool shows = false;
};

// What the child shares with its parent.
struct Progress {
  std::uint64_t seed;
  std::uint64_t returned = 0, threw = 0, failed = 0;
  std::array<std::uint64_t, 4> excused{};
  std::array<char, 4096> trial{};

  std::uint64_t done() const { return returned + threw + failed; }
  std::uint64_t& count_of(Excuse excuse) { return excused.at(static_cast<std::size_t>(excuse)); }
  void note(const std::string& text) { trial.at(text.copy(trial.data(), trial.size() - 1)) = '\0'; }

  void fail(const std::string& problem) {
    std::cout << "seed " << seed << " failed: " << problem << "\n  " << trial.data() << '\n' << std::flush;
    ++failed;
  }
};

void run_seed(Progress& progress, bool shows) {
  const itimerval limit{.it_interval = {}, .it_value = {.tv_sec = max_cpu_seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  progress.note("while drawing a call of " + op_of_seed(progress.seed));
  try {
    const Trial trial = draw_trial(progress.seed);
    progress.note(to_string(trial.stack) + " / " + to_string(trial.call));
    if (shows) std::cout << "seed " << progress.seed << ": " << progress.trial.data() << '\n' << std::flush;
    const Verdict verdict = run_trial(trial);
    if (shows) std::cout << "  " << describe(verdict.eager) << '\n' << std::flush;
    ++(verdict.eager ? progress.threw : progress.returned);
    ++progress.count_of(verdict.excuse);
  } catch (const std::exception& error) {
    progress.fail(error.what());
  }
}

[[noreturn]] void run_seeds(Progress& progress, const Options& options) {
  set_num_threads(1);
  for (; progress.done() < options.count; ++progress.seed)
    if (options.op.empty() || op_of_seed(progress.seed) == options.op) run_seed(progress, options.shows);
  progress.note("after the last call");  // Where a sanitizer reports leaks.
  std::exit(0);
}

int supervise(const Options& options) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  Progress& progress = *new (shared) Progress{options.seed};
  while (progress.done() < options.count) {
    const pid_t child = fork();
    if (child == 0) run_seeds(progress, options);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (status == 0) break;
    if (!WIFSIGNALED(status)) progress.fail("it exited with status " + std::to_string(WEXITSTATUS(status)));
    else if (WTERMSIG(status) == SIGPROF) progress.fail("it hung");
    else progress.fail("it crashed with signal " + std::to_string(WTERMSIG(status)));
    ++progress.seed;
  }
  std::cout << progress.returned << " returned, " << progress.threw << " threw, " << progress.failed
            << " failed\nunder transforms " << progress.count_of(Excuse::NoneNeeded) << " did the same, "
            << progress.count_of(Excuse::HiddenValue) << " needed a batched or recorded value, "
            << progress.count_of(Excuse::Memory) << " differed in running out of memory, "
            << progress.count_of(Excuse::Limit) << " were batched past a limit\n";
  return progress.failed == 0 ? 0 : 1;
}

std::optional<Options> parse(std::span<char* const> words) {
  Options options;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--show") {
      options.shows = true;
    } else if (word == "--seed" || word == "--count") {
      const std::string_view digits = ++i < words.size() ? words[i] : "";
      const auto [end, error] =
          std::from_chars(digits.begin(), digits.end(), word == "--seed" ? options.seed : options.count);
      if (error != std::errc() || end != digits.end()) return none;
    } else {
      if (!options.op.empty() || !registry().contains(words[i])) return none;
      options.op = word;
    }
  }
  return options;
}

}  // namespace
}  // namespace lamina::testing

int main(int argc, char** argv) {
  if (const auto options = lamina::testing::parse(std::span(argv, argc))) return lamina::testing::supervise(*options);
  std::cerr << "usage: lamina-fuzz-ops [--seed S] [--count N] [--show] [OP]\n"
               "OP is a name in tests/calls/registry.cpp, such as sum or linalg.solve\n";
  return 2;
}
