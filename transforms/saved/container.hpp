#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// The envelope of a saved kernel: a version, a checksum and some parts. docs/saved-kernels.md describes the format.
namespace lamina::detail::saved {

inline constexpr std::size_t part_alignment = 64;

struct Container {
  std::shared_ptr<const std::string_view> file;  // It owns the memory, which is aligned as the parts are.
  std::vector<std::string_view> parts;
};

void write_container(const std::string& path, const std::vector<std::string>& parts);
// A ValueError unless it is whole, and of a version that this release knows.
Container read_container(const std::string& path);

}  // namespace lamina::detail::saved
