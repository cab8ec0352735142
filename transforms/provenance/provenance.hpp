#pragma once

#include <optional>

#include "transforms/forward_layer.hpp"
#include "transforms/provenance/layout.hpp"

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

// The same dual number, without the record of what made it.
Tensor without_history(const ForwardLayer& layer, const Tensor& tensor);

inline bool is_root(const Unary& op) { return op.fn == UnaryFn::Abs; }
inline bool is_root(const Binary& op) { return op.fn == BinaryFn::Hypot; }
inline bool is_root(const Reduce& op) { return op.combiner == Combiner::Norm; }
template <PrimitiveStruct P>
constexpr bool is_root(const P& /*op*/) {
  return false;
}

inline bool takes_root(const Primitive& primitive) {
  return std::visit([](const auto& op) { return is_root(op); }, primitive);
}

inline bool is_decomposition(const Eigh& /*op*/) { return true; }
inline bool is_decomposition(const Svd& op) { return op.cutoff < 0; }
template <PrimitiveStruct P>
constexpr bool is_decomposition(const P& /*op*/) {
  return false;
}

template <PrimitiveStruct P>
bool starts_provenance(const P& op) {
  return is_root(op) || is_decomposition(op);
}

// ForwardLayer::process, for a primitive that starts a provenance or has an input with one.
TensorList process_with_provenance(const ForwardLayer& layer, const Primitive& primitive, const Inputs& inputs);

// Whether the primitive is this function, or one of them.
template <std::same_as<UnaryFn>... Fns>
bool applies(const Primitive& primitive, Fns... fns) {
  const auto* op = std::get_if<Unary>(&primitive);
  return op != nullptr && ((op->fn == fns) || ...);
}
template <std::same_as<BinaryFn>... Fns>
bool applies(const Primitive& primitive, Fns... fns) {
  const auto* op = std::get_if<Binary>(&primitive);
  return op != nullptr && ((op->fn == fns) || ...);
}

}  // namespace lamina::detail
