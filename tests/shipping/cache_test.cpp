// This process compiles nothing itself, so each child starts without LLVM.
#include <sys/resource.h>
#include <sys/wait.h>

#include <chrono>

#include "src/core/disk_cache.hpp"
#include "src/runtime/code_generator.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/testing.hpp"

namespace {

namespace fs = std::filesystem;
using lm::detail::DiskCache;

enum class Outcome : std::uint8_t { WithoutLlvm, WithLlvm, Wrong };

pid_t start(const std::function<bool()>& is_right) {
  const pid_t child = fork();
  if (child != 0) return child;
  Outcome outcome = Outcome::Wrong;
  try {
    if (is_right()) {
      std::ifstream maps("/proc/self/maps");
      const std::string mapped(std::istreambuf_iterator<char>(maps), {});
      outcome = mapped.find("libLLVM") != std::string::npos ? Outcome::WithLlvm : Outcome::WithoutLlvm;
    }
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
  _exit(static_cast<int>(outcome));
}

Outcome outcome_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? static_cast<Outcome>(WEXITSTATUS(status)) : Outcome::Wrong;
}

Outcome in_child(const std::function<bool()>& is_right) { return outcome_of(start(is_right)); }

std::vector<fs::path> entries_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder))
    if (entry.is_regular_file()) files.push_back(entry.path());
  return files;
}

// Whether the cache had to make the code.
bool misses(const DiskCache& cache, const std::string& key, std::size_t size = 100) {
  const std::string code = key + std::string(size, '.');
  bool was_made = false;
  const std::string found = cache.find_or_make(key, [&] { return was_made = true, code; });
  if (found != code) throw std::logic_error("the cache gave other code");
  return was_made;
}

}  // namespace

TEST_CASE("LLVM is loaded only for what has not been compiled before") {
  const Scratch scratch;
  setenv("LAMINA_CACHE", (scratch.folder / "cache").c_str(), 1);
  const Outcome compiles = lm::detail::can_generate_machine_code() ? Outcome::WithLlvm : Outcome::WithoutLlvm;
  const auto agrees = [](double scale, const Tensor& table, const Tensor& mask) {
    return [=] {
      const auto f = lm::grad([&](const Tensor& x) { return sum(where(mask, sin(x * scale), x) * table); });
      const Tensor x = lm::linspace(0, 1, 64);
      return static_cast<bool>(near(lm::jit(f)(x), f(x)));
    };
  };
  const Tensor table = lm::linspace(1, 2, 64);
  CHECK(in_child([] { return lm::grad(lm::sin)(tensor(0.0)).item<double>() == 1; }) == Outcome::WithoutLlvm);
  CHECK(in_child(agrees(2, table, table > 1.5)) == compiles);
  CHECK(in_child(agrees(2, table, table > 1.5)) == Outcome::WithoutLlvm);
  CHECK(in_child(agrees(2, table * 3, table > 1.5)) == Outcome::WithoutLlvm);  // The code only points to a table.
  CHECK(in_child(agrees(2, table, table < 1.5)) != Outcome::Wrong);
  CHECK(in_child(agrees(3, table, table > 1.5)) == compiles);

  setenv("LAMINA_CACHE", "", 1);
  CHECK(in_child(agrees(2, table, table > 1.5)) == compiles);
  const auto saves = [&] {
    setenv("LAMINA_ISA", "baseline", 1);
    return lm::compile(lm::grad(lm::tanh), tensor(0.0)).save(scratch.path), true;
  };
  CHECK(in_child(saves) == compiles);
  CHECK(in_child([&] { return lm::load_kernel(scratch.path)(tensor(0.0))[0].item<double>() == 1; }) ==
        Outcome::WithoutLlvm);
}

TEST_CASE("the cache is where the environment says") {
  setenv("HOME", "/home/someone", 1);
  unsetenv("LAMINA_CACHE");
  unsetenv("XDG_CACHE_HOME");
  CHECK(DiskCache::of_user().folder == "/home/someone/.cache/lamina");
  setenv("XDG_CACHE_HOME", "/var/cache", 1);
  CHECK(DiskCache::of_user().folder == "/var/cache/lamina");
  setenv("LAMINA_CACHE", "", 1);
  CHECK(DiskCache::of_user().folder.empty());
}

TEST_CASE("an entry is private, and is made again unless it is whole and nobody else could write it") {
  const Scratch scratch;
  const DiskCache cache{scratch.folder / "a" / "b"};
  CHECK(misses(cache, "key"));
  CHECK(!misses(cache, "key"));
  const fs::path entry = entries_in(scratch.folder).at(0);
  for (const fs::path& path : {entry, entry.parent_path(), fs::path(cache.folder)})
    CHECK((fs::status(path).permissions() & ~fs::perms::owner_all) == fs::perms::none);

  CHECK(misses(cache, "other"));
  const std::vector<fs::path> both = entries_in(scratch.folder);
  const fs::path& other = both[both[0] == entry ? 1 : 0];
  const std::vector<std::function<void()>> harms{
      [&] { std::fstream(entry).seekp(50) << '@'; },
      [&] { fs::resize_file(entry, 70); },
      [&] { fs::resize_file(entry, 0); },
      [&] { fs::copy_file(other, entry, fs::copy_options::overwrite_existing); },
      [&] { fs::permissions(entry, fs::perms::others_write, fs::perm_options::add); },
      [&] { fs::rename(entry, scratch.path), fs::create_symlink(scratch.path, entry); }};
  for (const auto& harm : harms) {
    harm();
    CHECK(misses(cache, "key"));
    CHECK(!misses(cache, "key"));
  }
}

TEST_CASE("a cache that cannot be written only costs time") {
  const Scratch scratch;
  CHECK(misses({scratch.write("a file") / "cache"}, "key"));
  const auto with_no_room = [&] {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{50, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    return misses({scratch.folder}, "key") && misses({scratch.folder}, "key") && setrlimit(RLIMIT_FSIZE, &before) == 0;
  };
  CHECK(in_child(with_no_room) == Outcome::WithoutLlvm);
  CHECK(entries_in(scratch.folder).size() == 1);
}

TEST_CASE("the cache is bounded under concurrent processes, and keeps what is used and what is not its own") {
  const Scratch scratch;
  const DiskCache cache{scratch.folder, 1 << 20};
  const auto fills = [&] {
    for (int i = 0; i < 400; ++i) misses(cache, std::to_string(i), 8000);
    return true;
  };
  for (const pid_t child : {start(fills), start(fills), start(fills)}) CHECK(outcome_of(child) == Outcome::WithoutLlvm);
  std::uintmax_t bytes = 0;
  for (const fs::path& entry : entries_in(scratch.folder)) bytes += fs::file_size(entry);
  CHECK(bytes <= cache.max_bytes);
  CHECK(bytes > cache.max_bytes / 2);

  const fs::path users = scratch.folder / "0" / "notes.code";
  std::ofstream(users) << std::string(1 << 17, '.');
  misses(cache, "in use");
  for (int i = 0; i < 300; ++i) {
    for (const fs::path& entry : i % 20 == 0 ? entries_in(scratch.folder) : std::vector<fs::path>())
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
    REQUIRE(!misses(cache, "in use"));
    misses(cache, "new " + std::to_string(i), 8000);
  }
  CHECK(fs::exists(users));
}

TEST_CASE("long tasks report their progress, and can be given up") {
  setenv("LAMINA_CACHE", "", 1);
  const auto reports = [] {
    std::map<std::string_view, lm::Progress> last;
    const lm::ProgressReporter reporter([&](const lm::Progress& now) {
      if (now.done > now.total || (now.done > 0 && now.done < last.at(now.task).done))
        throw std::logic_error("it went back");
      last[now.task] = now;
    });
    lm::sparse_jacobian([](const Tensor& x) { return x * roll(x, 1, 0); }, lm::zeros({50})).kernel();
    const auto is_done = [](const auto& task) { return task.second.done == task.second.total; };
    return std::ranges::all_of(last, is_done) && last.size() == (lm::detail::can_generate_machine_code() ? 4 : 2);
  };
  CHECK(in_child(reports) != Outcome::Wrong);

  const auto gives_up = [] {
    const auto fast = lm::jit(lm::sin);
    bool has_given_up = !lm::detail::can_generate_machine_code();
    try {
      const lm::ProgressReporter reporter([](const lm::Progress& now) {
        if (now.task == "making machine code") throw std::runtime_error("enough");
      });
      fast(tensor(0.0));
    } catch (const std::runtime_error&) {
      has_given_up = true;
    }
    return has_given_up && fast(tensor(0.0)).item<double>() == 0;
  };
  CHECK(in_child(gives_up) != Outcome::Wrong);
}
