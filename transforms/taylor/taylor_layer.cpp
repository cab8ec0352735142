#include "transforms/taylor/taylor_layer.hpp"

#include <algorithm>

#include "src/dispatch/anchors.hpp"
#include "src/dispatch/seed.hpp"
#include "transforms/control/call.hpp"
#include "transforms/provenance/roots.hpp"
#include "transforms/taylor/recurrences.hpp"
#include "transforms/taylor/repeated_values.hpp"
#include "transforms/taylor/rules.hpp"
#include "transforms/taylor/spellings.hpp"

namespace lamina::detail {
namespace {

struct SeriesTracer final : TracerOf<SeriesTracer> {
  SeriesTracer(const Layer& layer, Series&& its_series, ProvenancePtr&& its_provenance)
      : TracerOf(layer, its_series.value().shape(), its_series.value().dtype(), its_series.value().device()),
        series(std::move(its_series)),
        provenance(std::move(its_provenance)) {}

  const Tensor* readable() const override { return &series.value(); }
  bool add_contents(Inputs& contents) const override {
    for (const Tensor& term : series.terms)
      if (term.defined()) contents.push_back(term);
    return true;
  }

  Series series;
  ProvenancePtr provenance;  // Of a multiple of a root, or of a Concat that has one among its parts.
};

// Whether a recurrence only moves and sums terms. Then it needs no mask, and a write need not go through its table.
bool keeps_zeros(const Primitive& primitive) {
  return signature_of(primitive).linearity >= Linearity::Linear || is_one_of<Scatter, Reduce, Cumulative>(primitive) ||
         applies(primitive, BinaryFn::Add, BinaryFn::Sub, BinaryFn::Gate);
}

// Scalar code gets its inputs as one Concat, and takes them apart again.
Tensor element_of_concat(const Primitive& primitive, const Provenance& past) {
  const auto* slice = std::get_if<SliceAxis>(&primitive);
  const auto* join = std::get_if<Concat>(&past.primitive);
  if (slice == nullptr || join == nullptr || slice->axis != join->axis || !slice->span.drops_axis) return {};
  std::int64_t position = slice->span.start;
  const Tensor* part = past.operands.data();
  for (; position >= part->shape()[join->axis]; ++part) position -= part->shape()[join->axis];
  return take_at(*part, join->axis, position);
}

// The layer of truncated power series. The value and the first term of each result are those of forward mode.
class TaylorLayer final : public Layer {
 public:
  explicit TaylorLayer(std::size_t order) : Layer(taylor_name), order_(order) {}

  Tensor wrap(Series series, ProvenancePtr provenance = nullptr) const {
    series.trim();
    if (!series.varies()) return series.value();
    return SeriesTracer::make(*this, std::move(series), std::move(provenance));
  }
  Series unwrap(const Tensor& tensor) const {
    const auto* tracer = own<SeriesTracer>(tensor);
    return tracer != nullptr ? tracer->series : Series{{tensor}};
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    const auto operands = list_of<SeriesList>(inputs, [&](const Tensor& input) { return unwrap(input); });
    if (const Tensor spelled = spelled_for_series(primitive, inputs, which_are_owned(inputs)); spelled.defined())
      return {with_value(bind_all(primitive, values_of(operands))[0], spelled)};
    const SeriesList results = apply(primitive, inputs, operands);
    if (results.size() == 1 && (takes_root(primitive) || has_provenance(inputs)))
      return {follow_roots(primitive, inputs, results[0])};
    return list_of<TensorList>(results, [&](const Series& result) { return wrap(result); });
  }

  // A square may have its root on the other side of the call.
  GraphPtr inlined(const ClosedCall& call, const Inputs& inputs) const override {
    if (has_provenance(inputs)) return call.body;
    return *outcome_of(call, {Derivation::Rule::ExposeParts}, [&] { return expose_roots(*call.body); });
  }

  Tensor defer(const Tensor& tensor) override {
    Series series = unwrap(tensor);
    for (Tensor& term : series.terms)
      if (term.defined()) term = deferred(term);
    return wrap(std::move(series), provenance_ptr(tensor));
  }

 private:
  SeriesList apply(const Primitive& primitive, const Inputs& inputs, const SeriesList& operands) const {
    const auto by_its_kind = [&]<class P>([[maybe_unused]] const P& op) {
      if constexpr (!ControlPrimitive<P> || std::same_as<P, Collective>) {
        return apply_kernel(primitive, inputs, operands);
      } else {
        const Anchors isolated;
        if constexpr (requires { series_rule(op, operands, order_); }) return series_rule(op, operands, order_);
        else return not_captured(integrate_jvp_rule(primitive, operands, order_));
      }
    };
    return std::visit(by_its_kind, primitive);
  }

  SeriesList apply_kernel(const Primitive& primitive, const Inputs& inputs, const SeriesList& operands) const {
    SeriesList results = to_first_order(operands, [&](const Duals& x) { return jvp_of(primitive, x); });
    if (std::ranges::none_of(results, &Series::varies)) return results;
    if (has_recurrence(primitive, which_are_owned(inputs))) {
      auto refs = list_of<SeriesRefs>(operands, [](const Series& x) { return &x; });
      if (inputs.size() == 2 && &TensorAccess::impl(inputs[0]) == &TensorAccess::impl(inputs[1])) refs[1] = refs[0];
      for (Series& y = results[0]; y.degree() < order_;) {
        const Tangent term = next_term(primitive, refs, y);
        if (keeps_zeros(primitive)) y.terms.push_back(*term);
        else y.append(term);
      }
    } else if (order_ > 1) {
      continue_by_jvp_rule(primitive, operands, results, order_);
    }
    if (decomposes(primitive)) spoil_at_repeated_values(primitive, operands[0].value().shape(), results);
    return results;
  }

  SeriesList not_captured(SeriesList results) const {
    for (const Series& result : results)
      for (const Tensor& term : result.terms)
        if (term.defined()) require_not_captured(term);
    return results;
  }

  // Another spelling of a result, with the value of the user's.
  Tensor with_value(const Tensor& value, const Tensor& spelled) const {
    Series series = unwrap(spelled);
    series.terms[0] = value;
    return wrap(std::move(series), provenance_ptr(spelled));
  }

  ProvenancePtr provenance_ptr(const Tensor& tensor) const {
    const auto* tracer = own<SeriesTracer>(tensor);
    return tracer != nullptr ? tracer->provenance : nullptr;
  }
  const Provenance& past_of(const Tensor& tensor) const {
    const Provenance* provenance = provenance_ptr(tensor).get();
    return provenance != nullptr ? *provenance : no_past_;
  }
  bool has_provenance(const Inputs& inputs) const {
    return std::ranges::any_of(inputs, [&](const Tensor& input) { return provenance_ptr(input) != nullptr; });
  }

  // Wraps a result as the forward layer does: as a multiple of a root, or as the sum of squares that two of those make.
  Tensor follow_roots(const Primitive& primitive, const Inputs& inputs, const Series& result) const {
    if (!result.varies()) return result.value();
    const int longest = takes_root(primitive) ? longest_history / 2 : longest_history;
    const auto operands =
        list_of<TensorList>(inputs, [&](const Tensor& x) { return past_of(x).depth < longest ? x : wrap(unwrap(x)); });
    const auto past = [&](const Tensor& x) -> const Provenance& { return past_of(x); };
    const auto is_multiple = list_of<Flags>(operands, [&](const Tensor& x) { return past_of(x).is_multiple_of_root; });

    Tensor smooth = element_of_concat(primitive, past_of(operands[0]));
    if (is_inner_product(primitive, operands) && count_set(is_multiple) == 2) smooth = inner_product_as_sum(operands);
    if (!smooth.defined()) smooth = even_power_of_root(past, primitive, operands, [&] { return wrap(result); });
    if (smooth.defined()) return with_value(result.value(), smooth);

    Provenance provenance;
    provenance.is_multiple_of_root = makes_multiple_of_root(primitive, is_multiple);
    if (!provenance.is_multiple_of_root && !is_one_of<Concat>(primitive)) return wrap(result);
    provenance.primitive = primitive;
    provenance.operands = operands;
    for (const Tensor& x : operands) provenance.depth = std::max(provenance.depth, past_of(x).depth + 1);
    return wrap(result, std::make_shared<const Provenance>(std::move(provenance)));
  }

  std::size_t order_;
  Provenance no_past_;
};

}  // namespace

SeriesList run_taylor(std::size_t order, const SeriesList& arguments, ListFunctionRef f) {
  TaylorLayer layer(order);
  const auto tracers = list_of<TensorList>(arguments, [&](const Series& x) { return layer.wrap(x); });
  // An argument that is constant on this rank may vary on another.
  const auto varying = list_of<TensorList>(tracers, [&](const Tensor& x) {
    const bool may_vary = order > 0 && is_floating(x.dtype()) && !layer.owns(x);
    return may_vary ? layer.wrap({{x, filled_like(x, 0)}}) : x;
  });
  const Anchors anchors(varying);
  return list_of<SeriesList>(f(tracers), [&](const Tensor& result) { return layer.unwrap(result); });
}

}  // namespace lamina::detail
