#include "transforms/control/table_cell.hpp"

#include <map>

#include "src/graph/simplify.hpp"
#include "src/graph/updates.hpp"

namespace lamina::detail {
namespace {

// A table after some of the cell's writes to it.
struct TableVersion {
  std::size_t table, writes = 0;
};

class CellSplitter {
 public:
  CellSplitter(const Scan& op, const Inductions& inductions) : body_(*op.body), inductions_(inductions) {
    for (std::size_t carry = 0; carry < op.carries; ++carry) {
      cell_.is_table.push_back(updated_operand(op, carry).has_value());
      if (cell_.is_table.back()) versions_[body_.inputs[carry]] = {count_set(cell_.is_table) - 1};
    }
    cell_.views.resize(versions_.size());
    for (const Var output : part_of(body_.outputs, op.carries))
      cell_.outputs.push_back(numel_of(body_.type(output).shape) == 1 ? inductions[output] : none);
    rest_.variables = body_.variables;
    rest_.inputs = chain(flagged(body_.inputs, cell_.is_table, false), part_of(body_.inputs, op.carries));
    rest_.outputs = chain(flagged(body_.outputs, cell_.is_table, false), part_of(body_.outputs, op.carries));
  }

  std::optional<TableCell> run() {
    if (versions_.empty() || !std::ranges::all_of(body_.nodes, [&](const Node& node) { return take(node); }) ||
        has_table(rest_.outputs))
      return none;
    cell_.graph = with_outputs(rest_, rest_.outputs);
    return std::move(cell_);
  }

 private:
  bool has_table(std::span<const Var> vars) const {
    return std::ranges::any_of(vars, [&](Var var) { return versions_.contains(var); });
  }

  bool take(const Node& node) {
    if (inductions_.is_passing_check(node)) return true;
    if (!has_table(node.inputs)) return !effects_of(rest_.nodes.emplace_back(node).primitive).needs_masking;
    if (has_table(std::span(node.inputs).subspan(1))) return false;
    const TableVersion version = versions_.at(node.inputs[0]);
    if (is_one_of<Reshape>(node.primitive)) return versions_.emplace(node.first_output, version).second;

    if (const auto* op = std::get_if<Gather>(&node.primitive)) {
      rest_.inputs.push_back(node.first_output);
      return version.writes == 0 && note_access(node, *op, version.table, none);
    }
    const auto* op = std::get_if<Scatter>(&node.primitive);
    if (op == nullptr ||
        std::cmp_not_equal(std::ranges::count(cell_.writes, version.table, &TableCell::Access::table), version.writes))
      return false;
    rest_.outputs.push_back(node.inputs[2]);
    versions_[node.first_output] = {version.table, version.writes + 1};
    return note_access(node, op->place(), version.table, *op);
  }

  // The accesses to one table must move together, so that their distances are constant.
  bool note_access(const Node& node, const Gather& place, std::size_t table, const std::optional<Scatter>& write) {
    const Shape& view = body_.type(node.inputs[0]).shape;
    const Induction& index = inductions_[node.inputs[1]];
    if (!index || place.axis != 0 || !body_.type(node.inputs[1]).shape.empty() ||
        !inductions_.is_within(node.inputs[1], view[0]))
      return false;
    if (terms_.try_emplace(table, index->terms).second) cell_.views[table] = view;
    (write ? cell_.writes : cell_.reads).push_back({table, *index, write});
    return cell_.views[table] == view && terms_.at(table) == index->terms;
  }

  const Graph& body_;
  const Inductions& inductions_;
  std::map<Var, TableVersion> versions_;
  std::map<std::size_t, std::vector<compiler::Term>> terms_;  // Of each table's indices.
  Graph rest_;
  TableCell cell_;
};

}  // namespace

std::optional<TableCell> TableCell::of(const Scan& op, const Inductions& inductions) {
  return CellSplitter(op, inductions).run();
}

// `later` meets `earlier` some rows down and some columns across. It then runs skew * down + across steps after it.
std::int64_t TableCell::skew(std::int64_t rows, std::int64_t columns) const {
  std::int64_t least = 0;
  const auto keep_order = [&](const Access& earlier, const Access& later) {
    const std::int64_t stride = later.index.factor_of(1);
    for (std::int64_t down = 1; earlier.table == later.table && down < rows; ++down) {
      const std::int64_t gap = earlier.index.constant - later.index.constant - later.index.factor_of(0) * down;
      if (stride == 0 ? gap != 0 : gap % stride != 0) continue;
      const std::int64_t across = stride == 0 ? 1 - columns : gap / stride;
      if (across <= 0 && -across < columns) least = std::max(least, -across / down + 1);
    }
  };
  for (const Access& write : writes) {
    for (const Access& other : chain(reads, writes)) {
      keep_order(write, other);
      keep_order(other, write);
    }
  }
  return least;
}

}  // namespace lamina::detail
