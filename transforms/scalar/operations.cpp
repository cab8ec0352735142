#include "transforms/scalar/operations.hpp"

#include <algorithm>

#include "src/cpu/kernels.hpp"
#include "src/cpu/tape.hpp"
#include "src/dispatch/devices.hpp"
#include "src/dispatch/lazy_constants.hpp"
#include "src/ops/validation.hpp"
#include "transforms/scalar/tape.hpp"

namespace lamina::detail {
namespace {

constexpr double hidden_value = std::numeric_limits<double>::quiet_NaN();

// As bind does, a recording takes what is done to the variables of layers outside it.
ScalarRecord& record_from(const Layer& owner) {
  Layer* layer = tracing.innermost_layer;
  while (layer != &owner && layer != tracing.capturing_layer) layer = layer->outer();
  if (!layer->scalars) layer->scalars = make_tape(*layer);
  return *record_in(layer);
}

// The record that takes an operation on these numbers, if any does.
ScalarRecord* record_for(ScalarValues numbers) {
  const ScalarRecord* innermost = nullptr;
  for (const ScalarValue& x : numbers) {
    if (!x.is_variable || (innermost != nullptr && innermost->holds(x.serial))) continue;
    const ScalarRecord& own = record_of(x);
    if (innermost == nullptr || own.layer().id() > innermost->layer().id()) innermost = &own;
  }
  if (innermost != nullptr) return &record_from(innermost->layer());
  ScalarRecord* capturing = record_in(tracing.capturing_layer);
  return capturing != nullptr && capturing->follows_constants() ? capturing : nullptr;
}

// The operand that a constant makes the result equal to, whatever the others are.
const ScalarValue* deciding_operand(ScalarOp op, ScalarValues x) {
  if (op.kind == ScalarOp::Kind::Select) return x[0].is_variable ? nullptr : &x[x[0].value != 0 ? 1 : 2];
  if (!op.is(BinaryFn::And) && !op.is(BinaryFn::Or)) return nullptr;
  for (std::size_t k = 0; k < 2; ++k)
    if (!x[k].is_variable) return &x[(x[k].value != 0) == op.is(BinaryFn::Or) ? k : 1 - k];
  return nullptr;
}

// Inside debug_nans a function of numbers is an op on tensors, which is what that watches.
ScalarValue apply_watched(ScalarOp op, ScalarValues operands, const ScalarValue& like) {
  std::string_view name = "fma";
  if (op.kind == ScalarOp::Kind::Unary) name = name_of(UnaryFn{op.fn});
  if (op.kind == ScalarOp::Kind::Binary) name = name_of(BinaryFn{op.fn});
  const ErrorContext context(name.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): it is a literal.
  const auto tensors = list_of<TensorList>(operands, [&](const ScalarValue& x) { return to_tensor(x, op.dtype); });
  ScalarValue y = elements_of([&] {
    const NanScope watched(current_op, tensors);
    return bind_op(op, tensors);
  }())[0];
  tracing.nan_watch->raise_failure();
  y.dtype_code = like.dtype_code;
  y.device_code = like.device_code;
  return y;
}

bool is_watched(ScalarOp op) {
  using enum ScalarOp::Kind;
  return tracing.nan_watch != nullptr && current_op == nullptr && op.dtype != boolean &&
         (op.kind == Unary || op.kind == Binary || op.kind == Fma);
}

}  // namespace

ScalarValue apply_op(ScalarOp op, ScalarValues operands, ScalarValue like) {
  ScalarRecord* record = record_for(operands);
  const bool keeps_every_op = record != nullptr && record->follows_constants();
  if (is_watched(op) &&
      (!keeps_every_op || std::ranges::any_of(operands, [](const ScalarValue& x) -> bool { return x.is_variable; })))
    return apply_watched(op, operands, like);
  ScalarValue y{.value = hidden_value, .device_code = like.device_code, .dtype_code = like.dtype_code};
  if (const ScalarValue* same = deciding_operand(op, operands)) {
    y.is_variable = same->is_variable;
    y.value = y.is_variable ? same->value : rounded_to(op.dtype, same->value);
    if (y.is_variable) y.serial = same->serial;
    if (!keeps_every_op) return y;
  } else {
    std::array<double, 3> x{};
    bool is_known = true;
    bool is_variable = false;
    for (std::size_t k = 0; const ScalarValue& operand : operands) {
      x[k++] = operand.value;
      is_variable |= operand.is_variable;
      is_known = is_known && (!operand.is_variable || !std::isnan(operand.value) || record_of(operand).has_values());
    }
    if (is_known) y.value = host::best_tape_kernels().apply(op, x.data());
    y.is_variable = is_variable && (!is_known || op.result_dtype() != boolean);
  }
  if (y.is_variable || keeps_every_op) y.serial = record->append(op, operands, y);
  return y;
}

std::vector<ScalarValue> elements_of(const Tensor& tensor) {
  ScalarValue each{hidden_value};
  each.set_dtype(floating_dtype(tensor.dtype()));
  each.set_device(tensor.device());
  std::vector<ScalarValue> elements(tensor.numel(), each);
  const Tensor* known = try_read(tensor);
  if (known != nullptr) {
    const Tensor values =
        known->dtype() == float64 ? transfer(*known, cpu) : host::kernel(Convert{float64}, transfer(*known, cpu));
    for (const auto* value = values.data<double>(); ScalarValue & x : elements) x.value = *value++;
  }
  const bool is_variable = !is_concrete(tensor) && !is_lazy(tensor) && !elements.empty();
  std::uint64_t serial =
      is_variable ? record_from(layer_of(*as_tracer(tensor))).append_elements(tensor, known != nullptr) : 0;
  for (ScalarValue& x : elements) {
    x.is_variable = is_variable && (known == nullptr || tensor.dtype() != boolean);
    x.serial = is_variable ? serial++ : 0;
  }
  return elements;
}

Tensor to_tensor(ScalarValues numbers, const TensorType& type) {
  ScalarRecord* const record = numbers.empty() ? nullptr : record_for(numbers);
  return record != nullptr ? record->close(numbers, type) : values_as_tensor(numbers, type);
}

}  // namespace lamina::detail
