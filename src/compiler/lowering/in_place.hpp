#pragma once

#include <map>

#include "src/compiler/lowering/arrays.hpp"
#include "src/graph/graph.hpp"

// In-place updates. A table lies in one row-major buffer, which gets a new name, a version, for each write. So every
// name stays in single assignment form, and Flow::orders holds the anti-dependences between them.
namespace lamina::detail::compiler {

class Versions {
 public:
  // A graph that is being lowered.
  struct Frame {
    const Graph& graph;
    ArrayList& values;
    Id scope;
    Frame* outer;
    const Node* node = nullptr;
    std::vector<const Node*> last_uses{};  // By variable, once they are needed. That of an output is past the end.
  };

  Versions(Builder& builder, Arrays& arrays) : b_(builder), arrays_(arrays) {}

  // The version that the array is the whole of, if the present scope may overwrite it.
  std::optional<Id> held_in(const Array& array) const;
  // A version with the contents of one of the operands, a copy if need be, which the caller may overwrite.
  Id claim(ArrayList& operands, std::size_t table);
  // Items are evaluated where they are used. So whatever the operands and later nodes need of a version is stored
  // first.
  void release(Id version, ArrayList& operands);

  // The next name of a version's memory, in the present scope. Its writer may be an item that is there already.
  Id add(Id version, std::optional<Id> writer = none);
  Id latest(Id version) const { return latest_.at(b_.flow.buffers[version].allocation); }
  // Once the writes to `next` are there: orders them after all that uses the version that they overwrite.
  void order(Id version, Id next);

  Frame* frame = nullptr;

 private:
  class Readers;

  Id noted(Id version, std::optional<Id> writer = none);

  Builder& b_;
  Arrays& arrays_;
  std::map<Id, Id> first_items_;  // By version: no earlier item uses it.
  std::map<Id, Id> latest_;       // By allocation.
};

// The results of a loop or a branch that are its operands, updated in place.
class UpdatedTables {
 public:
  UpdatedTables(Versions& versions, Builder& builder, Arrays& arrays, const Node& node, ArrayList operands);

  bool has(std::size_t result) const;
  // The node's operands. The tables among them are null.
  const ArrayList& operands() const { return operands_; }

  // In the scope of a body: its inputs, with the tables filled in.
  ArrayList enter(ArrayList inputs);
  // In that scope, after its other outputs are stored: copies into the tables any outputs that are not there already.
  void leave(const ArrayList& outputs);
  // Given the item of the loop or the branch: the node's results, with the tables filled in.
  ArrayList finish(Id compound, ArrayList results, const Graph& body);

 private:
  struct Table {
    std::size_t operand, result;
    Shape shape;
    Id before;  // The version.
  };

  Versions& versions_;
  Builder& b_;
  Arrays& arrays_;
  ArrayList operands_;
  std::vector<Table> tables_;
};

}  // namespace lamina::detail::compiler
