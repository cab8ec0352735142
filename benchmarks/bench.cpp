// Times one derivative workload on the inputs in a folder, and writes its results to FOLDER/out.

#include <array>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "benchmarks/bound_kernel.hpp"
#include "benchmarks/timing.hpp"

namespace bench {

namespace {

constexpr int not_implemented = 3;

// How a user would call it. A control loop keeps its own buffers.
enum class Mode : std::uint8_t { Eager, Jit, OnBuffers };

struct Entry {
  std::string_view name;
  Workload (*load)(const Folder&);
  Mode mode = Mode::Jit;
};

constexpr std::array entries{
    Entry{"ba", ba},
    Entry{"arm", arm, Mode::OnBuffers},
    Entry{"ba_eigen", ba_eigen},
    Entry{"arm_eigen", arm_eigen, Mode::OnBuffers},
    Entry{"gmm", gmm},
    Entry{"mlp_jacobian", mlp_jacobian},
    Entry{"per_sample_grads", per_sample_grads},
    Entry{"lj_hessian", lj_hessian},
    Entry{"pinn", pinn},
    Entry{"lenet", lenet},
    Entry{"ode", ode},
    Entry{"hencky", hencky},
    Entry{"dtw", dtw},
    Entry{"ensemble", ensemble},
    Entry{"humanoid", humanoid, Mode::OnBuffers},
    Entry{"sparse", sparse, Mode::Eager},  // These two compile themselves.
    Entry{"fem", fem, Mode::Eager},
    Entry{"eager", eager, Mode::Eager},
    Entry{"eager_jacobian", eager_jacobian, Mode::Eager},
    Entry{"tape", tape, Mode::Eager},
};

struct Options {
  std::string workload;
  Folder folder;
  int threads = 1;
  bool profiles = false;
  bool exports_c = false;
  std::string saved_kernel{};
  bool jit = std::getenv("LAMINA_BENCH_NO_JIT") == nullptr;
};

Options parse(const std::vector<std::string>& arguments) {
  const auto usage = [] {
    return std::invalid_argument(
        "usage: lamina-bench WORKLOAD FOLDER [--threads N] [--device cpu|cuda] [--no-jit] [--profile] [--export-c] "
        "[--save FILE]");
  };
  if (arguments.size() < 2) throw usage();
  Options options{.workload = arguments[0], .folder = {std::filesystem::absolute(arguments[1]), lm::cpu}};
  for (std::size_t i = 2; i < arguments.size(); ++i) {
    const std::string& flag = arguments[i];
    if (flag == "--no-jit" || flag == "--profile" || flag == "--export-c") {
      options.jit &= flag != "--no-jit";
      options.profiles |= flag == "--profile";
      options.exports_c |= flag == "--export-c";
      continue;
    }
    if (++i == arguments.size()) throw usage();
    const std::string& value = arguments[i];
    if (flag == "--threads") options.threads = std::stoi(value);
    else if (flag == "--save") options.saved_kernel = value;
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
  if (options.profiles) std::cout << lm::profile(workload.function, workload.inputs);
  if (!options.saved_kernel.empty()) lm::compile(workload.function, workload.inputs).save(options.saved_kernel);
  const Mode mode = options.jit ? entry->mode : Mode::Eager;
  const Function function = mode == Mode::Eager ? workload.function : Function(lm::jit(workload.function));

  Tensors outputs;
  std::optional<BoundKernel> kernel;
  const auto call = [&] {
    if (options.exports_c || (mode == Mode::OnBuffers && options.folder.device == lm::cpu))
      return (kernel ? *kernel : kernel.emplace(workload, options.exports_c ? options.folder.path : "")).run();
    outputs.clear();
    outputs = function(workload.inputs);
    for (Tensor& output : outputs) output = output.contiguous();
    lm::synchronize();
  };
  const double first_seconds = seconds_for(1, call);
  const double seconds = median_seconds(1.0, call);
  if (kernel) outputs = kernel->results();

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
