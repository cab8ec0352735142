#include "transforms/mask_layer.hpp"

#include <algorithm>
#include <cmath>

#include "src/core/dense.hpp"
#include "src/graph/identity.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"
#include "transforms/derivative_rules/probes.hpp"

namespace lamina::detail {
namespace {

struct MaskTracer final : TracerOf<MaskTracer> {
  MaskTracer(const Layer& layer, Masked&& its_tangent)
      : TracerOf(layer, its_tangent.value.shape(), its_tangent.value.dtype(), its_tangent.value.device()),
        tangent(std::move(its_tangent)) {}

  const Tensor* readable() const override { return &(last_read = tangent.dense()); }
  bool add_contents(Inputs& contents) const override {
    contents.push_back(tangent.value);
    if (tangent.mask.defined()) contents.push_back(tangent.mask);
    return true;
  }

  Masked tangent;
  mutable Tensor last_read;
};

// Each rule is for a primitive that is linear in the tangents.
class MaskRules {
 public:
  MaskRules(const MaskLayer& layer, const Inputs& inputs) : layer_(layer), inputs_(inputs) {}

  Masked operator()(const Unary& op) const {
    return mapped(at(0), true, [&](const Tensor& x) { return bind(op, x); });
  }
  Masked operator()(const Convert& op) const {
    if (op.device) return at(0).moved([&](const Tensor& x) { return move_to(x, *op.device); });
    return mapped(at(0), true, [&](const Tensor& x) { return bind(op, x); });
  }
  Masked operator()(const Binary& op) const {
    using enum BinaryFn;
    if (op.fn == Add || op.fn == Sub) return masked_sum(op, at(0), at(1));
    if (op.fn == Gate) {
      const Masked open = mapped(at(1), true, [&](const Tensor& x) { return bind(op, inputs_[0], x); });
      const Tensor is_closed = bind(Compare{Comparison::Le}, inputs_[0], filled_like(inputs_[0], 0));
      Masked result = open.within(unary(UnaryFn::Not, is_closed));
      result.is_applied = open.is_dense();
      return result;
    }
    const bool is_left = layer_.owns(inputs_[0]);
    const Tensor& factor = inputs_[is_left ? 1 : 0];
    return mapped(at(is_left ? 0 : 1), std::isnormal(repeated_number(factor).value_or(0)),
                  [&](const Tensor& x) { return is_left ? bind(op, x, factor) : bind(op, factor, x); });
  }
  Masked operator()(const Select& op) const {
    const Masked a = at(1);
    const Masked b = op.role == SelectRole::Choice ? at(2) : Masked::zeros(type_of(a.value));
    Masked result{bind(op, inputs_[0], a.value, b.value), {}, 1, a.is_dense() && b.is_dense()};
    if (a.mask.defined() || b.mask.defined())
      result.mask = unless_all_true(bind(Select{}, inputs_[0], a.mask_for(0), b.mask_for(0)));
    return result;
  }

  Masked operator()(const Reshape& op) const { return at(0).reshaped(op.shape); }
  Masked operator()(const Broadcast& op) const {
    return numel_of(op.shape) == inputs_[0].numel() ? at(0).reshaped(op.shape) : moved(op);
  }
  Masked operator()(const Concat& op) const {
    const std::vector<Masked> parts = all();
    Masked result{bind_list(op, list_of<TensorList>(parts, &Masked::value)),
                  {},
                  1,
                  std::ranges::all_of(parts, &Masked::is_dense)};
    if (std::ranges::any_of(parts, &Tensor::defined, &Masked::mask))
      result.mask = joined_masks(op, parts, result.value.numel());
    return result;
  }
  Masked operator()(const Assemble& op) const {
    return Masked{bind_list(op, dense_inputs()), joined_masks(op, all(), numel_of(op.shape)), 1, true};
  }

  Masked operator()(const Reduce& op) const { return masked_sum(at(0), op.axes); }
  Masked operator()(const Cumulative& op) const { return masked_running_sum(at(0), op.axis, op.reverse); }
  Masked operator()(const Recurrence& op) const { return masked_recurrence(op, inputs_[0], at(1)); }

  Masked operator()(const Gather& op) const {
    if (inputs_[0].numel() == 0) return Masked::zeros(result_type(op, type_of(inputs_[0]), type_of(inputs_[1])));
    return at(0).moved([&](const Tensor& x) { return bind(op, x, inputs_[1]); });
  }
  Masked operator()(const Scatter& op) const {
    if (!op.combiner) {
      const Masked table = at(0);
      const Masked updates = at(2);
      Masked result{bind(op, table.value, inputs_[1], updates.dense()), {}, 1, table.is_dense()};
      if (table.mask.defined() || updates.mask.defined())
        result.mask = unless_all_true(bind(op, table.mask_for(0), inputs_[1], updates.mask_for(table.value.numel())));
      return result;
    }
    Masked result{bind_list(op, dense_inputs()), {}, 1, true};
    if (const Masked table = at(0); table.mask.defined())
      result.mask = unless_all_true(bind(Scatter{Combiner::Max, op.axis, op.batch_rank}, table.mask, inputs_[1],
                                         at(2).mask_for(table.mask.numel())));
    return result;
  }

  Masked operator()(const MatMul&) const {
    const bool is_left = layer_.owns(inputs_[0]);
    return masked_product(at(is_left ? 0 : 1), inputs_[is_left ? 1 : 0], is_left);
  }

  Masked operator()(const Convolution& op) const {
    const std::size_t own = layer_.owns(inputs_[0]) ? 0 : 1;
    const Tensor result = bind_list(op, dense_inputs());
    return {result, reached_by(op, own, at(own).mask, inputs_[1 - own].shape(), result.shape())};
  }

  Masked operator()(const SwapRows& op) const {
    return at(1).moved([&](const Tensor& x) { return bind(op, inputs_[0], x); });
  }
  Masked operator()(const TriangularSolve& op) const { return mixed(op, 1, 1); }
  Masked operator()(const Solve& op) const { return mixed(op, 3, 1); }
  Masked operator()(const DiagonalSylvester& op) const { return mixed(op, 3, 2); }

  // What follows from this tangent may yet be differentiated in reverse, which needs the probe of an operand.
  Masked operator()(const Probe& op) const {
    Masked result = at(0);
    if (op.is_on_result) check_derivative(op, result);
    else if (!is_concrete(result.value)) result.value = bind(op, result.value);
    return result;
  }

  Masked operator()(const Tie& op) const {
    Masked result = at(0);
    result.value = bind(op, result.value, at(1).dense());
    return result;
  }

  Masked operator()(const TapeSlope& op) const { return masked_tape_slope(op, inputs_[0], inputs_[1], at(2)); }

  template <PrimitiveStruct P>
    requires(signature_v<P>.linearity == Linearity::Copy && signature_v<P>.arity == 1)
  Masked operator()(const P& op) const {
    return moved(op);
  }
  // An example's result is live if any element of its tangents is.
  template <Gufunc P>
    requires(signature_v<P>.linearity != Linearity::Copy || signature_v<P>.arity != 1)
  Masked operator()(const P& op) const {
    const LoopAxes loops = loop_axes_of(op, inputs_[0].ndim());
    const auto flat = [&](const Shape& shape) {
      return joined(sublist(shape, 0, loops.leading), Shape{numel_of(picked(shape, loops.core(rank_of(shape))))},
                    sublist(shape, rank_of(shape) - loops.trailing));
    };
    std::vector<Masked> terms;
    for (const Tensor& input : inputs_)
      if (signature_v<P>.linearity == Linearity::Linear ? is_floating(input.dtype()) : layer_.owns(input))
        terms.push_back(layer_.unwrap(input).reshaped(flat(input.shape())));
    if (terms.size() > 1) terms[0].mask = joined_masks(Concat{loops.leading}, terms, 0);
    const Tensor result = bind_list(op, dense_inputs());
    return terms[0].mixed_into(reshape_to(result, flat(result.shape())), {loops.leading}).reshaped(result.shape());
  }

  TensorList dense_inputs() const {
    return list_of<TensorList>(inputs_, [&](const Tensor& input) { return layer_.dense(input); });
  }

 private:
  Masked at(std::size_t i) const { return layer_.unwrap(inputs_[i]); }
  std::vector<Masked> all() const {
    return list_of<std::vector<Masked>>(inputs_, [&](const Tensor& input) { return layer_.unwrap(input); });
  }

  static Masked mapped(const Masked& x, bool keeps_zeros, FunctionRef<Tensor(const Tensor&)> elementwise) {
    Masked result = x.with_value(elementwise(x.value));
    result.is_applied = x.is_applied && keeps_zeros;
    return result;
  }
  template <PrimitiveStruct P>
  Masked moved(const P& op) const {
    return at(0).moved([&](const Tensor& x) { return bind(op, x); });
  }
  // For a primitive that mixes each column of an operand (one axis), or each matrix (two).
  Masked mixed(const Primitive& primitive, std::size_t operand, std::int64_t axes) const {
    const std::int64_t rows = inputs_[operand].ndim() - 2;
    return at(operand).mixed_into(bind_all(primitive, dense_inputs())[0], axis_range(rows, rows + axes));
  }

  const MaskLayer& layer_;
  const Inputs& inputs_;
};

}  // namespace

// If a known factor is not finite, neither is the product that it makes in forward mode. So no mask need guard one.
Tensor MaskLayer::wrap(Masked tangent) const {
  if (!is_floating(tangent.value.dtype())) return std::move(tangent.value);
  if (tangent.value.numel() == 0) tangent = Masked::zeros(type_of(tangent.value));
  tangent.run = tangent.value.numel();
  return MaskTracer::make(*this, std::move(tangent));
}

Masked MaskLayer::unwrap(const Tensor& tensor) const {
  if (const auto* tracer = own<MaskTracer>(tensor)) return tracer->tangent;
  const bool is_zero = tensor.numel() == 0 || repeated_number(tensor) == 0;
  return is_zero ? Masked::zeros(type_of(tensor)) : Masked{tensor};
}

Tensor MaskLayer::dense(const Tensor& tensor) const {
  const auto* tracer = own<MaskTracer>(tensor);
  return tracer != nullptr ? tracer->tangent.dense() : tensor;
}

TensorList MaskLayer::process(const Primitive& primitive, const Inputs& inputs) {
  return std::visit(
      [&]<class P>(const P& op) {
        if constexpr (requires { mask_rule(op, *this, inputs); }) {
          return mask_rule(op, *this, inputs);
        } else {
          const MaskRules rules(*this, inputs);
          // Only in a custom rule may it not be linear. A graph with no mask rule is the user's own.
          if constexpr (signature_v<P>.is_transposable() && !ControlPrimitive<P>)
            if (is_linear_in(op, inputs.size(), [&](std::size_t i) { return owns(inputs[i]); }))
              return TensorList{wrap(rules(op))};
          TensorList results = bind_all(primitive, rules.dense_inputs());
          for (Tensor& result : results) result = wrap({result});
          return results;
        }
      },
      primitive);
}

Tensor MaskLayer::defer(const Tensor& tensor) {
  const Masked& tangent = own<MaskTracer>(tensor)->tangent;
  return wrap(tangent.with_value(deferred(tangent.value)));
}

}  // namespace lamina::detail
