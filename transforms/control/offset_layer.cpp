// Partial evaluation of a jvp rule at zero tangents, beside its real run. Of a linear rule nothing is left to compute.
#include "transforms/control/offset_layer.hpp"

#include <range/v3/view/zip.hpp>

#include "src/dispatch/seed.hpp"
#include "src/graph/identity.hpp"
#include "src/graph/simplify.hpp"
#include "src/primitives/user_functions.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/offsets.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"

namespace lamina::detail {
namespace {

// A tensor that depends on the tangents.
struct OffsetTracer final : TracerOf<OffsetTracer> {
  OffsetTracer(const Layer& layer, Tensor its_value, Tensor its_offset, bool& its_is_read)
      : TracerOf(layer, its_value.shape(), its_value.dtype(), its_value.device()),
        value(std::move(its_value)),
        offset(std::move(its_offset)),
        is_read(its_is_read) {}

  const Tensor* readable() const override {
    is_read = is_read || is_floating(type.dtype);
    return &value;
  }
  bool add_contents(Inputs& contents) const override {
    contents.push_back(value);
    return true;
  }

  Tensor value;
  Tensor offset;  // What it would be at zero tangents. Undefined means zeros.
  bool& is_read;
};

// Whether the test of a loop depends on the flagged operands, so that it might never end on other values of them.
bool may_steer(const While& op, const Flags& operands) {
  Flags needed(op.body->inputs.size());
  needed[0] = true;
  while (true) {
    const Vars carries = flagged(op.body->outputs, part_of(needed, 0, op.body->outputs.size()));
    const Flags more = either(needed, used_inputs(with_outputs(*op.body, carries)));
    if (more == needed) return count_set(flagged(operands, needed)) > 0;
    needed = more;
  }
}

class OffsetLayer final : public Layer {
 public:
  OffsetLayer() : Layer("custom_jvp") {}

  Tensor wrap(const Tensor& value, const Tensor& offset = {}) {
    return OffsetTracer::make(*this, value, offset, is_read_);
  }

  const Tensor& value_of(const Tensor& tensor) const {
    const auto* tracer = own<OffsetTracer>(tensor);
    return tracer != nullptr ? tracer->value : tensor;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }
  Tensor offset_of(const Tensor& tensor) const {
    const auto* tracer = own<OffsetTracer>(tensor);
    if (tracer == nullptr) return tensor;
    return tracer->offset.defined() ? tracer->offset : filled_like(tensor, 0);
  }

  // What C++ has read of a tangent comes back as a constant, which would pass for an offset.
  bool has_lost_track() const { return is_read_; }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    Inputs values;
    for (const Tensor& input : inputs) values.push_back(value_of(input));
    TensorList results = bind_all(primitive, values);
    const TensorList offsets = offsets_of(primitive, inputs, results);
    for (auto&& [result, offset] : ranges::views::zip(results, offsets)) result = wrap(value_of(result), offset);
    return results;
  }

  Tensor defer(const Tensor& tensor) override {
    return wrap(deferred(value_of(tensor)), own<OffsetTracer>(tensor)->offset);
  }

  GraphPtr inlined(const ClosedCall& call, const Inputs& /*inputs*/) const override { return call.body; }

 private:
  TensorList offsets_of(const Primitive& primitive, const Inputs& inputs, const TensorList& results) const {
    Flags followed;
    Flags vanishing;
    Flags linear;
    Flags floating;
    bool has_offset = false;
    for (const Tensor& input : inputs) {
      const auto* tracer = own<OffsetTracer>(input);
      followed.push_back(tracer != nullptr);
      vanishing.push_back(tracer != nullptr ? !tracer->offset.defined() : repeated_number(input) == 0);
      linear.push_back(followed.back() && vanishing.back());
      floating.push_back(is_floating(input.dtype()));
      has_offset = has_offset || (followed.back() && floating.back() && !vanishing.back());
    }
    TensorList offsets(results.size());
    const auto* call = std::get_if<CustomCall>(&primitive);
    const bool is_live = call != nullptr && !call->function->recorded_value;
    const bool may_vanish = call != nullptr ? !is_live : is_linear_in(primitive, linear);
    const Flags vanishes =
        may_vanish ? vanishing_results(primitive, vanishing, floating, results.size()) : Flags(results.size());
    if (count_set(vanishes) == results.size()) return offsets;

    // The user's code is taken to be linear, so that it is not called twice unless it is given an offset. So is a loop
    // that steers by the tangents.
    const bool is_users = is_live || effects_of(primitive).calls_user;
    const auto* loop = std::get_if<While>(&primitive);
    if ((is_users && !has_offset) || (loop != nullptr && may_steer(*loop, followed))) return offsets;

    const auto at_zero = list_of<TensorList>(inputs, [&](const Tensor& input) { return offset_of(input); });
    const TensorList computed = is_users ? bind_all(primitive, at_zero) : bind_unchecked(primitive, at_zero);
    return interleave(vanishes, offsets, flagged(computed, vanishes, false));
  }

  bool is_read_ = false;
};

}  // namespace

TensorList run_refusing_offsets(const TensorList& tangents, ListFunctionRef rule) {
  TensorList results;
  TensorList offsets;
  {
    OffsetLayer layer;
    const TensorList duals = rule(list_of<TensorList>(tangents, [&](const Tensor& x) { return layer.wrap(x); }));
    for (const Tensor& each : duals) results.push_back(layer.value_of(each));
    if (layer.has_lost_track()) return results;
    for (const Tensor& tangent : part_of(duals, duals.size() / 2)) offsets.push_back(layer.offset_of(tangent));
  }
  for (const Tensor& offset : offsets) require_no_offset(offset);
  return results;
}

}  // namespace lamina::detail
