#include "transforms/sparse/blocks.hpp"

#include <map>
#include <numeric>
#include <range/v3/view/zip.hpp>
#include <ranges>

#include "lamina/creation.hpp"
#include "lamina/ops/elementwise.hpp"
#include "src/core/lists.hpp"
#include "src/cpu/shape.hpp"
#include "transforms/sparse/dependence.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail::sparse {
namespace {

// The compiler unrolls so many slices, and then computes only those columns. A gather would go through memory.
constexpr std::int64_t max_unrolled_columns = 64;
// Without a gather, a block with a smaller share of entries is a row of a grid, whose stencil is best left to picking.
constexpr std::int64_t min_density_inverse = 16;

std::span<const std::int64_t> numbers_in(const Tensor& x) {
  return {x.data<std::int64_t>(), static_cast<std::size_t>(x.numel())};
}

// For each position of the cuts, what `number` gives for its element and its place in that.
template <std::invocable<std::int64_t, std::int64_t> Number>
Tensor numbered_by(const Tensor& positions, std::int64_t count, const Number& number) {
  Tensor numbers = Dense::empty({count}, int64);
  const std::int64_t* position = numbers_in(positions).data();
  for (std::int64_t element = 0; element < positions.shape()[0]; ++element)
    for (std::int64_t place = 0; place < positions.shape()[1]; ++place)
      dense(numbers).elements<std::int64_t>()[*position++] = number(element, place);
  return numbers;
}

std::int64_t seed_size(const Graph& product) { return product.type(product.inputs.back()).shape[0]; }

}  // namespace

Tensor positions_in(const TypeList& types, const std::vector<Cut>& cuts, std::int64_t elements) {
  TensorList parts;
  std::int64_t first = 0;
  for (const auto& [type, cut] : ranges::views::zip(types, cuts)) {
    const Tensor own = batch_first({flat_positions(type.shape) + first, cut.axis}, elements);
    parts.push_back(reshape_to(own, {elements, own.numel() / elements}));
    first += numel_of(type.shape);
  }
  return concat(parts, 1).contiguous();
}

Tensor columns_at(const Tensor& matrix, const Lines& columns) {
  const std::int64_t count = std::ssize(columns);
  if (count > 0 && std::ranges::equal(columns, std::views::iota(columns[0], columns[0] + static_cast<Line>(count))))
    return slice_axis(matrix, 1, {columns[0], count});
  if (count <= max_unrolled_columns)
    return concat(list_of<TensorList>(columns, [&](Line column) { return slice_axis(matrix, 1, {column, 1}); }), 1);
  return bind(Gather{1, 0}, matrix, convert(tensor(columns, {count}), int64));
}

std::optional<Blocks> Blocks::of(const char* transform, const Graph& graph, const ElementRegion& region,
                                 const TensorList& zeros) {
  const auto from = list_of<Vars>(region.inputs, &Cut::var);
  const auto to = list_of<Vars>(region.outputs, &Cut::var);
  Blocks blocks(region, Jacobian(transform, graph_between(graph, from, {}, to), from.size(), zeros));
  const Tensor inputs = positions_in(graph.types(from), region.inputs, region.elements);
  const Tensor outputs = positions_in(graph.types(to), region.outputs, region.elements);
  if (!blocks.jacobian_.is_linear() || !blocks.keeps_elements_apart(inputs, outputs)) return none;
  blocks.find_pattern(inputs, outputs);
  if (!region.is_gathered && blocks.pattern_.entries() * min_density_inverse < inputs.shape()[1] * outputs.shape()[1])
    return none;
  // Reverse mode would sum the elements' derivatives by what they share.
  const bool shares = !std::ranges::all_of(region.inputs, [](const Cut& cut) { return cut.axis.has_value(); });
  blocks.compression_ = compress(blocks.pattern_, shares ? AllowedModes::Forward : blocks.jacobian_.modes());
  return blocks;
}

// The jvp is followed with one input for each element, and none for what they share.
bool Blocks::keeps_elements_apart(const Tensor& inputs, const Tensor& outputs) const {
  const std::span positions = numbers_in(inputs);
  const auto element_unless_shared = [&](std::int64_t element, std::int64_t place) {
    return positions[place] == positions[inputs.shape()[1] + place] ? -1 : element;
  };
  Dependence dependence(InputSets(static_cast<Line>(region_.elements)));
  const Tensor sets = dependence.result_of(jacobian_.product(),
                                           numbered_by(inputs, seed_size(jacobian_.product()), element_unless_shared),
                                           jacobian_.argument_zeros());
  const std::optional<Pattern> reached = dependence.sets.members(sets_in(sets), sets.numel());
  if (!reached) return false;
  for (std::int64_t i = 0; const std::int64_t position : numbers_in(outputs)) {
    const std::int64_t own = i++ / outputs.shape()[1];
    if (std::ranges::any_of(reached->row(static_cast<Line>(position)), [&](Line element) { return element != own; }))
      return false;
  }
  return true;
}

// The jvp is followed with the same inputs in every element. Their patterns differ only where constants do.
void Blocks::find_pattern(const Tensor& inputs, const Tensor& outputs) {
  const auto height = static_cast<Line>(outputs.shape()[1]);
  const auto width = static_cast<Line>(inputs.shape()[1]);
  Dependence dependence(InputSets(width, InputSets::Unions::HashConsed));
  const Tensor sets = dependence.result_of(
      jacobian_.product(),
      numbered_by(inputs, seed_size(jacobian_.product()), [](std::int64_t, std::int64_t place) { return place; }),
      jacobian_.argument_zeros());

  std::map<std::pair<Line, Set>, Line> numbers;
  std::vector<Set> distinct;
  for (const std::span all = sets_in(sets); const std::int64_t position : numbers_in(outputs)) {
    const auto [entry, is_new] =
        numbers.try_emplace({std::ssize(row_numbers_) % height, all[position]}, std::ssize(distinct));
    if (is_new) distinct.push_back(all[position]);
    row_numbers_.push_back(entry->second);
  }
  distinct_rows_ = dependence.sets.members(distinct);

  pattern_.width = width;
  for (auto first = numbers.begin(); first != numbers.end();) {
    const auto last = numbers.lower_bound({first->first.first + 1, always_zero});
    Lines entry_of(width, -1);
    for (const auto& [key, number] : std::ranges::subrange(first, last))
      for (const Line column : distinct_rows_.row(number)) entry_of[column] = 0;
    for (Line column = 0; column < width; ++column) {
      if (entry_of[column] < 0) continue;
      entry_of[column] = static_cast<Line>(pattern_.columns.size());
      pattern_.columns.push_back(column);
    }
    pattern_.end_row();
    for (; first != last; ++first)
      for (Line& column : std::span(distinct_rows_.columns)
                              .subspan(distinct_rows_.starts[first->second], distinct_rows_.length(first->second)))
        column = entry_of[column];
  }
}

// [elements, rows * colours] in forward mode, and [elements, colours * columns] in reverse mode. A dense block is then
// in row-major order.
Tensor Blocks::products(Mode mode, const TensorList& arguments, Zeros zeros) const {
  const bool is_forward = mode == Mode::Forward;
  const Colouring& colouring = is_forward ? compression_.columns : compression_.rows;
  const std::int64_t colours = colouring.count;
  const std::int64_t elements = region_.elements;

  const TypeList types = is_forward ? jacobian_.argument_types() : output_types(jacobian_.function());
  const Tensor of_one_element = seeds_of(colouring);
  BatchedList seeds;
  Span own;
  for (const auto& [cut, type] : ranges::views::zip(is_forward ? region_.inputs : region_.outputs, types)) {
    const Shape shape = inserted(cut.axis ? replaced(type.shape, *cut.axis, 1) : type.shape, 0, colours);
    own = {own.start + own.size, numel_of(shape) / colours};
    seeds.push_back(
        {expand_to(reshape_to(slice_axis(of_one_element, 1, own), shape), inserted(type.shape, 0, colours)), 0});
  }
  const auto multiply = [&](const TensorList& x) { return jacobian_.multiply(mode, arguments, x, zeros); };
  const BatchedList results = run_batched(jacobian_.transform(), colours, seeds, multiply, BatchOf::Directions);

  TensorList parts;
  for (const auto& [cut, result] : ranges::views::zip(is_forward ? region_.outputs : region_.inputs, results)) {
    const Tensor all = move_axis(convert(batch_first(result, colours), jacobian_.dtype()), *cut.axis + 1, 0);
    parts.push_back(reshape_to(all, {elements, colours, all.numel() / (elements * colours)}));
  }
  const Tensor joined = concat(parts, 2);
  return merge_axes(is_forward ? matrix_transpose(joined) : joined, 1, 2);
}

Tensor Blocks::values(const TensorList& arguments, const Lines& entries, Zeros zeros) const {
  const Line by_columns = pattern_.height() * compression_.columns.count;
  Lines places;
  for (Line row = 0; row < pattern_.height(); ++row) {
    for (const Line column : pattern_.row(row)) {
      const auto [mode, colour, line] = compression_.source_of(row, column);
      places.push_back(mode == Mode::Forward ? line * compression_.columns.count + colour
                                             : by_columns + colour * pattern_.width + line);
    }
  }
  TensorList parts;
  if (compression_.columns.count > 0) parts.push_back(products(Mode::Forward, arguments, zeros));
  if (compression_.rows.count > 0) parts.push_back(products(Mode::Reverse, arguments, zeros));
  return columns_at(concat(parts, 1), list_of<Lines>(entries, [&](Line entry) { return places[entry]; }));
}

}  // namespace lamina::detail::sparse
