#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "lamina/tensor.hpp"
#include "src/core/shapes.hpp"

// Sums of products of tensors whose axes are labelled, as in einsum.
namespace lamina::detail {

using Labels = IntList;  // Small non-negative numbers.

// One label for each axis, all different.
struct Factor {
  Tensor value;
  Labels labels;
};

// Multiplies factors of one dtype and sums over the labels that the output lacks. A label has one size wherever it
// appears, or else size 1, which broadcasts.
Tensor contract(std::vector<Factor> factors, const Labels& output);

// The two terms that each step multiplies. The factors are terms 0 to n - 1, and step i makes term n + i.
using ContractionOrder = std::vector<std::pair<std::size_t, std::size_t>>;

// The order with the fewest multiplications for a few factors, and a greedy one for many. `sizes` is indexed by label.
ContractionOrder contraction_order(const std::vector<Labels>& factors, const Labels& output, const IntList& sizes);

// How often each label is still needed: once for each term that has it, and once if the output does.
class LabelUses {
 public:
  LabelUses(const std::vector<Labels>& terms, const Labels& output, std::size_t label_count);

  bool is_used_once(std::int64_t label) const { return uses_[label] == 1; }
  // The labels of the product of two terms: those of either that something else needs.
  Labels kept(const Labels& a, const Labels& b) const;
  // Replaces two terms by their product, and returns its labels.
  Labels multiply(const Labels& a, const Labels& b);

 private:
  void count(const Labels& labels, std::int64_t change);

  IntList uses_;
};

}  // namespace lamina::detail
