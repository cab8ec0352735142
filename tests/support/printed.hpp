#pragma once

#include <functional>
#include <iostream>
#include <sstream>

// What f writes to std::cout.
inline std::string printed_by(const std::function<void()>& f) {
  std::ostringstream out;
  std::streambuf* const before = std::cout.rdbuf(out.rdbuf());
  f();
  std::cout.rdbuf(before);
  return out.str();
}
