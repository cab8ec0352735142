#include <numbers>

#include "examples/nist_fit/formula.hpp"
#include "examples/nist_fit/strd_file.hpp"
#include "tests/support/testing.hpp"

using nist_fit::Arctan;

namespace {

Tensor at_three(std::string_view formula, Arctan arctan = Arctan::Principal) {
  return nist_fit::Evaluator::evaluate(formula, {{"x", tensor(3.0)}}, arctan);
}

// A small file with each `from` replaced by `to`.
nist_fit::StrdFile read_edited(std::string_view from, std::string_view to) {
  std::string text =
      "Title\nModel: 1 Parameter\n y = b1 *\n x + e\n\nStarting values\nStart 1 Start 2\n b1 = 1 2 3 4E-1\n"
      "Residual Sum of Squares: 25\nResidual Standard Deviation: 5\nNumber of Observations: 2\nData: y x\n6 7\n8 9.5\n";
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  std::istringstream in(text);
  return nist_fit::read_strd(in);
}

}  // namespace

TEST_CASE("formulas follow Fortran's precedence") {
  CHECK(near(at_three("-x**2"), tensor(-9.0)));
  CHECK(near(at_three("2**x**2"), tensor(512.0)));
  CHECK(near(at_three("1 - x - 2*x/.5/4E0"), tensor(-5.0)));
  CHECK(near(at_three("(1+x)**-.5 * exp[log(x)]"), tensor(1.5)));
}

TEST_CASE("arctan of a quotient has two readings") {
  CHECK(near(at_three("arctan[x/(0-x)]"), tensor(-std::numbers::pi / 4)));
  CHECK(near(at_three("arctan[x/(0-x)]", Arctan::OfPoint), tensor(3 * std::numbers::pi / 4)));
  CHECK(near(at_three("arctan[x/(0-x) + 2]", Arctan::OfPoint), tensor(std::numbers::pi / 4)));
}

TEST_CASE("a bad formula says where it goes wrong") {
  CHECK(throws<std::runtime_error>([] { at_three("2 x"); }, "expected an operator at \"x\""));
  CHECK(throws<std::runtime_error>([] { at_three("exp[x)"); }, "expected ]"));
  CHECK(throws<std::runtime_error>([] { at_three("x + b7"); }, "unknown name \"b7\""));
  CHECK(throws<std::runtime_error>([] { at_three("x +"); }, "expected a number"));
  CHECK(throws<std::runtime_error>([] { at_three(std::string(100000, '(')); }, "less nesting"));
}

TEST_CASE("a StRD file reads the same however it was saved") {
  for (const auto& [from, to] : {std::pair{"\n", "\n"},
                                 {"\n", "\r\n"},
                                 {"\n", "\r"},
                                 {"\n", "  \n\n"},
                                 {"\n", " # a note = 1\n"},
                                 {" ", "\u00A0"},
                                 {"4E-1", "4D\u22121"},
                                 {"Title\n", "\uFEFF"},
                                 {" ", "\t"},
                                 {"Title", "Caf\xE9"},
                                 {"9.5\n", "9.5"}}) {
    const nist_fit::StrdFile file = read_edited(from, to);
    CHECK(file.equations.at(0).right == " b1 * x + e");
    CHECK(file.starts[1] == std::vector{2.0});
    CHECK(file.deviations == std::vector{0.4});
    CHECK(file.residual_deviation == 5);
    CHECK(file.columns.at(1).values == std::vector{7.0, 9.5});
  }
}

TEST_CASE("a damaged StRD file is refused with the cause") {
  CHECK(throws<std::runtime_error>([] { read_edited("9.5", "9,5"); }, "got '9,5'; use a decimal point"));
  CHECK(throws<std::runtime_error>([] { read_edited("8 9.5", "8"); }, "line 14: expected 2 numbers"));
  CHECK(throws<std::runtime_error>([] { read_edited("8 9.5", ""); }, "2 observations are stated, but the data has 1"));
  CHECK(throws<std::runtime_error>([] { read_edited("Model:", ""); }, "\"Model:\" is missing"));
  CHECK(throws<std::runtime_error>([] { read_edited("Data: y", "Data: x"); }, "line 12: the name x is used twice"));
  CHECK(throws<std::runtime_error>([] { read_edited("\n", std::string_view("\n\0", 2)); }, "save it as UTF-8"));
}
