#include "transforms/tangent_recorder.hpp"

#include "src/ops/building_blocks.hpp"

namespace lamina::detail {

TensorList TangentRecorder::process(const Primitive& primitive, const Inputs& inputs) {
  return std::visit(
      [&]<class P>(const P& op) {
        if constexpr (requires { split_rule(op, *this, inputs); }) return split_rule(op, *this, inputs);
        else if constexpr (std::same_as<P, Fma>)
          return TensorList{binary(BinaryFn::Add, binary(BinaryFn::Mul, inputs[0], inputs[1]), inputs[2])};
        else return append(primitive, inputs);
      },
      primitive);
}

}  // namespace lamina::detail
