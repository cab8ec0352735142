#include "src/ops/products_contraction.hpp"

#include "lamina/ops/elementwise.hpp"
#include "src/ops/building_blocks.hpp"

namespace lamina::detail {
namespace {

std::int64_t position_of(const Labels& labels, std::int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

Axes axes_of(const Factor& x, const Labels& labels) {
  Axes axes;
  for (const std::int64_t label : labels) axes.push_back(position_of(x.labels, label));
  return axes;
}

// The value with its axes in the order of `labels`, and an axis of size 1 for each label that it lacks.
Tensor aligned(const Factor& x, const Labels& labels) {
  Shape shape;
  for (const std::int64_t label : labels)
    shape.push_back(contains(x.labels, label) ? x.value.shape()[position_of(x.labels, label)] : 1);
  return reshape_to(permute_axes(x.value, axes_of(x, common(labels, x.labels))), shape);
}

// Axes of size 1 say nothing, and without them every label has one size.
Factor squeezed(const Factor& x) {
  const Shape& shape = x.value.shape();
  const Axes axes = filtered(axis_range(0, x.value.ndim()), [&](std::int64_t axis) { return shape[axis] != 1; });
  return {reshape_to(x.value, picked(shape, axes)), picked(x.labels, axes)};
}

// `kept` lists the labels of the result, whose axes come in whichever order is cheapest.
Factor multiply(const Factor& a, const Factor& b, const Labels& kept, const IntList& sizes) {
  require_valid_shape(picked(sizes, kept));
  // The shared labels follow the larger factor, which is then the less likely to be copied.
  const Labels shared = a.value.numel() >= b.value.numel() ? common(a.labels, b.labels) : common(b.labels, a.labels);
  const Labels summed = without(shared, kept);
  if (summed.empty()) return {mul(aligned(a, kept), aligned(b, kept)), kept};

  const Labels batch = common(shared, kept);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const auto matrices = [&](const Factor& x, const Labels& first, const Labels& second) {
    const Shape matrix{numel_of(picked(sizes, first)), numel_of(picked(sizes, second))};
    return reshape_to(permute_axes(x.value, axes_of(x, joined(batch, first, second))),
                      joined(picked(sizes, batch), matrix));
  };
  const Labels labels = joined(batch, rows, columns);
  const Tensor product = bind(MatMul{}, matrices(a, rows, summed), matrices(b, summed, columns));
  return {reshape_to(product, picked(sizes, labels)), labels};
}

// Where the first label that only x has comes in the output.
std::int64_t first_own_position(const Factor& x, const Factor& other, const Labels& output) {
  const Labels own = without(x.labels, other.labels);
  return std::ranges::find_first_of(output, own) - output.begin();
}

std::vector<Labels> labels_of(const std::vector<Factor>& factors) {
  std::vector<Labels> labels(factors.size());
  std::ranges::transform(factors, labels.begin(), &Factor::labels);
  return labels;
}

}  // namespace

Tensor contract(std::vector<Factor> factors, const Labels& output) {
  IntList sizes;
  for (Factor& factor : factors) {
    for (const std::int64_t label : factor.labels)
      if (label >= rank_of(sizes)) sizes.resize(label + 1, 1);
    factor = squeezed(factor);
    for (std::size_t axis = 0; axis < factor.labels.size(); ++axis)
      sizes[factor.labels[axis]] = factor.value.shape()[axis];
  }
  require_valid_shape(picked(sizes, output));

  LabelUses uses(labels_of(factors), output, sizes.size());
  for (Factor& factor : factors) {
    const Labels alone = filtered(factor.labels, [&](std::int64_t label) { return uses.is_used_once(label); });
    factor = {reduce(Combiner::Sum, factor.value, axes_of(factor, alone)), without(factor.labels, alone)};
  }

  for (const auto& [first, second] : contraction_order(labels_of(factors), output, sizes)) {
    Factor a = std::move(factors[first]);
    Factor b = std::move(factors[second]);
    if (first_own_position(b, a, output) < first_own_position(a, b, output)) std::swap(a, b);
    const Labels kept = uses.multiply(a.labels, b.labels);
    factors.push_back(multiply(a, b, joined(without(kept, output), common(output, kept)), sizes));
  }
  return aligned(factors.back(), output);
}

}  // namespace lamina::detail
