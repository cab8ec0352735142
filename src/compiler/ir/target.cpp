#include "src/compiler/ir/target.hpp"

#include <unistd.h>

namespace lamina::detail::compiler {

// A virtual machine may report no size, or a whole cluster's, so only sizes that one core can have are believed. For
// the last level it reports the whole socket's, which says nothing of this program's share.
Caches host_caches() {
  static const Caches found = [] {
    Caches caches;
#ifdef _SC_LEVEL2_CACHE_SIZE
    const auto detect = [](std::int64_t& bytes, int name) {
      if (const std::int64_t reported = sysconf(name); reported >= bytes / 2 && reported <= 4 * bytes) bytes = reported;
    };
    detect(caches.first_level, _SC_LEVEL1_DCACHE_SIZE);
    detect(caches.second_level, _SC_LEVEL2_CACHE_SIZE);
#endif
    return caches;
  }();
  return found;
}

}  // namespace lamina::detail::compiler
