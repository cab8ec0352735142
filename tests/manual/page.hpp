#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace manual {

struct Line {
  int number;
  std::string text;
};

// What lies between two fences.
struct Block {
  int number;  // Of the opening fence's line.
  std::string language;
  std::vector<Line> lines;
};

// A Markdown file.
struct Page {
  std::vector<Line> prose;
  std::vector<Block> blocks;
};

Page read_page(const std::filesystem::path& path);

// Throws "PATH:LINE: problem".
[[noreturn]] void fail_at(const std::filesystem::path& path, int line, const std::string& problem);

}  // namespace manual
