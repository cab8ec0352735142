#include "transforms/sparse/slots.hpp"

#include <map>
#include <ranges>

#include "lamina/creation.hpp"
#include "src/dispatch/layer.hpp"
#include "src/ops/building_blocks.hpp"

namespace lamina::detail::sparse {
namespace {

// The numbers of a node, such as its coordinates, have neighbouring slots, and so share an index.
constexpr Line max_slots_per_index = 8;

// Entries that belong to some terms alone, element after element.
struct Stretch {
  Line first, size;
  Tensor values;
};

Line slot_of(const Terms& terms, std::int64_t element, Line term) { return terms.slots[element * terms.count + term]; }

template <std::predicate<std::int64_t> Test>
bool in_all_elements(const Terms& terms, const Test& test) {
  return std::ranges::all_of(std::views::iota(std::int64_t{0}, terms.elements), test);
}

// For each entry, whether more than one term is added to it.
Flags shared_entries(const std::vector<Terms>& all, Line entries) {
  Flags is_used(entries);
  Flags is_shared(entries);
  for (const Terms& terms : all)
    for (const Line slot : terms.slots)
      if (slot != no_slot) (is_used[slot] ? is_shared : is_used)[slot] = true;
  return is_shared;
}

// Adds the stretches of these terms, and returns the other terms that have a slot in some element.
Lines take_stretches(const Terms& terms, const Flags& is_shared, std::vector<Stretch>& stretches) {
  Lines others;
  std::map<Line, std::pair<Line, Line>> evenly_spaced;  // By first slot: the term and the step.
  for (Line term = 0; term < terms.count; ++term) {
    const Line first = slot_of(terms, 0, term);
    const Line step = terms.elements > 1 ? slot_of(terms, 1, term) - first : 1;
    const auto is_in_line = [&](std::int64_t e) {
      return slot_of(terms, e, term) == first + e * step && !is_shared[first + e * step];
    };
    if (first != no_slot && step > 0 && in_all_elements(terms, is_in_line)) evenly_spaced[first] = {term, step};
    else if (!in_all_elements(terms, [&](std::int64_t e) { return slot_of(terms, e, term) == no_slot; }))
      others.push_back(term);
  }
  for (auto next = evenly_spaced.begin(); next != evenly_spaced.end();) {
    const Line first = next->first;
    const Line step = next->second.second;
    Lines run;
    for (; next != evenly_spaced.end() && std::ssize(run) < step && next->first == first + std::ssize(run) &&
           next->second.second == step;
         ++next)
      run.push_back(next->second.first);
    const auto size = static_cast<Line>(terms.elements * step);
    if (std::ssize(run) == step) stretches.push_back({first, size, reshape_to(terms.values(run), {size})});
    else others.insert(others.end(), run.begin(), run.end());
  }
  std::ranges::sort(others);
  return others;
}

// How many slots in a row make up aligned groups of neighbours throughout, in a table of this size.
Line slots_per_index(const Lines& slots, Line terms, Line size) {
  const auto serves = [&](Line width) {
    if (terms % width != 0 || size % width != 0) return false;
    for (auto group = slots.begin(); group != slots.end(); group += width)
      if (*group % width != 0 || !std::equal(group, group + width, std::views::iota(*group).begin())) return false;
    return true;
  };
  Line width = max_slots_per_index;
  while (!serves(width)) --width;
  return width;
}

// Adds the listed terms to a table of the entries that are in no stretch. A term with no slot goes behind them.
Tensor scattered(const Tensor& table, Terms terms, const Lines& listed, const std::vector<Stretch>& stretches,
                 Line entries) {
  Lines removed{0};
  for (const Stretch& stretch : stretches) removed.push_back(removed.back() + stretch.size);
  const auto count = static_cast<Line>(listed.size());
  auto next = terms.slots.begin();
  for (std::int64_t element = 0; element < terms.elements; ++element) {
    for (Line i = 0; i < count; ++i) {
      const Line given = slot_of(terms, element, listed[i]);
      const Line slot = given != no_slot ? given : entries + i;
      *next++ = slot - removed[std::ranges::upper_bound(stretches, slot, {}, &Stretch::first) - stretches.begin()];
    }
  }
  terms.slots.erase(next, terms.slots.end());

  const auto size = static_cast<Line>(table.numel());
  const Line width = slots_per_index(terms.slots, count, size);
  for (std::size_t i = 0; i * width < terms.slots.size(); ++i) terms.slots[i] = terms.slots[i * width] / width;
  terms.slots.resize(terms.slots.size() / width);
  const Shape groups{terms.elements, count / width};
  const Tensor updates = reshape_to(terms.values(listed), joined(groups, Shape{width}));
  return reshape_to(
      add_at({0, 0}, reshape_to(table, {size / width, width}), recorded_index(terms.slots, groups), updates), {size});
}

}  // namespace

Tensor recorded_index(const Lines& numbers, const Shape& shape) {
  const Tensor narrow = tensor(numbers, shape);
  return tracing.capturing_layer->process(Convert{int64}, Inputs::of(narrow))[0];
}

Tensor summed_into_slots(std::vector<Terms> all, Line entries, DType dtype) {
  const Flags is_shared = shared_entries(all, entries);
  std::vector<Stretch> stretches;
  std::vector<Lines> others;
  Line spare = 0;
  for (const Terms& terms : all) {
    const Lines& listed = others.emplace_back(take_stretches(terms, is_shared, stretches));
    const auto has_all_slots = [&](std::int64_t e) {
      return std::ranges::none_of(listed, [&](Line term) { return slot_of(terms, e, term) == no_slot; });
    };
    if (!in_all_elements(terms, has_all_slots)) spare = std::max(spare, static_cast<Line>(listed.size()));
  }
  std::ranges::sort(stretches, {}, &Stretch::first);

  Line size = entries + spare;
  for (const Stretch& stretch : stretches) size -= stretch.size;
  Tensor table = filled({{size}, dtype, cpu}, 0);
  for (std::size_t i = 0; i < all.size(); ++i)
    if (!others[i].empty()) table = scattered(table, std::move(all[i]), others[i], stretches, entries);

  TensorList pieces;
  Line done = 0;
  Span rest;
  const auto fill_up_to = [&](Line end) {
    rest = {rest.start + rest.size, end - done};
    if (rest.size > 0) pieces.push_back(slice_axis(table, 0, rest));
  };
  for (const Stretch& stretch : stretches) {
    fill_up_to(stretch.first);
    pieces.push_back(stretch.values);
    done = stretch.first + stretch.size;
  }
  fill_up_to(entries);
  return pieces.empty() ? table : concat(pieces, 0);
}

}  // namespace lamina::detail::sparse
