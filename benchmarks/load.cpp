// lamina-load-bench FILE: times loading a saved kernel and running it once, on ones, and gives the process's peak
// memory.
#include <fstream>
#include <iostream>
#include <lamina/lamina.hpp>

#include "benchmarks/timing.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: lamina-load-bench FILE");
  const double seconds = bench::seconds_for(1, [&] {
    const lamina::Kernel kernel = lamina::load_kernel(argv[1]);
    std::vector<lamina::Tensor> inputs;
    for (const lamina::BufferType& type : kernel.inputs()) inputs.push_back(lamina::ones(type.shape, type.dtype));
    kernel(inputs);
  });
  std::cout << 1e3 * seconds << " ms\n";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("VmHWM")) std::cout << line << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
