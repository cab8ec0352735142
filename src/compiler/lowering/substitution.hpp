#pragma once

#include <map>
#include <utility>
#include <vector>

#include "src/compiler/forms/form.hpp"
#include "src/compiler/ir/builder.hpp"

namespace lamina::detail::compiler {

// What to put in place of each of some axes. At most one of the positions is dynamic.
using Substitution = std::vector<std::pair<Axis, Position>>;

// Gives an item's value at other positions: by rematerialising it if that is cheap, and otherwise through a buffer.
class Substituter {
 public:
  explicit Substituter(Builder& builder) : b_(builder) {}

  Id substitute(Id item, const Substitution& substitution);
  // Where a load would then read.
  Access substitute_access(const Instruction& load, const Substitution& substitution) const;
  // The item as a load with no dynamic terms.
  Id in_memory(Id item);
  // The same, from a buffer of its own.
  Id stored_copy(Id item);

 private:
  bool is_cheap_to_substitute(Id item, const Axes& changed, int& allowance) const;
  bool has_room_for(Id item, Axis dynamic, const Axes& changed) const;
  Id substitute_within(Id item, const Substitution& substitution, const Axes& changed);

  Builder& b_;
  std::map<std::pair<Id, Id>, Id> stored_;  // By item and scope.
};

}  // namespace lamina::detail::compiler
