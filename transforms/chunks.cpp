#include "transforms/chunks.hpp"

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "lamina/ops/elementwise.hpp"
#include "src/core/fail.hpp"
#include "src/core/memory.hpp"
#include "src/graph/loops.hpp"
#include "transforms/control/record_body.hpp"
#include "transforms/tangent_recorder.hpp"

namespace lamina::detail {
namespace {

// A chunk whose tensors have fewer elements takes less room on a tape than its checkpoint does.
constexpr std::int64_t min_recomputed_elements = 16384;

bool is_on_a_tape() {
  for (const Layer* layer = tracing.innermost_layer; layer != nullptr; layer = layer->outer())
    if (dynamic_cast<const TangentRecorder*>(layer) != nullptr) return true;
  return false;
}

// Eager code may do what no recording can, such as read a value into C++. Then there is no closure.
std::optional<Closure> try_record(const char* transform, const TensorList& arguments, ListFunctionRef f) {
  try {
    const ScopedValue holding(errors_are_held, true);
    Closure closure = record_body(transform, types_of(arguments), f);
    if (closure.dependencies.on_rule_error || closure.graph->effects.calls_user) return none;
    return closure;
  } catch (const Error&) {
    return none;  // An error with another cause comes again when f is run.
  }
}

bool is_worth_recomputing(const Graph& graph) {
  double elements = 0;
  for (const Variable& variable : graph.variables) elements += static_cast<double>(numel_of(variable.type.shape));
  return graph.depth > 0 || elements >= min_recomputed_elements;
}

// Runs chunks in order, and collects their results.
class ChunkRunner {
 public:
  ChunkRunner(const char* transform, const Chunk& all, FunctionRef<BatchedList(const Chunk&)> run_chunk,
              FunctionRef<bool(std::size_t)> stays_shared)
      : transform_(transform), all_(all), run_chunk_(run_chunk), stays_shared_(stays_shared) {
    for (const Batched& argument : all.arguments)
      if (argument.axis) mapped_.push_back(batch_first(argument, all.count));
  }

  void add_chunk(std::int64_t first, std::int64_t count) {
    const TensorList rows = mapped_rows(first, count);
    collect(with_checkpoint(rows, [&](const TensorList& x) { return results_of({first, count, {}}, x); }));
    if (first > 0) return;
    for (const auto& [own, is_shared] : ranges::views::zip(pieces_, is_shared_))
      if (!is_shared) require_tensors_within_machine(all_.count / count, type_of(own[0]));
  }

  // The first `chunks` chunks, as a scan.
  void add_loop(std::int64_t chunks, std::int64_t count, Device device) {
    TensorList sequences{filled({{chunks}, int64, device}, 0)};
    for (const Tensor& rows : mapped_rows(0, chunks * count))
      sequences.push_back(reshape_to(rows, joined(Shape{chunks, count}, erased(rows.shape(), 0))));
    const auto step = [&](const TensorList& x) { return results_of({0, count, {}, x[0]}, part_of(x, 1)); };
    const Closure body = record_body(transform_, step_types({{}, sequences, {}}),
                                     [&](const TensorList& x) { return with_checkpoint(x, step); });
    sequences[0] = iota({chunks}, 0, device) * count;  // Only now that the shapes of the results have been checked.
    TensorList results =
        bind_all(Scan{body.graph, chunks, 0, sequences.size(), false}, chain(sequences, body.captures));
    for (auto&& [result, is_shared] : ranges::views::zip(results, is_shared_))
      result = is_shared ? take_at(result, 0, 0) : merge_axes(result, 0, 1);
    collect(results);
  }

  BatchedList finish() {
    BatchedList results;
    for (auto&& [own, is_shared] : ranges::views::zip(pieces_, is_shared_))
      results.push_back(is_shared ? Batched{own[0]} : Batched{concat(std::exchange(own, {}), 0), 0});
    return results;
  }

 private:
  TensorList mapped_rows(std::int64_t first, std::int64_t count) const {
    return list_of<TensorList>(mapped_,
                               [&](const Tensor& x) { return slice_axis(x, 0, {.start = first, .size = count}); });
  }

  // Each result that does not stay shared has the examples in front, as the rows have.
  TensorList results_of(Chunk chunk, const TensorList& rows) {
    const Tensor* next = rows.begin();
    for (const Batched& argument : all_.arguments)
      chunk.arguments.push_back(argument.axis ? Batched{*next++, 0} : argument);
    const BatchedList results = run_chunk_(chunk);
    const auto types =
        list_of<TypeList>(results, [](const Batched& x) { return with_shape(type_of(x.value), x.example_shape()); });
    if (!types_) {
      types_ = types;
      for (const auto& [i, result] : ranges::views::enumerate(results))
        is_shared_.push_back(!result.axis && stays_shared_(i));
    }
    if (types != *types_) fail<ValueError>("the function gave results of different types for different chunks");

    TensorList values;
    for (const auto& [result, is_shared] : ranges::views::zip(results, is_shared_)) {
      if (!is_shared) require_valid_shape(inserted(result.example_shape(), 0, all_.count));
      values.push_back(is_shared ? result.value : batch_first(result, chunk.count));
    }
    return values;
  }

  TensorList with_checkpoint(const TensorList& arguments, ListFunctionRef f) {
    std::optional<Closure> closure;
    if (tracing.capturing_layer != nullptr) {
      if (ask_pending_derivatives() > 0) closure = record_body(transform_, types_of(arguments), f);
    } else if (recomputes_eagerly_) {
      closure = try_record(transform_, arguments, f);
      recomputes_eagerly_ = closure && is_worth_recomputing(*closure->graph);
    }
    return closure ? bind_all(ClosedCall{closure->graph}, chain(arguments, closure->captures)) : f(arguments);
  }

  void collect(const TensorList& results) {
    pieces_.resize(results.size());
    for (auto&& [own, result, is_shared] : ranges::views::zip(pieces_, results, is_shared_))
      if (own.empty() || !is_shared) own.push_back(result);
  }

  const char* transform_;
  const Chunk& all_;
  FunctionRef<BatchedList(const Chunk&)> run_chunk_;
  FunctionRef<bool(std::size_t)> stays_shared_;
  TensorList mapped_;  // The arguments that have examples, with those in front.
  bool recomputes_eagerly_ = is_on_a_tape();
  // These are for each result. The types are those of one example.
  std::optional<TypeList> types_;
  Flags is_shared_;
  std::vector<TensorList> pieces_;
};

}  // namespace

BatchedList run_in_chunks(const char* transform, const Chunk& all, std::optional<std::int64_t> chunk_size,
                          Device device, FunctionRef<BatchedList(const Chunk&)> run_chunk,
                          FunctionRef<bool(std::size_t result)> stays_shared) {
  if (!chunk_size || *chunk_size >= all.count) return run_chunk(all);
  ChunkRunner runner(transform, all, run_chunk, stays_shared);
  const std::int64_t full = all.count / *chunk_size;
  const std::int64_t looped = tracing.capturing_layer != nullptr && full > 1 ? full : 0;
  if (looped > 0) runner.add_loop(looped, *chunk_size, device);
  for (std::int64_t first = looped * *chunk_size; first < all.count; first += *chunk_size)
    runner.add_chunk(first, std::min(*chunk_size, all.count - first));
  return runner.finish();
}

}  // namespace lamina::detail
