#pragma once

#include <cstdint>

#include "lamina/detail/tape_cursor.hpp"

namespace lamina::detail {

// TapeInstruction::max_count serial numbers, none of them 0, that no Real has had. So one that has escaped its tape, or
// comes from another thread, is in no range that is alive here.
class SerialRange {
 public:
  SerialRange();
  SerialRange(const SerialRange&) = delete;
  SerialRange& operator=(const SerialRange&) = delete;
  ~SerialRange();

  std::uint64_t first() const { return first_; }
  bool contains(std::uint64_t serial) const { return serial - first_ < TapeInstruction::max_count; }
  // Gives up its first numbers, which have been used, and takes as many new ones.
  void advance(std::uint64_t used);

 private:
  std::uint64_t first_;
};

// For one more instruction than a range has numbers.
[[noreturn]] void fail_too_many_instructions();

}  // namespace lamina::detail
