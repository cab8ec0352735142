#include <range/v3/view/zip.hpp>

#include "src/compiler/lowering/lowering.hpp"

namespace lamina::detail::compiler {
namespace {

// Beyond this many regions, adding them is quicker than finding out that they do not overlap.
constexpr std::size_t max_compared_regions = 64;

Position position_in(const Span& span, const Position& within) {
  return {Affine{span.start}.add(within.affine, span.step)};
}

bool is_whole(const Span& span, std::int64_t extent) { return span.size == extent && (extent <= 1 || span.step == 1); }

bool may_overlap(const Region& a, const Region& b) {
  const auto bounds = [](const Span& span) {
    return std::minmax({span.start, span.start + (span.size - 1) * span.step});
  };
  return std::ranges::equal(a, b, [&](const Span& x, const Span& y) {
    return x.size > 0 && y.size > 0 && bounds(x).second >= bounds(y).first && bounds(y).second >= bounds(x).first &&
           (x.step != y.step || (x.start - y.start) % x.step == 0);
  });
}

bool any_may_overlap(const std::vector<Region>& regions) {
  if (regions.size() > max_compared_regions) return true;
  for (std::size_t i = 0; i < regions.size(); ++i)
    for (std::size_t j = 0; j < i; ++j)
      if (may_overlap(regions[i], regions[j])) return true;
  return false;
}

// Where the positions of a whole are in a part of it, if they are. Those along partial spans are constant.
std::optional<Positions> within(const Region& region, const Shape& shape, const Positions& positions) {
  Positions inside;
  for (std::size_t dim = 0; dim < region.size(); ++dim) {
    const Span& span = region[dim];
    Position position = positions[dim];
    if (!is_whole(span, shape[dim])) {
      const std::int64_t distance = position.affine.constant - span.start;
      if (distance % span.step != 0 || distance / span.step < 0 || distance / span.step >= span.size) return none;
      position = fixed(distance / span.step);
    }
    if (!span.drops_axis) inside.push_back(std::move(position));
  }
  return inside;
}

}  // namespace

ArrayList Lowering::lower(const Reshape&, const Operation& at) {
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    return arrays.read_flat(at.inputs[0], row_major_index(at.form(), positions));
  })};
}

ArrayList Lowering::lower(const Permute& op, const Operation& at) {
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    Positions source(positions.size());
    for (std::size_t dim = 0; dim < positions.size(); ++dim) source[op.axes[dim]] = positions[dim];
    return arrays.read(at.inputs[0], source);
  })};
}

// Reading ignores the position in a dim of size 1.
ArrayList Lowering::lower(const Broadcast&, const Operation& at) {
  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    return arrays.read(at.inputs[0], {positions.end() - rank_of(at.input_shape(0)), positions.end()});
  })};
}

ArrayList Lowering::lower(const SliceAxis& op, const Operation& at) {
  return {generate(at.form(), at.dtype(), [&](Positions positions) {
    if (op.span.drops_axis) positions.emplace(positions.begin() + op.axis);
    positions[op.axis] = position_in(op.span, positions[op.axis]);
    return arrays.read(at.inputs[0], positions);
  })};
}

ArrayList Lowering::lower(const Assemble& op, const Operation& at) {
  for (const Region& region : op.regions)
    for (std::size_t dim = 0; dim < region.size(); ++dim)
      if (!is_whole(region[dim], op.shape[dim]) && !is_unrolled(at.form()[dim]))
        return {assemble_in_memory(at, op.regions, false)};

  return {generate(at.form(), at.dtype(), [&](const Positions& positions) {
    std::optional<Id> sum;
    for (const auto& [region, part] : ranges::views::zip(op.regions, at.inputs)) {
      if (const std::optional<Positions> inside = within(region, op.shape, positions)) {
        const Id term = arrays.read(part, *inside);
        sum = sum ? b.add(*sum, term) : term;
      }
    }
    return sum.value_or(b.constant(0, at.dtype()));
  })};
}

ArrayList Lowering::lower(const Concat& op, const Operation& at) {
  std::vector<std::int64_t> starts{0};
  for (std::size_t i = 0; i < at.inputs.size(); ++i) starts.push_back(starts.back() + at.input_shape(i)[op.axis]);
  const auto part_at = [&](std::int64_t index) { return std::ranges::upper_bound(starts, index) - starts.begin() - 1; };

  bool has_fibre_across_parts = false;
  for_each_fibre({at.form()[op.axis]}, [&](const Positions& positions) {
    const auto& [first, terms] = positions[0].affine;
    std::int64_t last = first;
    for (const Term& term : terms) last += term.factor * (flow.extent(term.axis) - 1);
    has_fibre_across_parts |= part_at(first) != part_at(last);
  });
  if (has_fibre_across_parts) {
    std::vector<Region> regions(at.inputs.size(), whole_region(shape_of(at.form())));
    for (std::size_t i = 0; i < regions.size(); ++i) regions[i][op.axis] = {starts[i], starts[i + 1] - starts[i]};
    return {assemble_in_memory(at, regions, true)};
  }
  return {generate(at.form(), at.dtype(), [&](Positions positions) {
    std::int64_t& index = positions[op.axis].affine.constant;
    const std::ptrdiff_t part = part_at(index);
    index -= starts[part];
    return arrays.read(at.inputs[part], positions);
  })};
}

Array Lowering::assemble_in_memory(const Operation& at, const std::vector<Region>& regions, bool fills_all) {
  const Shape shape = shape_of(at.form());
  Form stored = at.form();
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const auto is_part = [&](const Region& region) { return !is_whole(region[dim], shape[dim]); };
    if (std::ranges::any_of(regions, is_part)) stored[dim] = arrays.collapsed(stored[dim]);
  }
  const Array whole = arrays.allocate(stored, at.dtype(), b.scope, fills_all ? none : std::optional<std::uint64_t>(0));
  if (numel_of(shape) == 0) return whole;
  std::optional<BinaryFn> function;
  if (!fills_all && any_may_overlap(regions)) function = function_of(Combiner::Sum, at.dtype());

  for (std::size_t i = 0; i < regions.size(); ++i) {
    const Region& region = regions[i];
    // A part is gone through as the result is, except along its partial spans.
    Form form = at.form();
    for (std::size_t dim = 0; dim < shape.size(); ++dim)
      if (!is_whole(region[dim], shape[dim])) form[dim].clear();
    for (std::size_t dim = 0, own = 0; dim < shape.size(); own += region[dim++].drops_axis ? 0 : 1)
      if (!is_whole(region[dim], shape[dim]) && !region[dim].drops_axis)
        form[dim] = arrays.with_fresh_axes(at.input_form(i)[own], axes_of(form));
    const Axes axes = axes_of(form);
    for_each_fibre(form, [&](const Positions& positions) {
      Positions from;
      Positions to;
      for (std::size_t dim = 0; dim < shape.size(); ++dim) {
        if (!region[dim].drops_axis) from.push_back(positions[dim]);
        to.push_back(position_in(region[dim], positions[dim]));
      }
      arrays.write(whole, to, arrays.read(at.inputs[i], from), axes, function);
    });
  }
  return whole;
}

}  // namespace lamina::detail::compiler
