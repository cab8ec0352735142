#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <istream>
#include <iterator>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Lines of words and numbers, for the examples that read a file.
namespace text_lines {

struct Line {
  std::size_t number = 0;
  std::vector<std::string> words;

  std::string text() const {
    std::string joined;
    for (const std::string& word : words) joined += (joined.empty() ? "" : " ") + word;
    return joined;
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw std::runtime_error("line " + std::to_string(number) + ": " + problem);
  }

  // Word i as a finite number. Fortran's 1.5D3 is one too. A comma could mean three things, so it is not guessed at.
  double value(std::size_t i, const std::string& what) const {
    std::string word = words.at(i);
    std::ranges::replace_if(word, [](char c) { return c == 'D' || c == 'd'; }, 'e');
    char* end = nullptr;
    const double parsed = std::strtod(word.c_str(), &end);
    if (*end == '\0' && std::isfinite(parsed) && word.find_first_of("xX") == std::string::npos) return parsed;

    std::string shown = words[i].substr(0, 40);
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    std::string advice;
    if (!words[i].starts_with(shown)) advice = "; the file must be plain text, not compressed";
    else if (shown.find_first_of(",;") != std::string::npos)
      advice = "; use a decimal point, and blanks between numbers";
    fail(what + " must be a number such as -1.5e2, got '" + shown + "'" + advice);
  }
};

// Reads ASCII or UTF-8, with any line ends. It passes over blank lines, and comments that start with #.
class Reader {
 public:
  explicit Reader(std::istream& in) : in_(in) {}

  std::optional<Line> next() {
    while (in_.peek() != std::istream::traits_type::eof()) {
      Line line{++count_, {}};
      const std::string text = rest_of_line();
      if (std::ranges::any_of(text, [](unsigned char c) { return c < '\t'; }))
        line.fail("this is not plain text; uncompress the file, or save it as UTF-8");
      std::istringstream words(as_typed(text.substr(0, text.find('#'))));
      line.words = {std::istream_iterator<std::string>(words), {}};
      if (!line.words.empty()) return line;
    }
    if (in_.bad()) throw std::runtime_error("this cannot be read as a file");
    if (count_ == 0) throw std::runtime_error("the file is empty");
    return std::nullopt;
  }

 private:
  std::string rest_of_line() {
    std::string text;
    char c = 0;
    while (in_.get(c) && c != '\n' && c != '\r') text += c;
    if (c == '\r' && in_.peek() == '\n') in_.ignore();
    return text;
  }

  // Undoes what editors and web pages put in: a byte-order mark, no-break spaces and the typographic minus.
  static std::string as_typed(std::string text) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 3> spellings{
        {{"\uFEFF", " "}, {"\u00A0", " "}, {"\u2212", "-"}}};
    for (const auto& [from, to] : spellings)
      for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at))
        text.replace(at, from.size(), to);
    return text;
  }

  std::istream& in_;
  std::size_t count_ = 0;
};

}  // namespace text_lines
