// Forward mode: the layer of dual numbers.
#include "transforms/jvp.hpp"

#include "src/core/fail.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/dispatch/seed.hpp"
#include "transforms/arguments.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

struct DualTracer final : TracerOf<DualTracer> {
  DualTracer(const Layer& layer, Dual&& value)
      : TracerOf(layer, value.primal.shape(), value.primal.dtype(), value.primal.device()), dual(std::move(value)) {}

  const Tensor* readable() const override { return &dual.primal; }
  bool add_contents(Inputs& contents) const override {
    contents.push_back(dual.primal);
    contents.push_back(*dual.tangent);
    return true;
  }

  Dual dual;
};

class ForwardLayer final : public Layer {
 public:
  explicit ForwardLayer(const char* transform)
      : Layer(transform), one_more_(pending_derivatives.count, pending_derivatives.count + 1) {}

  // A tensor with no tangent needs no tracer, so what does not depend on the arguments costs nothing extra.
  Tensor wrap(Dual&& dual) const {
    if (!dual.tangent || !is_floating(dual.primal.dtype())) return std::move(dual.primal);
    return DualTracer::make(*this, std::move(dual));
  }

  // `constant` is where the result is kept if the tensor is not ours.
  const Dual& unwrap(const Tensor& tensor, Dual&& constant = {}) const {
    if (const auto* tracer = own<DualTracer>(tensor)) return tracer->dual;
    constant.primal = tensor;
    return constant;
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override;

  Tensor defer(const Tensor& tensor) override {
    const Dual& dual = own<DualTracer>(tensor)->dual;
    return wrap({deferred(dual.primal), deferred(*dual.tangent)});
  }

 private:
  template <PrimitiveStruct P>
  auto apply_rule(const P& op, const Inputs& inputs) const {
    if constexpr (P::signature.arity == variadic) {
      Duals operands;
      for (const Tensor& input : inputs) operands.push_back(unwrap(input));
      auto results = jvp_rule(op, operands);
      if constexpr (std::same_as<P, CustomCall>)
        for (const Dual& result : results)
          require_not_captured(result.primal), require_not_captured(result.tangent_or_zeros());
      return results;
    } else {
      return spread_operands<P>([&](const auto&... operands) { return jvp_rule(op, this->unwrap(operands)...); },
                                inputs);
    }
  }

  TensorList wrap_all(Dual&& result) const {
    TensorList tensors;
    tensors.push_back(wrap(std::move(result)));
    return tensors;
  }
  TensorList wrap_all(Duals&& results) const {
    TensorList tensors;
    for (Dual& result : results) tensors.push_back(wrap(std::move(result)));
    return tensors;
  }

  ScopedValue<int> one_more_;
};

TensorList ForwardLayer::process(const Primitive& primitive, const Inputs& inputs) {
  return std::visit([&](const auto& op) { return wrap_all(apply_rule(op, inputs)); }, primitive);
}

}  // namespace

Duals run_forward(const char* transform, const Duals& arguments, ListFunctionRef f) {
  const ForwardLayer layer(transform);
  TensorList tracers;
  for (const Dual& argument : arguments) tracers.push_back(layer.wrap(Dual(argument)));
  Duals results;
  for (const Tensor& result : f(tracers)) results.push_back(layer.unwrap(result));
  return results;
}

ValuesAndTangents run_forward_with_aux(const char* transform, const Duals& arguments, FlatFunction f) {
  std::size_t count = 0;
  Duals duals = run_forward(transform, arguments, [&](const TensorList& tracers) {
    FlatResult result = call_user(transform, f, tracers);
    count = result.values.size();
    result.values.append(result.aux);
    return std::move(result.values);
  });
  ValuesAndTangents out;
  for (std::size_t i = 0; i < duals.size(); ++i) {
    if (i < count) out.tangents.push_back(duals[i].tangent_or_zeros());
    (i < count ? out.result.values : out.result.aux).push_back(std::move(duals[i].primal));
  }
  return out;
}

ValuesAndTangents flat_jvp(const char* transform, FlatFunction f, const TensorList& primals,
                           const TensorList& tangents) {
  require_differentiable(transform, primals);
  const ErrorContext context(transform);
  require_like(transform, "tangent", tangents, "primal", types_of(primals));
  Duals arguments;
  for (std::size_t i = 0; i < primals.size(); ++i)
    arguments.push_back({primals[i], deferred_seed(tangents[i], primals)});
  return run_forward_with_aux(transform, arguments, f);
}

}  // namespace lamina::detail
