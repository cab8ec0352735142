#include "src/compiler/lowering/lowering.hpp"
#include "src/core/bits.hpp"
#include "src/core/lists.hpp"

namespace lamina::detail::compiler {
namespace {

// Up to this many unrolled elements are chosen among by comparing, which needs no memory.
constexpr std::int64_t max_compared = 12;

bool is_short(const Factors& factors) { return is_unrolled(factors) && extent_of(factors) <= max_compared; }

// The positions in the index that go with those of a gathered element.
Positions index_positions(const Positions& gathered, std::int64_t batch_rank, std::int64_t axis, std::int64_t end) {
  return chain(part_of(gathered, 0, batch_rank), part_of(gathered, axis, end));
}

}  // namespace

Id Lowering::clamped(Id index, std::int64_t size) {
  return b.binary(BinaryFn::Min, b.binary(BinaryFn::Max, index, b.constant(0, int64)), b.constant(size - 1, int64));
}

// The index is in range.
Id Lowering::element_at(const Array& table, Positions positions, std::int64_t dim, Id index) {
  if (!is_short(table->form[dim])) {
    positions[dim] = {{}, index};
    return arrays.read(table, positions);
  }
  Id picked = no_id;
  for (std::int64_t i = 0; i < extent_of(table->form[dim]); ++i) {
    positions[dim] = fixed(i);
    const Id element = arrays.read(table, positions);
    picked = i == 0 ? element : b.select(b.equal(index, b.constant(i, int64)), element, picked);
  }
  return picked;
}

ArrayList Lowering::lower(const Gather& op, const Operation& at) {
  const std::int64_t size = at.input_shape(0)[op.axis];
  const std::int64_t end = op.axis + rank_of(at.input_shape(1)) - op.batch_rank;
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    if (size == 0) return b.constant(0, at.dtype());
    const Id index = arrays.read(at.inputs[1], index_positions(positions, op.batch_rank, op.axis, end));
    return element_at(at.inputs[0], spliced(positions, op.axis, end, {{}}), op.axis, clamped(index, size));
  })};
}

ArrayList Lowering::lower(const Scatter& op, const Operation& at) {
  if (numel_of(at.input_shape(0)) == 0 || numel_of(at.input_shape(2)) == 0) return {at.inputs[0]};
  const std::int64_t size = at.input_shape(0)[op.axis];
  const std::int64_t end = op.axis + rank_of(at.input_shape(1)) - op.batch_rank;
  const BinaryFn function = function_of(op.combiner, at.dtype());
  const std::uint64_t identity = exact_identity_bits(function, at.dtype());

  // The updates are gone through as the result is, except along the dims of the index.
  Form listed;
  for (std::int64_t dim = op.axis; dim < end; ++dim)
    listed.push_back(arrays.with_fresh_axes(at.input_form(2)[dim], united(axes_of(at.form()), axes_of(listed))));
  const auto index_at = [&](const Positions& update) {
    return clamped(arrays.read(at.inputs[1], index_positions(update, op.batch_rank, op.axis, end)), size);
  };

  if (is_short(at.form()[op.axis]) || numel_of(shape_of(listed)) == 1) {
    // Each element takes the updates whose index is its own.
    const Id neutral = b.constant(value_of(identity, at.dtype()), at.dtype());
    return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
      std::vector<Id> terms;
      for_each_fibre(listed, [&](const Positions& entry) {
        const Positions update = spliced(positions, op.axis, op.axis + 1, entry);
        const Id is_here = b.equal(index_at(update), b.position(positions[op.axis].affine));
        terms.push_back(b.select(is_here, arrays.read(at.inputs[2], update), neutral));
      });
      const Id total = combine(function, terms, axes_of(listed), at.dtype());
      return b.binary(function, arrays.read(at.inputs[0], positions), total);
    })};
  }

  // An operand that is one number is just what the buffers start as.
  const std::vector<Id> start = arrays.fibres_as(at.inputs[0], at.form());
  const bool is_uniform = b.known(start[0]) && std::ranges::count(start, start[0]) == std::ssize(start);
  const Array result = arrays.allocate(spliced(at.form(), op.axis, op.axis + 1, {arrays.collapsed(at.form()[op.axis])}),
                                       at.dtype(), b.scope, is_uniform ? b[start[0]].instruction.payload : identity);
  if (auto fibre = start.begin(); !is_uniform)
    for_each_fibre(at.form(),
                   [&](const Positions& here) { arrays.write(result, here, *fibre++, axes_of(at.form()), function); });
  const Form updates = spliced(at.form(), op.axis, op.axis + 1, listed);
  for_each_fibre(updates, [&](const Positions& update) {
    arrays.write(result, spliced(update, op.axis, end, {{{}, index_at(update)}}), arrays.read(at.inputs[2], update),
                 axes_of(updates), function);
  });
  return {result};
}

}  // namespace lamina::detail::compiler
