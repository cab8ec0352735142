// Moves a gather from a graph's output towards its inputs, until it meets constants, where it costs nothing.
#include "transforms/sparse/picking.hpp"

#include <numeric>
#include <optional>
#include <range/v3/view/zip.hpp>
#include <unordered_map>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/core/lists.hpp"
#include "src/cpu/shape.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"
#include "src/graph/identity.hpp"
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {
namespace {

constexpr int max_depth = 256;  // Of the recursion, which goes through one node at a time.

Tensor elements_at(const Tensor& x, const Tensor& positions) {
  return bind(Gather{0, 0}, reshape_to(x, {x.numel()}), positions);
}

// Positions [lines, slots] in some variables of one size, and what has been picked there.
struct Picks {
  explicit Picks(const Tensor& its_positions) : positions(its_positions.contiguous()) {
    const std::span all(positions.data<std::int64_t>(), positions.numel());
    const std::int64_t slots = positions.shape()[1];
    for (std::int64_t first = 0; first < std::ssize(all) && is_shared_by_slots; first += slots)
      is_shared_by_slots = std::ranges::count(all.subspan(first, slots), all[first]) == slots;
  }

  Tensor positions;
  bool is_shared_by_slots = true;
  std::unordered_map<Var, std::optional<Tensor>> picked;
};

// One element for each line. Evenly spaced ones need no index.
Tensor one_for_each_line(const Tensor& x, const Tensor& positions) {
  const std::span all(positions.data<std::int64_t>(), positions.numel());
  const std::int64_t step = all.size() > 1 ? all[1] - all[0] : 0;
  if (std::ranges::adjacent_find(all, [&](std::int64_t a, std::int64_t b) { return b - a != step; }) != all.end())
    return elements_at(x, positions);
  const Tensor flat = reshape_to(x, {x.numel()});
  if (step == 0) return expand_to(take_at(flat, 0, all[0]), positions.shape());
  return slice_axis(flat, 0, {all[0], std::ssize(all), step});
}

// It is read at each run, so it is stored in as few bytes as are exact, with the lines adjacent for SIMD lanes.
Tensor pick_constant(const Tensor& constant, const Tensor& positions) {
  if (dense(constant).is_splat) return Dense::view(constant, positions.shape(), {0, 0});
  const Tensor exact = matrix_transpose(elements_at(constant, positions)).contiguous();
  const Tensor narrow = constant.dtype() == float64 ? convert(exact, float32) : exact;
  if (narrow.dtype() == exact.dtype() || !all(convert(narrow, float64) == exact).item<bool>())
    return matrix_transpose(exact);
  return matrix_transpose(tracing.capturing_layer->process(Convert{float64}, Inputs::of(narrow))[0]);
}

// All but the constants that only lead to other constants. Those are large, and are freed as the graph runs.
Vars reachable_variables(const Graph& graph) {
  Flags varies(graph.variables.size());
  for (const Var input : graph.inputs) varies[input] = true;
  Vars kept = graph.outputs;
  for (const Node& node : graph.nodes) {
    const auto is_varying = [&](Var input) -> bool { return varies[input]; };
    if (signature_of(node.primitive).effect == Effect::None && std::ranges::none_of(node.inputs, is_varying)) continue;
    kept.append(node.inputs);
    std::fill_n(varies.begin() + node.first_output, node.output_count, true);
  }
  return kept;
}

class Picker {
 public:
  Picker(Graph graph, const TensorList& arguments)
      : graph_(std::move(graph)), producers_(graph_.variables.size()), values_(graph_.variables.size()) {
    graph_.outputs = reachable_variables(graph_);
    const TensorList values = run(graph_, arguments);
    for (const auto& [output, its_value] : ranges::views::zip(graph_.outputs, values)) values_[output] = its_value;
    for (const Node& node : graph_.nodes) {
      std::fill_n(producers_.begin() + node.first_output, node.output_count, &node);
      if (node.output_count > 0) allowance_ += numel_of(graph_.type(node.first_output).shape);
    }
  }

  std::optional<Tensor> pick(Var var, Picks& at, int depth) {
    if (const auto found = at.picked.find(var); found != at.picked.end()) return found->second;
    return at.picked[var] = pick_anew(var, at, depth);
  }
  const Tensor& value(Var var) const { return values_[var]; }

 private:
  std::optional<Tensor> pick_anew(Var var, Picks& at, int depth) {
    if (values_[var].device() != cpu) return none;
    if (is_concrete(values_[var])) return pick_constant(values_[var], at.positions);
    if (at.is_shared_by_slots)
      return spread_over(one_for_each_line(values_[var], take_at(at.positions, 1, 0)), at.positions.shape());
    const Node* node = producers_[var];
    allowance_ -= at.positions.numel();
    if (node == nullptr || allowance_ < 0 || ++depth > max_depth) return none;

    const Primitive& primitive = node->primitive;
    if (is_one_of<Reshape>(primitive)) return pick(node->inputs[0], at, depth);
    if (const std::optional<Movement> movement = movement_of(*node)) return pick_moved(*movement, at.positions, depth);
    if (is_one_of<Concat>(primitive)) return pick_parts(*node, at.positions, depth);
    if (!is_one_of<Unary, Binary, Compare, Select, Fma, Convert>(primitive)) return none;
    TensorList operands;
    for (const Var input : node->inputs) {
      const std::optional<Tensor> operand = pick(input, at, depth);
      if (!operand) return none;
      operands.push_back(*operand);
    }
    return bind_all(primitive, operands)[0];
  }

  // Elements of one variable, and maybe zeros, in other places.
  struct Movement {
    Var source;
    Tensor origins;  // Counted from 1, with 0 for a zero.
  };

  Tensor numbered(Var var) const { return flat_positions(values_[var].shape()) + 1; }

  std::optional<Movement> movement_of(const Node& node) const {
    const Primitive& primitive = node.primitive;
    if (is_one_of<Concat>(primitive)) return movement_of_parts(node);
    const bool has_fixed_index = is_one_of<Gather>(primitive) && is_concrete(values_[node.inputs[1]]);
    if (!has_fixed_index && (node.inputs.size() > 1 || !is_one_of<Permute, Broadcast, SliceAxis, Assemble>(primitive)))
      return none;
    TensorList operands{numbered(node.inputs[0])};
    if (has_fixed_index) operands.push_back(values_[node.inputs[1]]);
    return Movement{node.inputs[0], bind_all(primitive, operands)[0]};
  }

  // A roll or a padding: each part is zeros, or is one and the same variable, or a slice of that.
  std::optional<Movement> movement_of_parts(const Node& node) const {
    std::optional<Var> source;
    const auto slice_for = [&](Var part) {
      return producers_[part] == nullptr ? nullptr : std::get_if<SliceAxis>(&producers_[part]->primitive);
    };
    for (const Var part : node.inputs) {
      if (repeated_number(values_[part]) == 0) continue;
      if (is_concrete(values_[part])) return none;
      const Var whole = slice_for(part) == nullptr ? part : producers_[part]->inputs[0];
      if (whole != source.value_or(whole)) return none;
      source = whole;
    }
    if (!source) return none;
    const Tensor all = numbered(*source);
    TensorList parts;
    for (const Var part : node.inputs) {
      if (repeated_number(values_[part]) == 0) parts.push_back(Dense::splat(values_[part].shape(), int64, 0));
      else parts.push_back(part == source ? all : bind(*slice_for(part), all));
    }
    return Movement{*source, bind_all(node.primitive, parts)[0]};
  }

  std::optional<Tensor> pick_moved(const Movement& movement, const Tensor& positions, int depth) {
    if (values_[movement.source].numel() == 0) return none;
    const Tensor origins = elements_at(movement.origins, positions);
    Picks moved(maximum(origins - 1, 0));
    std::optional<Tensor> picked = pick(movement.source, moved, depth);
    if (!picked || all(origins).item<bool>()) return picked;
    return zero_outside(matrix_transpose(matrix_transpose(origins > 0).contiguous()), *picked);
  }

  // The lines must go through the parts in order.
  std::optional<Tensor> pick_parts(const Node& node, const Tensor& positions, int depth) {
    // The parts take turns: in each round, part i has the elements from starts[i] on.
    const std::int64_t axis = std::get<Concat>(node.primitive).axis;
    std::vector<std::int64_t> starts{0};
    for (const Var input : node.inputs)
      starts.push_back(starts.back() + numel_of(sublist(values_[input].shape(), axis)));
    const Tensor within = host::row_major_copy(positions);
    Lines part_of_each;
    for (std::int64_t& position : std::span(dense(within).elements<std::int64_t>(), within.numel())) {
      const auto [round, offset] = std::div(position, starts.back());
      const auto next = std::ranges::upper_bound(starts, offset);
      part_of_each.push_back(static_cast<Line>(next - 1 - starts.begin()));
      position = round * (next[0] - next[-1]) + offset - next[-1];
    }
    if (!std::ranges::is_sorted(part_of_each)) return none;

    const std::int64_t slots = positions.shape()[1];
    TensorList pieces;
    for (std::int64_t first = 0, last = 0; first < within.numel(); first = last) {
      last = std::ranges::upper_bound(part_of_each, part_of_each[first]) - part_of_each.begin();
      if (last % slots != 0) return none;
      Picks own(slice_axis(within, 0, {first / slots, (last - first) / slots}));
      const std::optional<Tensor> piece = pick(node.inputs[part_of_each[first]], own, depth);
      if (!piece) return none;
      pieces.push_back(reshape_to(*piece, {last - first}));
    }
    // As vectors, the pieces can be written straight to the output.
    return reshape_to(concat(pieces, 0), positions.shape());
  }

  Graph graph_;
  std::vector<const Node*> producers_;
  TensorList values_;
  std::int64_t allowance_ = 0;  // Picking must not compute more elements than the whole graph does.
};

// The positions as [lines, slots], with short lines padded; and where in that table each of them went.
std::pair<Tensor, Tensor> in_slots(std::span<const std::int64_t> positions, std::span<const Line> starts) {
  std::int64_t lines = 0;
  std::int64_t slots = 0;
  for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
    lines += starts[i + 1] > starts[i] ? 1 : 0;
    slots = std::max<std::int64_t>(slots, starts[i + 1] - starts[i]);
  }
  const Tensor table = Dense::empty({lines, slots}, int64);
  const Tensor places = Dense::empty({std::ssize(positions)}, int64);
  auto* const cells = dense(table).elements<std::int64_t>();
  auto* const place = dense(places).elements<std::int64_t>();
  std::int64_t first = 0;
  for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
    if (starts[i + 1] == starts[i]) continue;
    for (std::int64_t slot = 0; slot < slots; ++slot)
      cells[first + slot] = positions[std::min<std::int64_t>(starts[i] + slot, starts[i + 1] - 1)];
    std::iota(place + starts[i], place + starts[i + 1], first);
    first += slots;
  }
  return {table, places};
}

}  // namespace

Tensor record_elements(const Graph& graph, const TensorList& arguments, const Tensor& positions,
                       std::span<const Line> line_starts) {
  Picker picker(graph, arguments);
  const Tensor& all = picker.value(graph.outputs[0]);
  if (!line_starts.empty() && positions.numel() > 0) {
    const auto [table, places] = in_slots(std::span(positions.data<std::int64_t>(), positions.numel()), line_starts);
    Picks picks(table);
    if (const std::optional<Tensor> picked = picker.pick(graph.outputs[0], picks, 0))
      return table.numel() == positions.numel() ? reshape_to(*picked, positions.shape()) : elements_at(*picked, places);
  }
  return elements_at(all, positions);
}

}  // namespace lamina::detail::sparse
