#pragma once

#include <string>

#include "lamina/tensor.hpp"
#include "src/primitives/signature.hpp"

// Primitives for a program that several processes run together.
namespace lamina::detail {

class Ranks;

enum class Exchange : std::uint8_t {
  Sum,         // (x) gives the sum over the ranks, or for bools the Or. It is its own transpose.
  Gather,      // (x) gives [ranks, ...].
  SumScatter,  // (x [ranks, ...]) gives this rank's row of the sum: the transpose of Gather.
  Compare      // (values...) gives nothing, and throws `complaint` unless all ranks have the same, to within rounding.
};
std::string_view name_of(Exchange exchange);

// All the ranks run the same collectives in the same order, on operands of the same types.
struct Collective {
  Exchange exchange;
  const Ranks* ranks;  // They outlive every graph.
  std::string complaint{};
};

// (x, anchor) gives x, but depends on the anchor as far as any layer can tell; see src/dispatch/anchors.hpp.
struct Tie {};

// The processes of a communicator, as one of them sees them. src/mpi implements it.
class Ranks {
 public:
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  // All the tensors are row-major and on the CPU. A failure is an error on every rank.
  virtual void exchange(const Collective& op, const TensorList& operands, const TensorList& results) const = 0;

  const std::int64_t own, count;

 protected:
  Ranks(std::int64_t own_rank, std::int64_t rank_count) : own(own_rank), count(rank_count) {}
  ~Ranks() = default;
};

inline TensorType result_type(const Tie&, const TensorType& x, const TensorType&) { return x; }

// X(primitive, name, operands, results, effect, linearity). Collective is in the table of control.hpp.
#define LAMINA_COLLECTIVE_PRIMITIVES(X) X(Tie, "tie", 2, 1, None, Conditional)

}  // namespace lamina::detail
