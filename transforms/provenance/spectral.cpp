#include "transforms/provenance/spectral.hpp"

#include <algorithm>
#include <cmath>

#include "src/core/lists.hpp"
#include "src/dispatch/repeats.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/provenance/decomposition.hpp"
#include "transforms/provenance/splitting.hpp"
#include "transforms/spectral/series.hpp"

namespace lamina::detail {
namespace {

using enum Spectral::Kind;

// Whether the values can be read, and lie so far apart that the chain rule is accurate. Singular values have 0 below.
bool are_plainly_apart(const Tensor& values, bool are_singular) {
  const Tensor* known = try_read(values);
  if (known == nullptr || known->device().kind != Device::Kind::Cpu) return false;
  const std::vector<double> all = known->to_vector<double>();
  const auto n = static_cast<std::size_t>(values.shape().back());
  for (std::size_t first = 0; first < all.size(); first += n) {
    const double least_gap = 0.01 * std::max({1.0, std::abs(all[first]), std::abs(all[first + n - 1])});
    for (std::size_t i = first + 1; i < first + n; ++i)
      if (std::abs(all[i] - all[i - 1]) < least_gap) return false;
    if (are_singular && all[first + n - 1] < least_gap) return false;
  }
  return true;
}

bool repeats_over(const Tensor& x, const Digits& digits) {
  return std::ranges::all_of(digits, [&](const Digit& digit) {
    const std::optional<std::int64_t> axis = axis_of(digit, x.shape());
    return axis && repeats_along(x, *axis);
  });
}

bool is_one_number_for_each_matrix(const Tensor& x, const Layout& layout) {
  Shape rest = x.shape();
  for (const Digit& digit : layout.batch)
    if (const std::optional<std::int64_t> axis = axis_of(digit, x.shape())) rest[*axis] /= digit.size;
  return std::ranges::all_of(axis_range(0, x.ndim()),
                             [&](std::int64_t axis) { return rest[axis] == 1 || repeats_along(x, axis); });
}

Axes destinations_without(const Axes& lost, std::int64_t rank) {
  Axes destinations(rank, -1);
  std::int64_t next = 0;
  for (const std::int64_t axis : other_axes(lost, rank)) destinations[axis] = next++;
  return destinations;
}

// One primitive, applied to operands of which some are Spectral.
class Step {
 public:
  Step(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands, const Shape& result)
      : layer_(layer), primitive_(primitive), operands_(operands), result_(result) {}

  SpectralStep after(const Reshape& /*op*/) const { return {as_operand(0)}; }
  SpectralStep after(const Permute& op) const { return rearranged(inverse_permutation(op.axes)); }
  SpectralStep after(const Broadcast& /*op*/) const {
    return rearranged(axis_range(rank_of(result_) - operands_[0].ndim(), rank_of(result_)));
  }
  SpectralStep after(const SliceAxis& op) const {
    const std::int64_t rank = operands_[0].ndim();
    return rearranged(op.span.drops_axis ? destinations_without({op.axis}, rank)
                                         : replaced(axis_range(0, rank), op.axis, -1));
  }

  SpectralStep after(const Reduce& op) const {
    const Spectral& x = *tag(0);
    const Axes destinations = destinations_without(op.axes, operands_[0].ndim());
    if (x.kind == Vectors) return op.combiner == Combiner::Sum ? rearranged(destinations) : SpectralStep{};
    const std::optional<std::int64_t> axis = axis_of(x.layout.values[0], operands_[0].shape());
    const bool is_smooth =
        x.kind == Values ? op.combiner != Combiner::Max && op.combiner != Combiner::Min : op.combiner == Combiner::Sum;
    return {.is_whole = is_smooth && axis && contains(op.axes, *axis)};
  }

  // diag_embed puts the values on the diagonal of a flat matrix.
  SpectralStep after(const Assemble& op) const {
    if (operands_.size() != 1 || tag(0)->kind != Values || !can_be_matrix(*tag(0))) return {};
    const Shape& shape = operands_[0].shape();
    const std::int64_t n = tag(0)->layout.values[0].size;
    const std::optional<std::int64_t> axis = axis_of(tag(0)->layout.values[0], shape);
    if (!axis || shape[*axis] != n || result_ != replaced(shape, *axis, n * n)) return {};
    Region diagonal = whole_region(shape);
    diagonal[*axis].step = n + 1;
    const std::optional<Digits> batch = moved(tag(0)->layout.batch, shape, result_, axis_range(0, rank_of(shape)));
    if (!batch || !std::ranges::equal(op.regions[0], diagonal)) return {};
    const std::int64_t stride = row_major_strides(result_)[*axis];
    return {Spectral{Vectors, tag(0)->source, {*batch, {{stride * n, n}, {stride, n}}}, false, 1}};
  }

  SpectralStep after(const MatMul& /*op*/) const {
    const std::optional<Contracted> a = contracted(0);
    const std::optional<Contracted> b = contracted(1);
    if (a && b && tag(0)->source == tag(1)->source && a->summed == b->summed && a->batch == b->batch) {
      const Digits kept = chain(a->kept, b->kept);
      if (kept.empty()) return {.is_whole = true};
      if (a->summed.batch.empty()) return {Spectral{Vectors, tag(0)->source, {a->batch, kept}, false, 3}};
    }
    for (const std::size_t i : {0, 1}) {
      if (tag(i) == nullptr || tag(i)->kind != Vectors) continue;
      if (SpectralStep step = rearranged(destinations_in_product(i), i); step.part) return step;
    }
    return {};
  }

  template <PrimitiveStruct P>
  SpectralStep after(const P& /*op*/) const {
    if constexpr (ElementwisePrimitive<P> && !OneOf<P, Fma, StopGradient>) {
      for (std::size_t i = 0; i < operands_.size(); ++i)
        if (tag(i) != nullptr && tag(i)->kind != Values) return {linear_in(i)};
      return {function_of_values()};
    }
    return {};
  }

 private:
  // The digits of an operand of MatMul.
  struct Contracted {
    Layout summed;       // As they lie in the axis that is summed.
    Digits batch, kept;  // As they lie in the result.
  };

  const Spectral* tag(std::size_t i) const {
    const std::optional<Spectral>& spectral = provenance_of(layer_, operands_[i]).spectral;
    return spectral ? &*spectral : nullptr;
  }

  Spectral as_operand(std::size_t i) const {
    Spectral part = *tag(i);
    part.followed = 1U << i;
    return part;
  }

  bool is_like(std::size_t i, const Spectral& other) const {
    return tag(i) != nullptr && tag(i)->kind == other.kind && tag(i)->source == other.source &&
           tag(i)->layout == other.layout;
  }

  bool can_be_matrix(const Spectral& values) const {
    return series_is_affordable(values.layout.values[0].size, layer_.order());
  }

  SpectralStep rearranged(const Axes& destinations, std::size_t i = 0) const {
    const std::optional<Layout> layout = moved(tag(i)->layout, operands_[i].shape(), result_, destinations);
    if (!layout || tag(i)->function_varies) return {};
    Spectral part = as_operand(i);
    part.layout = *layout;
    return {part};
  }

  Axes destinations_in_product(std::size_t i) const {
    return replaced(axis_range(0, rank_of(result_)), summed_axis(i), -1);
  }
  std::int64_t summed_axis(std::size_t i) const { return rank_of(result_) - (i == 0 ? 1 : 2); }

  std::optional<Contracted> contracted(std::size_t i) const {
    if (tag(i) == nullptr || tag(i)->kind != Vectors) return none;
    const Shape& shape = operands_[i].shape();
    const Axes into_sum = replaced(Axes(shape.size(), -1), summed_axis(i), 0);
    // A digit in the batch axes of the product must be the same matrix on both sides; any other must be a value.
    Axes into_batch = destinations_in_product(i);
    Axes into_matrix(shape.size(), -1);
    std::swap(into_batch[summed_axis(1 - i)], into_matrix[summed_axis(1 - i)]);
    const auto sort = [&](const Digits& digits, const Axes& destinations, Digits& summed, Digits& kept) {
      return std::ranges::all_of(digits, [&](const Digit& digit) {
        const std::optional<Digits> in_sum = moved(Digits{digit}, shape, {shape[summed_axis(i)]}, into_sum);
        const std::optional<Digits> in_result = moved(Digits{digit}, shape, result_, destinations);
        if (in_sum) summed.push_back(in_sum->front());
        if (in_result) kept.push_back(in_result->front());
        return in_sum || in_result;
      });
    };
    Contracted parts;
    const Layout& layout = tag(i)->layout;
    if (!sort(layout.batch, into_batch, parts.summed.batch, parts.batch) ||
        !sort(layout.values, into_matrix, parts.summed.values, parts.kept))
      return none;
    return parts;
  }

  // Operand i is Vectors or Products.
  std::optional<Spectral> linear_in(std::size_t i) const {
    Spectral part = as_operand(i);
    const bool can_pair = part.kind == Vectors && part.layout.values.size() == 1;
    if (applies(primitive_, UnaryFn::Neg)) return part;
    if (const auto* op = std::get_if<Convert>(&primitive_))
      return is_floating(op->dtype) && !op->device ? std::optional(part) : none;
    if (applies(primitive_, UnaryFn::Square) && can_pair) return Spectral{Products, part.source, part.layout, false, 1};
    if (!is_one_of<Binary>(primitive_)) return none;

    const std::size_t other = 1 - i;
    if (is_like(other, part) && part.kind == Vectors) {
      if (applies(primitive_, BinaryFn::Mul) && can_pair) return Spectral{Products, part.source, part.layout, false, 3};
      if (applies(primitive_, BinaryFn::Add, BinaryFn::Sub))
        return Spectral{Vectors, part.source, part.layout, false, 3};
    }
    const bool is_scaled = applies(primitive_, BinaryFn::Mul) || (applies(primitive_, BinaryFn::Div) && i == 0);
    if (!is_scaled) return none;
    if (!scales_by_values(other, part)) return is_broadcast(other, part.layout.values) ? std::optional(part) : none;
    part.followed = 3;
    return can_be_matrix(*tag(other)) ? std::optional(part) : none;
  }

  // Copies of a repeated value are equal too, but not once they are drawn apart.
  bool is_broadcast(std::size_t i, const Digits& digits) const {
    const std::optional<Tensor>& splitting = provenance_of(layer_, operands_[i]).splitting;
    return repeats_over(operands_[i], digits) && (!splitting || repeats_over(*splitting, digits));
  }

  bool scales_by_values(std::size_t i, const Spectral& scaled) const {
    const Spectral* x = tag(i);
    return x != nullptr && x->kind == Values && x->source == scaled.source && x->layout.batch == scaled.layout.batch &&
           std::ranges::count(scaled.layout.values, x->layout.values[0]) == 1 &&
           (!x->function_varies || scaled.layout.values.size() == 1);
  }

  std::optional<Spectral> function_of_values() const {
    if (const auto* op = std::get_if<Convert>(&primitive_); op != nullptr && op->device) return none;
    std::optional<Spectral> part;
    for (std::size_t i = 0; !part; ++i)
      if (tag(i) != nullptr) part = as_operand(i);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (is_like(i, *part)) {
        part->followed |= 1U << i;
        part->function_varies |= tag(i)->function_varies;
      } else if (is_broadcast(i, part->layout.values)) {
        part->function_varies |= !is_one_number_for_each_matrix(operands_[i], part->layout);
      } else {
        return none;
      }
    }
    return part;
  }

  const ForwardLayer& layer_;
  const Primitive& primitive_;
  const TensorList& operands_;
  const Shape& result_;
};

}  // namespace

void start_spectral(const ForwardLayer& layer, const Primitive& primitive, const Tensor& matrix, const Duals& results,
                    std::vector<Provenance>& provenances) {
  const Tensor& values = results[0].primal;
  const bool is_svd = is_one_of<Svd>(primitive);
  if (!results[0].tangent || values.numel() == 0 || are_plainly_apart(values, is_svd)) return;

  const Tangent splitting = splitting_of_values(values, is_svd ? repeated_zeros(matrix.shape(), values) : Tensor());
  if (splitting) provenances[0].splitting = *(splitting + Tangent(provenances[0].splitting.value_or(Tensor())));
  TensorList factors;
  for (std::size_t i = 0; i < results.size(); ++i) {
    provenances[i].has_vectors |= i > 0 && splitting;
    factors.push_back(layer.wrap(Dual(results[i]), std::make_shared<const Provenance>(provenances[i])));
  }

  const std::int64_t n = values.shape().back();
  if (n == 1) return;
  const auto source = std::make_shared<const Decomposition>(without_history(layer, matrix), is_svd, factors);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Shape& shape = results[i].primal.shape();
    if (shape.back() != n) continue;  // A full U has columns that belong to no value.
    const Layout layout{digits_of(shape, axis_range(0, values.ndim() - 1)), {{1, n}}};
    provenances[i].spectral = {i == 0 ? Values : Vectors, source, layout};
    provenances[i].primitive = primitive;
    provenances[i].depth = 1;
    if (i > 0) provenances[i].operands = {factors[i]};
  }
}

SpectralStep spectral_step(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands,
                           const Shape& result) {
  const auto is_spectral = [&](const Tensor& operand) { return provenance_of(layer, operand).spectral.has_value(); };
  if (numel_of(result) == 0 || std::ranges::none_of(operands, is_spectral)) return {};
  const Step step(layer, primitive, operands, result);
  return std::visit([&](const auto& op) { return step.after(op); }, primitive);
}

}  // namespace lamina::detail
