#pragma once

#include <filesystem>
#include <functional>
#include <lamina/lamina.hpp>
#include <string>
#include <utility>
#include <vector>

namespace bench {

namespace lm = lamina;
using lm::Tensor;
using Tensors = std::vector<Tensor>;
using Names = std::vector<std::string>;
using Function = std::function<Tensors(const Tensors&)>;

// The folder that holds a workload's inputs, as <name>.npy.
struct Folder {
  std::filesystem::path path;
  lm::Device device;

  Tensors load(const Names& names) const;
};

// What is timed: function(inputs), whose results have the given names.
struct Workload {
  Function function;
  Tensors inputs;
  Names outputs;
};

// A function of several tensors as a function of one list.
template <class... Parameters>
Function spread(Tensors (*function)(Parameters...)) {
  return [function](const Tensors& inputs) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return function(inputs[I]...);
    }(std::index_sequence_for<Parameters...>());
  };
}

Workload ba(const Folder& folder);
Workload arm(const Folder& folder);
Workload ba_eigen(const Folder& folder);
Workload arm_eigen(const Folder& folder);
Workload gmm(const Folder& folder);
Workload mlp_jacobian(const Folder& folder);
Workload per_sample_grads(const Folder& folder);
Workload lj_hessian(const Folder& folder);
Workload pinn(const Folder& folder);
Workload lenet(const Folder& folder);
Workload ode(const Folder& folder);
Workload hencky(const Folder& folder);
Workload dtw(const Folder& folder);
Workload ensemble(const Folder& folder);
Workload sparse(const Folder& folder);
Workload fem(const Folder& folder);
Workload humanoid(const Folder& folder);
Workload eager(const Folder& folder);
Workload eager_jacobian(const Folder& folder);
Workload tape(const Folder& folder);

}  // namespace bench
