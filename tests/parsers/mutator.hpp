#pragma once

#include <random>
#include <string>
#include <vector>

namespace lamina::testing {

class Mutator {
 public:
  explicit Mutator(std::vector<std::string> tokens) : tokens_(std::move(tokens)) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }
  const std::string& one_of(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

  // Up to `most` times, replaces a few bytes by nothing, a random byte, a piece of the text or a token.
  std::string mutated(std::string text, std::size_t most) {
    for (std::size_t edits = below(most + 1); edits > 0; --edits) {
      const std::size_t from = below(text.size() + 1);
      const std::vector<std::string> pieces{"", std::string(1, static_cast<char>(below(256))),
                                            text.substr(from, below(8)), one_of(tokens_), one_of(tokens_)};
      const std::size_t at = below(text.size() + 1);
      const std::size_t length = below(3);
      text.replace(at, length, one_of(pieces));
    }
    return text;
  }

 private:
  std::vector<std::string> tokens_;
  std::mt19937 random_{1};
};

}  // namespace lamina::testing
