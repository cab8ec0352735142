// jacobian: the choice between forward mode, reverse mode, and a colouring that may use both.
#include "lamina/tree.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/work.hpp"
#include "src/ops/building_blocks.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/linearity.hpp"
#include "transforms/jacobian.hpp"
#include "transforms/sparse/jacobian.hpp"

namespace lamina::detail {
namespace {

// Reverse mode through a compiled loop stores what each step saved and reads it back, where forward mode stays in
// registers. That makes a row this many times as dear as a column.
constexpr double cost_of_stored_steps = 2.5;
// A colouring has to fill and scatter into the matrix, so it must have this many times fewer directions.
constexpr std::int64_t min_gain_of_colouring = 4;
constexpr std::int64_t min_coloured_directions = 32;
// Following each element through a longer function would hold up the first call.
constexpr double max_followed_work = 1e7;

bool has_forward_mode(const Graph& tape) { return !any_primitive(tape, &is_reverse_only); }

// A Kernel has no room for any number of steps, and no mode can go back over the user's code without a bound.
bool refuses_reverse_mode(const Primitive& primitive) {
  const auto* loop = std::get_if<While>(&primitive);
  return loop != nullptr && !loop->max_steps &&
         (loop->body->effects.calls_user || tracing.inlined_instructions > inlined_for_jit);
}

bool is_loop(const Primitive& primitive) {
  const auto* scan = std::get_if<Scan>(&primitive);
  return scan != nullptr ? scan->carries > 0 : is_one_of<While>(primitive);
}

// The tape of a function that is being recorded, which leaves no trace in the recording.
GraphPtr tape_of(const JacobianCall& call, const RecordedFunction& f) {
  GraphPtr tape;
  record(call.transform, {}, [&](const TensorList&) {
    tape = flat_linearize(call.transform, f, call.x).map.program.graph;
    return TensorList();
  });
  return tape;
}

// The matrix over all elements, if a colouring finds it with few directions.
std::optional<Tensor> by_colouring(const JacobianCall& call, const RecordedFunction& f, std::int64_t rows,
                                   std::int64_t columns) {
  const Graph& graph = *f.closure.graph;
  const std::int64_t directions = std::min(rows, columns);
  if (directions < min_coloured_directions || call.options.chunk_size || graph.depth > 0 || graph.effects.calls_user ||
      device_of(graph) != cpu || work_of(graph) > max_followed_work || rows * columns > sparse::max_entries)
    return none;
  const auto is_integer = [](const TensorType& type) { return !is_floating(type.dtype); };
  if (std::ranges::any_of(chain(types_of(call.x), part_of(output_types(graph), 0, f.values)), is_integer)) return none;
  const TensorList arguments = chain(call.x, f.closure.captures);
  const Closure values = record(call.transform, types_of(arguments),
                                [&](const TensorList& x) { return part_of(run(graph, x), 0, f.values); });
  const sparse::Jacobian jacobian(call.transform, values.graph, call.x.size());
  const std::optional<sparse::Pattern> pattern = jacobian.pattern(rows * columns / min_gain_of_colouring);
  if (!pattern) return none;
  const sparse::Compression compression = compress(*pattern, jacobian.modes());
  if (compression.colours() * min_gain_of_colouring > directions) return none;

  const Tensor places = Dense::empty({pattern->entries()}, int64);
  auto* next = dense(places).elements<std::int64_t>();
  for (sparse::Line i = 0; i < pattern->height(); ++i)
    for (const sparse::Line j : pattern->row(i)) *next++ = i * columns + j;
  const Tensor entries = run(*jacobian.record_entries(*pattern, compression), arguments)[0];
  return reshape_to(add_at({0, 0}, filled(with_shape(type_of(entries), {rows * columns}), 0), places, entries),
                    {rows, columns});
}

FlatJacobian in_blocks(const Tensor& matrix, FlatResult result, const TensorList& x) {
  FlatJacobian jacobian{std::move(result), {}};
  Span rows;
  for (const Tensor& value : jacobian.result.values) {
    rows = {rows.start + rows.size, value.numel()};
    Span columns;
    for (const Tensor& argument : x) {
      columns = {columns.start + columns.size, argument.numel()};
      const Shape shape = joined(value.shape(), argument.shape());
      require_valid_rank(rank_of(shape));
      jacobian.blocks.push_back(convert(reshape_to(slice_region(matrix, {rows, columns}), shape), argument.dtype()));
    }
  }
  return jacobian;
}

FlatJacobian in_a_recording(const JacobianCall& call, FlatFunction users) {
  const RecordedFunction f(call, users);
  const Graph& graph = *f.closure.graph;
  const std::int64_t columns = basis_size(call.x);
  const std::int64_t rows = basis_size(list_of<TensorList>(part_of(output_types(graph), 0, f.values),
                                                           [](const TensorType& type) { return filled(type, 0); }));
  if (const std::optional<Tensor> matrix = by_colouring(call, f, rows, columns))
    return in_blocks(*matrix, f(call.x), call.x);

  double in_loops = 0;  // The ranks must all choose alike, whatever their own work.
  for (const Node& node : graph.nodes)
    in_loops += is_loop(node.primitive) && !graph.effects.communicates ? work_of(graph, node) : 0;
  const double cost_of_row = 1 + (cost_of_stored_steps - 1) * in_loops / std::max(work_of(graph), 1.0);
  const bool prefers_columns = static_cast<double>(columns) < cost_of_row * static_cast<double>(rows) ||
                               any_primitive(graph, &refuses_reverse_mode);
  if (prefers_columns &&
      (!any_primitive(graph, &is_one_of<CustomCall, LinearCall>) || has_forward_mode(*tape_of(call, f))))
    return by_forward_mode(call, f, &graph);
  return by_reverse_mode(call, flat_linearize(call.transform, f, call.x));
}

}  // namespace

// Eager code may read values, and is called once. That leaves a tape, which can run in either direction.
FlatJacobian flat_jacobian(const char* transform, FlatFunction f, const TensorList& x, const JacobianOptions& options,
                           const Ranks* ranks) {
  require_differentiable(transform, x);
  require_chunk_size(transform, options.chunk_size);
  const ErrorContext context(transform);
  const JacobianCall call{transform, x, options, ranks};
  if (is_compiled_at(x)) return in_a_recording(call, f);
  const Linearized linear = flat_linearize(transform, f, x);
  const Graph& tape = *linear.map.program.graph;
  const bool prefers_columns =
      basis_size(x) < basis_size(linear.result.values) || any_primitive(tape, &refuses_reverse_mode);
  return prefers_columns && has_forward_mode(tape) ? by_forward_mode(call, linear) : by_reverse_mode(call, linear);
}

}  // namespace lamina::detail
