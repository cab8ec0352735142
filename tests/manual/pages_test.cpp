#include <algorithm>
#include <cctype>
#include <set>

#include "tests/calls/call.hpp"
#include "tests/manual/page.hpp"
#include "tests/support/catch.hpp"

namespace fs = std::filesystem;
using manual::Line;
using manual::read_page;

namespace {

const fs::path root = LAMINA_ROOT;

std::vector<fs::path> pages_under(const fs::path& folder) {
  std::vector<fs::path> pages;
  for (const auto& entry : fs::recursive_directory_iterator(folder))
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  return pages;
}

// Each piece of the page's prose that lies between `opener` and the next `closer` on one line. Code is passed over,
// unless it is what is looked for.
std::vector<Line> enclosed(const fs::path& page, const std::string& opener, char closer) {
  std::vector<Line> pieces;
  for (const auto& [number, text] : read_page(page).prose) {
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (text.compare(at, opener.size(), opener) == 0) {
        const std::size_t start = at + opener.size();
        at = std::min(text.find(closer, start), text.size());
        pieces.push_back({number, text.substr(start, at - start)});
      } else if (text[at] == '`') {
        at = std::min(text.find('`', at + 1), text.size());
      }
    }
  }
  return pieces;
}

// As GitHub makes them from the headings.
std::set<std::string> anchors_of(const fs::path& page) {
  std::set<std::string> anchors;
  for (const Line& line : read_page(page).prose) {
    if (!line.text.starts_with('#')) continue;
    std::string anchor = "#";
    for (const unsigned char c : line.text.substr(line.text.find(' ') + 1)) {
      if (c == ' ') anchor += '-';
      else if (std::isalnum(c) != 0 || c == '-' || c == '_') anchor += static_cast<char>(std::tolower(c));
    }
    anchors.insert(anchor);
  }
  return anchors;
}

}  // namespace

TEST_CASE("every relative link resolves, and every page is linked to") {
  std::vector<fs::path> pages = pages_under(root / "docs");
  std::set<fs::path> unlinked(pages.begin(), pages.end());
  pages.push_back(root / "README.md");
  for (const fs::path& page : pages) {
    for (const auto& [number, link] : enclosed(page, "](", ')')) {
      if (link.find("://") != std::string::npos) continue;
      INFO(page.string() << ':' << number << " links to " << link);
      const std::size_t hash = link.find('#');
      const fs::path target = hash == 0 ? page : (page.parent_path() / link.substr(0, hash)).lexically_normal();
      CHECK(fs::exists(target));
      if (hash != std::string::npos) CHECK(anchors_of(target).contains(link.substr(hash)));
      if (target != page) unlinked.erase(target);
    }
  }
  CAPTURE(unlinked);
  CHECK(unlinked.empty());
}

// A test of the laws makes sure that the registry has every function of include/lamina/ops.
TEST_CASE("the op reference names every op") {
  std::set<std::string> named;
  std::vector<fs::path> pages = pages_under(root / "docs/ops");
  pages.push_back(root / "docs/tensors.md");
  for (const fs::path& page : pages) {
    const std::string family = page.stem();
    for (const Line& code : enclosed(page, "`", '`')) {
      std::string name = code.text.substr(0, code.text.find_first_of("(<"));
      if (name.starts_with("x.")) name.erase(0, 2);
      named.insert(name);
      named.insert(std::string(family).append("::").append(name));  // linalg.md says solve for linalg::solve.
    }
  }
  for (const auto& entry : lamina::testing::registry()) {
    INFO(entry.first << " is missing from docs/ops");
    CHECK(named.contains(lamina::testing::qualified_name(entry.first)));
  }
}
