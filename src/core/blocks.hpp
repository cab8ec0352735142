#pragma once

#include <array>
#include <cstddef>
#include <new>

// Per-thread free lists of small blocks. A tensor's header is one, so an op on small tensors never calls malloc.
namespace lamina::detail {

inline constexpr std::size_t block_step = 128;
inline constexpr std::size_t max_block_bytes = 1280;

struct FreeBlocks {
  struct Link {
    Link* next;
  };

  Link* first = nullptr;
  // How many more the list takes: none until the thread has arranged to empty it on exit.
  std::size_t room = 0;
};

inline constinit thread_local std::array<FreeBlocks, max_block_bytes / block_step> free_blocks{};

constexpr std::size_t block_class(std::size_t bytes) { return (bytes - 1) / block_step; }

void* allocate_new_block(std::size_t size_class);

inline void* allocate_block(std::size_t size_class) {
  FreeBlocks& list = free_blocks[size_class];
  FreeBlocks::Link* block = list.first;
  if (block == nullptr) return allocate_new_block(size_class);
  list.first = block->next;
  ++list.room;
  return block;
}

// Any thread may free any block.
inline void free_block(const void* memory, std::size_t size_class) noexcept {
  void* block = const_cast<void*>(memory);
  FreeBlocks& list = free_blocks[size_class];
  if (list.room == 0) return ::operator delete(block);
  list.first = ::new (block) FreeBlocks::Link{list.first};
  --list.room;
}

// `::new (InBlock{size_class}) T(...)` takes a block, and frees it if the constructor throws.
struct InBlock {
  std::size_t size_class;
};

}  // namespace lamina::detail

inline void* operator new(std::size_t /*bytes*/, lamina::detail::InBlock where) {
  return lamina::detail::allocate_block(where.size_class);
}
inline void operator delete(void* block, lamina::detail::InBlock where) noexcept {
  lamina::detail::free_block(block, where.size_class);
}
