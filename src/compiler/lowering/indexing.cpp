#include "src/compiler/lowering/lowering.hpp"
#include "src/core/bits.hpp"
#include "src/core/lists.hpp"

namespace lamina::detail::compiler {
namespace {

// Up to this many unrolled elements are chosen among by comparing, which needs no memory.
constexpr std::int64_t max_compared = 12;
// A shorter table stays in cache however it is laid out.
constexpr std::int64_t min_assembled_rows = 1024;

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

  // As in a mesh: each row of a long table takes several updates, and so should lie in one cache line.
  const bool is_assembly = op.combiner && op.axis == 0 && !target.is_gpu() && size >= min_assembled_rows &&
                           numel_of(at.input_shape(1)) >= size;

  // The updates are gone through as the result is, except along the dims of the index.
  Form listed;
  for (std::int64_t dim = op.axis; dim < end; ++dim) {
    const Factors& factors = at.input_form(2)[dim];
    // Unrolled, each lane of each update would have code of its own.
    const bool is_looped = is_assembly && is_unrolled(factors) && extent_of(factors) > max_compared;
    listed.push_back(is_looped ? arrays.collapsed(factors)
                               : arrays.with_fresh_axes(factors, united(axes_of(at.form()), axes_of(listed))));
  }
  const Form updates = spliced(at.form(), op.axis, op.axis + 1, listed);
  ArrayList operands = at.inputs;
  const auto index_at = [&](const Positions& update) {
    return clamped(arrays.read(operands[1], index_positions(update, op.batch_rank, op.axis, end)), size);
  };
  const auto write_updates = [&](const Array& table, std::optional<BinaryFn> function) {
    for_each_fibre(updates, [&](const Positions& update) {
      const Id index = index_at(update);
      const Id value = arrays.read(operands[2], update);
      const Access place = arrays.locate(table, spliced(update, op.axis, end, {{{}, index}}));
      // Along any other axis a store would only repeat itself.
      const Axes varying = united(place.address.axes(), united(b[index].axes, b[value].axes));
      b.write(place, value, function ? axes_of(updates) : varying, b.scope, function);
    });
  };

  const bool compares = is_short(at.form()[op.axis]) || numel_of(shape_of(listed)) == 1;
  if (versions.held_in(operands[0]) || (!op.combiner && !(compares && axes_of(listed).empty()))) {
    const Id before = versions.claim(operands, 0);
    const Id after = versions.add(before);
    const Array table = arrays.view(after, at.input_shape(0));
    write_updates(table, op.combiner ? std::optional(function_of(*op.combiner, at.dtype())) : none);
    versions.order(before, after);
    return {table};
  }

  // Each element can take the updates whose index is its own.
  const auto for_each_update = [&](const Positions& positions, FunctionRef<void(Id is_here, Id value)> visit) {
    for_each_fibre(listed, [&](const Positions& entry) {
      const Positions update = spliced(positions, op.axis, op.axis + 1, entry);
      const Id is_here = b.equal(index_at(update), b.position(positions[op.axis].affine));
      visit(is_here, arrays.read(operands[2], update));
    });
  };
  if (!op.combiner) {
    return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
      Id element = arrays.read(operands[0], positions);
      for_each_update(positions, [&](Id is_here, Id value) { element = b.select(is_here, value, element); });
      return element;
    })};
  }
  const BinaryFn function = function_of(*op.combiner, at.dtype());
  const std::uint64_t identity = exact_identity_bits(function, at.dtype());
  if (compares) {
    const Id neutral = b.constant(value_of(identity, at.dtype()), at.dtype());
    return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
      std::vector<Id> terms;
      for_each_update(positions, [&](Id is_here, Id value) { terms.push_back(b.select(is_here, value, neutral)); });
      const Id total = combine(function, terms, axes_of(listed), at.dtype());
      return b.binary(function, arrays.read(operands[0], positions), total);
    })};
  }

  // An operand that is one number is just what the buffers start as.
  const std::vector<Id> start = arrays.fibres_as(operands[0], at.form());
  const bool is_uniform = b.known(start[0]) && std::ranges::count(start, start[0]) == std::ssize(start);
  const std::uint64_t initial = is_uniform ? b[start[0]].instruction.payload : identity;
  const Array result =
      is_assembly
          ? arrays.view(arrays.allocate_row_major(at.graph.type(at.node.first_output), Storage::Shared, 0, initial),
                        at.input_shape(0))
          : arrays.allocate(spliced(at.form(), op.axis, op.axis + 1, {arrays.collapsed(at.form()[op.axis])}),
                            at.dtype(), b.scope, initial);
  if (auto fibre = start.begin(); !is_uniform)
    for_each_fibre(at.form(),
                   [&](const Positions& here) { arrays.write(result, here, *fibre++, axes_of(at.form()), function); });
  write_updates(result, function);
  return {result};
}

}  // namespace lamina::detail::compiler
