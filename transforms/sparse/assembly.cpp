#include "transforms/sparse/assembly.hpp"

#include <range/v3/view/enumerate.hpp>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/graph/simplify.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {
namespace {

// With more than this for each number that crosses a cut, front or back is a dense map, and no gather or sum.
constexpr std::int64_t max_links_per_number = 16;

Vars cut_variables(const std::vector<ElementRegion>& regions, std::vector<Cut> ElementRegion::* side) {
  Vars vars;
  for (const ElementRegion& region : regions) vars = chain(vars, list_of<Vars>(region.*side, &Cut::var));
  return vars;
}

std::int64_t numbers_of(const Graph& graph, const Vars& vars) {
  std::int64_t count = 0;
  for (const Var var : vars) count += numel_of(graph.type(var).shape);
  return count;
}

// The entries of front or back: undefined if they are all 1, and concrete if they are constants.
Tensor weights_of(const Jacobian& jacobian, const Pattern& pattern, const Compression& compression,
                  const TensorList& arguments) {
  const GraphPtr graph = jacobian.record_entries(pattern, compression, Zeros::Marked);
  const Tensor weights = run(*graph, arguments)[0];
  return is_concrete(weights) && all(weights == 1).item<bool>() ? Tensor() : weights;
}

Tensor is_marked_zero(const Tensor& x) { return (x == 0) & signbit(x); }

}  // namespace

std::shared_ptr<const Assembly> Assembly::of(const char* transform, const GraphPtr& function,
                                             std::size_t differentiated) {
  const Graph& graph = *function;
  if (graph.effects.calls_user) return nullptr;  // The parts would each call it again.
  const std::vector<ElementRegion> regions = find_element_regions(graph, differentiated);
  if (regions.empty()) return nullptr;

  const Vars x = part_of(graph.inputs, 0, differentiated);
  const Vars inputs = cut_variables(regions, &ElementRegion::inputs);
  const Vars outputs = cut_variables(regions, &ElementRegion::outputs);
  if (std::max(numbers_of(graph, inputs), numbers_of(graph, outputs)) > max_entries / max_links_per_number)
    return nullptr;
  const auto zeros = parts_of(constant_zeros_of(*graph_between(graph, {}, {}, chain(inputs, outputs))), inputs.size());
  const Jacobian front(transform, graph_between(graph, x, {}, inputs), x.size());
  const Jacobian back(transform, graph_between(graph, outputs, {}, graph.outputs), outputs.size(), zeros[1]);
  const Jacobian direct(transform, graph_between(graph, x, outputs, graph.outputs), x.size(),
                        chain(TensorList(x.size() + graph.inputs.size()), zeros[1]));
  if (!front.is_linear() || !back.is_linear() || !direct.is_linear()) return nullptr;
  std::optional<Pattern> of_front =
      front.pattern(max_links_per_number * numbers_of(graph, inputs) + numbers_of(graph, x));
  std::optional<Pattern> of_back = of_front ? back.pattern(max_links_per_number * numbers_of(graph, outputs)) : none;
  if (!of_back) return nullptr;

  std::vector<Blocks> blocks;
  for (std::size_t first = 0; const ElementRegion& region : regions) {
    std::optional<Blocks> own =
        Blocks::of(transform, graph, region, part_of(zeros[0], first, first + region.inputs.size()));
    if (!own) return nullptr;
    blocks.push_back(std::move(*own));
    first += region.inputs.size();
  }
  Assembly assembly(function, {front, std::move(*of_front)}, {back, std::move(*of_back)}, {direct, *direct.pattern()});
  return assembly.link(std::move(blocks)) ? std::make_shared<const Assembly>(std::move(assembly)) : nullptr;
}

// Returns whether the terms are no more work than the blocks.
bool Assembly::link(std::vector<Blocks> all) {
  Pattern by_output = transposed(back_.pattern);  // Its columns become the entries of back.
  for (Lines next = by_output.starts; const auto& [entry, output] : ranges::views::enumerate(back_.pattern.columns))
    by_output.columns[next[output]++] = static_cast<Line>(entry);

  // The cuts are rows of a pattern from `first` on. `entry` gives the entry of front or back that one of its own is.
  const auto links_of = [&](const ElementRegion& region, const std::vector<Cut>& cuts, const Pattern& pattern,
                            Line& first, const auto& entry) {
    const Vars vars = list_of<Vars>(cuts, &Cut::var);
    const Tensor positions = positions_in(function_->types(vars), cuts, region.elements);
    const std::int64_t lines = positions.shape()[1];
    const auto row_at = [&, data = positions.data<std::int64_t>()](std::int64_t e, Line line) {
      return first + static_cast<Line>(data[e * lines + line]);
    };
    Links links;
    for (Line line = 0; line < lines; ++line) {
      Line most = 0;
      for (std::int64_t e = 0; e < region.elements; ++e) most = std::max(most, pattern.length(row_at(e, line)));
      links.starts.push_back(links.starts.back() + most);
    }
    if (links.starts.back() > max_links_per_number * lines) return std::optional<Links>();
    for (std::int64_t e = 0; e < region.elements; ++e)
      for (Line line = 0; line < lines; ++line)
        for (Line k = 0; k < links.count(line); ++k)
          links.entries.push_back(
              k < pattern.length(row_at(e, line)) ? entry(pattern.starts[row_at(e, line)] + k, e, line, k) : -1);
    first += static_cast<Line>(numbers_of(*function_, vars));
    return std::optional(std::move(links));
  };

  Line first_input = 0;
  Line first_output = 0;
  for (Blocks& blocks : all) {
    const auto number = static_cast<Line>(parts_.size());
    Part& part = parts_.emplace_back(Part{std::move(blocks)});
    const ElementRegion& region = part.blocks.region();
    auto front = links_of(region, region.inputs, front_.pattern, first_input,
                          [](Line entry, std::int64_t, Line, Line) { return entry; });
    auto back =
        links_of(region, region.outputs, by_output, first_output, [&](Line entry, std::int64_t e, Line row, Line link) {
          outlets_[by_output.columns[entry]] = {number, static_cast<Line>(e), row, link};
          return by_output.columns[entry];
        });
    if (!front || !back) return false;
    part.front = std::move(*front);
    part.back = std::move(*back);

    const Pattern& block = part.blocks.pattern();
    for (Line row = 0; row < block.height(); ++row)
      for (const Line column : block.row(row))
        part.first_terms.push_back(part.first_terms.back() + part.back.count(row) * part.front.count(column));
    const double terms = static_cast<double>(part.first_terms.back()) * static_cast<double>(region.elements);
    if (part.first_terms.back() > block.entries() && terms > region.work * part.blocks.colours()) return false;
  }
  return true;
}

// Calls visit(part, position in its [elements, terms], column) for the terms of one row of the matrix.
template <std::invocable<Line, std::int64_t, Line> Visit>
void Assembly::for_each_term(Line row, const Visit& visit) const {
  for (const Outlet& outlet : std::span(outlets_).subspan(back_.pattern.starts[row], back_.pattern.length(row))) {
    const Part& part = parts_[outlet.part];
    const Line* const links = part.front.entries.data() + std::int64_t{outlet.element} * part.front.starts.back();
    for (const Line entry : part.blocks.entries_in(outlet.element, outlet.row)) {
      const Line column = part.blocks.pattern().columns[entry];
      const Line count = part.front.count(column);
      std::int64_t term = std::int64_t{outlet.element} * part.first_terms.back() + part.first_terms[entry] +
                          std::int64_t{outlet.link} * count;
      for (const Line link : std::span(links + part.front.starts[column], count))
        if (link >= 0) visit(outlet.part, term++, front_.pattern.columns[link]);
    }
  }
}

Pattern Assembly::pattern() const {
  Pattern pattern{direct_.pattern.width};
  Lines last_row(pattern.width, -1);
  for (Line row = 0; row < back_.pattern.height(); ++row) {
    const auto add = [&](Line column) {
      if (std::exchange(last_row[column], row) != row) pattern.columns.push_back(column);
    };
    std::ranges::for_each(direct_.pattern.row(row), add);
    for_each_term(row, [&](Line, std::int64_t, Line column) { add(column); });
    std::sort(pattern.columns.begin() + pattern.entries(), pattern.columns.end());
    pattern.end_row();
  }
  return pattern;
}

Line Assembly::colours() const {
  Line most = std::max({front_.compression.colours(), back_.compression.colours(), direct_.compression.colours()});
  for (const Part& part : parts_) most = std::max(most, part.blocks.colours());
  return most;
}

// The terms of each part, and then the entries of direct. They have no values yet.
std::vector<Terms> Assembly::find_slots(const Pattern& pattern) const {
  std::vector<Terms> all;
  for (const Part& part : parts_) {
    const std::int64_t elements = part.blocks.region().elements;
    all.push_back({elements, part.first_terms.back(), Lines(elements * part.first_terms.back(), no_slot), {}});
  }
  Lines of_direct;
  Lines slot_of(pattern.width, no_slot);
  for (Line row = 0; row < pattern.height(); ++row) {
    for (Line slot = pattern.starts[row]; const Line column : pattern.row(row)) slot_of[column] = slot++;
    for (const Line column : direct_.pattern.row(row)) of_direct.push_back(slot_of[column]);
    for_each_term(row, [&](Line part, std::int64_t term, Line column) { all[part].slots[term] = slot_of[column]; });
    for (const Line column : pattern.row(row)) slot_of[column] = no_slot;
  }
  if (!of_direct.empty()) all.push_back({std::ssize(of_direct), 1, std::move(of_direct), {}});
  return all;
}

// A structural zero in any factor leaves the term out, even if another factor is infinite.
Tensor Assembly::term_values(const Part& part, const TensorList& arguments, const Tensor& front, const Tensor& back,
                             const Lines& terms, DType dtype) {
  const Pattern& block = part.blocks.pattern();
  Lines entries;
  Lines of_front;
  Lines of_back;
  for (const Line term : terms) {
    const auto entry =
        static_cast<Line>(std::ranges::upper_bound(part.first_terms, term) - part.first_terms.begin() - 1);
    const auto row = std::ranges::upper_bound(block.starts, entry) - block.starts.begin() - 1;
    const auto [of_row, of_column] = std::div(term - part.first_terms[entry], part.front.count(block.columns[entry]));
    entries.push_back(entry);
    of_front.push_back(part.front.starts[block.columns[entry]] + of_column);
    of_back.push_back(part.back.starts[row] + of_row);
  }
  const auto varies = [](const Tensor& weights) { return weights.defined() && !is_concrete(weights); };
  const bool has_masks = varies(front) || varies(back);
  Tensor product = convert(part.blocks.values(arguments, entries, has_masks ? Zeros::Marked : Zeros::Plain), dtype);
  Tensor is_left_out = has_masks ? is_marked_zero(product) : Tensor();
  const auto multiply_by = [&](const Tensor& weights, const Links& links, const Lines& listed) {
    if (!weights.defined()) return;
    const Tensor index = recorded_index(links.entries, {part.blocks.region().elements, links.starts.back()});
    const Tensor factor = columns_at(bind(Gather{0, 0}, convert(weights, dtype), index), listed);
    product = product * factor;
    if (varies(weights)) is_left_out = is_left_out | is_marked_zero(factor);
  };
  multiply_by(front, part.front, of_front);
  multiply_by(back, part.back, of_back);
  return has_masks ? zero_outside(~is_left_out, product) : product;
}

GraphPtr Assembly::record_entries(const Pattern& pattern) const {
  const auto regions =
      list_of<std::vector<ElementRegion>>(parts_, [](const Part& part) { return part.blocks.region(); });
  const Vars inputs = cut_variables(regions, &ElementRegion::inputs);
  const Graph up_to_cuts = with_outputs(*function_, chain(inputs, cut_variables(regions, &ElementRegion::outputs)));
  const DType dtype = direct_.jacobian.dtype();
  const auto entries = [&](const TensorList& arguments) {
    const auto at_cuts = parts_of(run(up_to_cuts, arguments), inputs.size());  // It has all the function's checks.
    const TensorList x = part_of(arguments, 0, direct_.jacobian.differentiated());
    const Tensor front = weights_of(front_.jacobian, front_.pattern, front_.compression, chain(x, arguments));
    const Tensor back = weights_of(back_.jacobian, back_.pattern, back_.compression, chain(at_cuts[1], arguments));

    std::vector<Terms> all = find_slots(pattern);
    for (std::size_t i = 0, first = 0; i < parts_.size(); first += regions[i++].inputs.size()) {
      all[i].values = [&, i, own = chain(part_of(at_cuts[0], first, first + regions[i].inputs.size()), arguments)](
                          const Lines& terms) { return term_values(parts_[i], own, front, back, terms, dtype); };
    }
    if (all.size() > parts_.size()) {
      all.back().values = [&](const Lines&) {
        const GraphPtr graph = direct_.jacobian.record_entries(direct_.pattern, direct_.compression);
        return insert_axis(run(*graph, chain(x, arguments, at_cuts[1]))[0], 1);
      };
    }
    return TensorList{summed_into_slots(std::move(all), pattern.entries(), dtype)};
  };
  return record(direct_.jacobian.transform(), input_types(*function_), entries).graph;
}

}  // namespace lamina::detail::sparse
