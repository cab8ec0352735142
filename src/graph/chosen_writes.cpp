#include "src/graph/chosen_writes.hpp"

#include <range/v3/view/zip.hpp>
#include <ranges>

#include "src/core/dense.hpp"
#include "src/graph/updates.hpp"

namespace lamina::detail {
namespace {

// Bounds the search from each select.
constexpr std::size_t max_chosen_writes = 32;

// A condition that varies only along the leading dims of the tables, as from one example to the next.
struct LeadingFlags {
  Var flags;
  Shape shape;
};

std::optional<LeadingFlags> leading_flags(const Graph& graph, Var condition) {
  const Node* node = producer_of(graph, condition);
  if (node == nullptr || !is_one_of<Broadcast>(node->primitive)) return none;
  const Shape& whole = graph.type(condition).shape;
  Shape shape = graph.type(node->inputs[0]).shape;
  shape = joined(Shape(whole.size() - shape.size(), 1), shape);
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  if (shape != sublist(whole, 0, rank_of(shape))) return none;
  return LeadingFlags{node->inputs[0], shape};
}

bool writes_few(const Graph& graph, const Node& node) {
  const auto* op = std::get_if<Scatter>(&node.primitive);
  return op != nullptr && touches_few(op->place(), graph.type(node.inputs[0]).shape, graph.type(node.inputs[1]).shape);
}

// Of several floats that are set at once, two might meet, and then both be differentiated.
bool can_choose(const Graph& graph, const Node& write, const Shape& leading) {
  if (!writes_few(graph, write)) return false;
  const auto* op = &std::get<Scatter>(write.primitive);
  const TensorType& table = graph.type(write.inputs[0]);
  const Shape& index = graph.type(write.inputs[1]).shape;
  return op->axis >= rank_of(leading) && sublist(table.shape, 0, rank_of(leading)) == leading &&
         (op->combiner || !is_floating(table.dtype) || numel_of(sublist(index, op->batch_rank)) == 1);
}

// The table, and those that it comes from by one write after another.
Vars versions_of(const Graph& graph, Var table, const Shape& leading) {
  Vars versions{before_reshapes(graph, table)};
  while (versions.size() <= max_chosen_writes) {
    const Node* write = producer_of(graph, versions.back());
    if (write == nullptr || !can_choose(graph, *write, leading)) break;
    versions.push_back(before_reshapes(graph, write->inputs[0]));
  }
  return versions;
}

// Whether the elements of a region are at just these row-major positions, in order.
bool lists(const Region& region, const Shape& shape, const std::vector<std::int64_t>& places) {
  std::vector<std::int64_t> own{0};
  for (const auto& [span, size] : ranges::views::zip(region, shape))
    for (const std::int64_t outer : std::exchange(own, {}))
      for (std::int64_t i = 0; i < span.size; ++i) own.push_back(outer * size + span.start + i * span.step);
  return own == places;
}

class WriteChooser {
 public:
  explicit WriteChooser(const Graph& source) : source_(source), is_table_(source.variables.size()) {
    for (const Node& node : source.nodes)
      if (writes_few(source, node))
        is_table_[before_reshapes(source, node.inputs[0])] = is_table_[node.first_output] = true;
  }

  std::optional<Graph> run() && {
    for (const Node& node : source_.nodes)
      if (!replace(node) && graph_) graph_->nodes.push_back(node);
    return std::move(graph_);
  }

 private:
  bool replace(const Node& node) {
    const auto* op = std::get_if<Select>(&node.primitive);
    if (op == nullptr || op->role != SelectRole::Choice ||
        numel_of(source_.type(node.first_output).shape) <= max_small_table)
      return false;
    return source_.variables[node.inputs[0]].constant.defined() ? replace_fixed_write(node) : replace_choice(node);
  }

  void start_at(const Node& node) {
    if (!graph_) graph_.emplace(source_).nodes.resize(&node - source_.nodes.data());
  }
  void finish_as(const Node& node, Var table) {
    graph_->nodes.push_back({Reshape{source_.type(node.first_output).shape}, {table}, node.first_output, 1});
  }

  // Alone, a write at fixed positions fuses with its neighbours. Next to a write in place it must be one too.
  bool replace_fixed_write(const Node& node) {
    const Tensor& mask = source_.variables[node.inputs[0]].constant;
    if (mask.device() != cpu || (!is_table_[node.first_output] && !is_table_[before_reshapes(source_, node.inputs[2])]))
      return false;
    std::vector<std::int64_t> places;
    for (std::int64_t i = 0; const bool flag : mask.to_vector<bool>()) {
      if (flag) places.push_back(i);
      ++i;
    }
    const std::int64_t count = std::ssize(places);
    const Node* placed = producer_of(source_, node.inputs[1]);
    const auto* part = placed != nullptr ? std::get_if<Assemble>(&placed->primitive) : nullptr;
    const bool is_part = part != nullptr && part->regions.size() == 1 && lists(part->regions[0], part->shape, places);
    if (count == 0 || 4 * count > mask.numel() || (!is_part && !source_.variables[node.inputs[1]].constant.defined()))
      return false;

    start_at(node);
    const Tensor positions = Dense::empty({count}, int64);
    std::ranges::copy(places, dense(positions).elements<std::int64_t>());
    const Var index = graph_->add_variable(type_of(positions), positions);
    const auto flat = [&](Var var) { return add(Reshape{{numel_of(source_.type(var).shape)}}, {var}); };
    const Var updates = is_part ? flat(placed->inputs[0]) : add(Gather{0, 0}, {flat(node.inputs[1]), index});
    finish_as(node, add(Scatter{none, 0, 0}, {flat(node.inputs[2]), index, updates}));
    return is_table_[node.first_output] = true;
  }

  bool replace_choice(const Node& node) {
    const std::optional<LeadingFlags> condition = leading_flags(source_, node.inputs[0]);
    if (!condition) return false;
    const Vars if_true = versions_of(source_, node.inputs[1], condition->shape);
    const Vars if_false = versions_of(source_, node.inputs[2], condition->shape);
    const Var* common = std::ranges::find_first_of(if_true, if_false);
    if (common == if_true.end() || if_true[0] == if_false[0]) return false;

    start_at(node);
    Var table = *common;
    for (const bool side : {true, false}) {
      const Vars& versions = side ? if_true : if_false;
      for (const Var version : std::span(versions.begin(), std::ranges::find(versions, *common)) | std::views::reverse)
        table = write_if(*condition, side, *producer_of(source_, version), table);
    }
    finish_as(node, table);
    return true;
  }

  Var add(const Primitive& primitive, Node::Operands operands) {
    return graph_->add_node(primitive, std::move(operands)).first_output;
  }

  // Otherwise it adds -0, or writes back what is there.
  Var write_if(const LeadingFlags& condition, bool side, const Node& write, Var table) {
    const auto& op = std::get<Scatter>(write.primitive);
    const Var index = write.inputs[1];
    const Var updates = write.inputs[2];
    const TensorType& type = source_.type(updates);
    table = add(Reshape{source_.type(write.inputs[0]).shape}, {table});
    const Var idle = op.combiner == Combiner::Sum
                         ? graph_->add_variable(type, Dense::splat(type.shape, type.dtype, -0.0, type.device))
                         : add(op.place(), {table, index});
    const Shape spaced = joined(condition.shape, Shape(type.shape.size() - condition.shape.size(), 1));
    const Var flags = add(Broadcast{type.shape}, {add(Reshape{spaced}, {condition.flags})});
    return add(op, {table, index, add(Select{}, {flags, side ? updates : idle, side ? idle : updates})});
  }

  const Graph& source_;
  Flags is_table_;  // What a write of few elements takes or gives.
  std::optional<Graph> graph_;
};

}  // namespace

std::optional<Graph> with_writes_chosen(const Graph& graph) { return WriteChooser(graph).run(); }

}  // namespace lamina::detail
