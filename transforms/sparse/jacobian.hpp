#pragma once

#include "src/graph/graph.hpp"
#include "transforms/sparse/colouring.hpp"

namespace lamina::detail::sparse {

// An entry that a mask leaves out is 0. Where it is yet to be multiplied, it is marked: it is -0, and no other entry
// is.
enum class Zeros : std::uint8_t { Plain, Marked };

// The Jacobian of a recorded function: all the elements of its outputs, by all those of its first inputs.
class Jacobian {
 public:
  // `zeros` says which elements of the arguments are always 0; see Dependence::result_of.
  Jacobian(const char* transform, GraphPtr function, std::size_t differentiated, TensorList zeros = {});

  const char* transform() const { return transform_; }
  const Graph& function() const { return *function_; }
  std::size_t differentiated() const { return differentiated_.size(); }
  TypeList argument_types() const { return input_types(*function_); }
  DType dtype() const { return input_.dtype; }
  // Those that the function does not refuse.
  AllowedModes modes() const { return modes_; }
  // From the arguments and a vector to its product with the matrix, or with the transpose if only that is allowed.
  const Graph& product() const { return *product_; }

  const TensorList& argument_zeros() const { return argument_zeros_; }
  // Whether the chain rule may be cut next to it, which a custom rule that is not linear forbids.
  bool is_linear() const;

  // None if it has more entries than the limit.
  std::optional<Pattern> pattern(std::int64_t limit = INT64_MAX) const;
  // From the function's arguments to the entries of the pattern, in order.
  GraphPtr record_entries(const Pattern& pattern, const Compression& compression, Zeros zeros = Zeros::Plain) const;

  // Forward mode takes a seed for each differentiated input and gives a tensor for each output, and reverse mode the
  // opposite. A bool seed is a mask on ones.
  TensorList multiply(Mode mode, const TensorList& arguments, const TensorList& seeds, Zeros zeros) const;

 private:
  GraphPtr record_product(Mode mode) const;
  Tensor multiply_vector(Mode mode, const TensorList& arguments, const Tensor& seed, Zeros zeros) const;
  Tensor multiply_by_seeds(Mode mode, const TensorList& arguments, const Colouring& colouring, Zeros zeros) const;
  TypeList seed_types(Mode mode) const { return mode == Mode::Forward ? differentiated_ : output_types(*function_); }

  const char* transform_;
  GraphPtr function_;
  TensorList argument_zeros_;
  TypeList differentiated_;
  TensorType input_, output_;  // As vectors.
  GraphPtr product_;
  AllowedModes modes_ = AllowedModes::Reverse;
};

}  // namespace lamina::detail::sparse
