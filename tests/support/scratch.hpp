#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

// An empty folder for one test, with the path of a file in it.
struct Scratch {
  Scratch() { std::filesystem::create_directory(folder); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder); }

  const std::filesystem::path& write(const std::string& bytes) const {
    std::filesystem::remove(path);  // Truncating a file makes ext4 wait for the disk.
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }
  std::string read() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  std::ptrdiff_t file_count() const { return std::distance(std::filesystem::directory_iterator(folder), {}); }

  std::filesystem::path folder = std::filesystem::temp_directory_path() / ("lamina-test-" + std::to_string(getpid()));
  std::filesystem::path path = folder / "file";
};
