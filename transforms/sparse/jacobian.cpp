// The pattern is followed through the recorded jvp or vjp, so it agrees with every derivative rule, custom ones too.
// The entries come from vmap of those over the seeds.
#include "transforms/sparse/jacobian.hpp"

#include <range/v3/view/zip.hpp>

#include "lamina/tree.hpp"
#include "src/core/dtypes.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/recorder.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/linearity.hpp"
#include "transforms/jvp.hpp"
#include "transforms/mask_layer.hpp"
#include "transforms/sparse/dependence.hpp"
#include "transforms/sparse/picking.hpp"
#include "transforms/transpose.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail::sparse {
namespace {

TensorType as_one_vector(const TypeList& types) {
  TensorType vector{{0}, types.empty() ? float64 : boolean, cpu};
  for (const TensorType& type : types) {
    vector.shape[0] += numel_of(type.shape);
    vector.dtype = promote_types(vector.dtype, type.dtype);
  }
  return vector;
}

Tensor with_marked_zeros(const Masked& x, const TensorType& type) {
  if (!x.value.defined()) return filled(type, -0.0);
  const Tensor live = binary(BinaryFn::Add, x.value, filled(type, 0));
  return x.mask.defined() ? bind(Select{}, x.mask, live, filled(type, -0.0)) : live;
}

}  // namespace

// A custom_vjp may have no forward map. A loop with no bound, or a rule that is not linear, has no transpose.
Jacobian::Jacobian(const char* transform, GraphPtr function, std::size_t differentiated, TensorList zeros)
    : transform_(transform),
      function_(std::move(function)),
      argument_zeros_(std::move(zeros)),
      differentiated_(part_of(argument_types(), 0, differentiated)),
      input_(as_one_vector(differentiated_)),
      output_(as_one_vector(output_types(*function_))) {
  if (std::max(input_.shape[0], output_.shape[0]) > max_entries)
    fail<ShapeError>("the matrix would be {} by {}, but neither side may exceed {}", output_.shape[0], input_.shape[0],
                     max_entries);
  product_ = record_product(Mode::Forward);
  if (any_primitive(*product_, &is_reverse_only)) product_ = record_product(Mode::Reverse);
  else if (is_affine(*product_, chain(Flags(function_->inputs.size()), Flags{true}))) modes_ = AllowedModes::Both;
  else modes_ = AllowedModes::Forward;
}

bool Jacobian::is_linear() const {
  return modes_ == AllowedModes::Both || !any_primitive(*function_, &is_one_of<CustomCall, LinearCall>);
}

TensorList Jacobian::multiply(Mode mode, const TensorList& arguments, const TensorList& seeds, Zeros zeros) const {
  const TensorList x = part_of(arguments, 0, differentiated_.size());
  const auto of_x = [&](const TensorList& point) {
    return FlatResult{run(*function_, chain(point, part_of(arguments, x.size())))};
  };
  const TypeList spaces = seed_types(mode);
  std::vector<Masked> masked;
  for (const auto& [seed, space] : ranges::views::zip(seeds, spaces))
    masked.push_back(seed.dtype() == boolean ? Masked::seed(seed, space.dtype, arguments) : Masked{seed});

  if (mode == Mode::Forward) {
    if (zeros == Zeros::Plain) return masked_jvp(transform_, of_x, x, masked).tangents;
    const MaskLayer layer(transform_);
    const auto tracers = list_of<TensorList>(masked, [&](const Masked& seed) { return layer.wrap(seed); });
    return list_of<TensorList>(
        run_forward_with_aux(transform_, duals_of(x, tracers), of_x).tangents,
        [&](const Tensor& tangent) { return with_marked_zeros(layer.unwrap(tangent), type_of(tangent)); });
  }
  const LinearMap map = flat_linearize(transform_, of_x, x).map;
  if (zeros == Zeros::Plain) return run_backward_dense(*map.program.graph, map.residuals, masked);
  TensorList results;
  for (const Cotangent& ct : transpose_graph(*map.program.graph, chain(TensorList(x.size()), map.residuals), masked))
    results.push_back(with_marked_zeros(ct, differentiated_[results.size()]));
  return results;
}

Tensor Jacobian::multiply_vector(Mode mode, const TensorList& arguments, const Tensor& seed, Zeros zeros) const {
  TypeList types = seed_types(mode);
  if (seed.dtype() == boolean)
    for (TensorType& type : types) type.dtype = boolean;
  return convert(flat_ravel(multiply(mode, arguments, flat_unravel(seed, types), zeros)), input_.dtype);
}

// Gives [colours, lines].
Tensor Jacobian::multiply_by_seeds(Mode mode, const TensorList& arguments, const Colouring& colouring,
                                   Zeros zeros) const {
  const auto by_one = [&](const TensorList& seed) {
    return TensorList{multiply_vector(mode, arguments, seed[0], zeros)};
  };
  return batch_first(
      run_batched(transform_, colouring.count, {Batched{seeds_of(colouring), 0}}, by_one, BatchOf::Directions)[0],
      colouring.count);
}

GraphPtr Jacobian::record_product(Mode mode) const {
  const auto product = [&](const TensorList& x) {
    return TensorList{multiply_vector(mode, part_of(x, 0, x.size() - 1), x.back(), Zeros::Plain)};
  };
  return record(transform_, chain(argument_types(), TypeList{mode == Mode::Forward ? input_ : output_}), product).graph;
}

std::optional<Pattern> Jacobian::pattern(std::int64_t limit) const {
  const Shape& seed = product_->type(product_->inputs.back()).shape;
  Dependence dependence(InputSets(static_cast<Line>(seed[0])));
  const Tensor result = dependence.result_of(*product_, flat_positions(seed), argument_zeros_);
  std::optional<Pattern> found = dependence.sets.members(sets_in(result), limit);
  if (found && modes_ == AllowedModes::Reverse) return transposed(*found);
  return found;
}

GraphPtr Jacobian::record_entries(const Pattern& pattern, const Compression& compression, Zeros zeros) const {
  const auto products_in_a_row = [&](const TensorList& arguments) {
    TensorList products;
    if (compression.columns.count > 0)
      products.push_back(multiply_by_seeds(Mode::Forward, arguments, compression.columns, zeros));
    if (compression.rows.count > 0)
      products.push_back(multiply_by_seeds(Mode::Reverse, arguments, compression.rows, zeros));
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
