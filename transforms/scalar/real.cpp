#include "lamina/real.hpp"

#include <algorithm>
#include <ostream>

#include "lamina/io.hpp"
#include "src/cpu/tape.hpp"
#include "src/ops/simple_power.hpp"
#include "transforms/control/conditions.hpp"
#include "transforms/scalar/path_recorder.hpp"
#include "transforms/scalar/tape_writer.hpp"

namespace lamina {
namespace detail {
namespace {

ScalarFields apply_promoted(ScalarOp op, ScalarValues operands) {
  ScalarValue label = common_label(operands);
  if (op.kind == ScalarOp::Kind::Select)
    if (const ScalarValue of_sides = common_label(operands.subspan(1)); of_sides.dtype()) label = of_sides;
  if (op.dtype != boolean) op.dtype = label.dtype_or_float64();
  return ScalarAccess::fields_of(apply_op(op, operands, label));
}

template <std::same_as<ScalarFields>... Fields>
ScalarFields apply_to_fields(ScalarOp op, Fields... operands) {
  if (tracing.capturing_layer != nullptr || tracing.nan_watch != nullptr || !(operands.is_plain_constant() && ...))
    return apply_promoted(op, std::array{ScalarAccess::read(operands)...});
  const std::array<double, 3> x{operands.value...};
  return {host::best_tape_kernels().apply(op, x.data()), (operands.place | ...)};
}

bool is_on_current_tape(ScalarFields x) { return tape_cursor.can_append(tape_cursor.position_of(x.place)); }

Real nested_hypots(std::span<const Real> x) {
  return x.size() == 1 ? x[0] : hypot(nested_hypots(x.first(x.size() / 2)), nested_hypots(x.subspan(x.size() / 2)));
}

std::vector<ScalarValue> values_of(std::span<const Real> numbers) {
  std::vector<ScalarValue> values;
  values.reserve(numbers.size());
  for (const Real& number : numbers) values.push_back(ScalarAccess::read(number));
  return values;
}

}  // namespace

ScalarFields apply_scalar(ScalarOp op, ScalarFields x) {
  if (op.kind != ScalarOp::Kind::Unary || op.result_dtype() != float64 || !is_on_current_tape(x))
    return apply_to_fields(op, x);
  const std::uint64_t position = tape_cursor.position_of(x.place);
  if (op.is(UnaryFn::Neg)) return {-x.value, tape_cursor.append(TapeInstruction::of(TapeOp::Neg, position))};
  const SlopeFormulas& formulas = slope_formulas();  // Its first call runs transforms, which put the cursor back.
  if (!is_on_current_tape(x) || !tape_cursor.has_values) return apply_to_fields(op, x);
  const host::TapeKernels& kernels = host::best_tape_kernels();
  const std::array<double, 3> operands{x.value};
  const double y = kernels.apply(op, operands.data());
  const double slope = kernels.slope(formulas, op, 0, operands.data(), y);
  return {y, tape_cursor.append(TapeInstruction::of(TapeOp::Apply1, position), apply_header(op, 0), slope)};
}

// Generic code makes a Real of each of its constants.
ScalarFields apply_scalar(ScalarOp op, ScalarFields a, ScalarFields b) {
  using enum BinaryFn;
  if (b.is_plain_constant() && is_on_current_tape(a)) {
    if (op.is(Add)) return arithmetic<Add>(ScalarHandle(a), b.value);
    if (op.is(Sub)) return arithmetic<Sub>(ScalarHandle(a), b.value);
    if (op.is(Mul)) return arithmetic<Mul>(ScalarHandle(a), b.value);
    if (op.is(Div)) return arithmetic<Div>(ScalarHandle(a), b.value);
  } else if (a.is_plain_constant() && is_on_current_tape(b)) {
    if (op.is(Add)) return arithmetic<Add>(ScalarHandle(b), a.value);
    if (op.is(Sub)) return arithmetic<Add>(ScalarHandle(apply_scalar(UnaryFn::Neg, b)), a.value);
    if (op.is(Mul)) return arithmetic<Mul>(ScalarHandle(b), a.value);
  }
  return apply_to_fields(op, a, b);
}

ScalarFields apply_scalar(ScalarOp op, ScalarFields a, ScalarFields b, ScalarFields c) {
  return apply_promoted(op, std::array{ScalarAccess::read(a), ScalarAccess::read(b), ScalarAccess::read(c)});
}

bool is_constant(const Real& x) { return !ScalarAccess::read(x).dtype(); }

bool is_constant(const Real& x, double value) { return is_constant(x) && ScalarAccess::operand(x).value == value; }

bool is_known(const Bool& condition) { return !ScalarAccess::read(condition).is_variable; }

bool is_under_transform() { return tracing.innermost_layer != nullptr; }

Real without_slope(const Real& x) {
  return ScalarAccess::real(apply_scalar(ScalarOp::Kind::StopGradient, ScalarAccess::operand(x)));
}

// The tangent of sqrt(z z) at z = 0 is 0 / 0.
Real unknown_slope(const Real& cause) {
  if (is_constant(cause)) return 0;
  const Real zero = cause - without_slope(cause);
  return sqrt(zero * zero);
}

Real spare_quotient(const Real& a, const Real& b) {
  const ErrorContext unwatched("div");
  return a / b;
}

// Nested hypots have a kink wherever some of the numbers are 0, but a smooth square. So they serve only at the origin,
// and where a number is not finite. Elsewhere it is s sqrt(sum((x / s)^2)), for the largest magnitude s.
Real euclidean_norm(std::span<const Real> numbers) {
  if (numbers.empty()) return 0;
  Real largest = 0;
  for (const Real& x : numbers) largest = max(largest, abs(without_slope(x)));
  const Bool is_usual = (largest > 0) & isfinite(largest);
  Real squares = 0;
  for (const Real& x : numbers) squares += whole_power(spare_quotient(x, largest), 2);
  const auto others = list_of<std::vector<Real>>(numbers, [&](const Real& x) { return where(is_usual, 0, x); });
  return hypot(where(is_usual, largest * sqrt(squares), 0), nested_hypots(others));
}

}  // namespace detail

using namespace detail;

Bool::Bool(const Tensor& condition)
    : handle_(ScalarAccess::fields_of(elements_of(checked_condition("Bool", "the condition", condition))[0])) {}

Tensor Bool::tensor() const { return to_tensor(ScalarAccess::read(*this), boolean); }

bool Bool::decide_otherwise(ScalarFields condition) { return decide_branch(ScalarAccess::read(condition)); }

Real where(const Bool& condition, const Real& if_true, const Real& if_false) {
  return ScalarAccess::real(apply_scalar(ScalarOp::Kind::Select, ScalarAccess::operand(condition),
                                         ScalarAccess::operand(if_true), ScalarAccess::operand(if_false)));
}

Real::Real(const Tensor& number)
    : handle_([&] {
        const OpScope op("Real", number);
        if (number.numel() != 1)
          fail<ShapeError>(
              "needs one element, got shape {}; take the elements with lm::unpack, or compute with the Real's tensor()",
              number.shape());
        return ScalarAccess::fields_of(elements_of(convert(number, floating_dtype(number.dtype())))[0]);
      }()) {}

Tensor Real::tensor() const {
  const ScalarValue x = ScalarAccess::read(*this);
  return to_tensor(x, x.dtype_or_float64());
}

double Real::read() const {
  const ScalarValue x = ScalarAccess::read(*this);
  if (!x.is_variable) return x.value;
  if (std::isnan(x.value)) return tensor().item<double>();
  record_of(x);
  return x.value;
}

Real Real::power(const Real& exponent) const {
  if (is_constant(exponent, 0)) return where(isnan(*this), 1, 1);
  const std::optional<Real> simple = is_constant(exponent) ? simple_power(*this, exponent.handle_.value()) : none;
  return simple ? *simple : apply(BinaryFn::Pow, *this, exponent);
}

Real Real::category() const {
  const double least_normal = traits_of(ScalarAccess::read(*this).dtype_or_float64()).min;
  const Real of_finite = where(*this == 0, FP_ZERO, where(abs(*this) < least_normal, FP_SUBNORMAL, FP_NORMAL));
  return where(isfinite(*this), of_finite, where(isnan(*this), FP_NAN, FP_INFINITE));
}

std::ostream& Real::print(std::ostream& out) const {
  if (const Tensor number = std::isnan(handle_.value()) ? tensor() : Tensor();
      number.defined() && try_read(number) == nullptr)
    return out << number;
  return out << read();
}

Tensor pack(std::span<const Real> numbers) {
  const OpScope op("pack");
  const std::vector<ScalarValue> values = values_of(numbers);
  const ScalarValue label = common_label(values);
  return to_tensor(values, {{std::ssize(values)}, label.dtype_or_float64(), label.device()});
}

std::vector<Real> unpack(const Tensor& input) {
  const OpScope op("unpack", input);
  std::vector<Real> elements;
  elements.reserve(static_cast<std::size_t>(input.numel()));
  for (const ScalarValue& x : elements_of(convert(input, floating_dtype(input.dtype()))))
    elements.push_back(ScalarAccess::real(x));
  return elements;
}

}  // namespace lamina
