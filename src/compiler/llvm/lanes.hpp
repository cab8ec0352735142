#pragma once

#include <map>
#include <vector>

#include "src/compiler/llvm/emitter.hpp"

namespace lamina::detail::compiler {

// The loads and stores of a nest, `width` positions of one loop at a time.
class LaneMemory {
 public:
  // The values of an instruction's dynamic terms, each a scalar, a vector or null.
  using Dynamic = std::array<Value, 2>;
  using Pointers = std::map<std::vector<std::int64_t>, Value>;

  LaneMemory(Emitter& emitter, const Nest& nest, const std::vector<Axes>& axes, std::int64_t width);

  bool varies(Id position) const { return width_ > 1 && contains(axes_[position], *nest_.lanes); }

  // The interleaved access group of an instruction: where each lane has a record of adjacent fields, these are moved 16
  // bytes at a time and transposed in registers.
  const std::vector<Id>& fields_with(Id position) const { return groups_[group_of_[position]]; }
  // These take the first of such a group, and have a value for each of its fields.
  Values load(Id position, const Dynamic& dynamic);
  void store(Id position, const Dynamic& dynamic, Values values);
  void combine_into(Id position, const Dynamic& dynamic, Value value, bool overwrites);

  // Those made so far. The ones made inside a loop must be forgotten after it.
  Pointers pointers;

 private:
  std::int64_t stride(Id position) const {
    return width_ > 1 ? locations_[position].offset.factor_of(*nest_.lanes) : 0;
  }
  bool is_gathered(Id position) const;
  bool is_adjacent(Id position) const { return !is_gathered(position) && std::abs(stride(position)) == 1; }
  std::vector<std::int64_t> record_of(Id position) const;
  Value pointer(Id position, const Dynamic& dynamic, std::int64_t lane);
  Value in_memory_order(Id position, Value vector) const;
  void transpose(Values& vectors) const;
  void bypass_cache(Value store) const;
  bool is_deinterleaved(Id position) const;
  void find_groups();
  void add_compensated(Id position, Value term);
  void store_whole_records(Id position, const Values& fields);
  bool can_bypass_cache(Id position) const;

  Emitter& e_;
  const Nest& nest_;
  const std::vector<Axes>& axes_;
  std::int64_t width_;
  std::vector<Location> locations_;
  std::vector<std::vector<Id>> groups_;
  std::vector<std::size_t> group_of_;
};

}  // namespace lamina::detail::compiler
