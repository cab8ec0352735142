#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "src/compiler/ir/program.hpp"

// What the stages before memory planning know of their axes and buffers.
namespace lamina::detail::compiler {

struct AxisFacts {
  // About log2 of the stride that the graph's tensors have along it. Axes with a greater one go further out.
  double log_stride = 0;
  Id binder = no_id;  // The scope in which a Loop gives it a value.
};

struct BufferFacts {
  Id scope = 0;                            // Its contents mean nothing outside this scope.
  std::optional<std::uint64_t> initial{};  // What it holds before the first write.
  Tensor constant{};
};

struct AnnotatedDeclarations : Declarations {
  std::vector<AxisFacts> axis_facts;
  std::vector<BufferFacts> buffer_facts;

  Axis add_axis(std::int64_t its_extent, double log_stride) {
    extents.push_back(its_extent);
    axis_facts.push_back({log_stride});
    return std::ssize(extents) - 1;
  }
  Id add_buffer(Buffer buffer, BufferFacts facts) {
    const auto id = static_cast<Id>(buffers.size());
    if (buffer.allocation == no_id) buffer.allocation = id;
    buffers.push_back(std::move(buffer));
    buffer_facts.push_back(std::move(facts));
    return id;
  }
  Id add_address(Address address) {
    addresses.push_back(std::move(address));
    return static_cast<Id>(addresses.size() - 1);
  }
};

// The element of a buffer at these axes, one for each dim.
inline Address address_at(Id buffer, const Axes& axes) {
  Address address{buffer};
  for (const Axis axis : axes) address.index.push_back(Affine::of(axis));
  return address;
}

// The dim whose index is just this axis, if there is one. Tiles of the axis then touch different elements.
inline std::optional<std::int64_t> dim_along(const Address& address, Axis axis) {
  for (std::int64_t dim = 0; dim < std::ssize(address.index); ++dim) {
    const auto moves_it = [&](const DynamicTerm& term) { return term.factor != 0 && term.dim == dim; };
    if (address.index[dim].is(axis) && std::ranges::none_of(address.dynamic, moves_it)) return dim;
  }
  return none;
}

}  // namespace lamina::detail::compiler
