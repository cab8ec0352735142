#pragma once

#include <cmath>
#include <cstddef>
#include <istream>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "../text_lines.hpp"
#include "scene.hpp"

// The text format of "Bundle Adjustment in the Large": the numbers of cameras, points and observations; a camera, a
// point, x and y for each observation; 9 numbers for each camera; and 3 for each point.
namespace bundle {

// The words of a text, as numbers. An error names the line.
class Numbers {
 public:
  explicit Numbers(std::istream& text) : lines_(text) {}

  double number(const std::string& what) {
    if (!has_word()) line_.fail("the file ends where " + what + " should be");
    return line_.value(used_++, what);
  }

  std::size_t whole_number(const std::string& what, std::size_t low, std::size_t high) {
    const double value = number(what);
    if (value != std::floor(value) || value < static_cast<double>(low) || value > static_cast<double>(high))
      line_.fail(what + " must be a whole number from " + std::to_string(low) + " to " + std::to_string(high) +
                 ", got '" + line_.words[used_ - 1] + "'");
    return static_cast<std::size_t>(value);
  }

  void require_end() {
    if (has_word())
      line_.fail("by the counts at the top, the file should have ended, got '" + line_.words[used_] + "'");
  }

 private:
  bool has_word() {
    if (used_ < line_.words.size()) return true;
    std::optional<text_lines::Line> next = lines_.next();
    if (!next) return false;
    line_ = std::move(*next);
    used_ = 0;
    return true;
  }

  text_lines::Reader lines_;
  text_lines::Line line_{1, {}};
  std::size_t used_ = 0;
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
