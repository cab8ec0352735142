#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <deque>
#include <fstream>
#include <stdexcept>

#include "benchmarks/workload.hpp"

namespace bench {

// A function with float64 results, compiled, and the memory that it runs on.
class BoundKernel {
 public:
  // Given a folder, it runs the exported C instead, which it builds there.
  BoundKernel(const Workload& workload, const std::filesystem::path& c_folder)
      : kernel_(lm::compile(workload.function, workload.inputs)),
        workspace_(kernel_.workspace()),
        inputs_(workload.inputs.begin(), workload.inputs.end()) {
    for (const lm::BufferType& type : kernel_.outputs())
      outputs_.emplace_back(memory_.emplace_back(lm::zeros(type.shape).to_vector<double>()));
    if (!c_folder.empty()) build_c(workload, c_folder);
  }

  void run() {
    if (in_c_ == nullptr) kernel_.run(inputs_, outputs_, workspace_);
    else if (in_c_(arrays_.data()) != 0) throw std::runtime_error("a check has failed");
  }
  Tensors results() const {
    Tensors tensors;
    for (const std::vector<double>& values : memory_)
      tensors.push_back(lm::tensor(values, kernel_.outputs()[tensors.size()].shape));
    return tensors;
  }

 private:
  void build_c(const Workload& workload, const std::filesystem::path& folder) {
    for (const Tensor& x : workload.inputs)
      arrays_.push_back(x.dtype() == lm::int64 ? static_cast<const void*>(x.data<std::int64_t>()) : x.data<double>());
    for (const std::vector<double>& values : memory_) arrays_.push_back(values.data());
    std::string arguments;
    for (std::size_t i = 0; i < arrays_.size(); ++i) arguments += "arrays[" + std::to_string(i) + "], ";
    const lm::CSource code = lm::export_c(workload.function, "exported", workload.inputs);
    std::ofstream(folder / "exported.c") << code.source;
    std::ofstream(folder / "call.c") << code.header << "static double work[EXPORTED_WORK_BYTES / 8];\n"
                                     << "int call(void* const* arrays) { return exported(" << arguments << "work); }\n";
    std::filesystem::current_path(folder);
    // NOLINTNEXTLINE(bugprone-command-processor)
    if (std::system("${CC:-cc} -O3 -march=native -shared -fPIC exported.c call.c -o exported.so -lm") != 0)
      throw std::runtime_error("the C compiler has failed");
    in_c_ = reinterpret_cast<decltype(in_c_)>(dlsym(dlopen("./exported.so", RTLD_NOW), "call"));
  }

  lm::Kernel kernel_;
  lm::Workspace workspace_;
  std::vector<lm::InputBuffer> inputs_;
  std::deque<std::vector<double>> memory_;
  std::vector<lm::OutputBuffer> outputs_;
  std::vector<const void*> arrays_;
  int (*in_c_)(const void* const*) = nullptr;
};

}  // namespace bench
