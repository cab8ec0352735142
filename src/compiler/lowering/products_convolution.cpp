// A convolution with small kernels is a stencil, which fuses. Any other is a call, if there is a library to call.
#include "src/compiler/lowering/lowering.hpp"

namespace lamina::detail::compiler {
namespace {

// The most weights in one group of a stencil, and the most taps to unroll. It covers 5 x 5.
constexpr std::int64_t max_stencil_weights = 32;

// The indices of the trilinear form, as ConvolutionPart names them.
constexpr std::int64_t N = 0, G = 1, O = 2, C = 3, R = 4, S = 5, Y = 6, X = 7;

// Those of each dim of a part. The last two dims of the images mix two each.
Axes letters_of(ConvolutionPart part) {
  if (part == ConvolutionPart::Images) return {N, G, C};
  return part == ConvolutionPart::Kernels ? Axes{G, O, C, R, S} : Axes{N, G, O, Y, X};
}

Positions positions_in(const Convolution& op, ConvolutionPart part, const Positions& by_letter) {
  Positions positions;
  for (const std::int64_t letter : letters_of(part)) positions.push_back(by_letter[letter]);
  for (std::size_t dim = 0; part == ConvolutionPart::Images && dim < 2; ++dim)
    positions.push_back(
        {Affine().add(by_letter[Y + dim].affine, op.stride[dim]).add(by_letter[R + dim].affine, op.dilation[dim])});
  return positions;
}

// Visits the fibres of some letters, with the others as they are.
void for_each_fibre_along(const Form& form, const Axes& letters, Positions by_letter, PositionsVisitor visit) {
  Form own;
  for (const std::int64_t letter : letters) own.push_back(form[letter]);
  for_each_fibre(own, [&](const Positions& positions) {
    for (std::size_t i = 0; i < positions.size(); ++i) by_letter[letters[i]] = positions[i];
    visit(by_letter);
  });
}

// The factors of each letter: those of the result if it has the letter, or else of an operand.
Form form_by_letter(Arrays& arrays, const Convolution& op, const Operation& at, bool unrolls_taps) {
  Form form(X + 1);
  Axes found;
  const auto take = [&](ConvolutionPart part, const Form& source) {
    const Axes letters = letters_of(part);
    for (std::size_t dim = 0; dim < letters.size(); ++dim) {
      if (contains(found, letters[dim])) continue;
      found.push_back(letters[dim]);
      Factors& factors = form[letters[dim]];
      if (part == op.result || (letters[dim] != R && letters[dim] != S))
        factors = arrays.with_fresh_axes(source[dim], axes_of(form));
      else if (!unrolls_taps) factors = arrays.collapsed(source[dim]);
      else if (!source[dim].empty()) factors = {{extent_of(source[dim])}};
    }
  };
  take(op.result, at.form());
  for (const std::size_t i : {1, 0}) take(op.operand(i), at.input_form(i));
  return form;
}

}  // namespace

ArrayList Lowering::lower(const Convolution& op, const Operation& at) {
  const ConvolutionShapes shapes(op, at.graph.type(at.node.inputs[0]), at.graph.type(at.node.inputs[1]));
  if (shapes.has_no_terms())
    return {generate(at.form(), at.dtype(), [&](const Positions&) { return b.constant(0, at.dtype()); })};
  if (target.has_library && numel_of(sublist(shapes.kernels, 1)) > max_stencil_weights) return call(at);

  const Form form = form_by_letter(arrays, op, at, numel_of(sublist(shapes.kernels, 3)) <= max_stencil_weights);
  const auto sum_of_fibres = [&](const Axes& letters, const Positions& others) {
    Id sum = b.structural_zero(at.dtype());
    for_each_fibre_along(form, letters, others, [&](const Positions& term) {
      const Id left = arrays.read(at.inputs[0], positions_in(op, op.operand(0), term));
      const Id right = arrays.read(at.inputs[1], positions_in(op, op.operand(1), term));
      sum = b.binary(BinaryFn::Add, sum, b.multiply(left, right), Brackets::MatrixProduct);
    });
    return sum;
  };

  // Patches overlap, so the terms of the images are added in memory.
  if (op.result == ConvolutionPart::Images) {
    Form stored = at.form();
    for (const std::size_t dim : {3, 4}) stored[dim] = arrays.collapsed(stored[dim]);
    const Array images = arrays.allocate(stored, at.dtype(), b.scope, 0);
    for_each_fibre_along(form, {N, G, C, R, S, Y, X}, Positions(form.size()), [&](const Positions& term) {
      arrays.write(images, positions_in(op, op.result, term), sum_of_fibres({O}, term), axes_of(form), BinaryFn::Add);
    });
    return {images};
  }

  const Axes kept = letters_of(op.result);
  const Axes summed = other_axes(kept, std::ssize(form));
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    Positions by_letter(form.size());
    for (std::size_t dim = 0; dim < positions.size(); ++dim) by_letter[kept[dim]] = positions[dim];
    return accumulate(BinaryFn::Add, sum_of_fibres(summed, by_letter), without(axes_of(form), axes_of(at.form())),
                      Summed::AsProduct);
  })};
}

}  // namespace lamina::detail::compiler
