#pragma once

#include "transforms/sparse/jacobian.hpp"
#include "transforms/sparse/regions.hpp"

namespace lamina::detail::sparse {

// The Jacobian of a region, which is a block for each element. A block's rows and columns are the element's own numbers
// in the region's outputs and inputs, and all blocks share one colouring of those.
class Blocks {
 public:
  // None if the elements mix after all, or are the rows of a grid. `zeros` are those of the region's inputs.
  static std::optional<Blocks> of(const char* transform, const Graph& graph, const ElementRegion& region,
                                  const TensorList& zeros);

  const ElementRegion& region() const { return region_; }
  Line colours() const { return compression_.colours(); }
  // The union of the blocks' patterns.
  const Pattern& pattern() const { return pattern_; }
  // Those entries of that which are in one row of one block.
  std::span<const Line> entries_in(std::int64_t element, Line row) const {
    return distinct_rows_.row(row_numbers_[element * pattern_.height() + row]);
  }

  // The listed entries of each block, as [elements, entries]. It takes the region's inputs, and then the graph's.
  Tensor values(const TensorList& arguments, const Lines& entries, Zeros zeros) const;

 private:
  Blocks(ElementRegion region, Jacobian jacobian) : region_(std::move(region)), jacobian_(std::move(jacobian)) {}

  bool keeps_elements_apart(const Tensor& inputs, const Tensor& outputs) const;
  void find_pattern(const Tensor& inputs, const Tensor& outputs);
  Tensor products(Mode mode, const TensorList& arguments, Zeros zeros) const;

  ElementRegion region_;
  Jacobian jacobian_;
  Pattern pattern_, distinct_rows_;
  Lines row_numbers_;
  Compression compression_{};
};

// Where each element's numbers lie among those of all the cuts, as int64 [elements, numbers].
Tensor positions_in(const TypeList& types, const std::vector<Cut>& cuts, std::int64_t elements);

// The listed columns of a matrix.
Tensor columns_at(const Tensor& matrix, const Lines& columns);

}  // namespace lamina::detail::sparse
