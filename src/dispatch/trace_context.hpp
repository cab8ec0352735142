#pragma once

#include "lamina/tensor.hpp"

namespace lamina::detail {

class Anchors;
struct Graph;
class ForwardLayer;
class Layer;
class NanWatch;
struct Numbering;
class Ranks;
class Watch;
class WatchedOp;

// Compiles a graph with no inputs and one output, and runs it.
using FusedRun = Tensor (*)(Graph graph);

// What a recording has depended on, besides the tensors that it read.
struct Dependencies {
  bool on_order = false;       // The number of pending derivatives.
  bool on_rule_error = false;  // It holds what a custom rule threw in place of the rule.
};

// A recording takes so many of a tape's instructions as primitives, for the compiler. LLVM takes about a second over
// their derivative.
inline constexpr std::size_t inlined_for_jit = 12'000;
// A kernel is worth a longer wait, and has that much more of a compile budget.
inline constexpr std::size_t inlined_for_kernel = 16 * inlined_for_jit;

// The state of one thread's transforms. Whatever sets a field restores it when its scope ends.
struct TraceContext {
  Layer* innermost_layer = nullptr;
  // The innermost layer that records a body or a jit. It takes every primitive that has an effect, and every one on the
  // tracers of layers outside it.
  Layer* capturing_layer = nullptr;
  // The innermost vmap that has yet to give a check its examples' numbers. It takes even one that they all share.
  Layer* numbering_layer = nullptr;
  // That of the batch layer which is applying a rule, if its examples have numbers.
  const Numbering* numbering = nullptr;
  // Inside debug_nans. The op takes the primitives that are bound at its own level.
  NanWatch* nan_watch = nullptr;
  WatchedOp* watched_op = nullptr;
  // The layer that is applying the rule of a primitive with bodies.
  const ForwardLayer* layer_in_control_rule = nullptr;
  Watch* innermost_watch = nullptr;
  const Anchors* innermost_anchors = nullptr;
  // Of the last collective that was run or recorded.
  const Ranks* last_ranks = nullptr;
  // Set while each rank works on its own share of some examples, and so cannot join a collective.
  bool is_shared_out = false;
  // Set while what is recorded will be compiled, so that constants may be lazy; see lazy_constants.hpp.
  FusedRun run_fused = nullptr;
  // How many more times what is being computed may yet be differentiated: one for each forward layer.
  int pending_derivatives = 0;
  // The rest of a tape that is longer than this is recorded as a TapeValue.
  std::size_t inlined_instructions = inlined_for_jit;
  // Of the innermost recording so far. When that ends, the one around it inherits them.
  Dependencies dependencies;
};

inline constinit thread_local TraceContext tracing;

// For code that records something else when more derivatives are pending.
inline int ask_pending_derivatives() {
  tracing.dependencies.on_order = true;
  return tracing.pending_derivatives;
}

// What a collective throws while examples are shared out. It is no std::exception, so the user's code lets it pass.
struct NeedsAllRanks {};

// Each collective comes here as it is run or recorded.
inline void note_collective(const Ranks* ranks) {
  if (tracing.is_shared_out) throw NeedsAllRanks();
  tracing.last_ranks = ranks;
}

}  // namespace lamina::detail
