#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lamina::detail {

inline constexpr std::size_t digest_size = 32;

// XXH3's 128 bits, in hexadecimal. It tells of accidents, and not of forgery.
std::string digest_of(std::string_view bytes);

// That of the sources which this library was built from. Machine code fits any build that has the same one.
std::string_view source_digest();

}  // namespace lamina::detail
