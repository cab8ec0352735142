#pragma once

#include <map>
#include <optional>
#include <vector>

#include "src/compiler/ir/flow.hpp"

// Finds the loops of a flow that could run at each position alone, with no memory for their carries.
namespace lamina::detail::compiler {

// Where the items of a flow are, and which buffers they touch.
struct FlowIndex {
  explicit FlowIndex(const Flow& flow);

  std::vector<std::vector<Id>> members;           // By scope.
  std::vector<std::vector<Id>> readers, writers;  // By buffer.
};

// A scalar that each step leaves for the next.
struct CarriedValue {
  Id initial, next;  // Items.
  Id result;         // The buffer that has it after the loop.
  Axes axes;
};

// A Loop in which no position reads from another, as recurrences on scalars.
struct Recurrences {
  Id body;                             // The scope.
  std::map<Id, CarriedValue> carries;  // By the buffer that a step reads, which is what names a carry.
  std::map<Id, Id> loads{};            // The carry that each of these items reads.
  std::vector<Id> effects{};           // The checks, and the stores of what each step gives.
  // The carry that ends the loop, if any. Where the Loop goes on while any position is active, it is that position's
  // own mask, and more steps change nothing once it is false.
  Id condition = no_id;
};

// None if the item is not such a loop.
std::optional<Recurrences> find_recurrences(const Flow& flow, const FlowIndex& index, Id item);

}  // namespace lamina::detail::compiler
