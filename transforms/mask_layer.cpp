#include "transforms/mask_layer.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <range/v3/view/enumerate.hpp>

#include "src/dispatch/repeats.hpp"
#include "src/dispatch/seed.hpp"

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

// The number that a constant repeats, if it is one that does.
std::optional<double> repeated_number(const Tensor& x) {
  if (!is_concrete(x) || !dense(x).is_splat || x.numel() == 0) return none;
  return Dense::view(x, {}, {}).to(cpu).item<double>();
}

// Each rule gives nothing where its primitive is not linear in the tangents, as it may be in a custom rule.
class MaskRules {
 public:
  using Result = std::optional<Masked>;

  MaskRules(const MaskLayer& layer, const Inputs& inputs) : layer_(layer), inputs_(inputs) {}

  Result operator()(const Unary& op) const {
    if (op.fn != UnaryFn::Neg) return none;
    return mapped(at(0), true, [&](const Tensor& x) { return bind(op, x); });
  }
  Result operator()(const Convert& op) const {
    if (op.device) return at(0).moved([&](const Tensor& x) { return move_to(x, *op.device); });
    if (!is_floating(op.dtype)) return none;
    return mapped(at(0), true, [&](const Tensor& x) { return bind(op, x); });
  }
  Result operator()(const Binary& op) const {
    using enum BinaryFn;
    if (op.fn == Add || op.fn == Sub) return masked_sum(op, at(0), at(1));
    if (op.fn == Gate && is_only_tangent(1)) {
      const Masked open = mapped(at(1), true, [&](const Tensor& x) { return bind(op, inputs_[0], x); });
      const Tensor is_closed = bind(Compare{Comparison::Le}, inputs_[0], filled_like(inputs_[0], 0));
      Masked result = open.within(unary(UnaryFn::Not, is_closed));
      result.is_applied = open.is_dense();
      return result;
    }
    const bool is_left = is_only_tangent(0);
    const bool scales = op.fn == Mul ? is_left || is_only_tangent(1) : op.fn == Div && is_left;
    if (!scales) return none;
    const Tensor& factor = inputs_[is_left ? 1 : 0];
    return mapped(at(is_left ? 0 : 1), std::isnormal(repeated_number(factor).value_or(0)),
                  [&](const Tensor& x) { return is_left ? bind(op, x, factor) : bind(op, factor, x); });
  }
  Result operator()(const Select& op) const {
    const Masked a = at(1);
    const Masked b = op.role == SelectRole::Choice ? at(2) : Masked::zeros(type_of(a.value));
    Masked result{bind(op, inputs_[0], a.value, b.value), {}, 1, a.is_dense() && b.is_dense()};
    if (a.mask.defined() || b.mask.defined())
      result.mask = unless_all_true(bind(Select{}, inputs_[0], a.mask_for(0), b.mask_for(0)));
    return result;
  }

  Result operator()(const Reshape& op) const { return at(0).reshaped(op.shape); }
  Result operator()(const Broadcast& op) const {
    return numel_of(op.shape) == inputs_[0].numel() ? at(0).reshaped(op.shape) : moved(op);
  }
  Result operator()(const Concat& op) const {
    const std::vector<Masked> parts = all();
    TensorList values;
    for (const Masked& part : parts) values.push_back(part.value);
    Masked result{bind_list(op, values), {}, 1, std::ranges::all_of(parts, &Masked::is_dense)};
    if (std::ranges::any_of(parts, &Tensor::defined, &Masked::mask))
      result.mask = joined_masks(op, parts, result.value.numel());
    return result;
  }
  Result operator()(const Assemble& op) const {
    return Masked{bind_list(op, dense_inputs()), joined_masks(op, all(), numel_of(op.shape)), 1, true};
  }

  Result operator()(const Reduce& op) const {
    if (op.combiner != Combiner::Sum) return none;
    return masked_sum(at(0), op.axes);
  }
  Result operator()(const Cumulative& op) const {
    if (op.combiner != Combiner::Sum) return none;
    return masked_running_sum(at(0), op.axis, op.reverse);
  }
  Result operator()(const Recurrence& op) const {
    if (!is_only_tangent(1)) return none;
    return masked_recurrence(op, inputs_[0], at(1));
  }

  Result operator()(const Gather& op) const {
    if (inputs_[0].numel() == 0) return Masked::zeros(result_type(op, type_of(inputs_[0]), type_of(inputs_[1])));
    return at(0).moved([&](const Tensor& x) { return bind(op, x, inputs_[1]); });
  }
  Result operator()(const Scatter& op) const {
    Masked result{bind_list(op, dense_inputs()), {}, 1, true};
    if (const Masked table = at(0); table.mask.defined())
      result.mask = unless_all_true(bind(Scatter{Combiner::Max, op.axis, op.batch_rank}, table.mask, inputs_[1],
                                         at(2).mask_for(table.mask.numel())));
    return result;
  }

  Result operator()(const MatMul&) const {
    const bool is_left = is_only_tangent(0);
    if (!is_left && !is_only_tangent(1)) return none;
    return masked_product(at(is_left ? 0 : 1), inputs_[is_left ? 1 : 0], is_left);
  }

  Result operator()(const SwapRows& op) const {
    return at(1).moved([&](const Tensor& x) { return bind(op, inputs_[0], x); });
  }
  Result operator()(const TriangularSolve& op) const { return mixed(op, 1, 1); }
  Result operator()(const Solve& op) const { return mixed(op, 3, 1); }
  Result operator()(const DiagonalSylvester& op) const { return mixed(op, 3, 2); }
  Result operator()(const MatrixExp& op) const { return layer_.owns(inputs_[0]) ? none : by_example(op); }

  template <PrimitiveStruct P>
    requires(signature_v<P>.linearity == Linearity::Copy && signature_v<P>.arity == 1)
  Result operator()(const P& op) const {
    return moved(op);
  }
  template <Gufunc P>
    requires(signature_v<P>.is_transposable() &&
             (signature_v<P>.linearity != Linearity::Copy || signature_v<P>.arity != 1))
  Result operator()(const P& op) const {
    return by_example(op);
  }

  // It has no transpose either, or its graph is the user's own.
  template <PrimitiveStruct P>
    requires(!signature_v<P>.is_transposable() || ControlPrimitive<P>)
  Result operator()(const P&) const {
    return none;
  }

  TensorList dense_inputs() const {
    TensorList tensors;
    for (const Tensor& input : inputs_) tensors.push_back(layer_.dense(input));
    return tensors;
  }

 private:
  Masked at(std::size_t i) const { return layer_.unwrap(inputs_[i]); }
  std::vector<Masked> all() const {
    std::vector<Masked> operands;
    for (const Tensor& input : inputs_) operands.push_back(layer_.unwrap(input));
    return operands;
  }
  bool is_only_tangent(std::size_t i) const {
    return layer_.owns(inputs_[i]) &&
           std::ranges::count_if(inputs_, [&](const Tensor& input) { return layer_.owns(input); }) == 1;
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
  Result mixed(const Primitive& primitive, std::size_t operand, std::int64_t axes) const {
    if (!is_only_tangent(operand)) return none;
    const std::int64_t rows = inputs_[operand].ndim() - 2;
    return at(operand).mixed_into(bind_all(primitive, dense_inputs())[0], axis_range(rows, rows + axes));
  }
  // An example's result is live if any element of its tangents is.
  template <Gufunc P>
  Result by_example(const P& op) const {
    const LoopAxes loops = loop_axes_of(op, inputs_[0].ndim());
    const auto flat = [&](const Shape& shape) {
      return joined(sublist(shape, 0, loops.leading), Shape{numel_of(picked(shape, loops.core(rank_of(shape))))},
                    sublist(shape, rank_of(shape) - loops.trailing));
    };
    std::vector<Masked> terms;
    for (const auto& [i, input] : ranges::views::enumerate(inputs_))
      if (signature_v<P>.linearity == Linearity::Linear ? is_floating(input.dtype()) : is_only_tangent(i))
        terms.push_back(at(i).reshaped(flat(input.shape())));
    if (terms.empty()) return none;
    if (terms.size() > 1) terms[0].mask = joined_masks(Concat{loops.leading}, terms, 0);
    const Tensor result = bind_list(op, dense_inputs());
    return terms[0].mixed_into(reshape_to(result, flat(result.shape())), {loops.leading}).reshaped(result.shape());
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
      [&](const auto& op) {
        if constexpr (requires { mask_rule(op, *this, inputs); }) {
          return mask_rule(op, *this, inputs);
        } else {
          const MaskRules rules(*this, inputs);
          if (std::optional<Masked> result = rules(op)) return TensorList{wrap(std::move(*result))};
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

bool MaskLayer::repeats(const Tensor& tensor, std::int64_t axis) const {
  const Masked& tangent = own<MaskTracer>(tensor)->tangent;
  return repeats_along(tangent.value, axis) && (!tangent.mask.defined() || repeats_along(tangent.mask, axis));
}

}  // namespace lamina::detail
