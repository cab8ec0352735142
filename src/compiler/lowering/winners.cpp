// The derivative of a maximum is a sum under a mask that is true for one element of each line, or more at a tie. Its
// terms are computed at the first winner alone. The other winners stay a dense sum, which is skipped where there is no
// tie; see Nest::guard.
#include "src/compiler/lowering/lowering.hpp"

namespace lamina::detail::compiler {
namespace {

// Along a shorter line the vector instructions cost no more than a gather and a scatter.
constexpr std::int64_t min_winners_line = 16;
// A longer expression goes through memory from there on, which bounds the recursion.
constexpr int max_winner_depth = 64;

// The axis along which a mask compares floats with one that was reduced from them. This is only a guess at sparsity.
std::optional<Axis> line_of_winners(const Builder& b, Id mask, int depth = 3) {
  const Instruction& test = b[mask].instruction;
  if (depth > 0 && (test.is(BinaryFn::Or) || test.is(BinaryFn::And))) {
    const std::optional<Axis> left = line_of_winners(b, test.operands[0], depth - 1);
    return left ? left : line_of_winners(b, test.operands[1], depth - 1);
  }
  if (test.opcode != Opcode::Compare || Comparison{test.function} != Comparison::Eq) return none;
  const Item& extreme = b[test.operands[1]];
  const Axes line = without(b[mask].axes, extreme.axes);
  if (!is_floating(extreme.instruction.dtype) || extreme.instruction.opcode != Opcode::Load || line.size() != 1 ||
      !b.flow.buffer_facts[b.flow.address_of(extreme.instruction).buffer].initial)
    return none;
  return b.flow.extent(line[0]) >= min_winners_line ? std::optional(line[0]) : none;
}

}  // namespace

// A comparison is not repeated, since its operands might round in another way.
Id Lowering::at_winner(Id item, Axis line, Id winner, int depth) {
  if (item == no_id || !contains(b[item].axes, line)) return item;
  Instruction instruction = b[item].instruction;
  if (instruction.opcode == Opcode::Position) return winner;
  if (instruction.opcode == Opcode::Load || instruction.opcode == Opcode::Compare || depth == max_winner_depth)
    return arrays.substitute(item, {{line, {{}, winner}}});
  const std::tuple key{item, winner, b.scope};
  if (const auto found = at_winners_.find(key); found != at_winners_.end()) return found->second;
  for (Id& operand : instruction.operands) operand = at_winner(operand, line, winner, depth + 1);
  return at_winners_[key] = b.rebuild(item, instruction.operands);
}

std::optional<Id> Lowering::sum_over_winners(Id term, const Axes& summed) {
  const Item select = b[term];
  const auto [mask, value, otherwise, unused] = select.instruction.operands;
  if (!target.has_library || select.instruction.opcode != Opcode::Select || !b.is_always(otherwise, 0)) return none;
  const std::optional<Axis> line = line_of_winners(b, mask);
  if (!line || !contains(b[value].axes, *line) || (b[value].is_leaf() && b[mask].axes == select.axes)) return none;

  const Id count = accumulate(BinaryFn::Add, b.convert(mask, b.dtype(term)), {*line}, Summed::AsReduction);
  const Id place = b.convert(b.position(Affine::of(*line)), int32);
  const Id last = b.constant(flow.extent(*line) - 1, int32);
  const Id first = accumulate(BinaryFn::Min, b.select(mask, place, last), {*line}, Summed::AsReduction);
  const Id winner = b.convert(first, int64);
  const Id has_winner = b.less(b.constant_like(0, count), count);
  const Id is_tied = b.less(b.constant_like(1, count), count);
  const Id is_later_winner = b.both(is_tied, b.both(mask, b.less(first, place)));
  // A scatter adds one term at a time, so it takes the digits of float64.
  const auto masked = [&](Id condition, Id x) {
    return b.select(condition, b.convert(x, float64), b.constant(0, float64));
  };

  const Id home = b.scope_for(std::array{term});
  const Axes kept = without(select.axes, summed);
  const Address dense = address_at(flow.add_buffer({float64, kept}, {.scope = home, .initial = 0}), kept);
  Access sparse{dense};
  if (const std::optional<std::int64_t> dim = dim_along(dense, *line)) {
    sparse.address.index[*dim] = {};
    sparse.address.dynamic[0] = {*dim, 1};
    sparse.operands[0] = winner;
  }
  b.write(sparse, masked(has_winner, at_winner(value, *line, winner, 0)), without(select.axes, {*line}), home,
          BinaryFn::Add);
  b.write({dense}, masked(is_later_winner, value), select.axes, home, BinaryFn::Add);
  return b.convert(b.load({dense}), b.dtype(term));
}

}  // namespace lamina::detail::compiler
