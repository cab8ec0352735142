#include "transforms/scalar/serials.hpp"

#include <array>
#include <atomic>

#include "lamina/detail/scalar_handle.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

// A thread takes a block at a time, and uses all but the last range of it.
constexpr std::uint64_t serials_in_block = 4 * TapeInstruction::max_count;
constexpr std::uint64_t serial_blocks = (std::uint64_t{1} << serial_bits) / serials_in_block;

std::atomic<std::uint64_t> blocks_taken = 0;

// Where the unused part begins, of the blocks that this thread's last ranges were in.
struct SpareSerials {
  std::array<std::uint64_t, 16> firsts;
  std::size_t count;
};
constinit thread_local SpareSerials spare_serials{};

std::uint64_t start_of_new_block() { return (1 + blocks_taken++ % (serial_blocks - 1)) * serials_in_block; }

}  // namespace

SerialRange::SerialRange()
    : first_(spare_serials.count > 0 ? spare_serials.firsts.at(--spare_serials.count) : start_of_new_block()) {}

SerialRange::~SerialRange() {
  if (spare_serials.count < spare_serials.firsts.size()) spare_serials.firsts.at(spare_serials.count++) = first_;
}

void SerialRange::advance(std::uint64_t used) {
  const bool fits = first_ % serials_in_block + used + TapeInstruction::max_count < serials_in_block;
  first_ = fits ? first_ + used : start_of_new_block();
}

void fail_too_many_instructions() {
  const ErrorContext context("Real");
  fail<TransformError>(
      "a tape holds at most {} operations; loop with lm::scan or lm::while_loop, or use lm::checkpoint",
      TapeInstruction::max_count);
}

}  // namespace lamina::detail
