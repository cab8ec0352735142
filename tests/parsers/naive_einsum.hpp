#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <regex>
#include <string>
#include <vector>

#include "lamina/creation.hpp"

// einsum by its definition: one loop over all the values of all the subscripts.
namespace lamina::testing {

// The operands' subscripts in an equation, without spaces and with * for "...".
inline std::vector<std::string> terms_of(const std::string& equation) {
  static const std::regex ellipsis(R"(\.\.\.)");
  std::vector<std::string> terms(1);
  for (const char c : std::regex_replace(equation.substr(0, equation.find("->")), ellipsis, "*")) {
    if (c == ',') terms.emplace_back();
    else if (c != ' ') terms.back() += c;
  }
  return terms;
}

// Operands of -1, 0 and 1 whose shapes usually fit the equation, and are small enough for naive_einsum.
inline std::vector<Tensor> draw_operands(const std::string& equation, std::mt19937& random) {
  const auto one_in = [&](unsigned n) { return random() % n == 0; };
  std::map<int, std::int64_t> sizes;
  const auto size_of_label = [&](int label) -> std::int64_t {
    if (!sizes.contains(label)) sizes.emplace(label, sizes.size() < 6 ? (random() % 24 + 7) / 8 : 1);
    if (one_in(20)) return 1;
    return sizes[label] + (sizes.size() < 6 && one_in(40) ? 1 : 0);
  };
  const DType dtype = one_in(2) ? int64 : float64;
  std::vector<Tensor> operands;
  for (const std::string& term : terms_of(equation)) {
    Shape shape;
    std::int64_t count = 1;
    for (const char c : term.substr(0, 8)) {
      for (int i = c == '*' ? static_cast<int>(random() % 3) : 1; i > 0; --i) {
        shape.push_back(count > 200 ? 1 : size_of_label(c == '*' ? -i : c));
        count *= shape.back();
      }
    }
    std::vector<int> values(count);
    for (int& value : values) value = static_cast<int>(random() % 3) - 1;
    operands.push_back(tensor(values, shape, dtype));
  }
  if (one_in(50)) operands.pop_back();
  return operands;
}

// A letter is its own label, and the dims of an ellipsis are ..., -2, -1.
inline std::vector<int> labels_of(const std::string& term, int ellipsis_rank) {
  std::vector<int> labels;
  for (const char c : term)
    for (int i = c == '*' ? ellipsis_rank : 1; i > 0; --i) labels.push_back(c == '*' ? -i : c);
  return labels;
}

// The output's term. Nothing, if it has a letter twice, or one that no operand has.
inline std::optional<std::string> output_of(const std::string& equation) {
  const std::size_t arrow = equation.find("->");
  const auto uses = [&](char letter) { return std::ranges::count(equation.substr(0, arrow), letter); };
  std::string output = arrow == std::string::npos ? "*" : terms_of(equation.substr(arrow + 2))[0];
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (arrow == std::string::npos && uses(letter) == 1) output += letter;
    if (std::ranges::count(output, letter) > std::min<std::int64_t>(uses(letter), 1)) return {};
  }
  return output;
}

// Nothing, if the equation is malformed or does not fit the operands.
inline std::optional<Tensor> naive_einsum(const std::string& equation, const std::vector<Tensor>& operands) {
  static const std::string term = R"([a-zA-Z ]*(\.\.\.[a-zA-Z ]*)?)";
  static const std::regex grammar(term + "(," + term + ")*(->" + term + ")?");
  if (!std::regex_match(equation, grammar)) return {};
  const std::vector<std::string> terms = terms_of(equation);
  const std::optional<std::string> output = output_of(equation);
  if (!output || terms.size() != operands.size()) return {};

  std::vector<std::vector<int>> labels;
  std::vector<std::vector<std::int64_t>> values;
  std::map<int, std::int64_t> sizes;
  int widest = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Shape& shape = operands[i].shape();
    const int covered = static_cast<int>(shape.size() + 1) - static_cast<int>(terms[i].size());
    if (terms[i].find('*') != std::string::npos) widest = std::max(widest, covered);
    labels.push_back(labels_of(terms[i], covered));
    values.push_back(operands[i].to_vector<std::int64_t>());
    if (labels[i].size() != shape.size()) return {};
    std::map<int, std::int64_t> own;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (own.emplace(labels[i][axis], shape[axis]).first->second != shape[axis]) return {};
      std::int64_t& size = sizes.emplace(labels[i][axis], 1).first->second;
      if (size != 1 && shape[axis] != 1 && size != shape[axis]) return {};
      if (size == 1) size = shape[axis];
    }
  }

  const std::vector<int> kept = labels_of(*output, widest);
  Shape shape;
  std::int64_t count = 1;
  for (const int label : kept) {
    shape.push_back(sizes.at(label));
    count *= shape.back();
  }
  std::int64_t steps = 1;
  for (const auto& [label, size] : sizes) steps *= size;

  std::vector<std::int64_t> sums(count);
  std::map<int, std::int64_t> at;
  const auto position = [&](const std::vector<int>& of, const Shape& extents) {
    std::int64_t flat = 0;
    for (std::size_t axis = 0; axis < of.size(); ++axis) flat = flat * extents[axis] + at[of[axis]] % extents[axis];
    return flat;
  };
  for (std::int64_t step = 0; step < steps; ++step) {
    for (std::int64_t rest = step; const auto& [label, size] : sizes) {
      at[label] = rest % size;
      rest /= size;
    }
    std::int64_t product = 1;
    for (std::size_t i = 0; i < operands.size(); ++i) product *= values[i][position(labels[i], operands[i].shape())];
    sums[position(kept, shape)] += product;
  }
  return tensor(sums, shape, operands[0].dtype());
}

}  // namespace lamina::testing
