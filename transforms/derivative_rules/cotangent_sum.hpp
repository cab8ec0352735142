#pragma once

#include <vector>

#include "transforms/derivative_rules/masked.hpp"

namespace lamina::detail {

using Cotangent = Masked;

// The cotangent of one variable while it is being added up. Parts of slices wait until it is taken, so that n of them
// cost O(n) and not O(n²).
class CotangentSum {
 public:
  bool empty() const { return !whole_.value.defined() && parts_.empty(); }

  void add(Cotangent&& cotangent);
  void add_to_region(Region&& region, Cotangent&& cotangent);

  // Hands the waiting parts of the result of a slice to its operand.
  void pass_parts_through(const SliceAxis& slice, CotangentSum& operand);

  // The sum, with no value if it is zero. What no slice has read is masked out. Both leave the sum empty.
  Cotangent take(const TensorType& type);
  Tensor take_dense(const TensorType& type);

 private:
  struct Part {
    Region region;
    Cotangent cotangent;
  };

  void assemble_parts(const TensorType& type, bool with_mask);

  Cotangent whole_;
  std::vector<Part> parts_;
};

}  // namespace lamina::detail
