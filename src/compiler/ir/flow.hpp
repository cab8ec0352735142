#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "src/compiler/ir/program.hpp"

// A program before it has loops. Each item is one scalar instruction, taken at every position of the axes that it
// depends on, so broadcasts and transposes cost nothing. All the writes to a buffer come before all the reads.
namespace lamina::detail::compiler {

struct Item {
  Instruction instruction;  // Its operands are items.
  Axes axes;                // A set, without those that an enclosing Loop binds.
  Id scope;
  Id compound = no_id;          // If it is this compound step, and not an instruction.
  bool has_duplicates = false;  // It is also computed under other names, and must round the same way there.

  // Costs nothing to repeat wherever it is used.
  bool is_leaf() const { return compound == no_id && instruction.operands == Instruction{}.operands; }
  bool is_value() const { return compound == no_id && !instruction.writes(); }
};

struct Compound {
  Step step;
  std::vector<Id> reads{}, writes{};  // Addresses, besides those in its scopes.
  std::vector<Id> scopes{};           // One for each of its blocks.
};

// The top level, a branch or the body of a loop. An item lives in the outermost scope that has its operands, but never
// leaves a branch.
struct Scope {
  Id floor = 0;      // The innermost branch, or else the top level.
  Id owner = no_id;  // The item that holds it.
};

struct AxisFacts {
  double depth = 0;   // Axes with a greater one go further out in memory.
  Id binder = no_id;  // The scope in which a Loop gives it a value.
};

struct BufferFacts {
  Id scope = 0;
  // The buffer whose memory it uses. A loop's carries are two buffers in one place: one is written before the loop and
  // read in it, the other written in it and read after.
  Id place = no_id;
  std::optional<std::uint64_t> initial{};  // What it holds before the first write.
  Tensor constant{};
  std::optional<std::pair<std::int64_t, Axis>> window{};  // The dim of which it holds one tile, and the tile's origin.
};

struct Flow {
  Program program;
  std::vector<Item> items;
  std::vector<Compound> compounds;
  std::vector<Scope> scopes{Scope{}};
  std::vector<AxisFacts> axes;
  std::vector<BufferFacts> buffers;
  std::vector<Id> effects;                // Items that run even if nothing reads what they write.
  std::vector<std::pair<Id, Id>> orders;  // The first item runs before the second.
  bool may_tile = true;

  Axis add_axis(std::int64_t extent, double depth) {
    program.extents.push_back(extent);
    axes.push_back({depth});
    return static_cast<Axis>(axes.size() - 1);
  }
  Id add_buffer(Buffer buffer, BufferFacts facts) {
    const auto id = static_cast<Id>(buffers.size());
    if (facts.place == no_id) facts.place = id;
    program.buffers.push_back(std::move(buffer));
    buffers.push_back(std::move(facts));
    return id;
  }
  Id add_address(Address address) {
    program.addresses.push_back(std::move(address));
    return static_cast<Id>(program.addresses.size() - 1);
  }
  std::int64_t extent(Axis axis) const { return program.extents[axis]; }
  const Address& address_of(const Instruction& instruction) const { return program.addresses[instruction.payload]; }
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
