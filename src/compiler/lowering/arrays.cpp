#include "src/compiler/lowering/arrays.hpp"

#include <cmath>
#include <stdexcept>

#include "src/core/dense.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

// For a loop over positions that were unrolled. They are separate streams, which belong outside any real stride.
constexpr double streams_log_stride = 64;

std::int64_t floor_remainder(std::int64_t a, std::int64_t b) { return (a % b + b) % b; }

}  // namespace

Array generate(const Form& form, DType dtype, FunctionRef<Id(const Positions&)> element) {
  std::vector<Id> fibres;
  for_each_fibre(form, [&](const Positions& positions) { fibres.push_back(element(positions)); });
  return std::make_shared<ArrayData>(ArrayData{form, dtype, std::move(fibres)});
}

Form Arrays::private_form(const Shape& shape) {
  Form form(shape.size());
  const Strides strides = row_major_strides(shape);
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 0) form[dim] = {{0}};
    else if (shape[dim] > 1) form[dim] = {{shape[dim], b_.flow.add_axis(shape[dim], std::log2(strides[dim] + 1))}};
  }
  return form;
}

Array Arrays::constant(const Tensor& tensor) {
  return generate(private_form(tensor.shape()), tensor.dtype(), [&](const Positions& positions) {
    Affine offset;
    for (std::size_t dim = 0; dim < positions.size(); ++dim)
      offset.add(positions[dim].affine, dense(tensor).strides[dim]);
    return b_.load_view(tensor, offset);
  });
}

Array Arrays::view(Id buffer, const Shape& shape, std::int64_t offset) {
  const Form form = private_form(shape);
  return generate(form, b_.flow.buffers[buffer].dtype, [&](const Positions& positions) {
    return b_.load({{buffer, {row_major_index(form, positions).add({offset})}}});
  });
}

Array Arrays::allocate(const Form& form, DType dtype, Id scope, std::optional<std::uint64_t> initial) {
  const Axes axes = loops_in_order(form);
  return generate(form, dtype, [&](const Positions&) {
    return b_.load({address_at(b_.flow.add_buffer({dtype, axes}, {.scope = scope, .initial = initial}), axes)});
  });
}

Id Arrays::allocate_row_major(const TensorType& type, Storage storage, std::size_t slot,
                              std::optional<std::uint64_t> initial) {
  const Axis all = b_.flow.add_axis(numel_of(type.shape), 0);
  return b_.flow.add_buffer({type.dtype, {all}, storage, slot, {}, {1}}, {.scope = b_.scope, .initial = initial});
}

Array Arrays::alias(const Array& array) {
  ArrayData other{array->form, array->dtype, {}};
  for (const Id fibre : array->fibres) {
    Address address = b_.flow.address_of(b_[fibre].instruction);
    address.buffer = b_.flow.add_buffer(b_.flow.buffers[address.buffer], b_.flow.buffer_facts[address.buffer]);
    other.fibres.push_back(b_.load({address}));
  }
  return std::make_shared<ArrayData>(std::move(other));
}

Factors Arrays::collapsed(const Factors& factors) {
  const std::int64_t extent = extent_of(factors);
  if (extent <= 1) return factors;
  const Axes loops = loops_in_order({factors});
  return {{extent,
           b_.flow.add_axis(extent, loops.empty() ? streams_log_stride : b_.flow.axis_facts[loops.back()].log_stride)}};
}

Factors Arrays::with_fresh_axes(Factors factors, const Axes& taken) {
  for (Factor& factor : factors)
    if (contains(taken, factor.axis))
      factor.axis = b_.flow.add_axis(factor.extent, b_.flow.axis_facts[factor.axis].log_stride);
  return factors;
}

// Splits a position among the factors, from the innermost: the terms that are multiples of a factor's extent move on.
bool Arrays::select(const Factors& factors, Position position, Selection& selection) const {
  if (factors.empty()) return true;
  if (position.dynamic != no_id) {
    if (const std::optional<Scalar> index = b_.known(position.dynamic))
      position = {position.affine.add({index->integer()})};
    else if (factors.size() > 1 || factors[0].axis == unrolled) return false;
  }
  std::size_t fibre = 0;
  std::size_t fibres = 1;
  for (std::size_t i = factors.size(); i-- > 0;) {
    const auto [extent, axis] = factors[i];
    Position own = position;
    if (i > 0) {
      own.affine.terms.clear();
      Affine outer;
      std::int64_t low = 0;
      std::int64_t high = 0;
      for (const Term& term : position.affine.terms) {
        if (term.factor % extent == 0) {
          outer.terms.push_back({term.axis, term.factor / extent});
        } else {
          own.affine.terms.push_back(term);
          (term.factor < 0 ? low : high) += term.factor * (b_.flow.extent(term.axis) - 1);
        }
      }
      own.affine.constant = floor_remainder(position.affine.constant + low, extent) - low;
      if (own.affine.constant + high >= extent) return false;
      outer.constant = (position.affine.constant - own.affine.constant) / extent;
      position.affine = std::move(outer);
    }
    if (axis != unrolled) {
      if (own.dynamic != no_id || !own.affine.is(axis)) selection.substitution.emplace_back(axis, std::move(own));
    } else {
      if (!own.affine.is_constant()) return false;
      fibre += own.affine.constant * fibres;
      fibres *= extent;
    }
  }
  selection.fibre = selection.fibre * fibres + fibre;
  return true;
}

Id Arrays::read(const Array& array, const Positions& positions) {
  Selection selection;
  for (std::int64_t dim = 0; dim < std::ssize(positions); ++dim)
    if (!select(array->form[dim], positions[dim], selection)) return read(with_collapsed_dim(array, dim), positions);
  return substituter_.substitute(array->fibres[selection.fibre], selection.substitution);
}

Id Arrays::read_flat(const Array& array, const Affine& index) {
  Factors all;
  for (const Factors& factors : array->form) all.insert(all.end(), factors.begin(), factors.end());
  if (Selection selection; select(all, {index}, selection))
    return substituter_.substitute(array->fibres[selection.fibre], selection.substitution);
  Address address = make_row_major(array);
  address.index[0].add(index);
  return b_.load({address});
}

std::vector<Id> Arrays::fibres_as(const Array& array, const Form& form) {
  if (array->form == form) return array->fibres;
  return generate(form, array->dtype, [&](const Positions& positions) { return read(array, positions); })->fibres;
}

Access Arrays::locate(const Array& array, const Positions& positions) {
  Selection selection;
  for (std::size_t dim = 0; dim < positions.size(); ++dim)
    if (!select(array->form[dim], positions[dim], selection)) throw std::logic_error("lamina: a write misses its form");
  return substituter_.substitute_access(b_[array->fibres[selection.fibre]].instruction, selection.substitution);
}

void Arrays::copy(const Array& source, const Form& form, const Array& destination, const Positions& leading) {
  const Axes axes = axes_of(form);
  for_each_fibre(form, [&](const Positions& positions) {
    Positions target = leading;
    target.insert(target.end(), positions.begin(), positions.end());
    write(destination, target, read(source, positions), axes);
  });
}

Array Arrays::with_collapsed_dim(const Array& array, std::int64_t dim) {
  Array& whole = array->copies[{dim, b_.flow.scopes[b_.scope].hoist_limit}];
  if (whole) return whole;
  if (const std::optional<Address> address = row_major_address(array))
    return whole = view(address->buffer, shape_of(array->form), address->index[0].constant);
  const ScopedValue<Id> at_home(b_.scope, b_.scope_for(array->fibres));
  Form form = array->form;
  form[dim] = collapsed(form[dim]);
  whole = allocate(form, array->dtype, b_.scope);
  copy(array, array->form, whole);
  return whole;
}

std::optional<Address> Arrays::row_major_address(const Array& array) const {
  std::optional<Address> first;
  bool fits = true;
  auto fibre = array->fibres.begin();
  for_each_fibre(array->form, [&](const Positions& positions) {
    const Instruction& instruction = b_[*fibre++].instruction;
    fits = fits && instruction.opcode == Opcode::Load && instruction.operands[0] == no_id &&
           b_.flow.address_of(instruction).index.size() == 1;
    if (!fits) return;
    Address start = b_.flow.address_of(instruction);
    fits =
        start.index[0].add(row_major_index(array->form, positions), -1).is_constant() && start == first.value_or(start);
    first = start;
  });
  return fits ? first : none;
}

Address Arrays::make_row_major(const Array& array) {
  if (const std::optional<Address> address = row_major_address(array)) return *address;
  const TensorType type{shape_of(array->form), array->dtype, cpu};
  if (array->fibres.empty()) return {allocate_row_major(type), {{}}};
  Array& flat = array->copies[{-1, b_.flow.scopes[b_.scope].hoist_limit}];
  if (!flat) {
    const ScopedValue<Id> at_home(b_.scope, b_.scope_for(array->fibres));
    flat = view(allocate_row_major(type), type.shape);
    copy(array, array->form, flat);
  }
  return *row_major_address(flat);
}

}  // namespace lamina::detail::compiler
