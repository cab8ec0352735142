#include "src/dispatch/lazy_constants.hpp"

#include <atomic>
#include <mutex>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/dispatch/watch.hpp"

namespace lamina::detail {
namespace {

// A smaller constant may stay in cache, and is then quicker to read than to compute.
constexpr std::int64_t min_lazy_bytes = 32 << 20;
// How many times more elements it must have than its operands store.
constexpr std::int64_t min_expansion = 16;
// Each run computes the expression again, which must be cheap: so many ops, and sums of so many terms.
constexpr int max_lazy_ops = 32;
constexpr std::int64_t max_lazy_terms = 16;
// Each result that is computed from it at once takes a compilation, so after this many it is stored.
constexpr int max_fused_uses = 4;

class LazyConstant final : public TracerOf<LazyConstant> {
 public:
  LazyConstant(const TensorType& its_type, Primitive its_primitive, TensorList its_operands)
      : TracerOf(lazy_constant_layer(), its_type.shape, its_type.dtype, its_type.device),
        primitive(std::move(its_primitive)),
        operands(std::move(its_operands)) {
    for (const Tensor& operand : operands)
      if (const LazyConstant* lazy = of(operand)) ops += lazy->ops;
  }

  static const LazyConstant* of(const Tensor& tensor) { return lazy_constant_layer().own<LazyConstant>(tensor); }

  const Tensor* readable() const override {
    const std::scoped_lock lock(mutex_);
    if (is_stored) return &value_;
    const Unwatched own_tensors;
    const ScopedValue<Layer*> not_recording(tracing.capturing_layer, nullptr);
    Graph graph;
    KnownVariables known;
    graph.outputs.push_back(add_expression(graph, known));
    value_ = run_fused_(std::move(graph));
    is_stored = true;
    return &value_;
  }
  bool add_contents(Inputs& contents) const override {
    contents.push_back(*readable());
    return true;
  }
  Layer* permanent_layer() const override { return &lazy_constant_layer(); }

  Var add_expression(Graph& graph, KnownVariables& known) const {
    const Unwatched own_tensors;
    Node::Operands inputs;
    for (const Tensor& operand : operands) inputs.push_back(add_constant(graph, operand, known));
    return graph.add_node(primitive, std::move(inputs)).first_output;
  }

  const Primitive primitive;
  const TensorList operands;  // Concrete or lazy.
  int ops = 1;
  mutable std::atomic<int> fused_uses = 0;
  mutable std::atomic<bool> is_stored = false;

 private:
  FusedRun run_fused_ = tracing.run_fused;
  mutable std::mutex mutex_;
  mutable Tensor value_;
};

bool is_large(const TensorType& type, std::int64_t elements) {
  return is_floating(type.dtype) && elements >= min_lazy_bytes / element_bytes(type.dtype);
}

std::int64_t terms_in_each_sum(const Primitive& primitive, const Shape& first_operand) {
  if (const auto* op = std::get_if<Reduce>(&primitive)) return numel_of(picked(first_operand, op->axes));
  return is_one_of<MatMul>(primitive) ? first_operand.back() : 1;
}

// A broadcast stores one element for all the positions of an axis.
std::int64_t stored_elements(const Shape& shape, std::span<const Tensor* const> tensors) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (std::ranges::any_of(tensors, [&](const Tensor* x) { return dense(*x).strides[axis] != 0; }))
      count *= shape[axis];
  return count;
}

bool is_worth_fusing(const Tensor& operand) {
  const LazyConstant* lazy = LazyConstant::of(operand);
  return lazy != nullptr && !lazy->is_stored && lazy->fused_uses < max_fused_uses;
}

class LazyConstantLayer final : public Layer {
 public:
  LazyConstantLayer() : Layer(outermost_id, "jit") {}

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    const Unwatched own_tensors;
    TensorList operands;
    for (const Tensor& input : inputs) operands.push_back(is_worth_fusing(input) ? input : computed(input));
    const TensorType type = result_types(primitive, types_of(operands))[0];
    const Tensor result = LazyConstant::make(type, primitive, operands);
    const TensorType& sized = is_one_of<Compare>(primitive) ? type_of(operands[0]) : type;
    if (is_large(sized, checked_numel(type.shape)) && LazyConstant::of(result)->ops <= max_lazy_ops &&
        terms_in_each_sum(primitive, operands[0].shape()) <= max_lazy_terms)
      return {result};
    note_fused_use(operands);
    return {computed(result)};
  }

 private:
  static void note_fused_use(const TensorList& operands) {
    for (const Tensor& operand : operands) {
      const LazyConstant* lazy = LazyConstant::of(operand);
      if (lazy == nullptr) continue;
      ++lazy->fused_uses;
      if (is_one_of<Reshape, Permute, Broadcast>(lazy->primitive)) note_fused_use(lazy->operands);
    }
  }
};

}  // namespace

// It is never destroyed, since a static tensor may be used at exit.
Layer& lazy_constant_layer() {
  static auto* const layer = new LazyConstantLayer();
  return *layer;
}

bool fuses_lazy_constants(const Primitive& primitive) {
  if (tracing.run_fused == nullptr || tracing.capturing_layer == nullptr) return false;
  if (const auto* op = std::get_if<Convert>(&primitive)) return !op->device;
  return std::visit(
      []<class P>(const P&) {
        return ElementwisePrimitive<P> || OneOf<P, Reshape, Permute, Broadcast, Reduce, MatMul>;
      },
      primitive);
}

bool starts_lazy_constant(const Primitive& primitive, const Inputs& inputs) {
  if (inputs.size() < 2 || !fuses_lazy_constants(primitive)) return false;
  const TensorType type = result_types(primitive, types_of(inputs))[0];
  const std::int64_t elements = checked_numel(type.shape);
  if (!is_large(type, elements) || terms_in_each_sum(primitive, inputs[0].shape()) > max_lazy_terms) return false;
  std::vector<const Tensor*> all;
  std::int64_t stored = 0;
  for (const Tensor& input : inputs) stored += stored_elements(input.shape(), {&all.emplace_back(&input), 1});
  const std::int64_t made = is_one_of<MatMul>(primitive) ? elements : stored_elements(type.shape, all);
  return is_large(type, made) && made / min_expansion >= stored;
}

bool needs_values(const Primitive& primitive, const Inputs& inputs) {
  if (tracing.capturing_layer != nullptr && signature_of(primitive).effect != Effect::None) return false;
  return !fuses_lazy_constants(primitive) || std::ranges::none_of(inputs, is_worth_fusing);
}

Var add_constant(Graph& graph, const Tensor& constant, KnownVariables& known) {
  const TensorImpl* const key = &TensorAccess::impl(constant);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const LazyConstant* lazy = LazyConstant::of(constant);
  const Var var = lazy != nullptr && !lazy->is_stored ? lazy->add_expression(graph, known)
                                                      : graph.add_variable(key->type, computed(constant));
  return known[key] = var;
}

}  // namespace lamina::detail
