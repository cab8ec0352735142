// Times one derivative workload on the inputs in a folder, and writes its results to FOLDER/out.

#include <array>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string_view>

#include "benchmarks/timing.hpp"
#include "benchmarks/workload.hpp"

namespace bench {

Tensors Folder::load(const Names& names) const {
  Tensors tensors;
  for (const std::string& name : names) tensors.push_back(lm::load_npy(path / (name + ".npy")).to(device));
  return tensors;
}

namespace {

constexpr int not_implemented = 3;

struct Entry {
  std::string_view name;
  Workload (*load)(const Folder&);
  bool may_compile = true;
};

constexpr std::array entries{
    Entry{"ba", ba},
    Entry{"arm", arm},
    Entry{"ba_eigen", ba_eigen},
    Entry{"arm_eigen", arm_eigen},
    Entry{"gmm", gmm},
    Entry{"mlp_jacobian", mlp_jacobian},
    Entry{"per_sample_grads", per_sample_grads},
    Entry{"lj_hessian", lj_hessian},
    Entry{"pinn", pinn},
    Entry{"ode", ode},
    Entry{"eager", eager, false},
    Entry{"eager_jacobian", eager_jacobian, false},
};

struct Options {
  std::string workload;
  Folder folder;
  int threads = 1;
  bool profiles = false;
  bool jit = std::getenv("LAMINA_BENCH_NO_JIT") == nullptr;
};

Options parse(const std::vector<std::string>& arguments) {
  const auto usage = [] {
    return std::invalid_argument(
        "usage: lamina-bench WORKLOAD FOLDER [--threads N] [--device cpu|cuda] [--no-jit] [--profile]");
  };
  if (arguments.size() < 2) throw usage();
  Options options{.workload = arguments[0], .folder = {arguments[1], lm::cpu}};
  for (std::size_t i = 2; i < arguments.size(); ++i) {
    const std::string& flag = arguments[i];
    if (flag == "--no-jit" || flag == "--profile") {
      options.jit &= flag != "--no-jit";
      options.profiles |= flag == "--profile";
      continue;
    }
    if (++i == arguments.size()) throw usage();
    const std::string& value = arguments[i];
    if (flag == "--threads") options.threads = std::stoi(value);
    else if (flag == "--device" && value == "cuda") options.folder.device = lm::cuda();
    else if (flag != "--device" || value != "cpu") throw usage();
  }
  return options;
}

int run(const Options& options) {
  const auto* entry = std::ranges::find(entries, options.workload, &Entry::name);
  if (entry == entries.end() || (options.folder.device != lm::cpu && !lm::cuda_available())) {
    std::cerr << options.workload << " on " << options.folder.device << " is not implemented\n";
    return not_implemented;
  }
  lm::set_num_threads(options.threads);
  const Workload workload = entry->load(options.folder);
  const Function function =
      options.jit && entry->may_compile ? Function(lm::jit(workload.function)) : workload.function;

  Tensors outputs;
  const auto call = [&] {
    outputs.clear();
    outputs = function(workload.inputs);
    for (Tensor& output : outputs) output = output.contiguous();
    lm::synchronize();
  };
  const double first_seconds = seconds_for(1, call);
  const double seconds = median_seconds(1.0, call);

  const std::filesystem::path out = options.folder.path / "out";
  std::filesystem::create_directories(out);
  for (std::size_t i = 0; i < outputs.size(); ++i) lm::save_npy(out / (workload.outputs[i] + ".npy"), outputs[i]);
  std::cout << R"({"seconds": )" << seconds << R"(, "first_seconds": )" << first_seconds << "}\n";
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(bench::parse({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
