// Kernels are built with ThreadSanitizer's instrumentation but not its library, so each access calls a function here.
//
// Two accesses race if they overlap, one of them writes, no barrier lies between them, and they are not both strong:
// PTX's word for atomic or volatile. Plain writes of one value may meet, as in a Scatter, since one of them must land.
#include "tests/cuda/stand_in/accesses.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <unordered_map>

#include "tests/cuda/stand_in/stand_in.hpp"

namespace stand_in::accesses {
namespace {

using Bytes = std::span<const char>;

enum Kind : std::uint8_t { Read, Write, StrongRead, StrongWrite };
constexpr std::array kinds{Read, Write, StrongRead, StrongWrite};
constexpr std::array verbs{"reads", "writes", "atomically reads", "atomically writes"};

constexpr bool conflict(Kind a, Kind b) {
  const bool one_writes = a == Write || a == StrongWrite || b == Write || b == StrongWrite;
  return one_writes && (a < StrongRead || b < StrongRead);
}

// Turns are numbered from 1 as they run. So those of a block are consecutive, as are those between two of its barriers.
using Turn = std::uint32_t;

// Shadow memory: for each kind of access, the turn that is unordered with the most of those to come, or 0.
using Cell = std::array<Turn, kinds.size()>;

constexpr std::size_t page_bytes = 512;
constexpr std::size_t word_bytes = 8;

// Its cells are as wide as the narrowest access so far.
class Page {
 public:
  std::span<Cell> cells_of(std::size_t offset, std::size_t bytes) {
    for (; grain_ > bytes; grain_ /= 2) {
      cells_.resize(2 * cells_.size());
      for (std::size_t i = cells_.size(); i-- > 0;) cells_[i] = cells_[i / 2];
    }
    return {&cells_[offset / grain_], bytes / grain_};
  }

 private:
  std::size_t grain_ = word_bytes;
  std::vector<Cell> cells_ = std::vector<Cell>(page_bytes / word_bytes);
};

// A write to what another thread has written. The call comes before the write, so it is judged when the turn ends.
struct SecondWrite {
  Bytes place;
  std::array<char, word_bytes> before;
  Turn other;
};

struct Thread {
  unsigned block, number;
};

struct Launch {
  const HostKernel* kernel = nullptr;
  const ThreadContext* context = nullptr;
  std::array<Bytes, 3> unwatched;
  std::vector<Bytes> allocations;  // Those that it has touched.
  std::unordered_map<std::uintptr_t, Page> pages;
  std::vector<Thread> threads;  // Of each turn.
  std::vector<SecondWrite> second_writes;
  Turn turn = 0, first_of_block = 0, first_after_barrier = 0;
  const void* stack_top = nullptr;
};
Launch& launch = *new Launch();

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

bool holds(Bytes whole, Bytes part) {
  const std::uintptr_t offset = number_of(part.data()) - number_of(whole.data());
  return offset < whole.size() && part.size() <= whole.size() - offset;
}

std::string describe(Turn turn, Kind kind) {
  const Thread thread = launch.threads[turn - 1];
  return "thread " + std::to_string(thread.number) + " of block " + std::to_string(thread.block) + " " + verbs[kind];
}

void fail(const std::string& rule, Kind kind, Bytes place, const std::string& rest) {
  Dl_info symbol{};
  dladdr(launch.kernel, &symbol);
  require(false, rule + ": in " + symbol.dli_sname + " of " + symbol.dli_fname + ", " + describe(launch.turn, kind) +
                     " " + std::to_string(place.size()) + " bytes" + rest);
}

void fail_race(Kind kind, Bytes place, Turn other, Kind other_kind) {
  const Bytes allocation = allocation_around(place.data());
  fail("global memory has no races", kind, place,
       " at offset " + std::to_string(place.data() - allocation.data()) + ", which " + describe(other, other_kind));
}

bool is_unordered(Turn other) {
  return other != 0 && other != launch.turn && (other < launch.first_of_block || other >= launch.first_after_barrier);
}

// The place is at most a word, and aligned.
void check_for_races(Kind kind, Bytes place) {
  const std::uintptr_t address = number_of(place.data());
  for (Cell& cell : launch.pages[address / page_bytes].cells_of(address % page_bytes, place.size())) {
    for (const Kind earlier : kinds) {
      if (!conflict(kind, earlier) || !is_unordered(cell[earlier])) continue;
      if (kind != Write || earlier != Write) return fail_race(kind, place, cell[earlier], earlier);
      SecondWrite& second = launch.second_writes.emplace_back(SecondWrite{place, {}, cell[earlier]});
      std::ranges::copy(place, second.before.begin());
    }
    if (!is_unordered(cell[kind])) cell[kind] = launch.turn;
  }
}

// `alignment` is 1 for the copy of a struct.
void check_off_stack(Kind kind, Bytes place, std::size_t alignment) {
  const auto holds_place = [&](Bytes whole) { return holds(whole, place); };
  if (std::ranges::any_of(launch.unwatched, holds_place)) return;
  if (std::ranges::none_of(launch.allocations, holds_place) &&
      !holds_place(launch.allocations.emplace_back(allocation_around(place.data()))))
    fail("a kernel stays within its memory", kind, place, " outside every allocation");
  if (number_of(place.data()) % alignment != 0) fail("accesses are aligned", kind, place, " across a boundary");

  const std::uintptr_t bits = number_of(place.data()) | place.size() | word_bytes;
  const std::size_t piece = bits & -bits;
  for (std::size_t done = 0; done < place.size(); done += piece) check_for_races(kind, place.subspan(done, piece));
}

[[gnu::always_inline]] inline void check(Kind kind, const void* address, std::size_t bytes, std::size_t alignment) {
  if (address < __builtin_frame_address(0) || address >= launch.stack_top)
    check_off_stack(kind, {static_cast<const char*>(address), bytes}, alignment);
}

Bytes library_of(const HostKernel& kernel) {
  dl_find_object found{};
  _dl_find_object(const_cast<HostKernel*>(&kernel), &found);
  return {static_cast<const char*>(found.dlfo_map_start), static_cast<const char*>(found.dlfo_map_end)};
}

}  // namespace

void start_launch(const HostKernel& kernel, const ThreadContext& context, std::span<const char> arguments) {
  launch = {};
  launch.kernel = &kernel;
  launch.context = &context;
  launch.unwatched = {Bytes(reinterpret_cast<const char*>(&context), sizeof context), library_of(kernel), arguments};
}

void start_block() { launch.first_of_block = launch.first_after_barrier = launch.turn + 1; }

void pass_barrier() { launch.first_after_barrier = launch.turn + 1; }

void start_turn(const void* stack_top) {
  launch.threads.push_back({launch.context->block.x, launch.context->thread.x});
  ++launch.turn;
  launch.stack_top = stack_top;
}

void end_turn() {
  for (const auto& [place, before, other] : launch.second_writes)
    if (std::memcmp(place.data(), before.data(), place.size()) != 0) fail_race(Write, place, other, Write);
  launch.second_writes.clear();
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#pragma GCC visibility push(default)

#define DEFINE_HOOKS(bytes)                                                                     \
  void __tsan_read##bytes(void* address) { check(Read, address, bytes, bytes); }                \
  void __tsan_write##bytes(void* address) { check(Write, address, bytes, bytes); }              \
  void __tsan_volatile_read##bytes(void* address) { check(StrongRead, address, bytes, bytes); } \
  void __tsan_volatile_write##bytes(void* address) { check(StrongWrite, address, bytes, bytes); }

extern "C" {
DEFINE_HOOKS(1)
DEFINE_HOOKS(2)
DEFINE_HOOKS(4)
DEFINE_HOOKS(8)
void __tsan_read16(void* address) { check(Read, address, 16, word_bytes); }
void __tsan_write16(void* address) { check(Write, address, 16, word_bytes); }
void __tsan_read_range(void* address, std::size_t bytes) { check(Read, address, bytes, 1); }
void __tsan_write_range(void* address, std::size_t bytes) { check(Write, address, bytes, 1); }
void __tsan_init() {}
}

#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace stand_in::accesses
