#include "transforms/scalar/scalar_value.hpp"

#include <algorithm>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {

ScalarRecord* find_record(std::uint64_t serial) {
  for (const Layer* layer = tracing.innermost_layer; layer != nullptr; layer = layer->outer())
    if (ScalarRecord* record = record_in(layer); record != nullptr && record->holds(serial)) return record;
  return nullptr;
}

ScalarRecord& record_of(const ScalarValue& variable) {
  if (ScalarRecord* record = find_record(variable.serial)) return *record;
  const ErrorContext context("Real");
  fail<TransformError>(
      "got a number that escaped from a transform: it was made inside a call that has ended or runs on another thread; "
      "return it from the function instead, with with_aux if it is not to be differentiated");
}

void ScalarValue::set_device(Device device) {
  constexpr int max_devices = (1 << device_bits) - 1;
  if (device.index >= max_devices) fail<DeviceError>("a Real can be on the first {} GPUs, got {}", max_devices, device);
  device_code = device == cpu ? 0 : 1 + device.index;
}

// The codes of the dtypes are in the order of promotion.
ScalarValue common_label(ScalarValues numbers) {
  ScalarValue label;
  for (const ScalarValue& x : numbers) {
    if (x.dtype_code == 0) continue;
    if (label.dtype_code != 0 && x.device_code != label.device_code) fail_mixed_devices(label.device(), x.device());
    label.device_code = x.device_code;
    label.dtype_code = std::max<unsigned>(x.dtype_code, label.dtype_code);
  }
  return label;
}

Tensor bind_op(ScalarOp op, std::span<const Tensor> operands) {
  const auto elsewhere = std::ranges::find_if(operands, [](const Tensor& x) { return x.device() != cpu; });
  const Device device = elsewhere != operands.end() ? elsewhere->device() : cpu;
  const auto x = [&](std::size_t k) { return move_to(convert(operands[k], op.operand_dtype(k)), device); };
  switch (op.kind) {
    case ScalarOp::Kind::Unary: return unary(UnaryFn{op.fn}, x(0));
    case ScalarOp::Kind::Convert: return x(0);
    case ScalarOp::Kind::StopGradient: return bind(StopGradient{}, x(0));
    case ScalarOp::Kind::Binary: return binary(BinaryFn{op.fn}, x(0), x(1));
    case ScalarOp::Kind::Compare: return bind(Compare{Comparison{op.fn}}, x(0), x(1));
    case ScalarOp::Kind::Select: return bind(Select{}, x(0), x(1), x(2));
    case ScalarOp::Kind::Fma: return bind(Fma{}, x(0), x(1), x(2));
    case ScalarOp::Kind::Product: break;
  }
  // -0 is a structural zero, which beats any other factor. Any other zero is +0.
  const auto is_structural = [](const Tensor& factor) { return (factor == 0) & signbit(factor); };
  return where(is_structural(x(0)) | is_structural(x(1)), -0.0, x(0) * x(1) + 0.0);
}

Tensor element_at(const Tensor& tensor, std::int64_t position) {
  if (tensor.ndim() == 0) return tensor;
  const std::int64_t inner = tensor.numel() / tensor.shape()[0];
  return element_at(take_at(tensor, 0, position / inner), position % inner);
}

Tensor values_as_tensor(ScalarValues numbers, const TensorType& type) {
  const Tensor values = Dense::empty(type.shape, float64);
  std::ranges::transform(numbers, dense(values).elements<double>(), &ScalarValue::value);
  return move_to(convert(values, type.dtype), type.device);
}

}  // namespace lamina::detail
