// The host emulation stops at a faulty kernel, and only at such a one.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "src/compiler/cuda/text.hpp"
#include "src/cuda/devices.hpp"
#include "tests/cuda/kernel_sources.hpp"
#include "tests/cuda/on_gpu.hpp"

namespace {

// Each thread `t` of each block `b` runs the body, on 256 zeros in `x`.
void run_planted(const std::string& body, int blocks) {
  namespace detail = lm::detail;
  const auto [name, definition] = detail::compiler::cuda_c::define_kernel(
      "planted", "int64_t* x", "const int t = threadIdx.x, b = blockIdx.x;\n" + body);
  auto& driver = detail::gpu::driver_of(gpu);
  const auto library = detail::gpu::load_source(driver, detail::compiler::cuda_c::complete_source("", definition));
  const std::array<std::int64_t, 256> zeros{};
  void* x = driver.allocate(sizeof zeros);
  driver.upload(x, zeros.data(), sizeof zeros);
  void* argument = static_cast<void*>(&x);
  // The emulation takes turns forwards and backwards, and on fewer blocks.
  for (int launch = 0; launch < 3; ++launch) driver.launch(library->kernel(name), blocks, 4, &argument);
  driver.synchronize();
}

// What a process that runs the kernel says as it dies, or "" if it does not.
std::string complaint_about(const std::string& body, int blocks = 1) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    for (const int fatal : {SIGABRT, SIGILL, SIGTRAP}) std::signal(fatal, SIG_DFL);
    dup2(ends[1], STDERR_FILENO);
    [&]() noexcept { run_planted(body, blocks); }();
    _exit(0);
  }
  close(ends[1]);
  const std::string said = contents_of("/dev/fd/" + std::to_string(ends[0]));
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? "" : "it died: " + said;
}

struct Planted {
  const char* body;
  int blocks;
};

}  // namespace

TEST_CASE("the emulation finds races in global memory") {
  const auto [body, blocks] = GENERATE(values<Planted>({
      {"x[0] = t;", 1},
      {"x[t] = b;", 2},
      {"int64_t& sum = x[0]; sum += 1;", 1},
      {"x[t] = x[t + 1];", 1},
      {"x[4 * b + t] = 1; __syncthreads(); x[8 + 4 * b + t] = x[4 * (1 - b) + t];", 2},
      {"x[t] = 1; __syncthreads(); const int64_t next = x[(t + 1) % 4]; x[t] = next;", 1},
      {"if (t > x[0]) atomicMax(x, int64_t(t));", 1},
      {"if (t == 0) x[0] = 0; add_atomically(x, 1);", 1},
      {"if (t == 0) x[0] = 1; if (t == 1) x[1] = ((char*)x)[7];", 1},
      {"struct Three { int64_t a, b, c; }; *(Three*)(x + 2 * t) = *(Three*)(x + 100); x[2 * t] = 1;", 1},
      // The writer is the last to read, and must not hide the other readers.
      {"const int64_t seen = x[0]; __syncthreads(); if (b == 1 && t == 0) x[0] = seen + 1;", 2},
  }));
  CAPTURE(body);
  const std::string complaint = complaint_about(body, blocks);
  CAPTURE(complaint);
  CHECK(complaint.find("global memory has no races: in host_planted") != std::string::npos);
}

TEST_CASE("barriers, atomics, neighbouring bytes and writes of one value are no races") {
  CHECK(complaint_about(R"(
    x[4 * b + t] = t;
    __syncthreads();
    const int64_t next = x[4 * b + (t + 1) % 4];
    __syncthreads();
    x[4 * b + t] = next + x[20];
    if (t > *(volatile int64_t*)(x + 21)) atomicMax(x + 21, int64_t(t));
    add_atomically(x + 22, 1);
    ((char*)(x + 23))[4 * b + t] = t;
    x[24] = 7;)",
                        2)
            .empty());
}

TEST_CASE("the emulation finds accesses that are out of bounds or misaligned") {
  CHECK(complaint_about("x[253 + t] = 1;").find("writes 8 bytes outside every allocation") != std::string::npos);
  CHECK(complaint_about("x[t] = x[-1];").find("reads 8 bytes outside every allocation") != std::string::npos);
  CHECK(complaint_about("*(int*)((char*)(x + t) + 2) = 1;").find("accesses are aligned") != std::string::npos);
  CHECK(complaint_about("int own[3] = {}; x[t] = own[t];") == "it died: ");
}
