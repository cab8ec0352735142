#pragma once

#include <list>

#include "src/core/fork.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/trace_context.hpp"
#include "transforms/control/packing.hpp"
#include "transforms/derivative_rules/hazards.hpp"

namespace lamina::detail {

// Nothing is compiled until the call meets concrete tensors.
CompiledCall compiled_call(const GraphPtr& body);

// All that the outcome of a rule depends on, besides the body.
struct Derivation {
  enum class Rule : std::uint8_t { ExposeParts, Jvp, Mask, Split, Transpose, Batch };

  Rule rule;
  Flags operands{};  // Which are perturbed, masked, linear or batched.
  std::int64_t examples = 0;
  Packings cotangents{};
  Hazard beyond = Hazard::None;
  int order = tracing.pending_derivatives;

  bool operator==(const Derivation&) const = default;
};

// What the rules of one CompiledCall have made of it: the most recently used outcomes, for all threads.
class DerivedCalls {
 public:
  // One rule always derives one type.
  template <std::invocable Derive>
  auto find_or_derive(const Derivation& key, const Derive& derive) {
    using Outcome = const std::invoke_result_t<Derive>;
    const auto make = [&] { return std::make_shared<Outcome>(derive()); };
    return std::static_pointer_cast<Outcome>(find_or_make(key, make));
  }

 private:
  using AnyOutcome = std::shared_ptr<const void>;
  AnyOutcome find_or_make(const Derivation& key, FunctionRef<AnyOutcome()> make);

  ForkSafeMutex mutex_;
  std::list<std::pair<Derivation, AnyOutcome>> outcomes_;
};

// The call as a graph for the forward layer to run, in which the primitives that make a result a part of a smooth whole
// stand outside a call of the rest. Null if no result is a part, nor the same tensor as an operand or another result.
GraphPtr with_parts_exposed(const CompiledCall& op);

}  // namespace lamina::detail
