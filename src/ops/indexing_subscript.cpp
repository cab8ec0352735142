// x[...] and x(...), and writing through the same indices.
#include <ranges>
#include <span>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/indexing.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/indexing.hpp"

namespace lamina {

using namespace detail;

namespace {

using Kind = IndexEntry::Kind;

// A tensor in a list of indices.
struct Term {
  Tensor index;
  std::int64_t input_axis;
  std::int64_t view_axis;  // The first of the `rank` axes that it indexes.
  std::int64_t rank;

  bool is_mask() const { return index.dtype() == boolean; }
  bool is_point() const { return index.ndim() == 0 && !is_mask(); }
};

// Indices act in two steps. Integers, slices and new axes give a view, and then tensors pick from the view.
struct Subscript {
  Region region;
  Shape view;
  SmallVector<Term, 2> terms;

  // The tensors broadcast together, and a mask counts as a vector.
  std::int64_t result_rank() const {
    std::int64_t kept = rank_of(view);
    std::int64_t widest = 0;
    for (const Term& term : terms) {
      kept -= term.rank;
      widest = std::max(widest, term.is_mask() ? 1 : term.index.ndim());
    }
    return kept + widest;
  }
};

// How many axes of the input an index stands for, with none for an ellipsis.
std::int64_t axes_taken(const IndexEntry& entry) {
  if (entry.kind == Kind::Indices) {
    const DType dtype = entry.indices.dtype();
    if (is_inexact(dtype)) fail<DTypeError>("a tensor index must be int32, int64 or bool, got {}", dtype);
    return dtype == boolean ? entry.indices.ndim() : 1;
  }
  return entry.kind == Kind::Position || entry.kind == Kind::Range ? 1 : 0;
}

Subscript parse(const Tensor& input, std::span<const Index> indices) {
  OpScope op("index", input);
  const Shape& shape = input.shape();
  std::int64_t taken = 0;
  int ellipses = 0;
  for (const Index& index : indices) {
    const IndexEntry& entry = entry_of(index);
    if (entry.kind == Kind::Indices) op.admit(entry.indices);
    if (entry.kind == Kind::Rest && ++ellipses > 1)
      fail<ValueError>("there may be only one ellipsis among the indices");
    taken += axes_taken(entry);
  }
  if (taken > input.ndim()) fail<ShapeError>("the indices cover {} dims, too many for shape {}", taken, shape);

  Subscript parsed;
  std::int64_t axis = 0;
  const auto take = [&](const Span& span) {
    parsed.region.push_back(span);
    if (!span.drops_axis) parsed.view.push_back(span.size);
    ++axis;
  };
  const auto take_whole = [&](std::int64_t count) {
    while (count-- > 0) take({.size = shape[axis]});
  };
  for (const Index& index : indices) {
    const IndexEntry& entry = entry_of(index);
    if (entry.kind == Kind::Position) {
      take(checked_position(entry.position, axis, shape[axis]));
    } else if (entry.kind == Kind::Range) {
      take(checked_slice(entry.range, shape[axis]));
    } else if (entry.kind == Kind::Indices) {
      const Tensor& tensor = entry.indices;
      const std::int64_t rank = axes_taken(entry);
      if (tensor.dtype() == boolean && tensor.shape() != sublist(shape, axis, axis + rank))
        fail<ShapeError>("a mask of shape {} does not match shape {} from dim {}", tensor.shape(), shape, axis);
      parsed.terms.push_back({tensor, axis, rank_of(parsed.view), rank});
      take_whole(rank);
    } else if (entry.kind == Kind::Rest) {
      take_whole(input.ndim() - taken);
    } else {
      parsed.view.push_back(1);
    }
  }
  take_whole(input.ndim() - axis);
  return parsed;
}

// In x(i, 0) or x(i, slice(0, 3)), for an i that is yet to be computed, the view is far larger than what is picked.
// Positions in x itself spare a write or a derivative the rest of it.
class FewPlaces {
 public:
  static std::optional<FewPlaces> of(const Tensor& input, const Subscript& subscript) {
    const auto& terms = subscript.terms;
    const auto is_computed = [](const Term& term) { return is_concrete(term.index); };
    if (input.numel() <= max_small_table || std::ranges::all_of(terms, is_computed) ||
        !std::ranges::all_of(terms, &Term::is_point))
      return none;
    FewPlaces places(input, subscript);
    const bool is_plain =
        std::ranges::all_of(axis_range(0, input.ndim()), [&](auto axis) { return places.is_whole(axis); }) &&
        terms.back().input_axis - terms[0].input_axis + 1 == std::ssize(terms);
    if (is_plain || numel_of(places.shape) == 0 || 4 * numel_of(places.shape) > input.numel()) return none;
    return places;
  }

  // With the axes that the indices narrow as one.
  Tensor table() const { return merge_axes(input_, 0, narrowed_ - 1); }

  // No two are the same. It checks the indices.
  Tensor positions() const {
    Tensor fixed = filled({{}, int64, input_.device()}, 0);
    Tensor computed;
    const Term* term = subscript_.terms.begin();
    for (std::int64_t axis = 0; axis < narrowed_; ++axis) {
      const std::int64_t stride = numel_of(sublist(input_.shape(), axis + 1, narrowed_));
      const Span& span = subscript_.region[axis];
      if (term != subscript_.terms.end() && term->input_axis == axis) {
        const Tensor along = checked_indices(term++->index, axis, span.size, Negative::CountsFromEnd) * stride;
        computed = computed.defined() ? computed + along : along;
      } else {
        if (span.size > 1)
          fixed = insert_axis(fixed, fixed.ndim()) + iota({span.size}, 0, input_.device()) * (span.step * stride);
        fixed = fixed + span.start * stride;
      }
    }
    return computed + fixed;
  }

  Shape shape;  // Of what is picked.

 private:
  FewPlaces(const Tensor& input, const Subscript& subscript)
      : shape(subscript.view), input_(input), subscript_(subscript), narrowed_(input.ndim()) {
    for (const Term& term : std::views::reverse(subscript.terms)) shape = erased(shape, term.view_axis);
    while (narrowed_ - 1 > subscript.terms.back().input_axis && is_whole(narrowed_ - 1)) --narrowed_;
  }

  bool is_whole(std::int64_t axis) const {
    const Span& span = subscript_.region[axis];
    return span.size == input_.shape()[axis] && span.step == 1 && !span.drops_axis;
  }

  Tensor input_;
  Subscript subscript_;
  std::int64_t narrowed_;
};

Tensor view_of(const Tensor& input, const Subscript& subscript) {
  return reshape_to(slice_region(input, subscript.region), subscript.view);
}

// The view, with all the axes that tensors index merged into one, at the place where their result belongs.
class Table {
 public:
  explicit Table(const Subscript& subscript) : view_(subscript.view) {
    Axes indexed;
    for (const Term& term : subscript.terms) indexed.append(axis_range(term.view_axis, term.view_axis + term.rank));
    const Axes kept = other_axes(indexed, rank_of(view_));

    // The result of adjacent tensors takes their place, and that of separated ones goes first. A 0-d integer tensor
    // acts as an integer does, so it has no say.
    const auto kept_before = [&](const Term& term) {
      return std::ranges::lower_bound(kept, term.view_axis) - kept.begin();
    };
    std::optional<std::int64_t> place;
    for (const Term& term : subscript.terms) {
      if (term.is_point()) continue;
      place = place.value_or(kept_before(term)) == kept_before(term) ? kept_before(term) : 0;
    }
    before_ = picked(view_, sublist(kept, 0, place.value_or(kept_before(subscript.terms[0]))));
    after_ = picked(view_, sublist(kept, axis()));
    order_ = joined(sublist(kept, 0, axis()), indexed, sublist(kept, axis()));
    size_ = numel_of(picked(view_, indexed));
  }

  std::int64_t axis() const { return rank_of(before_); }
  // The shape that an index of this shape reads.
  Shape result_shape(const Shape& index) const {
    Shape shape = joined(before_, index, after_);
    require_valid_shape(shape);
    return shape;
  }
  // The size that `values` has along the indexed axis, where it is broadcast against the table.
  std::int64_t size_of_values(const Tensor& values) const {
    const std::int64_t position = values.ndim() - rank_of(after_) - 1;
    return position < 0 ? 1 : values.shape()[position];
  }

  Tensor from_view(const Tensor& view) const { return reshape_to(permute_axes(view, order_), result_shape({size_})); }
  Tensor to_view(const Tensor& table) const {
    return permute_axes(reshape_to(table, picked(view_, order_)), inverse_permutation(order_));
  }

 private:
  Shape view_, before_, after_;
  Axes order_;
  std::int64_t size_;
};

// The terms as integer tensors, not yet checked, and the shape that they broadcast to.
struct Picks {
  TensorList indices;
  Shape shape;
};

Picks picks_of(const Subscript& subscript) {
  Picks picks;
  for (const Term& term : subscript.terms) {
    picks.indices.push_back(term.is_mask() ? all_true_positions(term.index,
                                                                "in place of a bool index use where, masked_fill or "
                                                                "nonzero_static, whose shapes are fixed")
                                           : term.index);
    picks.shape = common_shape(picks.shape, picks.indices.back().shape());
  }
  return picks;
}

// The positions along a Table's merged axis. It checks values, which a recording defers, so it follows every check of
// a shape: the first error is then the same in any mode.
Tensor table_positions(const Subscript& subscript, const Picks& picks) {
  const auto& [indices, shape] = picks;
  if (numel_of(shape) == 0) return filled({shape, int64, indices[0].device()}, 0);

  Tensor positions;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Term& term = subscript.terms[i];
    const std::int64_t size = numel_of(sublist(subscript.view, term.view_axis, term.view_axis + term.rank));
    const Tensor along =
        term.is_mask() ? indices[i] : checked_indices(indices[i], term.input_axis, size, Negative::CountsFromEnd);
    positions = i == 0 ? along : positions * size + along;
  }
  return positions;
}

Tensor read_indexed(const Tensor& input, std::span<const Index> indices) {
  const OpScope op("index", input);
  const Subscript subscript = parse(input, indices);
  op.limit_rank(subscript.result_rank());
  if (const std::optional<FewPlaces> few = FewPlaces::of(input, subscript))
    return reshape_to(bind(Gather{0, 0}, few->table(), few->positions()), few->shape);
  Tensor view = view_of(input, subscript);
  if (subscript.terms.empty()) return view;
  const Table table(subscript);
  const Picks picks = picks_of(subscript);
  const Shape shape = table.result_shape(picks.shape);
  return reshape_to(bind(Gather{table.axis(), 0}, table.from_view(view), table_positions(subscript, picks)), shape);
}

// Broadcasts, and as in NumPy also drops surplus leading dims of size 1.
Tensor fit_values(const Tensor& values, const Shape& shape) {
  std::int64_t surplus = 0;
  while (values.ndim() - surplus > rank_of(shape) && values.shape()[surplus] == 1) ++surplus;
  return checked_expand("values", reshape_to(values, sublist(values.shape(), surplus)), shape);
}

Tensor combine(const Tensor& old_values, const Tensor& values, bool accumulate) {
  if (!accumulate) return values;
  return old_values.dtype() == boolean ? old_values | values : old_values + values;
}

// With one mask, the shape of the values says how many elements it selects, so the mask need not be read.
Tensor write_masked(const Table& table, const Tensor& rows, const Tensor& mask, const Tensor& values, bool accumulate) {
  const std::int64_t count = table.size_of_values(values);
  const Tensor updates = fit_values(values, table.result_shape({count}));
  if (count == 1)
    return write_where(rows, table.axis(), flattened(mask),
                       combine(rows, expand_to(updates, rows.shape()), accumulate));
  const Tensor selected = sum(mask);
  check_values(ErrorKind::Shape, selected == count,
               text("the mask selects {{}} places, but values of shape {} are for {}", values.shape(), count),
               {selected});
  return write_at({table.axis(), 0}, rows, true_positions(mask, count), updates, accumulate);
}

Tensor write_view(const Tensor& view, const Subscript& subscript, const Tensor& values, bool accumulate) {
  if (subscript.terms.empty()) return combine(view, fit_values(values, view.shape()), accumulate);
  const Table table(subscript);
  const Tensor rows = table.from_view(view);
  if (subscript.terms.size() == 1 && subscript.terms[0].is_mask())
    return table.to_view(write_masked(table, rows, subscript.terms[0].index, values, accumulate));
  const Picks picks = picks_of(subscript);
  const Tensor updates = fit_values(values, table.result_shape(picks.shape));
  return table.to_view(write_at({table.axis(), 0}, rows, table_positions(subscript, picks), updates, accumulate));
}

}  // namespace

Tensor Tensor::operator[](const Index& index) const {
  const IndexEntry& entry = entry_of(index);
  if (entry.kind != Kind::Position || !defined() || ndim() == 0) return read_indexed(*this, {&index, 1});
  const OpScope op("index", *this);
  return bind(SliceAxis{0, checked_position(entry.position, 0, shape()[0])}, *this);
}

Tensor Tensor::subscript(std::initializer_list<Index> indices) const { return read_indexed(*this, indices); }

Tensor index(const Tensor& input, const std::vector<Index>& indices) { return read_indexed(input, indices); }

Tensor index_put(const Tensor& input, const std::vector<Index>& indices, const Operand& values, bool accumulate) {
  const OpScope op("index_put", input, values);
  const Subscript subscript = parse(input, indices);
  const bool is_fill = !values.is_tensor() || values.tensor().ndim() == 0;
  if (!is_fill) require_same_dtype("input", input, "values", values.tensor());
  const Tensor source = is_fill ? conform(values, with_shape(type_of(input), {})) : values.tensor();
  if (const std::optional<FewPlaces> few = FewPlaces::of(input, subscript)) {
    const Tensor fitted = fit_values(source, few->shape);
    const Tensor table = few->table();
    const Tensor positions = few->positions();
    const Tensor updates = reshape_to(fitted, joined(positions.shape(), sublist(table.shape(), 1)));
    return reshape_to(
        accumulate ? add_at({0, 0}, table, positions, updates) : bind(Scatter{none, 0, 0}, table, positions, updates),
        input.shape());
  }
  const Tensor written = write_view(view_of(input, subscript), subscript, source, accumulate);
  return write_region(input, subscript.region, reshape_to(written, region_shape(subscript.region)));
}

}  // namespace lamina
