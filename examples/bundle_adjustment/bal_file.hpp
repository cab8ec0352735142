#pragma once

#include <cmath>
#include <cstddef>
#include <istream>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string>

#include "scene.hpp"

// The text format of "Bundle Adjustment in the Large": the numbers of cameras, points and observations; a camera, a
// point, x and y for each observation; 9 numbers for each camera; and 3 for each point.
namespace bundle {

// The words of a text, as numbers. An error names the line.
class Numbers {
 public:
  explicit Numbers(std::istream& text) : text_(text) {}

  double number(const std::string& what) {
    if (!next_word()) fail("the file ends where " + what + " should be");
    std::istringstream word(word_);
    double value = 0;
    if (!(word >> value) || !word.eof()) refuse(what + " must be a number such as -1.5e2");
    return value;
  }

  std::size_t whole_number(const std::string& what, std::size_t low, std::size_t high) {
    const double value = number(what);
    if (value != std::floor(value) || value < static_cast<double>(low) || value > static_cast<double>(high))
      refuse(what + " must be a whole number from " + std::to_string(low) + " to " + std::to_string(high));
    return static_cast<std::size_t>(value);
  }

  void require_end() {
    if (next_word()) refuse("by the counts at the top, the file should have ended");
  }

 private:
  bool next_word() {
    std::string line;
    while (!(words_ >> word_)) {
      if (!std::getline(text_, line)) return false;
      words_ = std::istringstream(++line_ == 1 && line.starts_with("\xEF\xBB\xBF") ? line.substr(3) : line);
    }
    return true;
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw std::runtime_error("line " + std::to_string(line_) + ": " + problem);
  }
  [[noreturn]] void refuse(const std::string& rule) const {
    std::string shown = word_.substr(0, 40);
    for (char& c : shown)
      if (c < ' ' || c > '~') c = '?';
    fail(rule + ", got '" + shown + "'" +
         (word_.starts_with(shown) ? "" : "; the file must be plain ASCII text, not compressed"));
  }

  std::istream& text_;
  std::istringstream words_;
  std::string word_;
  std::size_t line_ = 0;
};

inline Scene read_bal(std::istream& text) {
  constexpr std::size_t most = std::numeric_limits<int>::max();
  Numbers numbers(text);
  const std::size_t cameras = numbers.whole_number("the number of cameras", 1, most);
  const std::size_t points = numbers.whole_number("the number of points", 1, most);
  const std::size_t observations = numbers.whole_number("the number of observations", 1, most);

  Scene scene;
  while (scene.observations.size() < observations)
    scene.observations.push_back({numbers.whole_number("an observation's camera", 0, cameras - 1),
                                  numbers.whole_number("an observation's point", 0, points - 1),
                                  {numbers.number("an observation's x"), numbers.number("an observation's y")}});
  while (scene.cameras.size() < cameras)
    for (double& value : scene.cameras.emplace_back()) value = numbers.number("a camera's parameter");
  while (scene.points.size() < points)
    for (double& value : scene.points.emplace_back()) value = numbers.number("a point's coordinate");
  numbers.require_end();
  return scene;
}

}  // namespace bundle
