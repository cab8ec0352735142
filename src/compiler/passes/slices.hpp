#pragma once

#include <vector>

#include "src/compiler/ir/flow.hpp"

// Sets of a flow's items, as a flag for each.
namespace lamina::detail::compiler {

// The backward slice: these items, the writers of these buffers, and all that they need.
std::vector<bool> backward_slice(const Flow& flow, std::vector<Id> items, const std::vector<Id>& buffers);

// Those that reach something that could magnify their last bit: a divisor, a root, a logarithm, a comparison, a call.
std::vector<bool> find_sensitive_items(const Flow& flow);

// Drops the others. A live item that comes before one of its operands moves to just after it.
Flow keep_items(Flow flow, const std::vector<bool>& live);
// Gives each item its new number, or drops it for no_id.
Flow renumber_items(Flow flow, const std::vector<Id>& ids);

}  // namespace lamina::detail::compiler
