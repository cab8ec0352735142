#include <algorithm>

#include "lamina/detail/flat_control.hpp"
#include "src/dispatch/seed.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/scalar/steps.hpp"

namespace lamina::detail {
namespace {

class StepReplay {
 public:
  StepReplay(const MergedPaths& program, const Vocabulary& vocabulary)
      : steps_(program.steps), vocabulary_(vocabulary), numbers_(steps_.size()) {
    Flags is_live(steps_.size());
    const auto use = [&](Ref ref) {
      if (ref >= 0) is_live[ref] = true;
    };
    std::ranges::for_each(*program.outputs, use);
    for (Ref position = steps_.size(); position-- > 0;) {
      if (steps_[position].has_effect) is_live[position] = true;
      if (is_live[position]) std::ranges::for_each(steps_.operands_of(position), use);
    }
    for (Ref position = 0; position < steps_.size(); ++position)
      if (is_live[position]) perform(position, steps_[position], steps_.operands_of(position));
  }

  Tensor tensor_at(Ref ref) const { return ref < 0 ? vocabulary_.leaf(ref).tensor : tensors_.at(ref)[0]; }

 private:
  const ScalarValue& number_at(Ref ref) const { return ref < 0 ? vocabulary_.leaf(ref).number : numbers_[ref]; }
  TensorList tensors_at(Ref ref) const { return ref < 0 ? TensorList{tensor_at(ref)} : tensors_.at(ref); }
  Tensor condition_at(Ref ref) const { return to_tensor(number_at(ref), boolean); }

  ScalarValue scalar(ScalarOp op, std::span<const Ref> refs) const {
    std::array<ScalarValue, 3> operands;
    std::ranges::transform(refs, operands.begin(), [&](Ref ref) { return number_at(ref); });
    ScalarValue label = common_label(operands);
    label.set_dtype(is_floating(op.dtype) ? op.dtype : float64);
    return apply_op(op, std::span(operands).first(refs.size()), label);
  }

  ScalarValue choice(DType dtype, std::span<const Ref> refs) const {
    if (refs[1] == true_leaf && refs[2] == false_leaf) return number_at(refs[0]);
    if (refs[1] == false_leaf && refs[2] == true_leaf) return scalar({UnaryFn::Not, boolean}, refs.first(1));
    return scalar({ScalarOp::Kind::Select, dtype}, refs);
  }

  TensorList call(const Vocabulary::Call& call, std::span<const Ref> refs) const {
    auto operands = list_of<TensorList>(refs.first(refs.size() - 1), [&](Ref ref) { return tensor_at(ref); });
    if (refs.back() == true_leaf) return bind_all(call.primitive, operands);
    const Tensor guard = condition_at(refs.back());
    if (is_one_of<Check>(call.primitive)) {
      operands[0] = bitwise_or(operands[0], move_to(logical_not(guard), operands[0].device()));
      return bind_all(call.primitive, operands);
    }
    return flat_cond(guard, [&](bool holds) {
      if (holds) return bind_all(call.primitive, operands);
      return list_of<TensorList>(vocabulary_.tensors_in(call.results),
                                 [](const TensorType& type) { return filled(type, 0); });
    });
  }

  void perform(Ref position, const Step& step, std::span<const Ref> refs) {
    switch (step.kind) {
      case StepKind::Scalar: numbers_[position] = scalar(ScalarOp::of_code(step.detail), refs); break;
      case StepKind::Choice:
        if (is_number_type(step.type)) {
          numbers_[position] = choice(static_cast<DType>(step.type), refs);
        } else {
          const TensorList if_true = tensors_at(refs[1]);
          const Tensor condition = move_to(condition_at(refs[0]), if_true[0].device());
          tensors_[position] = select_each(condition, if_true, tensors_at(refs[2]));
        }
        break;
      case StepKind::Call: tensors_[position] = call(vocabulary_.call(step.detail), refs); break;
      case StepKind::Result: tensors_[position] = {Tensor(tensors_.at(refs[0])[step.detail])}; break;
      case StepKind::Pack: {
        const TensorType& type = vocabulary_.tensors_in(step.type)[0];
        const auto numbers = list_of<std::vector<ScalarValue>>(refs, [&](Ref ref) { return number_at(ref); });
        tensors_[position] = {to_tensor(numbers, type)};
        break;
      }
      case StepKind::Element: {
        const auto [entry, is_new] = elements_.try_emplace(refs[0]);
        if (is_new) entry->second = elements_of(tensor_at(refs[0]));
        numbers_[position] = entry->second[step.detail];
        break;
      }
      case StepKind::Output: {
        const TensorType& type = vocabulary_.output_types[step.detail];
        tensors_[position] = {move_to(convert(tensor_at(refs[0]), type.dtype), type.device)};
        break;
      }
      default: break;
    }
  }

  const Steps& steps_;
  const Vocabulary& vocabulary_;
  std::vector<ScalarValue> numbers_;
  std::unordered_map<Ref, TensorList> tensors_;
  std::unordered_map<Ref, std::vector<ScalarValue>> elements_;
};

}  // namespace

TensorList replay(const MergedPaths& program, const Vocabulary& vocabulary) {
  const StepReplay done(program, vocabulary);
  return list_of<TensorList>(*program.outputs, [&](Ref output) { return done.tensor_at(output); });
}

}  // namespace lamina::detail
