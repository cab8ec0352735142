#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "lamina/detail/list_function.hpp"
#include "lamina/fields.hpp"
#include "lamina/tensor.hpp"
#include "lamina/transforms/options.hpp"

// The transforms on flat lists of tensors. The templates only take trees apart and put them together again.
// `transform` is the name that the user called.
namespace lamina::detail {

// The processes that a transform of lamina::mpi is shared among. The others have none.
class Ranks;
using RanksPtr = std::shared_ptr<const Ranks>;

struct FlatResult {
  TensorList values;
  TensorList aux{};  // Not differentiated.
};
using FlatFunction = FunctionRef<FlatResult(const TensorList&)>;

struct ValuesAndTangents {
  FlatResult result;
  TensorList tangents;
};
ValuesAndTangents flat_jvp(const char* transform, FlatFunction f, const TensorList& primals,
                           const TensorList& tangents);
void require_real_result(const char* transform, const Tensor& result);
// The tangents are the gradients of the one value.
ValuesAndTangents flat_grad(const char* transform, FlatFunction f, const TensorList& primals,
                            const Ranks* ranks = nullptr);

struct Graph;

struct LinearProgram {
  std::shared_ptr<const Graph> graph;

  bool operator==(const LinearProgram& other) const;
};

// The derivative at one point.
struct LinearMap {
  LinearProgram program;
  TensorList residuals;
  LAMINA_FIELDS(program, residuals)
};

struct Linearized {
  FlatResult result;
  LinearMap map;
};
Linearized flat_linearize(const char* transform, FlatFunction f, const TensorList& primals);
TensorList push_forward(const char* transform, const LinearMap& map, const TensorList& tangents);
TensorList pull_back(const char* transform, const LinearMap& map, const TensorList& cotangents);

struct FlatJacobian {
  FlatResult result;
  TensorList blocks;  // For each value, one for each input.
};
FlatJacobian flat_jacrev(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options,
                         const Ranks* ranks = nullptr);
FlatJacobian flat_jacfwd(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options,
                         const Ranks* ranks = nullptr);
FlatJacobian flat_jacobian(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options,
                           const Ranks* ranks = nullptr);

// The tensors of several trees, of which the complex ones stay so, and how many each has.
using LeafCounts = SmallVector<std::size_t, 4>;
struct PartedLeaves {
  TensorList leaves;
  LeafCounts counts;
};
using LeafNamer = FunctionRef<std::string(std::size_t leaf)>;
TensorList flat_vmap(FunctionRef<PartedLeaves(const TensorList&)> f, const PartedLeaves& arguments,
                     const VmapOptions& options, LeafNamer name_of_leaf, const Ranks* ranks);

}  // namespace lamina::detail
