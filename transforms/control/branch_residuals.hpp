#pragma once

#include <vector>

#include "transforms/control/bodies.hpp"

namespace lamina::detail {

// How the residuals of one branch get from the known cond to the linear one.
//
// One that is a known operand is taken from there: passed through the cond, a shared one would come out batched. The
// others are results. In a deep nest of conds the small ones are concatenated, or each level would pass on all of those
// below it, one by one.
class BranchResiduals {
 public:
  explicit BranchResiduals(const Split& split);

  std::size_t result_count() const { return bundles_.size(); }
  // What the known cond gives in this branch, and in the other.
  TensorList results(const TensorList& residuals) const;
  TensorList placeholders() const;
  // What the linear cond takes, and the residuals again from that.
  TensorList operands(const TensorList& its_results, const TensorList& known_operands) const;
  TensorList residuals(const TensorList& its_operands) const;

 private:
  // One result. With several members it has one dim.
  struct Bundle {
    TensorType type;
    std::vector<std::size_t> members;
  };

  TypeList types_;
  std::vector<Bundle> bundles_;
  std::vector<std::pair<std::size_t, std::size_t>> forwarded_;  // A residual, and the known operand that it is.
};

}  // namespace lamina::detail
