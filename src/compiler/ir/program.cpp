#include "src/compiler/ir/program.hpp"

#include <limits>

#include "src/compiler/ir/bits.hpp"

namespace lamina::detail::compiler {

std::int64_t Program::size_of(const Axes& axes) const {
  std::int64_t size = 1;
  for (const Axis axis : axes)
    if (__builtin_mul_overflow(size, extents[axis], &size)) return INT64_MAX;
  return size;
}

Location Program::locate(const Address& address) const {
  const Buffer& buffer = buffers[address.buffer];
  Location location{buffer.storage, buffer.slot, buffer.dtype, buffer.start, {}};
  for (std::size_t dim = 0; dim < address.index.size(); ++dim)
    location.offset.add(address.index[dim], buffer.strides[dim]);
  for (std::size_t i = 0; i < address.dynamic.size(); ++i)
    if (const auto [dim, factor] = address.dynamic[i]; factor != 0) location.scales[i] = factor * buffer.strides[dim];
  return location;
}

std::vector<Axes> axes_of_each(const Program& program, const Nest& nest) {
  std::vector<Axes> all;
  all.reserve(nest.code.size());
  for (const Instruction& instruction : nest.code) {
    Axes axes;
    if (instruction.opcode == Opcode::Position) axes = {instruction.payload};
    if (instruction.has_address())
      for (const Affine& index : program.addresses[instruction.payload].index) axes = united(axes, index.axes());
    axes = without(axes, without(axes, nest.loops));
    for (std::size_t i = 0; i < (instruction.writes() ? 2 : instruction.operands.size()); ++i)
      if (instruction.operands[i] != no_id) axes = united(axes, all[instruction.operands[i]]);
    all.push_back(std::move(axes));
  }
  return all;
}

bool is_library_function(const Instruction& instruction) {
  if (!is_floating(instruction.dtype)) return false;
  if (instruction.opcode == Opcode::Unary) return static_cast<UnaryFn>(instruction.function) > UnaryFn::Sqrt;
  if (instruction.opcode != Opcode::Binary) return false;
  using enum BinaryFn;
  const auto fn = static_cast<BinaryFn>(instruction.function);
  return fn != Add && fn != Sub && fn != Mul && fn != Div && fn != Max && fn != Min && fn != CopySign;
}

std::uint64_t identity_bits(BinaryFn function, DType dtype) {
  return with_element_type(dtype, [&]<class T>() {
    using Limits = std::numeric_limits<T>;
    switch (function) {
      case BinaryFn::Mul:
      case BinaryFn::And: return to_bits(T{1});
      case BinaryFn::Max: return to_bits<T>(Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
      case BinaryFn::Min: return to_bits<T>(Limits::has_infinity ? Limits::infinity() : Limits::max());
      default: return to_bits(T{0});
    }
  });
}

std::vector<Block*> blocks_of(Step& step) {
  if (auto* branch = std::get_if<Branch>(&step.what)) return {&branch->if_true, &branch->if_false};
  if (auto* loop = std::get_if<Loop>(&step.what)) return {&loop->body};
  if (auto* tiles = std::get_if<Tiles>(&step.what)) return {&tiles->start, &tiles->body, &tiles->finish};
  return {};
}

std::vector<const Block*> blocks_of(const Step& step) {
  const std::vector<Block*> blocks = blocks_of(const_cast<Step&>(step));
  return {blocks.begin(), blocks.end()};
}

void for_each_own_access(const Program& program, const Step& step, AccessVisitor visit) {
  if (const auto* nest = std::get_if<Nest>(&step.what)) {
    for (const Instruction& instruction : nest->code) {
      if (instruction.opcode == Opcode::Load) visit(program.addresses[instruction.payload], Use::Read);
      if (instruction.opcode == Opcode::Store) visit(program.addresses[instruction.payload], Use::Store);
      if (instruction.opcode == Opcode::Accumulate) visit(program.addresses[instruction.payload], Use::Accumulate);
    }
  } else if (const auto* product = std::get_if<Product>(&step.what)) {
    visit(product->a, Use::Read);
    visit(product->b, Use::Read);
    visit(product->c, Use::Accumulate);
  } else if (const auto* call = std::get_if<Call>(&step.what)) {
    for (const Address& operand : call->operands) visit(operand, Use::Read);
    for (const Address& result : call->results) visit(result, Use::Store);
  } else if (const auto* branch = std::get_if<Branch>(&step.what)) {
    visit(branch->condition, Use::Read);
  } else if (const auto* loop = std::get_if<Loop>(&step.what)) {
    if (loop->condition) visit(*loop->condition, Use::Read);
    if (loop->final_parity) visit(*loop->final_parity, Use::Store);
  }
}

void for_each_access(const Program& program, const Block& block, AccessVisitor visit) {
  for (const Step& step : block) {
    for_each_own_access(program, step, visit);
    for (const Block* inner : blocks_of(step)) for_each_access(program, *inner, visit);
  }
}

}  // namespace lamina::detail::compiler
