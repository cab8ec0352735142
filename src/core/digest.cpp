#include "src/core/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "src/core/fail.hpp"

namespace lamina::detail {

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return text("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace lamina::detail
