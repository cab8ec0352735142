#pragma once

#include "src/graph/graph.hpp"
#include "transforms/sparse/colouring.hpp"

namespace lamina::detail::sparse {

// The Jacobian of a recorded function: its one output, a vector, by all the elements of its first inputs.
class Jacobian {
 public:
  Jacobian(const char* transform, GraphPtr function, std::size_t differentiated);

  const char* transform() const { return transform_; }
  const Graph& function() const { return *function_; }
  TypeList argument_types() const { return input_types(*function_); }

  // The pattern, and the modes that the function does not refuse.
  std::pair<Pattern, AllowedModes> find_pattern() const;
  // From the function's arguments to the entries of the pattern, in order.
  GraphPtr record_entries(const Pattern& pattern, const Compression& compression) const;

 private:
  GraphPtr record_product(Mode mode) const;                                           // From the arguments and a seed.
  Tensor multiply(Mode mode, const TensorList& arguments, const Tensor& seed) const;  // A bool seed is a mask on ones.
  Tensor multiply_by_seeds(Mode mode, const TensorList& arguments, const Colouring& colouring) const;

  const char* transform_;
  GraphPtr function_;
  TypeList differentiated_;
  TensorType input_, output_;  // As vectors.
};

}  // namespace lamina::detail::sparse
