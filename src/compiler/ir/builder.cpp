// Items that touch memory, and value numbering. The arithmetic is in algebra.cpp.
#include "src/compiler/ir/builder.hpp"

#include "src/compiler/ir/elements.hpp"
#include "src/core/bits.hpp"
#include "src/graph/identity.hpp"

namespace lamina::detail::compiler {
namespace {

// Constants this small are numbered by their elements, so that the equal masks of a Jacobian's tangents are one value.
constexpr std::int64_t max_compared_elements = 64;

}  // namespace

std::size_t Builder::Hash::operator()(const ValueKey& key) const {
  const auto& [instruction, home] = key;
  std::size_t hash = mix_hash(static_cast<std::size_t>(instruction.opcode) * 256 + instruction.function, home);
  for (const Id operand : instruction.operands) hash = mix_hash(hash, operand);
  return mix_hash(hash, instruction.payload);
}

std::size_t Builder::Hash::operator()(const Address& address) const {
  std::size_t hash = address.buffer;
  for (const Affine& index : address.index) {
    hash = mix_hash(hash, index.constant);
    for (const Term& term : index.terms) hash = mix_hash(mix_hash(hash, term.axis), term.factor);
  }
  return hash;
}

Id Builder::value_number(const Instruction& instruction, Axes axes, Id home, Brackets brackets) {
  const auto [entry, is_new] = values_.try_emplace({instruction, home}, static_cast<Id>(flow.items.size()));
  if (!is_new) {
    Brackets& strictest = flow.items[entry->second].brackets;
    strictest = std::min(strictest, brackets);
    return entry->second;
  }
  for (const Id operand : instruction.operands)
    if (operand != no_id) axes = united(axes, flow.items[operand].axes);
  flow.items.push_back({instruction, std::move(axes), home, no_id, brackets});
  return entry->second;
}

Id Builder::compute(Opcode opcode, DType type, std::uint8_t function, std::array<Id, 4> operands, Brackets brackets) {
  return value_number({opcode, type, function, operands}, {}, scope_for(operands), brackets);
}

Id Builder::intern(Address address) {
  const auto [entry, is_new] = addresses_.try_emplace(address, no_id);
  if (is_new) entry->second = flow.add_address(std::move(address));
  return entry->second;
}

Id Builder::constant(const Scalar& value, DType type) {
  return value_number({.opcode = Opcode::Constant, .dtype = type, .payload = bits_of(value, type)}, {}, 0);
}

Id Builder::structural_zero(DType type) {
  const auto [entry, is_new] = structural_zeros_.try_emplace(type, static_cast<Id>(flow.items.size()));
  if (is_new) flow.items.push_back({{Opcode::Constant, type}, {}, 0});
  return entry->second;
}

bool Builder::is_structural_zero(Id id) const {
  const Instruction& instruction = flow.items[id].instruction;
  if (instruction.opcode != Opcode::Constant || instruction.payload != 0) return false;
  const auto zero = structural_zeros_.find(instruction.dtype);
  return !is_floating(instruction.dtype) || (zero != structural_zeros_.end() && zero->second == id);
}

std::optional<Scalar> Builder::known(Id id) const {
  const Instruction& instruction = flow.items[id].instruction;
  if (instruction.opcode != Opcode::Constant) return none;
  return value_of(instruction.payload, instruction.dtype);
}

bool Builder::is_always(Id id, double value) const {
  const std::optional<Scalar> number = known(id);
  return number && number->to_double() == value;
}

Id Builder::position(const Affine& affine) {
  Id sum = constant(affine.constant, int64);
  for (const auto [axis, factor] : affine.terms) {
    const Id binder = flow.axis_facts[axis].binder;
    const Instruction instruction{.opcode = Opcode::Position, .dtype = int64, .payload = static_cast<Id>(axis)};
    const Id value = binder == no_id ? value_number(instruction, {axis}, 0) : value_number(instruction, {}, binder);
    sum = add(sum, multiply(value, constant(factor, int64)));
  }
  return sum;
}

Id Builder::load_unfolded(Access access) {
  const Id buffer = access.address.buffer;
  Id home = flow.buffer_facts[buffer].scope;
  if (access.operands[0] != no_id) home = std::max(home, scope_for(access.operands));
  Axes axes;
  for (const Axis axis : access.address.axes()) {
    if (const Id binder = flow.axis_facts[axis].binder; binder != no_id) home = std::max(home, binder);
    else axes.push_back(axis);
  }
  return value_number({.opcode = Opcode::Load,
                       .dtype = flow.buffers[buffer].dtype,
                       .operands = {access.operands[0], access.operands[1], no_id, no_id},
                       .payload = intern(std::move(access.address))},
                      std::move(axes), home);
}

Id Builder::load(Access access) {
  const Tensor tensor = flow.buffer_facts[access.address.buffer].constant;
  if (!tensor.defined() || access.operands[0] != no_id) return load_unfolded(std::move(access));
  Affine offset;
  for (std::size_t dim = 0; dim < access.address.index.size(); ++dim)
    offset.add(access.address.index[dim], dense(tensor).strides[dim]);
  return load_view(tensor, offset);
}

// Each distinct view is a buffer of its own, so that it can be laid out for the loops that read it.
Id Builder::load_view(const Tensor& base, const Affine& offset) {
  Shape shape;
  Strides strides;
  for (const auto [axis, factor] : offset.terms) {
    shape.push_back(flow.extent(axis));
    strides.push_back(factor);
  }
  const Tensor view = Dense::view(base, shape, strides, offset.constant);
  const Dense& data = dense(view);
  const std::uint64_t first = bits_at(data.data, base.dtype());
  if (all_elements(data, [&](const std::byte* element) { return bits_at(element, base.dtype()) == first; }))
    return value_number({.opcode = Opcode::Constant, .dtype = base.dtype(), .payload = first}, {}, 0);

  std::vector<std::int64_t> identity{static_cast<int>(base.dtype()), rank_of(shape)};
  identity.insert(identity.end(), shape.begin(), shape.end());
  if (data.numel > max_compared_elements) {
    identity.insert(identity.end(), strides.begin(), strides.end());
    identity.push_back(reinterpret_cast<std::intptr_t>(data.data));
  } else {
    all_elements(data, [&](const std::byte* element) {
      identity.push_back(static_cast<std::int64_t>(bits_at(element, base.dtype())));
      return true;
    });
  }
  const auto [entry, is_new] = constant_buffers_.try_emplace(std::move(identity), no_id);
  if (is_new) entry->second = flow.add_buffer({base.dtype(), offset.axes(), Storage::Constant}, {.constant = view});
  return load_unfolded({address_at(entry->second, offset.axes())});
}

// A number under a constant mask is a constant too, as a Jacobian's basis is.
std::optional<Id> Builder::masked_constant(Id mask, Id number) {
  const Instruction load = flow.items[mask].instruction;
  if (load.opcode != Opcode::Load || load.operands[0] != no_id) return none;
  const Address address = flow.address_of(load);
  const Tensor flags = flow.buffer_facts[address.buffer].constant;
  if (!flags.defined()) return none;
  const Tensor table = Dense::empty(flags.shape(), dtype(number));
  with_floating_type(table.dtype(), [&]<class T>() {
    T* next = dense(table).elements<T>();
    const T value = scalar_as<T>(*known(number));
    all_elements(dense(flags), [&](const std::byte* flag) {
      *next++ = *flag != std::byte{0} ? value : 0;
      return true;
    });
  });
  Affine offset;
  for (std::size_t dim = 0; dim < address.index.size(); ++dim)
    offset.add(address.index[dim], dense(table).strides[dim]);
  return load_view(table, offset);
}

Id Builder::write(const Access& access, Id value, const Axes& axes, Id in_scope, std::optional<BinaryFn> function) {
  const Instruction instruction{function ? Opcode::Accumulate : Opcode::Store,
                                dtype(value),
                                code_of(function.value_or(BinaryFn::Add)),
                                {access.operands[0], access.operands[1], value, no_id},
                                intern(access.address)};
  flow.items.push_back({instruction, axes, in_scope});
  return static_cast<Id>(flow.items.size() - 1);
}

Id Builder::add_compound(Compound compound, const Axes& axes, Id in_scope) {
  const auto id = static_cast<Id>(flow.items.size());
  for (const Id inner : compound.scopes) flow.scopes[inner].owner = id;
  flow.items.push_back({{}, axes, in_scope, static_cast<Id>(flow.compounds.size())});
  flow.compounds.push_back(std::move(compound));
  return id;
}

}  // namespace lamina::detail::compiler
