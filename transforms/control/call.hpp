#pragma once

#include <list>

#include "src/core/fork.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/trace_context.hpp"
#include "transforms/control/packing.hpp"
#include "transforms/derivative_rules/hazards.hpp"

namespace lamina::detail {

// Nothing is compiled until the call meets concrete tensors.
ClosedCall compiled_call(const GraphPtr& body);

// All that the outcome of a rule depends on, besides the body.
struct Derivation {
  enum class Rule : std::uint8_t { ExposeParts, Jvp, Mask, Split, Transpose, Batch, NumberedBatch, Chunk };

  Rule rule;
  Flags operands{};  // Which are perturbed, linear or batched.
  std::int64_t examples = 0;
  Packings packings{};
  Hazard beyond = Hazard::None;
  int order = tracing.pending_derivatives;

  bool operator==(const Derivation&) const = default;
};

// What the rules of one compiled call have made of it: the most recently used outcomes, for all threads.
class DerivedCalls {
 public:
  using AnyOutcome = std::shared_ptr<const void>;
  AnyOutcome find_or_make(const Derivation& key, FunctionRef<AnyOutcome()> make);

 private:
  ForkSafeMutex mutex_;
  std::list<std::pair<Derivation, AnyOutcome>> outcomes_;
};

// What `derive` gives, which a compiled call keeps. One rule always derives one type.
template <std::invocable Derive>
auto outcome_of(const ClosedCall& op, const Derivation& key, const Derive& derive) {
  using Outcome = const std::invoke_result_t<Derive>;
  const auto make = [&] { return std::make_shared<Outcome>(derive()); };
  return op.is_checkpoint() ? make() : std::static_pointer_cast<Outcome>(op.derived->find_or_make(key, make));
}

// A graph in which the primitives that make a result a multiple of a root stand outside a compiled call of the rest.
// Null if no result is one, nor the same tensor as an operand or another result.
GraphPtr expose_roots(const Graph& body);

}  // namespace lamina::detail
