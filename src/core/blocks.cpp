#include "src/core/blocks.hpp"

#include <utility>

#include "src/core/sanitizer.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t blocks_per_list = reuses_memory ? 512 : 0;

// Keeps this thread's lists open from its first allocation until it exits.
struct OpenLists {
  OpenLists() {
    for (FreeBlocks& list : free_blocks) list.room = blocks_per_list;
  }
  OpenLists(const OpenLists&) = delete;
  OpenLists& operator=(const OpenLists&) = delete;
  ~OpenLists() {
    for (FreeBlocks& list : free_blocks) {
      list.room = 0;
      while (list.first != nullptr) ::operator delete(std::exchange(list.first, list.first->next));
    }
  }
};

}  // namespace

void* allocate_new_block(std::size_t size_class) {
  void* block = ::operator new((size_class + 1) * block_step);
  static thread_local const OpenLists open;  // Second, since the C library aborts if it has no memory to register it.
  return block;
}

}  // namespace lamina::detail
