// Gives the real NVRTC every kernel that the other tests have run on the host.
#include <set>

#include "src/cuda/toolkit/toolkit.hpp"
#include "tests/cuda/kernel_sources.hpp"
#include "tests/support/catch.hpp"

using lamina::detail::gpu::compile_for;

TEST_CASE("every generated kernel compiles for sm_90") {
  // Kernels with one preamble compile together, which is much quicker.
  std::map<std::string, std::map<std::string, std::string>> batches;
  for (const auto& file : std::filesystem::directory_iterator(KERNEL_FOLDER "/sources")) {
    KernelSource source = split_source(contents_of(file));
    batches[source.preamble].merge(source.kernels);
  }
  std::set<std::string> stems;
  for (const auto& [preamble, kernels] : batches) {
    std::string source = preamble;
    for (const auto& [name, definition] : kernels) source += definition;
    const auto [image, log] = compile_for(90, source);
    INFO(log);
    REQUIRE(image.starts_with("\177ELF"));
    for (const auto& [name, definition] : kernels) {
      CHECK(image.find(name) != std::string::npos);
      stems.insert(name.substr(0, name.rfind('_')));
    }
  }
  for (const char* stem : {"map", "reduce", "scatter", "multiply", "factor_lu", "diagonalise", "exponentiate", "nest",
                           "control", "sweeps", "examples"})
    CHECK(stems.contains(stem));
}

TEST_CASE("a GPU newer than NVRTC gets PTX, and an error comes with the log") {
  CHECK(compile_for(990, "extern \"C\" __global__ void k() {}").image.find(".entry k") != std::string::npos);
  const auto [image, log] = compile_for(90, "void f() { undeclared(); }");
  CHECK(image.empty());
  CHECK(log.find("undeclared") != std::string::npos);
}
