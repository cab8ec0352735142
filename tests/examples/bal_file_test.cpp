#include "examples/bundle_adjustment/bal_file.hpp"

#include "tests/support/testing.hpp"

namespace {

bundle::Scene read(const std::string& text) {
  std::istringstream stream(text);
  return bundle::read_bal(stream);
}

std::string problem_with(const std::string& text) {
  return message_of<std::runtime_error>([&] { read(text); });
}

const std::string parameters = "1 2 3 4 5 6 7 8 9\n10\n11\n12\n13 14 15";

}  // namespace

TEST_CASE("a BAL file is read whatever its spacing, line ends and spelling of numbers") {
  for (const std::string head : {"1 2 1\n0 1  -3.5e+02 4\n", "\uFEFF1\t2\t1\r\n\r\n0.0 1.0e0 -350 +4.\r\n",
                                 "# 3 counts\r1 2 1\r0\u00A01 \u22123.5D2 4 # seen\r"}) {
    const bundle::Scene scene = read(head + parameters);
    CHECK(scene.cameras == std::vector<bundle::Camera>{{1, 2, 3, 4, 5, 6, 7, 8, 9}});
    CHECK(scene.points == std::vector<bundle::Point>{{10, 11, 12}, {13, 14, 15}});
    REQUIRE(scene.observations.size() == 1);
    CHECK(scene.observations[0].point == 1);
    CHECK(scene.observations[0].pixel == std::array{-350.0, 4.0});
  }
}

TEST_CASE("a bad BAL file gives the line and the cause") {
  CHECK(problem_with("1 2 1\n0 2 3 4\n") ==
        "line 2: an observation's point must be a whole number from 0 to 1, got '2'");
  CHECK(problem_with("1 2 1\n0 1 3,5 4\n") ==
        "line 2: an observation's x must be a number such as -1.5e2, got '3,5'; use a decimal point, and blanks "
        "between numbers");
  CHECK(problem_with("1 2 1\r\n\r0 1 0x1d 4\n").starts_with("line 3: an observation's x must be a number"));
  CHECK(problem_with("") == "the file is empty");
  CHECK(problem_with("1 2 1\n0 1 3 nan\n") == "line 2: an observation's y must be a number such as -1.5e2, got 'nan'");
  CHECK(problem_with("1 2000000000 1\n0 1 3 4\n" + parameters) ==
        "line 7: the file ends where a point's coordinate should be");
  CHECK(problem_with("1 1 1\n0 0 3 4\n" + parameters) ==
        "line 7: by the counts at the top, the file should have ended, got '13'");
  CHECK(problem_with("BZh91AY&SY\x93\x01").starts_with("line 1: this is not plain text; uncompress"));
  CHECK(problem_with("BZh91AY&SY\x93\x7f").ends_with("not compressed"));
}
