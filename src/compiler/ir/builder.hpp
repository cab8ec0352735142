#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "src/compiler/ir/flow.hpp"

namespace lamina::detail::compiler {

// An address with the items that are its dynamic terms.
struct Access {
  Address address;
  std::array<Id, 2> operands{no_id, no_id};
};

// Adds items to a flow, with common subexpression elimination (CSE) by value numbering, constant folding, algebraic
// simplification and loop-invariant code motion.
class Builder {
 public:
  explicit Builder(Flow& its_flow) : flow(its_flow) {}

  const Item& operator[](Id id) const { return flow.items[id]; }
  DType dtype(Id id) const { return flow.items[id].instruction.dtype; }
  std::optional<Scalar> known(Id id) const;
  bool is_always(Id id, double value) const;

  Id constant(const Scalar& value, DType type);
  Id constant_like(const Scalar& value, Id like) { return constant(value, dtype(like)); }
  // A product with a constant 0. Its sign means nothing, so it drops out of any sum or quotient.
  Id structural_zero(DType type);
  Id position(const Affine& affine);
  Id load(Access access);
  // The elements of a concrete tensor that are `offset` from its first in memory.
  Id load_view(const Tensor& base, const Affine& offset);

  Id unary(UnaryFn fn, Id x);
  Id binary(BinaryFn fn, Id a, Id b, Brackets brackets = Brackets::User);
  Id compare(Comparison fn, Id a, Id b, Brackets brackets = Brackets::User);
  Id select(Id condition, Id if_true, Id if_false);
  Id fma(Id a, Id b, Id c);
  Id convert(Id x, DType type);
  Id reinterpret(Id x, DType type) { return compute(Opcode::Reinterpret, type, 0, {x, no_id, no_id, no_id}); }
  // An item that one of the above made, with other operands.
  Id rebuild(Id item, const std::array<Id, 4>& operands);

  Id add(Id a, Id b) { return binary(BinaryFn::Add, a, b); }
  Id subtract(Id a, Id b) { return binary(BinaryFn::Sub, a, b); }
  Id multiply(Id a, Id b) { return binary(BinaryFn::Mul, a, b); }
  Id divide(Id a, Id b) { return binary(BinaryFn::Div, a, b); }
  Id both(Id a, Id b) { return binary(BinaryFn::And, a, b); }
  Id either(Id a, Id b) { return binary(BinaryFn::Or, a, b); }
  Id equal(Id a, Id b) { return compare(Comparison::Eq, a, b); }
  Id less(Id a, Id b) { return compare(Comparison::Lt, a, b); }
  Id is_nan(Id x) { return compare(Comparison::Ne, x, x); }

  // Stores, or accumulates with a function, at every position of the axes.
  Id write(const Access& access, Id value, const Axes& axes, Id in_scope, std::optional<BinaryFn> function = none);
  Id add_compound(Compound compound, const Axes& axes, Id in_scope);
  Id intern(Address address);

  // The scope for something computed from these items. Of two nested scopes the inner one has the higher number.
  template <class Ids>
  Id scope_for(const Ids& ids) const {
    Id home = flow.scopes[scope].hoist_limit;
    for (const Id id : ids)
      if (id != no_id) home = std::max(home, flow.items[id].scope);
    return home;
  }

  Flow& flow;
  Id scope = 0;

 private:
  using ValueKey = std::pair<Instruction, Id>;  // The second is the scope.
  struct Hash {
    std::size_t operator()(const ValueKey& key) const;
    std::size_t operator()(const Address& address) const;
  };

  Id compute(Opcode opcode, DType type, std::uint8_t function, std::array<Id, 4> operands,
             Brackets brackets = Brackets::User);
  Id value_number(const Instruction& instruction, Axes axes, Id home, Brackets brackets = Brackets::User);
  Id load_unfolded(Access access);
  std::optional<Id> fold(BinaryFn fn, Id a, Id b);
  std::optional<Id> simplify(BinaryFn fn, Id a, Id b, Brackets brackets);
  std::optional<Id> expand(BinaryFn fn, Id a, Id b);
  bool is_mask(Id id) const;
  std::optional<Id> add_under_mask(BinaryFn fn, Id a, Id masked, Brackets brackets);
  std::optional<Id> masked_constant(Id mask, Id number);
  bool is_structural_zero(Id id) const;
  std::optional<Id> argument_of(UnaryFn fn, Id id) const;

  std::unordered_map<ValueKey, Id, Hash> values_;
  std::unordered_map<Address, Id, Hash> addresses_;
  std::map<DType, Id> structural_zeros_;  // They have no value number, which keeps them apart from a plain 0.
  std::map<std::vector<std::int64_t>, Id> constant_buffers_;
};

}  // namespace lamina::detail::compiler
