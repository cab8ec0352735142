// Usage: lamina-manual-extract PROGRAM.cpp PAGE.md...
//
// Writes the pages' code as one program. It does to each page what a reader would: includes and definitions go before
// a function, and the statements go into it, in order.
#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <string_view>

#include "tests/manual/page.hpp"

namespace manual {
namespace {

constexpr std::string_view preamble = R"(#include <iostream>
#include <lamina/lamina.hpp>
#include "tests/manual/run.hpp"
namespace lm = lamina;
)";

constexpr std::string_view output_comment = "// prints ";
constexpr std::array not_run{"sh", "cmake", "json"};

// Each page has a namespace of its own, with a function in it.
enum class Scope : std::uint8_t { Global, Namespace, Function };

// The scope of the declaration or statement that starts with this line.
Scope scope_of(std::string_view line) {
  if (line.starts_with("#include") || line.starts_with("namespace ")) return Scope::Global;
  if (line.starts_with("struct ") || line.starts_with("template ")) return Scope::Namespace;
  // As in "lm::Tensor f(const lm::Tensor& x) {".
  const std::string_view head = line.substr(0, line.find('('));
  const bool defines_function = std::ranges::count(head, ' ') == 1 && head.find_first_of("=.") == std::string::npos &&
                                !head.ends_with(' ') && line.find(") {") != std::string::npos;
  return defines_function ? Scope::Namespace : Scope::Function;
}

std::string literal(const std::string& text) { return "R\"manual(" + text + ")manual\""; }

std::string literal(const Block& block) {
  std::string text;
  for (const Line& line : block.lines) text += line.text + "\n";
  return literal(text);
}

// A block that includes an optional library's adapter is compiled only if that library is installed.
std::string condition_of(const Block& block) {
  for (const Line& line : block.lines) {
    if (line.text == "#include <lamina/ceres.hpp>") return "!defined(WITHOUT_CERES)";
    if (line.text == "#include <lamina/ipopt.hpp>") return "!defined(WITHOUT_IPOPT)";
    if (line.text == "#include <lamina/sophus.hpp>") return "!defined(WITHOUT_SOPHUS)";
  }
  return "1";
}

class PageCode {
 public:
  explicit PageCode(const std::string& path) : path_(path) {
    bool follows_code = false;
    for (const Block& block : read_page(path).blocks) {
      if (block.language == "cpp" || block.language == "c") {
        add_code(block);
      } else if (block.language == "text") {
        if (!follows_code) fail_at(path, block.number, "a text block is the output of the code just before it");
        add(Scope::Function, {block.number, "EXPECT_PRINTED(" + literal(block) + ");"});
      } else if (std::ranges::find(not_run, block.language) == not_run.end()) {
        fail_at(path, block.number, "a block's language must be cpp, c, text (their output), sh, cmake or json");
      }
      follows_code = block.language == "cpp" || block.language == "c";
    }
  }

  std::string in_namespace(const std::string& name) const {
    const auto& [global, definitions, statements] = code_;
    return global + "namespace " + name + " {\n" + definitions + "void run() {\n" + statements + "}\n}\n";
  }

 private:
  void add_code(const Block& block) {
    condition_ = condition_of(block);
    add(Scope::Function, {block.number, "manual::forget_printed();"});
    if (block.language == "c") return add(Scope::Function, {block.number, "manual::run_c(" + literal(block) + ");"});

    Scope scope = Scope::Function;
    std::ptrdiff_t depth = 0;
    bool is_in_main = false;
    for (const Line& line : block.lines) {
      if (line.text == (is_in_main ? "}" : "int main() {")) {
        is_in_main = !is_in_main;
        scope = Scope::Function;
        continue;
      }
      if (depth == 0 && !line.text.starts_with(' ')) scope = scope_of(line.text);
      const std::string code = line.text.substr(0, line.text.find("//"));
      depth += std::ranges::count(code, '{') - std::ranges::count(code, '}');
      const std::size_t comment = line.text.find(output_comment);
      if (comment == std::string::npos) add(scope, line);
      else
        add(scope, {line.number,
                    code + "EXPECT_PRINTED(" + literal(line.text.substr(comment + output_comment.size())) + ");"});
    }
  }

  void add(Scope scope, const Line& line) {
    code_.at(static_cast<std::size_t>(scope)) += "#if " + condition_ + "\n#line " + std::to_string(line.number) +
                                                 " \"" + path_ + "\"\n" + line.text + "\n#endif\n";
  }

  std::string path_;
  std::string condition_;
  std::array<std::string, 3> code_;
};

std::string program_of(const std::vector<std::string>& paths) {
  std::string program(preamble);
  std::string table;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::string name = "page_" + std::to_string(i);
    program += PageCode(paths[i]).in_namespace(name);
    table += "{\"" + paths[i] + "\", " + name + "::run}, ";
  }
  return program + "int main() { return manual::run_pages({" + table + "}); }\n";
}

}  // namespace
}  // namespace manual

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: lamina-manual-extract PROGRAM.cpp PAGE.md...");
  const std::string program = manual::program_of({argv + 2, argv + argc});
  return std::ofstream(argv[1]) << program << std::flush ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
