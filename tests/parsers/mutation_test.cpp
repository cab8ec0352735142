// Mutates valid inputs of two of lamina's parsers. Each mutant must give what a naive implementation gives, or an error
// where that gives nothing.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/parsers/mutator.hpp"
#include "tests/parsers/naive_einsum.hpp"
#include "tests/parsers/naive_npy.hpp"
#include "tests/support/testing.hpp"

using namespace lamina::testing;
using namespace std::string_literals;

namespace {

constexpr int trials = 5000;

// The result of f, or nothing if it throws an E that names `function`.
template <std::derived_from<lm::Error> E, std::invocable F>
std::optional<Tensor> unless_refused(const std::string& function, const F& f) {
  try {
    return f();
  } catch (const E& error) {
    REQUIRE(std::string_view(error.what()).starts_with(function + ": "));
    return {};
  }
}

std::string draw_npy_file(Mutator& draw) {
  std::string header = "{'descr': '" + draw.one_of({"|b1", "<i4", ">i4", "<i8", ">f4", "<f8", ">f8", "<u2"});
  header += "', 'fortran_order': " + draw.one_of({"True", "False"});
  header += ", 'shape': " + draw.one_of({"()", "(5,)", "(2, 3)", "(2L, 1L, 4L)", "(3, 2, 2, 2)", "(0, 7)"});
  header = draw.mutated(header + ", }  \n", 2);

  const auto version = static_cast<char>(1 + draw.below(3));
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  std::string data(draw.below(400), '\0');
  for (char& byte : data) byte = static_cast<char>(draw.below(2) == 0 ? 0 : draw.below(256));
  return draw.mutated("\x93NUMPY"s + version + '\0' + length, draw.below(5) / 4) + header + data;
}

}  // namespace

TEST_CASE("a mutated .npy file loads right or is a ValueError") {
  const auto path = std::filesystem::temp_directory_path() / ("lamina-mutant-" + std::to_string(getpid()) + ".npy");
  Mutator draw({"0",
                "1",
                "2,",
                "-1",
                "L",
                " ",
                "\n",
                "'",
                "\"",
                ",",
                ":",
                "(",
                ")",
                "[",
                "}",
                "<",
                ">",
                "=",
                "f4",
                "True",
                "'shape': (), ",
                "4294967296, ",
                "281474976710656",
                "99999999999999999999"});
  int loaded = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const std::string file = draw_npy_file(draw);
    INFO("trial " << trial << ": " << file.substr(0, file.find('}')));
    std::ofstream(path, std::ios::binary) << file;
    const auto got = unless_refused<lm::ValueError>("load_npy", [&] { return lm::load_npy(path); });
    std::filesystem::remove(path);
    const std::optional<NpyArray> want = naive_load_npy(file);
    REQUIRE(got.has_value() == want.has_value());
    if (!got) continue;
    REQUIRE(as_npy_array(*got) == *want);
    ++loaded;
  }
  CHECK(loaded > trials / 5);
  CHECK(loaded < trials / 2);
}

TEST_CASE("a mutated einsum equation gives the right sum or an error") {
  const std::vector<std::string> equations{"",
                                           "ii",
                                           "ij,jk",
                                           "ba,Ab",
                                           "bij,bjk->bik",
                                           "...ii->...i",
                                           "i...j,j...->...",
                                           "ij, jk, kl -> li",
                                           "iji,j->",
                                           ",i,->i",
                                           "ab,bc,cd,de,ea,a,b,c,d,e->ca"};
  Mutator draw({"i", "j", "k", "a", "b", "Z", ",", ",i", "...", ".", "->", "-", " "});
  std::mt19937 random(2);
  int evaluated = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const std::string equation = draw.mutated(draw.one_of(equations), 4);
    const std::vector<Tensor> operands = draw_operands(equation, random);
    INFO("trial " << trial << ": " << equation);
    const auto got = unless_refused<lm::Error>("einsum", [&] { return lm::einsum(equation, operands); });
    const std::optional<Tensor> want = naive_einsum(equation, operands);
    REQUIRE(got.has_value() == want.has_value());
    if (!got) continue;
    REQUIRE(equal(*got, *want));
    ++evaluated;
  }
  CHECK(evaluated > trials / 4);
  CHECK(evaluated < 3 * trials / 4);
}
