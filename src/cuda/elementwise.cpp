// Each function is the text that the compiler gives it in a fused kernel, so the two agree.
#include "src/cuda/elementwise.hpp"

#include <map>
#include <mutex>

#include "src/compiler/cuda/text.hpp"
#include "src/cuda/allocations.hpp"
#include "src/cuda/launch.hpp"
#include "src/primitives/views.hpp"

namespace lamina::detail::gpu {
namespace {

using compiler::Builder;
using compiler::Opcode;

// `function` is a UnaryFn, a BinaryFn, a Comparison or the DType to convert to.
template <class Function>
Argument lambda_for(Opcode opcode, Function function, std::initializer_list<DType> operands) {
  static auto& known = *new std::map<std::tuple<Opcode, Function, DType>, std::string>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::string& lambda = known[{opcode, function, std::rbegin(operands)[0]}];
  if (!lambda.empty()) return Argument::compiled(lambda);
  lambda = compiler::cuda_c::lambda_of(operands, [&](Builder& b) {
    if constexpr (std::same_as<Function, UnaryFn>) return b.unary(function, 0);
    else if constexpr (std::same_as<Function, BinaryFn>) return b.binary(function, 0, 1);
    else if constexpr (std::same_as<Function, Comparison>) return b.compare(function, 0, 1);
    else if (opcode == Opcode::MultiplyAdd) return b.fma(0, 1, 2);
    else return opcode == Opcode::Select ? b.select(0, 1, 2) : b.convert(0, function);
  });
  return Argument::compiled(lambda);
}

// An axis along which every operand repeats is computed once.
template <std::same_as<Tensor>... Tensors>
Tensor map(DType dtype, const Argument& function, const Tensors&... operands) {
  const Tensor& first = std::get<0>(std::tie(operands...));
  Shape distinct = first.shape();
  for (std::size_t axis = 0; axis < distinct.size(); ++axis)
    if (distinct[axis] > 1 && ((dense(operands).strides[axis] == 0) && ...)) distinct[axis] = 1;
  const Tensor out = empty({distinct, dtype, first.device()});
  map_into(out, function, {Dense::view(operands, distinct, dense(operands).strides)...});
  return distinct == first.shape() ? out : view_of(Broadcast{first.shape()}, out);
}

}  // namespace

Tensor kernel(const Unary& op, const Tensor& x) {
  return map(x.dtype(), lambda_for(Opcode::Unary, op.fn, {x.dtype()}), x);
}

Tensor kernel(const Binary& op, const Tensor& a, const Tensor& b) {
  return map(a.dtype(), lambda_for(Opcode::Binary, op.fn, {a.dtype(), a.dtype()}), a, b);
}

Tensor kernel(const Compare& op, const Tensor& a, const Tensor& b) {
  return map(boolean, lambda_for(Opcode::Compare, op.fn, {a.dtype(), a.dtype()}), a, b);
}

Tensor kernel(const Select& /*op*/, const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  if (dense(condition).is_splat) return *dense(condition).elements<bool>() ? if_true : if_false;
  const DType dtype = if_true.dtype();
  return map(dtype, lambda_for(Opcode::Select, dtype, {boolean, dtype, dtype}), condition, if_true, if_false);
}

Tensor kernel(const Fma& /*op*/, const Tensor& a, const Tensor& b, const Tensor& c) {
  const DType dtype = a.dtype();
  return map(dtype, lambda_for(Opcode::MultiplyAdd, dtype, {dtype, dtype, dtype}), a, b, c);
}

Tensor kernel(const StopGradient& /*op*/, const Tensor& x) { return x; }
Tensor kernel(const Probe& /*op*/, const Tensor& x) { return x; }
Tensor kernel(const Tie& /*op*/, const Tensor& x, const Tensor& /*anchor*/) { return x; }

Tensor kernel(const Convert& op, const Tensor& x) {
  return map(op.dtype, lambda_for(Opcode::Convert, op.dtype, {x.dtype()}), x);
}

void copy_into(const Tensor& destination, const Tensor& source) {
  map_into(destination, lambda_for(Opcode::Convert, destination.dtype(), {source.dtype()}), {source});
}

void add_into(const Tensor& destination, const Tensor& source) {
  map_into(destination, lambda_for(Opcode::Binary, BinaryFn::Add, {source.dtype(), source.dtype()}),
           {destination, source});
}

Tensor iota(const Shape& shape, std::int64_t axis, Device device) {
  const Tensor counts = empty({{numel_of(shape) == 0 ? 0 : shape[axis]}, int64, device});
  launch("", "count_up", grid_for(counts.numel()), {Argument::pointer(counts), counts.numel()});
  return Dense::view(counts, shape, replaced(Strides(shape.size(), 0), axis, 1));
}

}  // namespace lamina::detail::gpu
