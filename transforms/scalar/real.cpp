#include "lamina/real.hpp"

#include <algorithm>
#include <ostream>

#include "lamina/creation.hpp"
#include "lamina/io.hpp"
#include "lamina/ops/linalg.hpp"
#include "lamina/ops/shape.hpp"
#include "transforms/control/conditions.hpp"
#include "transforms/scalar/branches.hpp"

namespace lamina {
namespace detail {

struct RealAccess {
  static bool is_constant(const Real& x) { return !x.tensor_.defined(); }
  static Operand operand(const Real& x) { return is_constant(x) ? Operand(x.constant_) : Operand(x.tensor_); }

  static Bool verdict(Tensor condition, DType compared) {
    Bool result;
    result.tensor_ = std::move(condition);
    result.compared_ = compared;
    return result;
  }

  static Real choose(const Bool& condition, const Real& if_true, const Real& if_false) {
    const Real& first = condition.flag_ ? if_false : if_true;
    const Real& second = condition.flag_ ? if_true : if_false;
    if (!condition.tensor_.defined()) return second;
    if (!is_constant(first) || !is_constant(second)) return where(condition.tensor_, operand(first), operand(second));
    const Tensor typed = tensor(first.constant_, condition.compared_, condition.tensor_.device());
    return where(condition.tensor_, typed, second.constant_);
  }
};

bool is_constant(const Real& x) { return RealAccess::is_constant(x); }

bool is_constant(const Real& x, double value) { return is_constant(x) && static_cast<double>(x) == value; }

// The tangent of sqrt(z z) at z = 0 is 0 / 0.
Real unknown_slope(const Real& cause) {
  if (is_constant(cause)) return 0;
  const Real zero = cause - stop_gradient(cause.tensor());
  return sqrt(zero * zero);
}

Real euclidean_norm(std::span<const Real> numbers) {
  const Tensor norm = linalg::vector_norm(pack(numbers));
  return std::ranges::all_of(numbers, RealAccess::is_constant) ? Real(norm.item<double>()) : Real(norm);
}

}  // namespace detail

using namespace detail;

namespace {

void append_elements(const Tensor& input, std::vector<Real>& elements) {
  if (input.ndim() == 0) elements.emplace_back(input);
  else
    for (std::int64_t i = 0; i < input.shape()[0]; ++i) append_elements(take_at(input, 0, i), elements);
}

}  // namespace

Bool::Bool(const Tensor& condition) : tensor_(checked_condition("Bool", "the condition", condition)) {}

Tensor Bool::tensor() const {
  if (!tensor_.defined()) return lamina::tensor(flag_);
  return flag_ ? logical_not(tensor_) : tensor_;
}

Bool::operator bool() const { return tensor_.defined() ? decide_branch(tensor_) != flag_ : flag_; }

Bool Bool::combine(Tensor (*op)(const Operand&, const Operand&), const Bool& a, const Bool& b) {
  if (a.tensor_.defined() && b.tensor_.defined()) return RealAccess::verdict(op(a.tensor(), b.tensor()), a.compared_);
  // With one side known, the result is a constant, the other side, or its opposite.
  const Bool& known = a.tensor_.defined() ? b : a;
  const Bool& other = a.tensor_.defined() ? a : b;
  const bool if_true = op(known.tensor(), true).item<bool>();
  if (if_true == op(known.tensor(), false).item<bool>()) return Bool(if_true);
  return if_true ? other : !other;
}

Real where(const Bool& condition, const Real& if_true, const Real& if_false) {
  return RealAccess::choose(condition, if_true, if_false);
}

Real::Real(const Tensor& number) {
  const OpScope op("Real", number);
  if (number.numel() != 1)
    fail<ShapeError>(
        "needs one element, got shape {}; take the elements with lm::unpack, or compute with the Real's tensor()",
        number.shape());
  tensor_ = convert(reshape_to(number, {}), floating_dtype(number.dtype()));
}

Tensor Real::tensor() const { return tensor_.defined() ? tensor_ : lamina::tensor(constant_); }

double Real::read() const { return tensor_.defined() ? tensor_.item<double>() : constant_; }

Real Real::apply(UnaryOp op, const Real& x) {
  return x.tensor_.defined() ? Real(op(x.tensor_)) : Real(op(x.tensor()).item<double>());
}

Real Real::apply(BinaryOp op, const Real& a, const Real& b) {
  if (!a.tensor_.defined() && !b.tensor_.defined()) return op(a.tensor(), b.constant_).item<double>();
  return op(RealAccess::operand(a), RealAccess::operand(b));
}

Bool Real::test(UnaryOp op, const Real& x) {
  return x.tensor_.defined() ? RealAccess::verdict(op(x.tensor_), x.tensor_.dtype())
                             : Bool(op(x.tensor()).item<bool>());
}

Bool Real::test(BinaryOp op, const Real& a, const Real& b) {
  if (!a.tensor_.defined() && !b.tensor_.defined()) return Bool(op(a.tensor(), b.constant_).item<bool>());
  const Operand first = RealAccess::operand(a);
  const Operand second = RealAccess::operand(b);
  return RealAccess::verdict(op(first, second), promoted_dtype({first, second}));
}

Real Real::multiply_add(const Real& a, const Real& b, const Real& c) {
  if (!a.tensor_.defined() && !b.tensor_.defined() && !c.tensor_.defined())
    return std::fma(a.constant_, b.constant_, c.constant_);
  const Operand x = RealAccess::operand(a);
  const Operand y = RealAccess::operand(b);
  const Operand z = RealAccess::operand(c);
  const OpScope op("fma", x, y, z);
  const TensorType type{{}, promoted_dtype({x, y, z}), op.device()};
  return bind(Fma{}, conform(x, type), conform(y, type), conform(z, type));
}

Real Real::category() const {
  const double least_normal = traits_of(tensor_.defined() ? tensor_.dtype() : float64).min;
  const Real of_finite = where(*this == 0, FP_ZERO, where(abs(*this) < least_normal, FP_SUBNORMAL, FP_NORMAL));
  return where(isfinite(*this), of_finite, where(isnan(*this), FP_NAN, FP_INFINITE));
}

std::ostream& Real::print(std::ostream& out) const {
  if (tensor_.defined() && try_read(tensor_) == nullptr) return out << tensor_;
  return out << read();
}

Tensor pack(std::span<const Real> numbers) {
  OpScope op("pack");
  std::vector<Operand> operands;
  for (const Real& number : numbers) op.admit(operands.emplace_back(RealAccess::operand(number)));
  if (operands.empty()) return zeros({0});
  const TensorType type{{}, promoted_dtype(operands), op.device()};
  std::vector<Tensor> elements;
  elements.reserve(operands.size());
  for (const Operand& operand : operands) elements.push_back(conform(operand, type));
  return stack(elements);
}

std::vector<Real> unpack(const Tensor& input) {
  const OpScope op("unpack", input);
  std::vector<Real> elements;
  elements.reserve(static_cast<std::size_t>(input.numel()));
  if (input.numel() > 0) append_elements(input, elements);
  return elements;
}

}  // namespace lamina
