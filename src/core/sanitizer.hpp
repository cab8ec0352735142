#pragma once

namespace lamina::detail {

// Freed memory is not kept for reuse under AddressSanitizer, from which that would hide a use after free.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool reuses_memory = false;
#elif defined(__has_feature)
inline constexpr bool reuses_memory = !__has_feature(address_sanitizer);
#else
inline constexpr bool reuses_memory = true;
#endif

}  // namespace lamina::detail
