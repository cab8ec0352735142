#pragma once

#include <optional>

#include "transforms/forward_layer.hpp"
#include "transforms/provenance/layout.hpp"
#include "transforms/provenance/origins.hpp"

// A function can be smooth where its parts are not: |x|^2 at 0, or V sqrt(w) V^T at a repeated eigenvalue. The chain
// rule then meets 0 times infinity, and no rule of one primitive can know the product. So the forward layer notes where
// such parts come from, and when an op makes the whole smooth again, takes its tangent from a smooth spelling of it.
namespace lamina::detail {

class Decomposition;

// A tensor that is made of the results of one Eigh or Svd.
struct Spectral {
  enum class Kind : std::uint8_t {
    Values,    // An elementwise function of the values.
    Vectors,   // Linear in vector i, at each index i that runs over the values. diag(values) has two such indices.
    Products,  // The elementwise product of two Vectors with one index.
  };

  Kind kind;
  std::shared_ptr<const Decomposition> source;
  Layout layout;
  bool function_varies = false;  // Of Values: one matrix has different functions, along some other axis.
  std::uint8_t followed = 0;     // A bit for each operand that is a part in the same way. The rest are parameters.
};

// A history keeps its tensors alive, and is walked by recursion, so it is cut at this length. A new root starts afresh
// if its operand has used half of it.
inline constexpr int longest_history = 32;

struct Provenance {
  // What made the tensor. It is kept only for a multiple of a root, and for a Spectral.
  Primitive primitive;
  TensorList operands;
  int depth = 0;

  bool is_multiple_of_root = false;  // Of the root of a sum of squares: Abs, Hypot or Norm.
  std::optional<Spectral> spectral;
  mutable TensorList in_fixed_basis;  // Of Vectors and Products, once it has been computed.

  std::optional<Tensor> splitting;  // The derivative along a change that draws repeated values apart.
  bool has_vectors = false;         // It depends on vectors that a repeated value may leave undetermined.
};

// An empty one for a tensor that has none.
const Provenance& provenance_of(const ForwardLayer& layer, const Tensor& tensor);

// Keeps the provenance only if it says something.
Tensor wrap_with(const ForwardLayer& layer, Dual&& dual, Provenance&& provenance);

// The same dual number, without the record of what made it.
Tensor without_history(const ForwardLayer& layer, const Tensor& tensor);

}  // namespace lamina::detail
