#include "benchmarks/workload.hpp"

namespace bench {

Tensors Folder::load(const Names& names) const {
  Tensors tensors;
  for (const std::string& name : names) tensors.push_back(lm::load_npy(path / (name + ".npy")).to(device));
  return tensors;
}

}  // namespace bench
