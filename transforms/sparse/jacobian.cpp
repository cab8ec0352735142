// The pattern is followed through the recorded jvp or vjp, so it agrees with every derivative rule, custom ones too.
// The entries come from vmap of those over the seeds.
#include "transforms/sparse/jacobian.hpp"

#include <range/v3/view/zip.hpp>

#include "lamina/tree.hpp"
#include "src/core/dtypes.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/recorder.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/linearity.hpp"
#include "transforms/jvp.hpp"
#include "transforms/sparse/dependence.hpp"
#include "transforms/sparse/picking.hpp"
#include "transforms/transpose.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail::sparse {

Jacobian::Jacobian(const char* transform, GraphPtr function, std::size_t differentiated)
    : transform_(transform),
      function_(std::move(function)),
      differentiated_(part_of(argument_types(), 0, differentiated)),
      input_{{0}, boolean, cpu},
      output_(function_->type(function_->outputs[0])) {
  for (const TensorType& type : differentiated_) {
    input_.shape[0] += numel_of(type.shape);
    input_.dtype = promote_types(input_.dtype, type.dtype);
  }
  if (std::max(input_.shape[0], output_.shape[0]) > max_entries)
    fail<ShapeError>("the matrix would be {} by {}, but neither side may exceed {}", output_.shape[0], input_.shape[0],
                     max_entries);
}

Tensor Jacobian::multiply(Mode mode, const TensorList& arguments, const Tensor& seed) const {
  const TensorList x = part_of(arguments, 0, differentiated_.size());
  const auto of_x = [&](const TensorList& point) {
    return FlatResult{run(*function_, chain(point, part_of(arguments, x.size())))};
  };
  const TypeList spaces = mode == Mode::Forward ? differentiated_ : TypeList{output_};
  TypeList types = spaces;
  if (seed.dtype() == boolean)
    for (TensorType& type : types) type.dtype = boolean;
  const TensorList parts = flat_unravel(seed, types);
  std::vector<Masked> seeds;
  for (const auto& [part, space] : ranges::views::zip(parts, spaces))
    seeds.push_back(seed.dtype() == boolean ? Masked::seed(part, space.dtype, arguments) : Masked{part});

  if (mode == Mode::Forward) return convert(flat_ravel(masked_jvp(transform_, of_x, x, seeds).tangents), input_.dtype);
  const LinearMap map = flat_linearize(transform_, of_x, x).map;
  return convert(flat_ravel(run_backward_dense(*map.program.graph, map.residuals, seeds)), input_.dtype);
}

// Gives [colours, lines].
Tensor Jacobian::multiply_by_seeds(Mode mode, const TensorList& arguments, const Colouring& colouring) const {
  const std::int64_t size = std::ssize(colouring.of_line);
  const Tensor seeds = host::row_major_copy(Dense::splat({colouring.count, size}, boolean, false));
  for (std::int64_t line = 0; line < size; ++line)
    if (const Line colour = colouring.of_line[line]; colour != no_colour)
      dense(seeds).elements<bool>()[colour * size + line] = true;
  const auto by_one = [&](const TensorList& seed) { return TensorList{multiply(mode, arguments, seed[0])}; };
  return batch_first(run_batched(transform_, colouring.count, {Batched{seeds, 0}}, by_one, BatchOf::Directions)[0],
                     colouring.count);
}

GraphPtr Jacobian::record_product(Mode mode) const {
  const auto product = [&](const TensorList& x) {
    return TensorList{multiply(mode, part_of(x, 0, x.size() - 1), x.back())};
  };
  return record(transform_, chain(argument_types(), TypeList{mode == Mode::Forward ? input_ : output_}), product).graph;
}

// A custom_vjp may have no forward map. A loop with no bound, or a rule that is not linear, has no transpose.
std::pair<Pattern, AllowedModes> Jacobian::find_pattern() const {
  const auto is_reverse_only = [](const Primitive& primitive) {
    const auto* op = std::get_if<LinearCall>(&primitive);
    return op != nullptr && !op->forward;
  };
  const GraphPtr forward = record_product(Mode::Forward);
  if (any_primitive(*forward, is_reverse_only))
    return {transposed(find_dependence(*record_product(Mode::Reverse))), AllowedModes::Reverse};
  const bool transposes = is_affine(*forward, chain(Flags(function_->inputs.size()), Flags{true}));
  return {find_dependence(*forward), transposes ? AllowedModes::Both : AllowedModes::Forward};
}

GraphPtr Jacobian::record_entries(const Pattern& pattern, const Compression& compression) const {
  const auto products_in_a_row = [&](const TensorList& arguments) {
    TensorList products;
    if (compression.columns.count > 0)
      products.push_back(multiply_by_seeds(Mode::Forward, arguments, compression.columns));
    if (compression.rows.count > 0) products.push_back(multiply_by_seeds(Mode::Reverse, arguments, compression.rows));
    if (products.empty()) run(*function_, arguments);  // For its checks.
    return TensorList{convert(flat_ravel(products), input_.dtype)};
  };
  const GraphPtr products = record(transform_, argument_types(), products_in_a_row).graph;

  const std::int64_t height = output_.shape[0];
  const std::int64_t forward_elements = compression.columns.count * height;
  const Tensor positions = Dense::empty({pattern.entries()}, int64);
  auto* next = dense(positions).elements<std::int64_t>();
  for (Line i = 0; i < pattern.height(); ++i) {
    for (const Line j : pattern.row(i)) {
      const auto [mode, colour, line] = compression.source_of(i, j);
      *next++ = line + (mode == Mode::Forward ? colour * height : forward_elements + colour * input_.shape[0]);
    }
  }
  const bool rows_are_lines = compression.rule != Compression::Rule::Symmetric && compression.rows.count == 0;
  const auto entries = [&](const TensorList& arguments) {
    return TensorList{
        record_elements(*products, arguments, positions, rows_are_lines ? pattern.starts : std::span<const Line>())};
  };
  return record(transform_, argument_types(), entries).graph;
}

}  // namespace lamina::detail::sparse
