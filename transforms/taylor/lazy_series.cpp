// The general rule of Taylor mode. With ' for d/dt, y = f(x) gives y' = jvp(x, x'), so k y_k is term k - 1 of the jvp
// rule, run on series. That rule mostly uses y itself, or a function whose rule does. So the series here are lazy: each
// term is computed when it is asked for, from earlier ones. And they are hash-consed, which closes the cycle: the rule
// of exp finds the exp that it is for, and that of the cosine the sine.
#include <algorithm>
#include <deque>

#include "src/core/nesting.hpp"
#include "src/graph/identity.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/taylor/recurrences.hpp"
#include "transforms/taylor/rules.hpp"
#include "transforms/taylor/spellings.hpp"
#include "transforms/taylor/taylor_layer.hpp"

namespace lamina::detail {
namespace {

struct LazyStep;

// A series with the terms that have been computed so far. All of them are known if it has neither of its two sources.
struct LazySeries {
  Series known;
  Tensor tensor;  // Its tracer, or its value if it is a constant.
  LazyStep* maker = nullptr;
  LazySeries* antiderivative = nullptr;
  std::optional<Tangent> rate{};  // Its derivative by t, once that is needed.
};
using LazyList = SmallVector<LazySeries*, 4>;

// One primitive on lazy series.
struct LazyStep {
  enum class Method : std::uint8_t { Recurrence, JvpRule, WholeSeries };

  Primitive primitive;
  Method method;
  LazyList operands, results{};
};

struct LazyTracer final : TracerOf<LazyTracer> {
  LazyTracer(const Layer& layer, LazySeries* its_series, const Tensor& value)
      : TracerOf(layer, value.shape(), value.dtype(), value.device()), series(its_series) {}

  const Tensor* readable() const override { return &series->known.value(); }

  LazySeries* series;
};

bool is_same_operand(const Tensor& a, const Tensor& b) {
  return same_tensor(a, b) || (is_concrete(a) && is_concrete(b) && same_elements(a, b));
}

// The rule b a^(b - 1) would need another power for each order. From a negative exponent on, y' = b y a' / a does not.
Tensor rate_of_power(const Dual& a, double exponent, const Tensor& y) {
  if (exponent < 0) return exponent * y * (*a.tangent / a.primal);
  return exponent * binary(BinaryFn::Pow, a.primal, filled_like(y, exponent - 1)) * *a.tangent;
}

class LazyLayer final : public Layer {
 public:
  LazyLayer() : Layer(taylor_name) {}

  // Enters a primitive whose operands are known, and whose results are begun.
  const LazyStep& enter(const Primitive& primitive, const SeriesList& operands, const SeriesList& results) {
    LazyStep& step = steps_.emplace_back(LazyStep{primitive, LazyStep::Method::JvpRule, {}});
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const auto is_this = [&](const Series& x) {
        return std::ranges::equal(x.terms, operands[i].terms, is_same_term);
      };
      const std::size_t first = std::ranges::find_if(operands, is_this) - operands.begin();
      step.operands.push_back(first < i ? step.operands[first] : add(operands[i], operands[i].varies()));
    }
    for (const Series& y : results) step.results.push_back(add(y, y.varies(), &step));
    return step;
  }

  // Computes the terms up to k.
  void extend(LazySeries& y, std::size_t k) {
    require_stack_room();
    while (owns(y.tensor) && y.known.degree() < k) {
      const std::size_t next = y.known.terms.size();
      if (y.antiderivative != nullptr) y.known.append(times_count(term_of(*y.antiderivative, next + 1), next + 1));
      else if (y.maker == nullptr) y.known.append({});
      else if (y.maker->method == LazyStep::Method::JvpRule)
        y.known.append(over_count(term_of_rate(y, next - 1), next));
      else advance(*y.maker, next);
    }
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    const Flags varies = which_are_owned(inputs);
    if (Tensor spelled = spelled_for_series(primitive, inputs, varies); spelled.defined()) return {spelled};
    if (const std::optional<FrozenCall> frozen = frozen_for(*this, primitive, inputs))
      return bind_all(frozen->call, frozen->operands);
    const auto is_this = [&](const LazyStep& step) {
      return step.primitive.index() == primitive.index() &&
             std::ranges::equal(step.operands, inputs, is_same_operand, &LazySeries::tensor) &&
             same_primitive(step.primitive, primitive);
    };
    const auto found = std::ranges::find_if(steps_, is_this);
    const LazyStep& step = found != steps_.end() ? *found : add_step(primitive, inputs, varies);
    return list_of<TensorList>(step.results, &LazySeries::tensor);
  }

 private:
  static bool is_same_term(const Tensor& a, const Tensor& b) {
    return a.defined() && b.defined() ? same_tensor(a, b) : a.defined() == b.defined();
  }

  // Masks are for the Taylor layer to apply.
  LazySeries* add(const Series& known, bool varies, LazyStep* maker = nullptr) {
    LazySeries& series = series_.emplace_back(LazySeries{{known.terms}, known.value(), maker});
    if (varies) series.tensor = LazyTracer::make(*this, &series, known.value());
    return &series;
  }

  LazySeries* series_of(const Tensor& tensor) {
    const auto* tracer = own<LazyTracer>(tensor);
    return tracer != nullptr ? tracer->series : add({{tensor}}, false);
  }

  const LazyStep& add_step(const Primitive& primitive, const Inputs& inputs, const Flags& varies) {
    using enum LazyStep::Method;
    const Signature& row = signature_of(primitive);
    const bool is_control = row.effect == Effect::OfItsGraphs || row.effect == Effect::CallsUser;
    const LazyStep::Method of_kernel = has_recurrence(primitive, varies) ? Recurrence : JvpRule;
    const auto operands = list_of<LazyList>(inputs, [&](const Tensor& input) { return series_of(input); });
    const TensorList values =
        bind_all(primitive, list_of<TensorList>(operands, [](const LazySeries* x) { return x->known.value(); }));
    LazyStep& step = steps_.emplace_back(LazyStep{primitive, is_control ? WholeSeries : of_kernel, operands});
    for (const Tensor& value : values)
      step.results.push_back(add({{value}}, row.linearity != Linearity::Constant && is_floating(value.dtype()), &step));
    return step;
  }

  Tangent term_of(LazySeries& y, std::size_t k) {
    extend(y, k);
    return y.known.term(k);
  }

  Tangent term_of_rate(LazySeries& y, std::size_t k) {
    const Tangent rate = rate_of(y);
    return rate ? term_of(*series_of(*rate), k) : Tangent();
  }

  Tangent rate_of(LazySeries& y) {
    if (!owns(y.tensor)) return {};
    if (!y.rate && y.maker != nullptr && y.maker->method == LazyStep::Method::JvpRule) run_jvp_rule(*y.maker);
    if (!y.rate) {
      LazySeries* rate = add({{term_of(y, 1).or_zeros(type_of(y.tensor))}}, true);
      rate->antiderivative = &y;
      y.rate = rate->tensor;
    }
    return *y.rate;
  }

  void run_jvp_rule(const LazyStep& step) {
    const auto operands = list_of<Duals>(step.operands, [&](LazySeries* x) { return Dual{x->tensor, rate_of(*x)}; });
    for (LazySeries* y : step.results) y->rate = Tangent();
    if (std::ranges::none_of(operands, &Dual::has_tangent)) return;
    if (applies(step.primitive, BinaryFn::Pow))
      if (const std::optional<double> exponent = repeated_number(operands[1].primal)) {
        step.results[0]->rate = rate_of_power(operands[0], *exponent, step.results[0]->tensor);
        return;
      }
    for (std::size_t i = 0; const Dual& result : jvp_of(step.primitive, operands))
      step.results[i++]->rate = result.tangent;
  }

  // Gives term k to each result. Control flow cannot stop between two terms, and so computes the earlier ones again.
  void advance(const LazyStep& step, std::size_t k) {
    for (LazySeries* x : step.operands) extend(*x, k);
    if (step.method == LazyStep::Method::Recurrence) {
      const auto operands = list_of<SeriesRefs>(step.operands, [](const LazySeries* x) { return &x->known; });
      return step.results[0]->known.append(next_term(step.primitive, operands, step.results[0]->known));
    }
    const auto operands =
        list_of<SeriesList>(step.operands, [&](const LazySeries* x) { return truncated(x->known, k); });
    const auto again = [&](const TensorList& x) { return bind_unchecked(step.primitive, x); };
    for (std::size_t i = 0; const Series& result : run_taylor(k, operands, again))
      if (LazySeries& y = *step.results[i++]; owns(y.tensor)) y.known.append(result.term(k));
  }

  std::deque<LazySeries> series_;
  std::deque<LazyStep> steps_;
};

}  // namespace

void continue_by_jvp_rule(const Primitive& primitive, const SeriesList& operands, SeriesList& results,
                          std::size_t order) {
  LazyLayer layer;
  const LazyStep& step = layer.enter(primitive, operands, results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].varies()) continue;
    layer.extend(*step.results[i], order);
    for (std::size_t k = 2; k <= order; ++k) results[i].append(step.results[i]->known.term(k));
  }
}

}  // namespace lamina::detail
