// lamina-gpu-report [WORKLOAD [BATCH]]: prints the table of docs/gpu.md. It runs each workload on the emulated GPU,
// with the benchmark's shapes, and gives the kernels of one call to NVRTC. It needs no GPU.
#include <iomanip>
#include <iostream>
#include <regex>
#include <set>

#include "src/cuda/toolkit/toolkit.hpp"
#include "tests/cuda/counters.hpp"
#include "tests/cuda/kernel_sources.hpp"
#include "tests/cuda/workload_inputs.hpp"

namespace {

// The most that any kernel takes.
struct Resources {
  long registers = 0, spilled_bytes = 0;
};

long largest_match(const std::string& log, const char* pattern) {
  const std::regex expression(pattern);
  long largest = -1;
  for (auto match = std::sregex_iterator(log.begin(), log.end(), expression); match != std::sregex_iterator(); ++match)
    largest = std::max(largest, std::stol((*match)[1]));
  if (largest < 0) throw std::runtime_error("ptxas has not reported on a kernel:\n" + log);
  return largest;
}

Resources resources_of(std::set<std::string> names) {
  std::string log;
  for (const auto& file : std::filesystem::directory_iterator(KERNEL_FOLDER "/sources")) {
    const KernelSource source = split_source(contents_of(file));
    std::string kernels;
    for (const auto& [name, definition] : source.kernels)
      if (names.erase(name) > 0) kernels += definition;
    if (kernels.empty()) continue;
    const auto compiled = lamina::detail::gpu::compile_for(90, source.preamble + kernels);
    if (compiled.image.empty()) throw std::runtime_error(compiled.log);
    log += compiled.log;
  }
  return {largest_match(log, R"(Used (\d+) registers)"), largest_match(log, R"((\d+) bytes spill stores)")};
}

void print_row(const BatchedWorkload& each, std::int64_t batch) {
  const bench::Workload workload = workload_on(each.load, each.inputs(batch, true), lamina::cuda());
  const bench::Function fused = lamina::jit(workload.function);
  fused(workload.inputs);  // Recording computes the constants.
  std::set<std::string>& launched = *stand_in_value<std::set<std::string>*>("meter_launched");
  launched.clear();
  long launches = 0;
  long products = 0;
  const long bytes = counted("meter_bytes", [&] {
    products =
        counted("meter_products", [&] { launches = counted("stand_in_launches", [&] { fused(workload.inputs); }); });
  });
  const Resources most = resources_of(launched);
  std::cout << "| `" << each.name << "` | " << batch << " | " << launches << " | " << products << " | " << std::fixed
            << std::setprecision(1) << static_cast<double>(bytes) / 1e6 << " | " << most.registers << " | "
            << most.spilled_bytes << " |\n"
            << std::flush;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<BatchedWorkload> chosen = batched_workloads();
  std::erase_if(chosen, [&](const BatchedWorkload& each) { return argc > 1 && each.name != std::string(argv[1]); });
  if (chosen.empty() || argc > 3) throw std::invalid_argument("usage: lamina-gpu-report [WORKLOAD [BATCH]]");
  setenv("LAMINA_CUDA_DRIVER", METER, 1);
  setenv("LAMINA_CACHE", "", 1);
  if (dlopen(METER, RTLD_NOW | RTLD_GLOBAL) == nullptr) throw std::runtime_error(dlerror());  // The kernels call it.
  std::cout << "| workload | batch | launches | of cuBLAS | MB moved | registers | bytes spilled |\n"
               "| --- | --- | --- | --- | --- | --- | --- |\n";
  for (const BatchedWorkload& each : chosen) print_row(each, argc > 2 ? std::stol(argv[2]) : each.benchmark_batch);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
