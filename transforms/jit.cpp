#include "lamina/transforms/jit.hpp"

#include <atomic>
#include <list>
#include <mutex>
#include <ostream>

#include "src/core/dense.hpp"
#include "src/core/fork.hpp"
#include "src/cuda/checks.hpp"
#include "src/dispatch/executable.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/frozen_rule.hpp"
#include "src/dispatch/gpu_program.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/text.hpp"
#include "transforms/arguments.hpp"

namespace lamina {
namespace detail {
namespace {

// Compiles a graph when it first meets concrete tensors. Under a transform it binds its primitives instead.
class Runner {
 public:
  explicit Runner(GraphPtr graph) : graph_(std::move(graph)), executor_(*graph_), device_(device_of(*graph_)) {}

  TensorList operator()(const TensorList& leaves) const {
    const bool is_recorded = capturing_layer != nullptr && graph_->effects.any();
    if (is_recorded || !device_ || !std::ranges::all_of(leaves, is_concrete)) return executor_(leaves);
    if (device_ != cpu) return run_fused_on_gpu(leaves);
    std::unique_lock lock(mutex_);
    if (!executable_) executable_.emplace(graph_, Executable::Purpose::Tensors);
    lock.unlock();
    return executable_->is_native() ? (*executable_)(leaves) : executor_(leaves);
  }

 private:
  TensorList run_fused_on_gpu(const TensorList& leaves) const {
    std::unique_lock lock(mutex_);
    if (!gpu_program_) gpu_program_ = std::make_unique<const GpuProgram>(*graph_, *device_);
    lock.unlock();
    std::optional<TensorList> results = (*gpu_program_)(leaves);
    return results ? std::move(*results) : executor_(leaves);
  }

  GraphPtr graph_;
  Executor executor_;
  std::optional<Device> device_;  // A graph that spans devices is not fused.
  mutable ForkSafeMutex mutex_;
  mutable std::optional<Executable> executable_;
  mutable std::unique_ptr<const GpuProgram> gpu_program_;
};

// One recording, and all that it saw.
struct Entry {
  bool fits(const JitCall& call, const TensorList& leaves) const {
    if (signature != call.signature || leaves.size() != graph->inputs.size()) return false;
    for (std::size_t i = 0; i < leaves.size(); ++i)
      if (type_of(leaves[i]) != graph->type(graph->inputs[i])) return false;
    return call.matches(arguments.get());
  }

  const void* signature;
  std::shared_ptr<const void> arguments, result;
  GraphPtr graph;
  std::unique_ptr<const Runner> runner;
  // Custom rules and checkpoints are recorded for this many derivatives. Without any, there is no limit.
  std::optional<int> derivatives;
  // If it holds a rule that threw, rule_errors_thrown at that time. The rule may do better when it is recorded again.
  std::optional<std::uint64_t> errors_thrown;
};

using EntryPtr = std::shared_ptr<const Entry>;

}  // namespace

class JitCache {
 public:
  explicit JitCache(std::size_t capacity) : capacity_(capacity) {}

  EntryPtr find(const JitCall& call, const TensorList& leaves) {
    const std::scoped_lock lock(mutex_);
    const auto found = position_of(call, leaves);
    if (found == entries_.end() || !serves(**found)) return nullptr;
    if ((*found)->errors_thrown) ++rule_errors_kept;  // A recording around this call takes the rule over.
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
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
    return !entry.derivatives || *entry.derivatives >= ask_pending_derivatives();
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
  EntryPtr entry = cache.find(call, leaves);
  if (!entry) {
    gpu::raise_own_failure();  // Or it would spoil the constants of the recording for good.
    std::shared_ptr<const void> result;
    const auto trace = [&](const TensorList& x) {
      JitResult traced = call.trace(x);
      result = std::move(traced.structure);
      return std::move(traced.leaves);
    };
    const std::uint64_t times_asked = pending_derivatives.times_asked;
    const std::uint64_t errors_kept = rule_errors_kept;
    const Closure closure =
        record("jit", types_of(leaves), [&](const TensorList& x) { return call_user("jit", trace, x); });
    // A captured tracer dies with its transform, so such a recording serves one call.
    if (!closure.captures.empty()) {
      ++cache.compilations;
      return {result, run(*closure.graph, chain(leaves, closure.captures))};
    }
    Entry made{call.signature,
               call.keep_arguments(),
               result,
               closure.graph,
               std::make_unique<Runner>(closure.graph),
               none,
               none};
    if (pending_derivatives.times_asked != times_asked) made.derivatives = pending_derivatives.count;
    if (rule_errors_kept != errors_kept) made.errors_thrown = rule_errors_thrown;
    entry = cache.insert(std::make_shared<const Entry>(std::move(made)), call, leaves);
  }
  return {entry->result, (*entry->runner)(leaves)};
}

std::shared_ptr<const Graph> record_function(const char* transform, ListFunctionRef f, const TensorList& leaves) {
  require_usable(transform, leaves);
  const ErrorContext context(transform);
  return record(transform, types_of(leaves), [&](const TensorList& x) { return call_user(transform, f, x); }).graph;
}

}  // namespace detail

std::string RecordedProgram::text() const { return detail::to_text(*graph_); }
std::string RecordedProgram::graphviz() const { return detail::to_graphviz(*graph_); }
std::size_t RecordedProgram::size() const { return detail::count_nodes(*graph_); }

std::ostream& operator<<(std::ostream& out, const RecordedProgram& program) { return out << program.text(); }

}  // namespace lamina
