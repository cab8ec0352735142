#include "src/compiler/c/definitions.hpp"

#include <algorithm>
#include <vector>

namespace lamina::detail::compiler::c {
namespace {

// CMake writes each header out as a string literal.
constexpr std::string_view special_functions =
#include "special_functions.inc"
// These come second, since they use the others.
#include "lane_functions.inc"
    ;

// The names in some code that have the prefix of the definitions.
std::vector<std::string_view> names_in(std::string_view code) {
  std::vector<std::string_view> names;
  for (std::size_t first = 0; (first = code.find("lm_", first)) != std::string_view::npos; first += names.back().size())
    names.push_back(code.substr(first, code.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", first) - first));
  return names;
}

}  // namespace

std::string definitions_for(std::string_view code) {
  std::vector<std::string_view> needed = names_in(code);
  std::string definitions;
  // From the last paragraph up, since each needs only earlier ones.
  std::string_view rest = special_functions;
  for (std::size_t gap = 0; (gap = rest.rfind("\n\n")) != std::string_view::npos; rest = rest.substr(0, gap)) {
    const std::string_view paragraph = rest.substr(gap + 2);
    const std::vector<std::string_view> names = names_in(paragraph);
    if (names.empty() || std::ranges::find(needed, names[0]) == needed.end()) continue;
    needed.insert(needed.end(), names.begin(), names.end());
    definitions.insert(0, std::string(paragraph) + "\n\n");
  }
  return definitions;
}

}  // namespace lamina::detail::compiler::c
