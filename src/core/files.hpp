#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

// Whole files. Every failure is a ValueError that names the path and the cause.
namespace lamina::detail {

// A regular file, read from its start.
class FileReader {
 public:
  explicit FileReader(const std::string& path);

  std::uint64_t remaining() const { return remaining_; }
  // Throws unless `bytes` more can be read. `what` names them in the message.
  void require(std::uint64_t bytes, std::string_view what) const;
  void read(void* destination, std::size_t bytes, std::string_view what);
  std::string read(std::size_t bytes, std::string_view what);

 private:
  std::string path_;
  std::ifstream stream_;
  std::uint64_t remaining_ = 0;
};

// Afterwards the file holds either all the parts or, if anything failed, what it held before.
void replace_file(const std::string& path, const std::vector<std::string_view>& parts);

// The path of a file in the folder that this library was loaded from.
std::string beside_library(std::string_view name);

}  // namespace lamina::detail
