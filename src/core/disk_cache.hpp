#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lamina/detail/function_ref.hpp"

namespace lamina::detail {

// Compiled code, shared by all of one user's processes. Whatever goes wrong with it only costs time.
struct DiskCache {
  // The one that LAMINA_CACHE names, or the default.
  static DiskCache of_user();

  // What `make` gave for this key before, or else gives now. The key holds all that the code depends on.
  std::string find_or_make(std::string_view key, FunctionRef<std::string()> make) const;

  std::string folder;  // Empty for no cache.
  std::uintmax_t max_bytes = std::uintmax_t{256} << 20;
};

}  // namespace lamina::detail
