#include "lamina/transforms/jit.hpp"

#include <atomic>
#include <list>
#include <mutex>
#include <ostream>

#include "src/core/dense.hpp"
#include "src/core/fork.hpp"
#include "src/cuda/checks.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/frozen_rule.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/text.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/call.hpp"
#include "transforms/jit_captures.hpp"

namespace lamina {
namespace detail {
namespace {

// A recording that goes stale before this many calls has hardly paid for itself. After so many of those in a row,
// jit gives up.
constexpr std::int64_t calls_of_a_useful_recording = 32;
constexpr int max_wasted_recordings = 8;

// One recording, and all that it saw.
struct Entry {
  bool fits(const JitCall& call, const TensorList& leaves) const {
    if (signature != call.signature || leaves.size() != types.size()) return false;
    for (std::size_t i = 0; i < leaves.size(); ++i)
      if (type_of(leaves[i]) != types[i]) return false;
    return call.matches(arguments.get());
  }

  const Graph& body() const { return *std::get<ClosedCall>(compiled).body; }

  const void* signature = nullptr;
  TypeList types;
  std::shared_ptr<const void> arguments, result;
  Captures captures;
  Primitive compiled;
  // If it holds a rule that threw, rule_errors_thrown at that time. The rule may do better when it is recorded again.
  std::optional<std::uint64_t> errors_thrown;
  int wasted_before = 0;  // How many recordings in a row before this one were wasted.
  mutable std::int64_t calls = 1;
};

using EntryPtr = std::shared_ptr<const Entry>;

// A recording that serves a call, or else one for the same arguments that no longer does, if there is any.
struct Found {
  EntryPtr entry;
  bool serves = false;
  bool is_wasted = false;
};

// Fills in what the trace saw and gave.
Closure record_call(Entry& entry, const JitCall& call, const std::vector<VariablePtr>& to_hide) {
  const auto trace = [&](const TensorList& x) {
    JitResult traced = call.trace(entry.arguments.get(), x);
    entry.result = std::move(traced.structure);
    return std::move(traced.leaves);
  };
  const auto lazily = allow_lazy_constants();
  Closure closure = entry.captures.record(entry.types, trace, to_hide);
  entry.errors_thrown = closure.dependencies.on_rule_error ? std::optional(rule_errors_thrown.load()) : none;
  return closure;
}

// The function may need the value of a tensor that has changed, as item() does. Then that cannot be an argument.
Closure record_hiding_changes(Entry& entry, const JitCall& call, const Entry* stale) {
  if (const auto to_hide = stale != nullptr ? stale->captures.worth_hiding() : std::vector<VariablePtr>();
      !to_hide.empty()) {
    try {
      const ScopedValue holding(errors_are_held, true);
      Closure closure = record_call(entry, call, to_hide);
      if (!entry.errors_thrown) return closure;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an error with another cause comes again below.
    }
  }
  return record_call(entry, call, {});
}

// Inside debug_nans the function must run, for its ops to be seen.
JitResult call_watched(const JitCall& call, const TensorList& leaves) {
  JitResult result;
  const auto arguments = call.keep_arguments();
  call_user("jit", [&](const TensorList& x) { return (result = call.trace(arguments.get(), x)).leaves; }, leaves);
  return result;
}

}  // namespace

class JitCache {
 public:
  explicit JitCache(std::size_t capacity) : capacity_(capacity) {}

  Found find(const JitCall& call, const TensorList& leaves) {
    const std::scoped_lock lock(mutex_);
    const auto position = position_of(call, leaves);
    if (position == entries_.end()) return {};
    const Entry& entry = **position;
    if (!serves(entry)) {
      const bool is_wasted = entry.calls < calls_of_a_useful_recording && entry.captures.have_changed();
      if (!is_wasted || entry.wasted_before < max_wasted_recordings) return {*position, false, is_wasted};
      entries_.erase(position);
      fail<TransformError>(
          "a tensor that the function captures keeps changing, and each change takes a new recording, since the tensor "
          "is read into C++, changes its shape or is replaced by another object; pass it as an argument instead");
    }
    ++entry.calls;
    if (entry.errors_thrown)
      tracing.dependencies.on_rule_error = true;  // A recording around this call takes the rule over.
    entries_.splice(entries_.begin(), entries_, position);
    return {entries_.front(), true};
  }

  // Recording happens outside the lock, so another thread may have got there first.
  EntryPtr insert(EntryPtr entry, const JitCall& call, const TensorList& leaves) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = position_of(call, leaves); found != entries_.end()) {
      if (serves(**found)) return *found;
      entries_.erase(found);
    }
    ++compilations;
    entries_.push_front(std::move(entry));
    if (entries_.size() > capacity_) entries_.pop_back();
    return entries_.front();
  }

  std::atomic<std::int64_t> compilations = 0;

 private:
  static bool serves(const Entry& entry) {
    if (entry.errors_thrown && *entry.errors_thrown != rule_errors_thrown) return false;
    if (const Graph& graph = entry.body(); graph.order && !graph.is_right_to_order(ask_pending_derivatives()))
      return false;
    return !entry.captures.have_changed() && !entry.captures.are_hidden_further_out();
  }

  std::list<EntryPtr>::iterator position_of(const JitCall& call, const TensorList& leaves) {
    return std::ranges::find_if(entries_, [&](const EntryPtr& entry) { return entry->fits(call, leaves); });
  }

  std::size_t capacity_;
  ForkSafeMutex mutex_;
  std::list<EntryPtr> entries_;  // The most recently used first.
};

std::shared_ptr<JitCache> make_jit_cache(const JitOptions& options) {
  const ErrorContext context("jit");
  if (options.max_entries < 1) fail<ValueError>("max_entries must be at least 1, got {}", options.max_entries);
  return std::make_shared<JitCache>(options.max_entries);
}

std::int64_t compilations_of(const JitCache& cache) { return cache.compilations; }

JitResult call_jitted(JitCache& cache, const JitCall& call, const TensorList& leaves) {
  require_usable("jit", leaves);
  const ErrorContext context("jit");
  if (tracing.nan_watch != nullptr) return call_watched(call, leaves);
  auto [entry, serves, is_wasted] = cache.find(call, leaves);
  // A kernel or exported C takes more of a tape as primitives, in a recording that is for it alone.
  const bool inlines_more = tracing.inlined_instructions > inlined_for_jit;
  const bool holds_tape = serves && inlines_more && any_primitive(entry->body(), &is_one_of<TapeValue, TapeSlope>);
  if (!serves || holds_tape) {
    gpu::raise_own_failure();  // Or it would spoil the constants of the recording for good.
    const auto made = std::make_shared<Entry>();
    made->signature = call.signature;
    made->types = types_of(leaves);
    made->arguments = call.keep_arguments();
    const Closure closure = record_hiding_changes(*made, call, entry.get());
    // A captured tracer dies with its transform, so such a recording serves one call.
    if (!closure.captures.empty() || holds_tape || (inlines_more && count_nodes(*closure.graph) > inlined_for_jit)) {
      ++cache.compilations;
      made->captures.pass_on(made);
      return {made->result, run(*closure.graph, chain(leaves, made->captures.hidden_values(), closure.captures))};
    }
    made->compiled = compiled_call(closure.graph);
    // Each variable that becomes an argument is progress.
    if (is_wasted)
      made->wasted_before =
          entry->wasted_before + (made->captures.hidden_count() > entry->captures.hidden_count() ? 0 : 1);
    entry = cache.insert(made, call, leaves);
  }
  if (tracing.innermost_watch != nullptr) entry->captures.pass_on(entry);
  if (entry->captures.hidden_count() == 0) return {entry->result, bind_all(entry->compiled, leaves)};
  return {entry->result, bind_all(entry->compiled, chain(leaves, entry->captures.hidden_values()))};
}

bool are_same_number(const Tensor& a, const Tensor& b) {
  return is_concrete(a) && is_concrete(b) && type_of(a) == type_of(b) &&
         SameValue()(a.item<double>(), b.item<double>());
}

std::shared_ptr<const Graph> record_function(const char* transform, ListFunctionRef f, const TensorList& leaves) {
  require_usable(transform, leaves);
  const ErrorContext context(transform);
  const auto lazily = allow_lazy_constants();
  return record(transform, types_of(leaves), [&](const TensorList& x) { return leaves_of(call_user(transform, f, x)); })
      .graph;
}

}  // namespace detail

std::string RecordedProgram::text() const { return detail::to_text(*graph_); }
std::string RecordedProgram::graphviz() const { return detail::to_graphviz(*graph_); }
std::size_t RecordedProgram::size() const { return detail::count_nodes(*graph_); }

std::ostream& operator<<(std::ostream& out, const RecordedProgram& program) { return out << program.text(); }

}  // namespace lamina
