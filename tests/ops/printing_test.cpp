// The expected strings are those of NumPy 2.4's str().
#include <sstream>

#include "tests/support/testing.hpp"

TEST_CASE("floats print with their points aligned") {
  CHECK(to_string(tensor({1.0, -2.5, 100.0})) == "[  1.   -2.5 100. ]");
  CHECK(to_string(tensor({0.1 + 0.2, 1.0 / 3})) == "[0.3        0.33333333]");
  CHECK(to_string(tensor({0.1F, 0.25F})) == "[0.1  0.25]");
  CHECK(to_string(tensor({0.999999999})) == "[1.]");
  CHECK(to_string(tensor({0.0, -0.0})) == "[ 0. -0.]");
  CHECK(to_string(tensor({not_a_number, 1.0, -inf})) == "[ nan   1. -inf]");
}

TEST_CASE("large, small and widely spread floats print in scientific notation") {
  CHECK(to_string(tensor({1e-5, 1.0})) == "[1.e-05 1.e+00]");
  CHECK(to_string(tensor({1.0, 1001.5})) == "[1.0000e+00 1.0015e+03]");
  CHECK(to_string(tensor({1e100, -1.25})) == "[ 1.00e+100 -1.25e+000]");
  CHECK(to_string(tensor({inf, 1e-9})) == "[   inf 1.e-09]");
  CHECK(to_string(tensor({1e6, 2e6})) == "[1000000. 2000000.]");
  CHECK(to_string(tensor({1e6F, 2e6F})) == "[1.e+06 2.e+06]");
}

TEST_CASE("a 0-d tensor prints all its digits, and an empty one its brackets") {
  CHECK(to_string(tensor(0.1 + 0.2)) == "0.30000000000000004");
  CHECK(to_string(tensor(123456789.0)) == "123456789.0");
  CHECK(to_string(tensor(1e16)) == "1e+16");
  CHECK(to_string(tensor(1e-5)) == "1e-05");
  CHECK(to_string(tensor(0.1F)) == "0.1");
  CHECK(to_string(tensor(-inf)) == "-inf");
  CHECK(to_string(tensor(INT64_MIN)) == "-9223372036854775808");
  CHECK(to_string(tensor(true)) == "True");
  CHECK(to_string(lm::zeros({2, 0, 3})) == "[]");
}

TEST_CASE("rows wrap, and blocks are set apart") {
  CHECK(to_string(tensor({{true}, {false}})) == "[[ True]\n [False]]");
  CHECK(to_string(lm::reshape(lm::arange(8), {2, 2, 2})) == "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
  CHECK(to_string(lm::arange(0, 3000, 100)) ==
        "[   0  100  200  300  400  500  600  700  800  900 1000 1100 1200 1300\n"
        " 1400 1500 1600 1700 1800 1900 2000 2100 2200 2300 2400 2500 2600 2700\n"
        " 2800 2900]");
  std::ostringstream out;
  out << lm::transpose(tensor({{1, 2}, {3, -4}}), 0, 1);
  CHECK(out.str() == "[[ 1  3]\n [ 2 -4]]");
}

TEST_CASE("the middle of a long tensor is left out") {
  CHECK(to_string(lm::arange(1000)).find("...") == std::string::npos);
  CHECK(to_string(lm::arange(1001)) == "[   0    1    2 ...  998  999 1000]");
  CHECK(to_string(lm::reshape(lm::arange(2000), {1000, 2})) ==
        "[[   0    1]\n [   2    3]\n [   4    5]\n ...\n [1994 1995]\n [1996 1997]\n [1998 1999]]");
}

TEST_CASE("a tensor too large to copy still prints") {
  CHECK(to_string(lm::ones({2, std::int64_t{1} << 46})) == "[[1. 1. 1. ... 1. 1. 1.]\n [1. 1. 1. ... 1. 1. 1.]]");
  CHECK(to_string(lm::ones(lm::Shape(std::size_t{12}, 5))) == "<float64[5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5]>");
}

TEST_CASE("a traced tensor prints its value if it has one, and otherwise its type") {
  std::string printed;
  Tensor escaped;
  const auto f = [&](const Tensor& x) {
    printed = to_string(escaped = x);
    return lm::sum(x);
  };
  lm::grad(f)(tensor({1.0, 2.0}));
  CHECK(printed == "[1. 2.]");
  lm::vmap(lm::grad(f))(lm::ones({4, 2}));
  CHECK(printed == "<float64[2], batched by vmap>");
  CHECK(throws<lm::TransformError>([&] { to_string(escaped); }, "escaped"));
  CHECK_THROWS_AS(to_string(Tensor()), lm::ValueError);
}
