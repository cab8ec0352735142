#pragma once

#include <map>
#include <memory>
#include <vector>

#include "src/compiler/forms/form.hpp"
#include "src/compiler/ir/builder.hpp"
#include "src/compiler/lowering/substitution.hpp"

namespace lamina::detail::compiler {

// A tensor as items: one for each position of its form's unrolled factors, in row-major order.
struct ArrayData {
  Form form;
  DType dtype;
  std::vector<Id> fibres;
  // Stored copies that can be indexed more freely, by the collapsed dim (-1 for all as one) and the hoist limit.
  mutable std::map<std::pair<std::int64_t, Id>, std::shared_ptr<const ArrayData>> copies{};
};
using Array = std::shared_ptr<const ArrayData>;
using ArrayList = std::vector<Array>;

// The array whose fibres are what `element` gives.
Array generate(const Form& form, DType dtype, FunctionRef<Id(const Positions&)> element);

// Reads and writes arrays at any positions. What cannot be done by renaming goes through a buffer.
class Arrays {
 public:
  explicit Arrays(Builder& builder) : b_(builder) {}

  Array constant(const Tensor& tensor);
  // The row-major contents of a buffer with one dim.
  Array view(Id buffer, const Shape& shape, std::int64_t offset = 0);
  // New buffers to write to.
  Array allocate(const Form& form, DType dtype, Id scope, std::optional<std::uint64_t> initial = none);
  Id allocate_row_major(const TensorType& type, Storage storage = Storage::Shared, std::size_t slot = 0,
                        std::optional<std::uint64_t> initial = none);
  // Another name for the memory of an allocated array; see Buffer::allocation.
  Array alias(const Array& array);

  Id read(const Array& array, const Positions& positions);
  Id read_flat(const Array& array, const Affine& index);
  // The fibres that the array has in another form of the same shape.
  std::vector<Id> fibres_as(const Array& array, const Form& form);

  // Each position must suit the factors of an allocated array, as any does in a dim that is one loop.
  Access locate(const Array& array, const Positions& positions);
  void write(const Array& array, const Positions& positions, Id value, const Axes& axes,
             std::optional<BinaryFn> function = none) {
    b_.write(locate(array, positions), value, axes, b_.scope, function);
  }
  // Writes `source`, gone through in `form`, to `destination` after its leading positions.
  void copy(const Array& source, const Form& form, const Array& destination, const Positions& leading = {});

  // The number of an address with no dynamic terms at which the item lies.
  Id address_holding(Id item) { return static_cast<Id>(b_[substituter_.in_memory(item)].instruction.payload); }
  Id substitute(Id item, const Substitution& substitution) { return substituter_.substitute(item, substitution); }
  Id stored_copy(Id item) { return substituter_.stored_copy(item); }
  // Where the array lies in row-major order, if it does.
  std::optional<Address> row_major_address(const Array& array) const;
  Address make_row_major(const Array& array);

  // Loop collapsing: the same dim as one new loop.
  Factors collapsed(const Factors& factors);
  // The same dim, with new axes in place of any that are taken.
  Factors with_fresh_axes(Factors factors, const Axes& taken);

 private:
  // A fibre, and what its axes stand for.
  struct Selection {
    std::size_t fibre = 0;
    Substitution substitution{};
  };

  bool select(const Factors& factors, Position position, Selection& selection) const;
  Array with_collapsed_dim(const Array& array, std::int64_t dim);
  Form private_form(const Shape& shape);

  Builder& b_;
  Substituter substituter_{b_};
};

}  // namespace lamina::detail::compiler
