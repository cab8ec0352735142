#include "tests/conformance/runner.hpp"

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "lamina/device.hpp"
#include "tests/support/catch.hpp"

namespace {

namespace fs = std::filesystem;

// The square of [2, 3], along the tangent [1, 10] and with the cotangent [5, 7].
constexpr const char* square = R"({"id":"square/a","args":{"input":{"dtype":"float64","shape":[2],"data":[2,3]}},)"
                               R"("out":[{"dtype":"float64","shape":[2],"data":[4,9]}],)"
                               R"("grad":{"wrt":["input"],"outputs":[0],)"
                               R"("tangents":[{"dtype":"float64","shape":[2],"data":[1,10]}],)"
                               R"("cotangents":[{"dtype":"float64","shape":[2],"data":[5,7]}],)"
                               R"("jvp":[{"dtype":"float64","shape":[2],"data":[4,60]}],)"
                               R"("vjp":[{"dtype":"float64","shape":[2],"data":[20,42]}],)"
                               R"("hvp":[{"dtype":"float64","shape":[2],"data":[10,140]}]}})";

constexpr const char* bad_gather = R"({"id":"gather/a","args":{"input":{"dtype":"int64","shape":[2],"data":[5,6]},)"
                                   R"("dim":0,"index":{"dtype":"int64","shape":[1],"data":[2]}},)"
                                   R"("error":{"kind":"index","data_dependent":true}})";

constexpr const char* negation = R"({"id":"neg/a","args":{"input":{"dtype":"float32","shape":[2],"data":[0,"nan"]}},)"
                                 R"("out":[{"dtype":"float32","shape":[2],"data":[-0.0,"nan"]}],)"
                                 R"("tags":["signed_zero"]})";

constexpr const char* nonzero = R"({"id":"nonzero/a","args":{"input":{"dtype":"bool","shape":[2],"data":[0,1]}},)"
                                R"("out":[{"dtype":"int64","shape":[1,1],"data":[1]}],"tags":["dynamic_shape"]})";

constexpr const char* qr = R"({"id":"linalg.qr/a","args":{"A":{"dtype":"float64","shape":[2,1],"data":[3,4]},)"
                           R"("mode":"complete"},"out":[{"dtype":"float64","shape":[2,2],"data":[0.6,9,0.8,9]},)"
                           R"({"dtype":"float64","shape":[2,1],"data":[5,0]}]})";

std::string edited(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

class Folder {
 public:
  Folder() { fs::create_directory(path); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  void write(const std::string& op, const std::string& text) const { std::ofstream(path / (op + ".jsonl")) << text; }

  const fs::path path = fs::temp_directory_path() / ("lamina-cases-" + std::to_string(std::random_device()()));
};

void expect_run(const std::vector<std::string>& arguments, int passed, int failed, const std::string& part = "") {
  std::ostringstream out;
  const int status = lamina::testing::run_conformance(arguments, out);
  INFO(out.str());
  CHECK(status == (failed == 0 ? 0 : 1));
  CHECK(out.str().ends_with(std::to_string(passed) + " passed, " + std::to_string(failed) + " failed\n"));
  CHECK(out.str().find(part) != std::string::npos);
}

void expect_pass(const std::string& op, const std::string& text) {
  const Folder folder;
  folder.write(op, text);
  expect_run({folder.path}, 1, 0);
}

void expect_failure(const std::string& op, const std::string& text, const std::string& part) {
  const Folder folder;
  folder.write(op, text);
  expect_run({folder.path}, 0, 1, part);
}

}  // namespace

TEST_CASE("right cases pass") {
  expect_pass("square", square);
  expect_pass("gather", bad_gather);
  expect_pass("neg", negation);
  expect_pass("nonzero", nonzero);
}

TEST_CASE("a wrong result fails") {
  expect_failure("square", edited(square, "[4,9]", "[4,9.00001]"), "square/a: value: result 0: element 1 is 9, not");
  expect_failure("square", edited(square, "[4,9]", R"([4,"nan"])"), "is 9, not nan");
  expect_failure("square", edited(square, R"([2],"data":[4,9])", R"([1,2],"data":[4,9])"), "wrong shape");
  expect_failure("nonzero", edited(nonzero, "int64", "int32"), "wrong dtype");
  expect_failure("nonzero", edited(nonzero, R"("data":[1])", R"("data":[0])"), "wrong values");
  expect_failure("neg", edited(negation, "-0.0", "0"), "is -0, not 0");
}

TEST_CASE("a wrong derivative fails") {
  expect_failure("square", edited(square, "[4,60]", "[4,61]"), "jvp: result 0: element 1 is 60, not 61");
  expect_failure("square", edited(square, "[20,42]", "[21,42]"), "vjp: result 0: element 0 is 20, not 21");
  expect_failure("square", edited(square, "[10,140]", "[10,141]"), "hvp: result 0: element 1 is 140, not 141");
}

TEST_CASE("a case can widen its own tolerance") {
  const std::string rough = edited(square, "[4,9]", "[4,9.00001]");
  expect_pass("square", edited(rough, R"("out")", R"("tol":{"value":[0,1e-4]},"out")"));
  expect_failure("square", edited(rough, R"("out")", R"("tol":{"first":[0,1e-4]},"out")"), "is 9, not");
}

TEST_CASE("signs of a factorisation are free, but must agree with each other") {
  const std::string flipped = edited(qr, "[0.6,9,0.8,9]", "[-0.6,9,-0.8,9]");
  expect_pass("linalg.qr", qr);
  expect_pass("linalg.qr", edited(flipped, "[5,0]", "[-5,0]"));
  expect_failure("linalg.qr", flipped, "result 1");
}

TEST_CASE("a wrong or missing error fails") {
  expect_failure("gather", edited(bad_gather, R"("kind":"index")", R"("kind":"shape")"), "want a shape error");
  expect_failure("gather", edited(bad_gather, R"("data":[2])", R"("data":[1])"), "got no error");
}

TEST_CASE("nothing unknown or malformed is skipped") {
  expect_failure("cube", square, "unknown op \"cube\"");
  expect_failure("square", edited(square, R"("args":{)", R"("args":{"power":2,)"), "unknown argument \"power\"");
  expect_failure("gather", edited(bad_gather, R"("dim":0,)", ""), "missing argument \"dim\"");
  expect_failure("gather", edited(bad_gather, R"("dim":0)", R"("dim":0.5)"), "must be an integer");
  expect_failure("square", edited(square, R"("hvp")", R"("third")"), "unknown key \"third\"");
  expect_failure("square", edited(square, R"(["input"])", R"(["other"])"), "unknown tensor \"other\"");
  expect_failure("square", edited(square, "float64", "float16"), "unknown dtype");
  expect_failure("square", edited(square, "[2,3]", "[2,3,4]"), "argument input");
  expect_failure("square", "{\"id\":", "square.jsonl:1");
  expect_failure("square", "\n", "holds no cases");
}

TEST_CASE("the command line chooses the folder, the ops and the device") {
  const Folder folder;
  expect_run({}, 0, 1, "usage");
  expect_run({folder.path}, 0, 1, "no .jsonl files");
  expect_run({folder.path / "missing"}, 0, 1, "is not a folder");

  folder.write("neg", std::string(negation) + "\n\nnot json\n" + negation + "\n");
  folder.write("square", square);
  expect_run({folder.path}, 3, 1, "neg.jsonl:3");
  expect_run({folder.path, "square", "--device", "cpu"}, 1, 0);
  expect_run({folder.path, "square", "cube"}, 1, 1, "cannot read");
  expect_run({"--device", "abacus", folder.path}, 0, 1, "unknown device");
  expect_run({folder.path, "--device"}, 0, 1, "usage");
  if (lamina::cuda_available()) expect_run({"--device", "cuda", folder.path, "square"}, 1, 0);
  else expect_run({"--device", "cuda", folder.path, "square"}, 0, 1, "no CUDA device");
}
