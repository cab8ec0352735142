#pragma once

#include <initializer_list>

// What the extracted programs call. It includes next to nothing, so that it does not hide a page's missing include.
namespace manual {

struct PageFunction {
  const char* path;
  void (*run)();
};

// Runs each page in an empty folder, with std::cout captured. Returns 1 if any throws or prints something else.
int run_pages(std::initializer_list<PageFunction> pages);

void forget_printed();
// Compares with what was printed since the last call of either. A final line end does not count.
void expect_printed(const char* expected, const char* path, int line);
#define EXPECT_PRINTED(expected) manual::expect_printed(expected, __FILE__, __LINE__)

// Builds a C program together with the .c files that the page has written, runs it and prints what it prints.
void run_c(const char* source);

}  // namespace manual
