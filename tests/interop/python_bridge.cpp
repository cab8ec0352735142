// What python_peers.py calls through ctypes.
#include "lamina/dlpack.hpp"
#include "lamina/lamina.hpp"

namespace lm = lamina;

// A view of the same memory, with the dims in reverse order.
extern "C" DLManagedTensor* transposed(DLManagedTensor* given) {
  const lm::Tensor x = lm::from_dlpack(given);
  lm::Dims reversed;
  for (std::int64_t dim = x.ndim(); dim-- > 0;) reversed.push_back(dim);
  return lm::to_dlpack(permute(x, reversed));
}

// lamina reads the elements, and the result is its own memory.
extern "C" DLManagedTensor* stacked_twice(DLManagedTensor* given) {
  const lm::Tensor x = lm::from_dlpack(given);
  return lm::to_dlpack(lm::stack({x, x}));
}

extern "C" void stack_each_twice(const char* from, const char* to) {
  lm::save_safetensors(to,
                       lm::tree_map([](const lm::Tensor& x) { return lm::stack({x, x}); }, lm::load_safetensors(from)));
}
