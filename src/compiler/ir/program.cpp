#include "src/compiler/ir/program.hpp"

#include <limits>

#include "src/core/bits.hpp"
#include "src/core/dense.hpp"

namespace lamina::detail::compiler {

Axes Address::axes() const {
  Axes all;
  for (const Affine& each : index) all = united(all, each.axes());
  return all;
}

std::int64_t Declarations::size_of(const Axes& axes) const {
  std::int64_t size = 1;
  for (const Axis axis : axes)
    if (__builtin_mul_overflow(size, extents[axis], &size)) return INT64_MAX;
  return size;
}

Location Declarations::locate(const Address& address) const {
  const Buffer& buffer = buffers[address.buffer];
  Location location{buffer.storage, buffer.slot, buffer.dtype, buffer.start, {}};
  for (std::size_t dim = 0; dim < address.index.size(); ++dim)
    location.offset.add(address.index[dim], buffer.strides[dim]);
  for (std::size_t i = 0; i < address.dynamic.size(); ++i)
    if (const auto [dim, factor] = address.dynamic[i]; factor != 0) location.scales[i] = factor * buffer.strides[dim];
  return location;
}

std::vector<Axes> axes_of_each(const Declarations& stage, const Nest& nest) {
  std::vector<Axes> all(nest.code.size());
  const auto lags = [&](Id carry) { return !without(all[nest.code[carry].payload], all[carry]).empty(); };
  do {  // A carry depends on a later instruction, so this goes on to a fixed point.
    for (Id id = 0; id < nest.code.size(); ++id) {
      const Instruction& instruction = nest.code[id];
      Axes axes;
      if (instruction.opcode == Opcode::Position) axes = {instruction.payload};
      if (instruction.opcode == Opcode::Carry) axes = all[instruction.payload];
      if (instruction.has_address()) axes = stage.addresses[instruction.payload].axes();
      axes = common(axes, nest.loops);
      for (std::size_t i = 0; i < (instruction.writes() ? 2 : instruction.operands.size()); ++i)
        if (instruction.operands[i] != no_id) axes = united(axes, all[instruction.operands[i]]);
      all[id] = std::move(axes);
    }
  } while (nest.inner && std::ranges::any_of(carries_in(nest.code), lags));
  return all;
}

std::vector<Id> carries_in(const std::vector<Instruction>& code) {
  std::vector<Id> carries;
  for (Id id = 0; id < code.size(); ++id)
    if (code[id].opcode == Opcode::Carry) carries.push_back(id);
  return carries;
}

std::size_t loops_around(const Axes& loops, const Axes& axes) {
  std::size_t count = loops.size();
  while (count > 0 && !contains(axes, loops[count - 1])) --count;
  return count;
}

std::vector<bool> needed_instructions(const std::vector<Instruction>& code, const std::vector<Id>& wanted) {
  std::vector<bool> is_needed(code.size());
  for (const Id id : wanted) is_needed[id] = true;
  for (const Id id : carries_in(code)) is_needed[id] = is_needed[code[id].payload] = true;
  for (std::size_t id = code.size(); id-- > 0;)
    for (const Id operand : code[id].operands)
      if (is_needed[id] && operand != no_id) is_needed[operand] = true;
  return is_needed;
}

std::vector<bool> needed_instructions(const std::vector<Instruction>& code) {
  std::vector<Id> effects;
  for (Id id = 0; id < code.size(); ++id)
    if (code[id].has_effect()) effects.push_back(id);
  return needed_instructions(code, effects);
}

std::vector<std::uint64_t> constant_lanes(const Declarations& stage, const std::vector<Tensor>& constants,
                                          const Instruction& load, Axis axis) {
  if (load.opcode != Opcode::Load || load.operands[0] != no_id) return {};
  const auto [storage, slot, dtype, offset, scales] = stage.locate(load);
  if (storage != Storage::Constant || offset.axes() != Axes{axis}) return {};
  std::vector<std::uint64_t> lanes;
  lanes.reserve(stage.extent(axis));
  for (std::int64_t lane = 0; lane < stage.extent(axis); ++lane)
    lanes.push_back(bits_at(
        dense(constants[slot]).data + (offset.constant + lane * offset.factor_of(axis)) * element_bytes(dtype), dtype));
  return lanes;
}

bool is_library_function(const Instruction& instruction) {
  if (!is_floating(instruction.dtype)) return false;
  if (instruction.opcode == Opcode::Unary) {
    using enum UnaryFn;
    const auto fn = static_cast<UnaryFn>(instruction.function);
    return fn != Neg && fn != Abs && fn != Floor && fn != Ceil && fn != Trunc && fn != Round && fn != Sqrt;
  }
  if (instruction.opcode != Opcode::Binary) return false;
  using enum BinaryFn;
  const auto fn = static_cast<BinaryFn>(instruction.function);
  return fn != Add && fn != Sub && fn != Mul && fn != Div && fn != Max && fn != Min && fn != CopySign;
}

BinaryFn function_of(Combiner combiner, DType dtype) {
  switch (combiner) {
    case Combiner::Prod: return dtype == boolean ? BinaryFn::And : BinaryFn::Mul;
    case Combiner::Max: return dtype == boolean ? BinaryFn::Or : BinaryFn::Max;
    case Combiner::Min: return dtype == boolean ? BinaryFn::And : BinaryFn::Min;
    case Combiner::LogSumExp: return BinaryFn::LogAddExp;
    case Combiner::Sum:
    case Combiner::Norm: break;
  }
  return dtype == boolean ? BinaryFn::Or : BinaryFn::Add;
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

std::uint64_t exact_identity_bits(BinaryFn function, DType dtype) {
  return function == BinaryFn::Add && is_floating(dtype) ? bits_of(-0.0, dtype) : identity_bits(function, dtype);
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

std::vector<PlacedStep> steps_in_order(const Block& block, const Tiles* tiles) {
  std::vector<PlacedStep> steps;
  for (const Step& step : block) {
    steps.push_back({&step, tiles});
    const auto* own = std::get_if<Tiles>(&step.what);
    for (const Block* inner : blocks_of(step))
      std::ranges::copy(steps_in_order(*inner, own != nullptr && inner == &own->body ? own : tiles),
                        std::back_inserter(steps));
  }
  return steps;
}

void for_each_nest(Block& block, FunctionRef<void(Nest&, const Tiles*)> visit) {
  for (Step& step : block) {
    if (auto* nest = std::get_if<Nest>(&step.what)) visit(*nest, nullptr);
    const auto* tiles = std::get_if<Tiles>(&step.what);
    for (Block* inner : blocks_of(step)) {
      const bool is_tiled = tiles != nullptr && inner == &tiles->body;
      for_each_nest(*inner, [&](Nest& nest, const Tiles* own) { visit(nest, is_tiled ? tiles : own); });
    }
  }
}

void for_each_own_access(const Declarations& stage, const Step& step, AccessVisitor visit) {
  if (const auto* nest = std::get_if<Nest>(&step.what)) {
    for (const Instruction& instruction : nest->code) {
      if (instruction.opcode == Opcode::Load) visit(stage.addresses[instruction.payload], Use::Read);
      if (instruction.opcode == Opcode::Store) visit(stage.addresses[instruction.payload], Use::Store);
      if (instruction.opcode == Opcode::Accumulate) visit(stage.addresses[instruction.payload], Use::Accumulate);
    }
    for (const auto& [sum, address] : nest->compensations) visit(address, Use::Accumulate);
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

void for_each_access(const Declarations& stage, const Block& block, AccessVisitor visit) {
  for (const Step& step : block) {
    for_each_own_access(stage, step, visit);
    for (const Block* inner : blocks_of(step)) for_each_access(stage, *inner, visit);
  }
}

}  // namespace lamina::detail::compiler
