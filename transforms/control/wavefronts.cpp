#include "transforms/control/wavefronts.hpp"

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "lamina/detail/flat_control.hpp"
#include "lamina/ops/elementwise.hpp"
#include "src/core/rounding.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/dispatch/watch.hpp"
#include "src/graph/expansion.hpp"
#include "src/graph/loops.hpp"
#include "src/graph/simplify.hpp"
#include "src/graph/updates.hpp"
#include "src/runtime/compiled_graph.hpp"
#include "transforms/control/table_cell.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {
namespace {

// The lanes of a wavefront, and the fewest rows and columns that are worth them.
constexpr std::int64_t band_rows = 8;

// Loop distribution: what the outer scan does before and after the inner one, as scans of their own. Each takes the
// outer scan's operands less the tables, and then the inner scan's other results for all rows.
struct RowWork {
  GraphPtr before;  // Gives the inner scan's operands that vary, for all rows. It does not read those results.
  GraphPtr after;   // Gives the outer scan's results less the tables.
};

std::size_t position_in(std::span<const Var> vars, Var var) { return std::ranges::find(vars, var) - vars.begin(); }

// The elements of a sequence that a scan reads or writes at these steps.
Tensor places_of(const Scan& op, const Tensor& steps) { return op.reverse ? op.length - 1 - steps : steps; }

Tensor value_at(const compiler::Affine& value, const Tensor& rows, const Tensor& columns) {
  return (value.constant + value.factor_of(0) * rows) + value.factor_of(1) * columns;
}

// With a spare row for each lane, which it writes to while it is off the table.
Tensor with_spare_rows(const Tensor& table) {
  return concat(Inputs::of(table, filled(with_shape(type_of(table), replaced(table.shape(), 0, band_rows)), 0)), 0);
}
Tensor without_spare_rows(const Tensor& table, const Shape& shape) {
  return reshape_to(slice_axis(table, 0, {.size = table.shape()[0] - band_rows}), shape);
}

class Wavefront {
 public:
  Wavefront(const Scan& outer, const Node& node, TableCell cell)
      : outer_(outer),
        row_(*outer.body),
        node_(node),
        inner_(std::get<Scan>(node.primitive)),
        cell_(std::move(cell)),
        skew_(cell_.skew(band_rows, inner_.length)),
        operands_(chain(flagged(node.inputs, cell_.is_table, false), part_of(node.inputs, inner_.carries))),
        results_(chain(flagged(node.results(), cell_.is_table, false), part_of(node.results(), inner_.carries))),
        carries_(inner_.carries - cell_.views.size()),
        is_table_(outer.carries) {
    for (const Var operand : operands_) {
      const std::size_t input = position_in(row_.inputs, operand);
      const bool is_invariant = input >= outer.carries + outer.sequences && input < row_.inputs.size();
      varies_.push_back(!is_invariant && !row_.variables[operand].constant.defined());
    }
  }

  // In place of the outer scan. None if the rows cannot go together, or should not.
  std::optional<Graph> skewed(const Inductions& inductions, const TypeList& operands) {
    if (skew_ * band_rows > inner_.length || !find_tables() || !keeps_memory()) return none;
    const std::optional<RowWork> work = distribute(inductions);
    if (!work) return none;
    // The step of each row and column is recorded as an input, or what follows from them would fold to a constant.
    const TensorList steps{places_of(outer_, iota({outer_.length}, 0, cpu)),
                           places_of(inner_, iota({inner_.length}, 0, cpu))};
    Graph graph = *record("scan", chain(operands, types_of(steps)), [&](const TensorList& x) {
                     return run_all(*work, part_of(x, 0, operands.size()), x[operands.size()], x.back());
                   }).graph;
    for (std::size_t k = 0; k < steps.size(); ++k)
      graph.variables[graph.inputs[operands.size() + k]].constant = steps[k];
    graph.inputs.resize(operands.size());
    return graph;
  }

 private:
  // Each table must be a carry of the outer scan too.
  bool find_tables() {
    for (const auto& [operand, result] : ranges::views::zip(table_operands_, table_results_)) {
      const std::size_t carry = position_in(row_.inputs, before_reshapes(row_, operand));
      if (carry < outer_.carries && before_reshapes(row_, row_.outputs[carry]) == result)
        is_table_[table_carries_.emplace_back(carry)] = true;
    }
    return table_carries_.size() == table_operands_.size();
  }

  // What one row has held is now held for all. That must be no larger than a table, or held anyway.
  bool keeps_memory() const {
    std::int64_t most = max_small_table;
    for (const Shape& view : cell_.views) most = std::max(most, numel_of(view) / outer_.length);
    const Vars stacked = chain(grouped(outer_, row_.inputs).sequences, part_of(row_.outputs, outer_.carries));
    return std::ranges::all_of(chain(results_, flagged(operands_, varies_)), [&](Var var) {
      return numel_of(row_.type(var).shape) <= most || position_in(stacked, var) < stacked.size();
    });
  }

  std::optional<RowWork> distribute(const Inductions& inductions) const {
    const LoopOperands<Vars> inputs = grouped(outer_, row_.inputs);
    const Vars tables = chain(flagged(inputs.carries, is_table_), table_results_);
    const LoopOperands<Vars> kept{flagged(inputs.carries, is_table_, false), chain(inputs.sequences, results_),
                                  inputs.invariants};
    const Vars outputs = chain(flagged(row_.outputs, is_table_, false), part_of(row_.outputs, outer_.carries));
    Graph rest = row_;
    std::erase_if(rest.nodes, [&](const Node& node) {
      return inductions.is_passing_check(node) || (node.output_count > 0 && node.first_output == node_.first_output);
    });
    rest.inputs = chain(kept.all(), tables);
    rest = with_outputs(rest, chain(outputs, flagged(operands_, varies_)));
    if (rest.effects.needs_masking || count_set(used_inputs(rest), kept.all().size(), rest.inputs.size()) > 0)
      return none;
    rest.inputs.resize(kept.all().size());

    Graph all;
    const auto add_inputs = [&](const Vars& vars, bool is_stacked) {
      return list_of<Node::Operands>(
          row_.types(vars), [&](const TensorType& type) { return all.add_input(is_stacked ? stacked(type) : type); });
    };
    const LoopOperands<Node::Operands> own{add_inputs(kept.carries, false), add_inputs(inputs.sequences, true),
                                           add_inputs(inputs.invariants, false)};
    const auto operands = chain(own.carries, own.sequences, add_inputs(results_, true), own.invariants);
    const Scan scan = with_operands(outer_, kept, std::make_shared<const Graph>(std::move(rest)));
    const auto [after, before] = parts_of(all.add_node(scan, operands).results(), outputs.size());
    RowWork work{std::make_shared<const Graph>(with_outputs(all, before)),
                 std::make_shared<const Graph>(with_outputs(all, after))};
    if (count_set(used_inputs(*work.before), all.inputs.size() - results_.size(), all.inputs.size()) > 0) return none;
    return work;
  }

  TensorType stacked(const TensorType& type) const { return with_shape(type, inserted(type.shape, 0, outer_.length)); }

  TensorList run_all(const RowWork& work, const TensorList& x, const Tensor& rows, const Tensor& columns) const {
    const TensorList others = chain(flagged(x, is_table_, false), part_of(x, outer_.carries));
    TensorList unread;
    for (const TensorType& type : row_.types(results_)) unread.push_back(filled(stacked(type), 0));
    TensorList operands = interleave(varies_, run(*work.before, chain(others, unread)), TensorList(varies_.size()));
    for (auto&& [operand, var] : ranges::views::zip(operands, operands_)) {
      const std::size_t input = position_in(row_.inputs, var);
      if (input >= outer_.carries && input < x.size()) operand = x[input];
      else if (!operand.defined()) operand = row_.variables[var].constant;
    }

    // The inner scan's outputs are written like tables.
    TensorList tables;
    for (const auto& [carry, view] : ranges::views::zip(table_carries_, cell_.views))
      tables.push_back(with_spare_rows(reshape_to(x[carry], view)));
    const TypeList outputs = row_.types(part_of(results_, carries_));
    for (const TensorType& type : outputs)
      tables.push_back(filled(with_shape(type, replaced(type.shape, 0, outer_.length * inner_.length + band_rows)), 0));
    const auto band = [&](const TensorList& so_far, const TensorList& number) {
      return run_band(so_far, number[0] * band_rows, operands);
    };
    const auto [filled_tables, cells, last_carries] = parts_of(
        flat_scan(band, tables, {}, ceil_div(outer_.length, band_rows), {}), cell_.views.size(), outputs.size());

    TensorList of_rows;
    for (const Tensor& carry : last_carries) of_rows.push_back(bind(Gather{0, 0}, merge_axes(carry, 0, 1), rows));
    for (const auto& [table, type, known] : ranges::views::zip(cells, outputs, cell_.outputs)) {
      const Shape shape = stacked(type).shape;
      of_rows.push_back(known && type.dtype == int64
                            ? reshape_to(value_at(*known, insert_axis(rows, 1), columns), shape)
                            : without_spare_rows(table, shape));
    }
    const Flags is_table = either(Flags(row_.outputs.size()), is_table_);
    TensorList results = interleave(is_table, filled_tables, run(*work.after, chain(others, of_rows)));
    for (const auto& [carry, table] : ranges::views::zip(table_carries_, filled_tables))
      results[carry] = without_spare_rows(table, x[carry].shape());
    for (std::size_t output = outer_.carries; output < results.size(); ++output)
      if (const std::size_t passed = position_in(results_, row_.outputs[output]); passed < results_.size())
        results[output] = of_rows[passed];
    return results;
  }

  // Gives the tables, and the inner scan's other carries at the end of each row.
  TensorList run_band(const TensorList& tables, const Tensor& first_row, TensorList operands) const {
    const Tensor rows = first_row + iota({band_rows}, 0, cpu);
    for (auto&& [k, operand] : ranges::views::enumerate(operands)) {
      if (k >= carries_ && k < carries_ + inner_.sequences) operand = varies_[k] ? merge_axes(operand, 0, 1) : operand;
      else if (varies_[k]) operand = bind(Gather{0, 0}, operand, places_of(outer_, rows));
      else if (k < carries_) operand = expand_to(operand, inserted(operand.shape(), 0, band_rows));
    }
    const auto step = [&](const TensorList& state, const TensorList& number) {
      const auto [so_far, carries] = parts_of(state, tables.size());
      const Tensor columns = number[0] - skew_ * iota({band_rows}, 0, cpu);
      return run_cells(so_far, rows, columns, chain(carries, part_of(operands, carries_)));
    };
    return flat_scan(step, chain(tables, part_of(operands, 0, carries_)), {}, inner_.length + skew_ * (band_rows - 1),
                     {});
  }

  // Gives the tables and the carries after one cell of each row.
  TensorList run_cells(TensorList tables, const Tensor& rows, const Tensor& columns, TensorList inputs) const {
    const Tensor cell = places_of(outer_, rows) * inner_.length + places_of(inner_, columns);
    for (std::size_t k = carries_; k < carries_ + inner_.sequences; ++k)
      inputs[k] = bind(Gather{0, 0}, inputs[k], varies_[k] ? cell : places_of(inner_, columns));
    for (const TableCell::Access& read : cell_.reads)
      inputs.push_back(bind(Gather{0, 0}, tables[read.table], value_at(read.index, rows, columns)));
    const Flags has_lanes =
        either(chain(varies_, Flags(cell_.reads.size(), true)), Flags(carries_ + inner_.sequences, true));
    BatchedList lanes;
    for (const auto& [input, varies] : ranges::views::zip(inputs, has_lanes))
      lanes.push_back(varies ? Batched{input, 0} : Batched{input});
    const BatchedList cells =
        run_batched("scan", band_rows, lanes, [&](const TensorList& x) { return run(cell_.graph, x); });
    const auto [carries, outputs, updates] =
        parts_of(list_of<TensorList>(cells, [](const Batched& x) { return batch_first(x, band_rows); }), carries_,
                 results_.size() - carries_);

    const Tensor is_on_table = (columns >= 0) & (columns < inner_.length) & (rows < outer_.length);
    const auto write = [&](const Scatter& op, Tensor& table, const Tensor& index, const Tensor& update) {
      const Tensor spare = table.shape()[0] - band_rows + iota({band_rows}, 0, cpu);
      table = bind(op, table, where(is_on_table, index, spare), update);
    };
    for (const auto& [access, update] : ranges::views::zip(cell_.writes, updates))
      write(access.write.value(), tables[access.table], value_at(access.index, rows, columns), update);
    for (const auto& [k, output] : ranges::views::enumerate(outputs))
      write({none, 0, 0}, tables[cell_.views.size() + k], cell, output);
    for (const auto& [next, last] : ranges::views::zip(carries, inputs))
      tables.push_back(bind(Select{}, unreduce(is_on_table, next.shape(), axis_range(1, next.ndim())), next, last));
    return tables;
  }

  const Scan& outer_;
  const Graph& row_;  // Its body.
  const Node& node_;  // The inner scan.
  const Scan& inner_;
  TableCell cell_;
  std::int64_t skew_;
  Node::Operands table_operands_ = flagged(node_.inputs, cell_.is_table);
  Vars table_results_ = flagged(node_.results(), cell_.is_table);
  // The inner scan's other operands and results, of which the first so many are carries.
  Node::Operands operands_;
  Vars results_;
  std::size_t carries_;
  Flags varies_;    // For each of those operands, whether it may differ between rows.
  Flags is_table_;  // For each carry of the outer scan.
  std::vector<std::size_t> table_carries_;
};

bool is_long_scan(const Node& node) {
  const auto* op = std::get_if<Scan>(&node.primitive);
  return op != nullptr && op->length >= band_rows;
}

std::optional<Graph> skewed_scan(const Graph& graph, const Node& node, const Inductions& outside) {
  if (!is_long_scan(node)) return none;
  const auto& outer = std::get<Scan>(node.primitive);
  const auto inner = std::ranges::find_if(outer.body->nodes, is_long_scan);
  if (inner == outer.body->nodes.end() || device_of(*outer.body) != cpu) return none;
  const Inductions in_row = outside.in_body_of(node);
  std::optional<TableCell> cell = TableCell::of(std::get<Scan>(inner->primitive), in_row.in_body_of(*inner));
  if (!cell) return none;
  return Wavefront(outer, *inner, std::move(*cell)).skewed(in_row, graph.types(chain(Vars(), node.inputs)));
}

}  // namespace

GraphPtr with_wavefronts(const GraphPtr& graph) {
  if (graph->depth < 2) return graph;
  const Unwatched own_tensors;
  const Inductions inductions(*graph);
  const auto of_body = [](const Graph& body) { return with_wavefronts(std::make_shared<const Graph>(body)); };
  return std::make_shared<const Graph>(with_nodes_expanded(*graph, [&](Node& node) {
    std::optional<Graph> skewed = skewed_scan(*graph, node, inductions);
    if (!skewed && is_one_of<Cond, Scan, While, ClosedCall>(node.primitive))
      node.primitive = map_graphs(node.primitive, of_body);
    return skewed;
  }));
}

}  // namespace lamina::detail
