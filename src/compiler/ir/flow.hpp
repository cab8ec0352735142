#pragma once

#include <utility>
#include <vector>

#include "src/compiler/ir/facts.hpp"

// The first stage: a dataflow graph in SSA form, with no loops over elements yet. Each item is one scalar instruction,
// taken at every position of the axes that it depends on, so broadcasts and transposes cost nothing. All the writes to
// a buffer happen before all the reads.
namespace lamina::detail::compiler {

struct Item {
  Instruction instruction;  // Its operands are earlier items.
  Axes axes;                // A set, without those that an enclosing Loop binds.
  Id scope;
  Id compound = no_id;                 // If it is this compound step, and not an instruction.
  Brackets brackets = Brackets::User;  // Of an Add or a Sub: whether it may be reassociated.
  bool is_rematerialised = false;      // It is also computed at other positions, and must round the same way there.

  // Costs nothing to repeat wherever it is used.
  bool is_leaf() const { return compound == no_id && instruction.operands == Instruction{}.operands; }
  bool is_value() const { return compound == no_id && !instruction.has_effect(); }
};

// A step that is not a nest. Its blocks are empty, and their items are in its scopes.
struct Compound {
  Step step;
  std::vector<Id> reads{}, writes{};  // Addresses, besides those in its scopes.
  std::vector<Id> scopes{};           // One for each of its blocks.
};

// A region: the top level, a branch or the body of a loop. Loop-invariant code motion puts an item in the outermost
// scope that has its operands, but never takes it out of a branch.
struct Scope {
  Id hoist_limit = 0;  // The innermost branch, or else the top level.
  Id owner = no_id;    // The item that holds it.
};

struct Flow : AnnotatedDeclarations {
  std::vector<Item> items;
  std::vector<Compound> compounds;
  std::vector<Scope> scopes{Scope{}};
  std::vector<Id> effects;                // Items that run even if nothing reads what they write.
  std::vector<std::pair<Id, Id>> orders;  // The first item runs before the second.
};

}  // namespace lamina::detail::compiler
