#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <lamina/ops.hpp>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace nist_fit {

namespace lm = lamina;
using lm::Tensor;

using Variables = std::map<std::string, Tensor, std::less<>>;

// What arctan[a/b] means: the principal value, or the angle of the point (b, a), which is off by pi where b < 0.
enum class Arctan : bool { Principal, OfPoint };

// Evaluates a formula such as b1*(1-exp[-b2*x]) as it reads it. Its values are tensors, so it can be differentiated.
class Evaluator {
 public:
  static Tensor evaluate(std::string_view formula, const Variables& variables, Arctan arctan = Arctan::Principal) {
    Evaluator evaluator(formula, variables, arctan);
    const Value value = evaluator.sum();
    evaluator.skip_blanks();
    if (!evaluator.rest_.empty()) evaluator.fail("an operator");
    return value.tensor;
  }

 private:
  struct Value {
    Tensor tensor;
    Tensor numerator = {}, denominator = {};  // Defined if the last operation was a division.
  };

  Evaluator(std::string_view formula, const Variables& variables, Arctan arctan)
      : rest_(formula), variables_(variables), arctan_(arctan) {}

  Value sum() {
    Value value = product();
    while (true) {
      if (accept("+")) value = {value.tensor + product().tensor};
      else if (accept("-")) value = {value.tensor - product().tensor};
      else return value;
    }
  }

  Value product() {
    Value value = power();
    while (true) {
      if (accept("*")) value = {value.tensor * power().tensor};
      else if (accept("/")) value = quotient(value.tensor, power().tensor);
      else return value;
    }
  }

  static Value quotient(const Tensor& a, const Tensor& b) { return {a / b, a, b}; }

  // As in Fortran, -a**b**c is -(a**(b**c)).
  Value power() {
    if (++depth_ > 100) fail("less nesting");
    const bool is_negated = accept("-");
    Value value = is_negated || accept("+") ? power() : atom();
    if (is_negated) value = {-value.tensor};
    else if (accept("**") || accept("^")) value = {lm::pow(value.tensor, power().tensor)};
    --depth_;
    return value;
  }

  Value atom() {
    if (accept("(")) return closed_by(")");
    if (accept("[")) return closed_by("]");
    if (rest_.empty() || std::isalpha(static_cast<unsigned char>(rest_[0])) == 0) return {number()};

    const std::string name(rest_.begin(), std::ranges::find_if_not(rest_, [](unsigned char c) { return isalnum(c); }));
    rest_.remove_prefix(name.size());
    if (const auto variable = variables_.find(name); variable != variables_.end()) return {variable->second};
    return {call(name)};
  }

  Tensor number() {
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) fail("a number, a name or a bracket");
    rest_.remove_prefix(end - rest_.data());
    return lm::tensor(value);
  }

  Tensor call(const std::string& name) {
    static const std::map<std::string, Tensor (*)(const Tensor&)> functions{
        {"exp", lm::exp}, {"log", lm::log}, {"sqrt", lm::sqrt},  {"sin", lm::sin},
        {"cos", lm::cos}, {"tan", lm::tan}, {"arctan", lm::atan}};
    if (!functions.contains(name)) throw std::runtime_error("the model uses the unknown name \"" + name + "\"");
    skip_blanks();
    if (rest_.find_first_of("([") != 0) fail("a bracket after " + name);
    const Value argument = atom();
    if (name == "arctan" && arctan_ == Arctan::OfPoint && argument.numerator.defined())
      return lm::atan2(argument.numerator, argument.denominator);
    return functions.at(name)(argument.tensor);
  }

  Value closed_by(const std::string& bracket) {
    Value value = sum();
    if (!accept(bracket)) fail(bracket);
    return value;
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void fail(const std::string& expected) const {
    throw std::runtime_error("in the model, expected " + expected + " at \"" + std::string(rest_.substr(0, 30)) + "\"");
  }

  std::string_view rest_;
  const Variables& variables_;
  Arctan arctan_;
  int depth_ = 0;
};

}  // namespace nist_fit
