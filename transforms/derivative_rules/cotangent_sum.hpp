#pragma once

#include <vector>

#include "transforms/derivative_rules/masked.hpp"

namespace lamina::detail {

using Cotangent = Masked;

// The cotangent of what a Gather read from a table.
struct ScatterTerm {
  Gather place;
  Shape table;
  Tensor index;
  Cotangent cotangent;
  bool needs_mask;
};

// The cotangent of one variable while it is being added up. Those of slices and of small gathers wait until it is
// taken, so that n of them cost O(n) and not O(n²).
class CotangentSum {
 public:
  bool empty() const { return !whole_.value.defined() && parts_.empty() && scattered_.empty(); }

  void add(Cotangent&& cotangent);
  void add_to_region(Region&& region, Cotangent&& cotangent);
  // The term's table may be a reshape of the variable, which has `shape`.
  void add_at(ScatterTerm&& term, const Shape& shape);

  // Hands the waiting parts of the result of a slice to its operand.
  void pass_parts_through(const SliceAxis& slice, CotangentSum& operand);

  // The sum, with no value if it is zero. What nothing has read is masked out. Both leave the sum empty.
  Cotangent take(const TensorType& type);
  Tensor take_dense(const TensorType& type);

  // Some rule has changed a few elements of the sum, which a recorded loop may therefore be updating in place.
  bool is_table = false;

 private:
  struct Part {
    Region region;
    Cotangent cotangent;
  };

  void add_waiting(const TensorType& type, bool with_mask);
  void scatter_parts(const TensorType& type);
  void assemble_parts(const TensorType& type, bool with_mask);

  Cotangent whole_;
  std::vector<Part> parts_;
  std::vector<ScatterTerm> scattered_;
};

}  // namespace lamina::detail
