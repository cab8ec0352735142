#include "tests/manual/run.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "tests/manual/page.hpp"

namespace manual {
namespace {

namespace fs = std::filesystem;

std::stringbuf printed;

std::string without_line_end(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

int run_pages(std::initializer_list<PageFunction> pages) {
  const fs::path folder = fs::temp_directory_path() / ("lamina-manual-" + std::to_string(getpid()));
  std::streambuf* const terminal = std::cout.rdbuf(&printed);
  int status = 0;
  for (const PageFunction& page : pages) {
    fs::create_directory(folder);
    fs::current_path(folder);
    try {
      page.run();
    } catch (const std::exception& error) {
      std::cerr << "in the code of " << page.path << ":\n" << error.what() << "\n\n";
      status = 1;
    }
    fs::current_path(folder.parent_path());
    fs::remove_all(folder);
  }
  std::cout.rdbuf(terminal);
  return status;
}

void forget_printed() { printed.str(""); }

void expect_printed(const char* expected, const char* path, int line) {
  const std::string got = without_line_end(printed.str());
  const std::string shown = without_line_end(expected);
  if (got != shown) fail_at(path, line, "the page shows\n" + shown + "\nbut the code prints\n" + got);
  forget_printed();
}

void run_c(const char* source) {
  std::ofstream("main.c") << source;
  if (std::system("'" LAMINA_C_COMPILER "' -std=c99 -Wall -Wextra -pedantic -Werror *.c -lm && ./a.out > printed") != 0)
    throw std::runtime_error("the C program failed");
  std::ostringstream output;
  output << std::ifstream("printed").rdbuf();
  std::cout << output.str();
}

}  // namespace manual
