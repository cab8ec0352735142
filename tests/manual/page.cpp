#include "tests/manual/page.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <stdexcept>

namespace manual {

void fail_at(const std::filesystem::path& path, int line, const std::string& problem) {
  throw std::runtime_error(path.string() + ":" + std::to_string(line) + ": " + problem);
}

Page read_page(const std::filesystem::path& path) {
  std::ifstream in(path);
  if (!in) fail_at(path, 1, "cannot be read");
  Page page;
  std::optional<Block> open;
  std::size_t indent = 0;
  std::string text;
  for (int number = 1; std::getline(in, text); ++number) {
    const std::size_t start = std::min(text.find_first_not_of(" >"), text.size());
    if (text.substr(start, 3) != "```" && text.substr(start, 3) != "~~~") {
      if (open) open->lines.push_back({number, text.substr(std::min(start, indent))});
      else page.prose.push_back({number, text});
    } else if (open) {
      page.blocks.push_back(*open);
      open.reset();
    } else {
      open = Block{number, text.substr(start + 3), {}};
      indent = start;
    }
  }
  if (open) fail_at(path, open->number, "this block is never closed");
  return page;
}

}  // namespace manual
