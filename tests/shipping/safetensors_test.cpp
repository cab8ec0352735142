#include "tests/parsers/mutator.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/testing.hpp"

namespace {

struct Layer {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias)
};
struct Network {
  std::vector<Layer> layers;
  std::map<std::string, Tensor> extra;
  int version = 0;
  LAMINA_FIELDS(layers, extra, version)
};

Network network() {
  return {{{transpose(reshape(lm::linspace(0, 5, 6), {2, 3}), 0, 1), lm::ones({3}, lm::float32)}},
          {{"mask \"é\"", tensor({true, false, true})}, {"none", lm::zeros({0, 2}, lm::int32)}, {"steps", tensor(7)}},
          3};
}

std::string file_of(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + std::string(data_bytes, '\1');
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

}  // namespace

TEST_CASE("a tree goes to a safetensors file and back") {
  const Scratch scratch;
  const Network saved = network();
  lm::save_safetensors(scratch.path, saved);
  const std::map<std::string, Tensor> by_name = lm::load_safetensors(scratch.path);
  CHECK(by_name.size() == 5);
  CHECK(equal(by_name.at("layers.0.weight"), saved.layers[0].weight));
  CHECK(equal(by_name.at("extra.steps"), tensor(7)));

  const Network loaded =
      lm::load_safetensors(scratch.path, lm::tree_map([](const Tensor& x) { return zeros_like(x); }, saved));
  CHECK(loaded.version == 3);
  for (std::size_t i = 0; i < 5; ++i) CHECK(equal(lm::tree_leaves(loaded)[i], lm::tree_leaves(saved)[i]));

  const auto loads_like = [&](const std::function<void(Network&)>& change) {
    return [&scratch, change] {
      Network like = network();
      change(like);
      lm::load_safetensors(scratch.path, like);
    };
  };
  CHECK(throws<lm::ShapeError>(loads_like([](Network& n) { n.layers[0].bias = lm::ones({4}); }),
                               R"("layers.0.bias" as float32[3])"));
  CHECK(throws<lm::DTypeError>(loads_like([](Network& n) { n.layers[0].bias = lm::ones({3}); }),
                               "the tree has float64[3]"));
  CHECK(throws<lm::ValueError>(loads_like([](Network& n) { n.extra["new"] = tensor(1); }), R"(no tensor "extra.new")"));
  CHECK(throws<lm::ValueError>(loads_like([](Network& n) { n.extra.erase("steps"); }), "which the tree lacks"));
}

TEST_CASE("names that a file cannot hold are refused, and the old file stays") {
  const Scratch scratch;
  lm::save_safetensors(scratch.path, tensor(1));
  using Named = std::map<std::string, Tensor>;
  CHECK(throws<lm::ValueError>([&] { lm::save_safetensors(scratch.path, Named{{"__metadata__", tensor(1)}}); },
                               "keeps the name"));
  CHECK(throws<lm::ValueError>([&] { lm::save_safetensors(scratch.path, Named{{"\xFF", tensor(1)}}); }, "UTF-8"));
  const std::map<std::string, Named> clashing{{"a", {{"b.c", tensor(1)}}}, {"a.b", {{"c", tensor(2)}}}};
  CHECK(throws<lm::ValueError>([&] { lm::save_safetensors(scratch.path, clashing); },
                               R"(two leaves have the name "a.b.c")"));
  CHECK(equal(lm::load_safetensors(scratch.path).at("tensor"), tensor(1)));
}

TEST_CASE("a bad safetensors file is refused with its cause") {
  const Scratch scratch;
  const auto refuses = [&](const std::string& bytes, std::string_view reason) {
    return throws<lm::ValueError>([&] { lm::load_safetensors(scratch.write(bytes)); }, reason);
  };
  const auto one = [](const std::string& dtype, const std::string& shape, const std::string& offsets,
                      std::size_t bytes) { return file_of("{" + entry("x", dtype, shape, offsets) + "}", bytes); };
  CHECK(refuses("", "truncated"));
  CHECK(refuses("PK\3\4 and the rest", "zip archive"));
  CHECK(refuses("version https://git-lfs", "Git LFS"));
  CHECK(refuses(std::string(8, '\xFF'), "the limit is 100000000"));
  CHECK(refuses(file_of("{}", 0).substr(0, 9), "truncated"));
  CHECK(refuses(file_of("[]", 0), "not a JSON object"));
  CHECK(refuses(file_of(R"({"x":)" + std::string(1'000'000, '['), 0), "not a JSON object"));
  CHECK(refuses(one("F32", std::string(1'000'000, '['), "", 0), "nested too deeply"));
  CHECK(refuses(one("F16", "[2]", "[0,4]", 4), R"(holds "x" as "F16")"));
  CHECK(refuses(one("F32", "[-1]", "[0,4]", 4), "the shape of"));
  CHECK(refuses(one("F32", "[4294967296,4294967296]", "[0,0]", 0), "elements"));
  CHECK(refuses(one("F32", "[100000000000]", "[0,400000000000]", 4), "truncated"));
  CHECK(refuses(one("F32", "[2]", "[0,4]", 4), "its data_offsets are [0, 4]"));
  CHECK(refuses(one("F32", "[1]", "[4,8]", 8), "starts at 4"));
  CHECK(refuses(one("F32", "[1]", "[0,4]", 5), "after its last tensor"));
  std::string long_shape = "[1";
  for (int i = 0; i < 1000; ++i) long_shape += ",1";
  CHECK(refuses(one("F32", long_shape + "]", "[0,4]", 4), "more than 64 dims"));
  CHECK(refuses(file_of("{" + entry("x", "I32", "[]", "[0,4]") + "," + entry("x", "I32", "[]", "[4,8]") + "}", 8),
                "twice"));
  CHECK(refuses(file_of("{" + entry("x", "I32", "[]", "[0,4]") + "," + entry("y", "I32", "[]", "[0,4]") + "}", 4),
                "starts at 0"));
}

TEST_CASE("a mutated safetensors file loads whole or is a ValueError") {
  const Scratch scratch;
  const std::string header = R"({"__metadata__":{"format":"pt"},)" + entry("a", "F64", "[2,1]", "[0,16]") + "," +
                             entry("b", "BOOL", "[3]", "[16,19]") + "," + entry("c", "I32", "[0]", "[19,19]") + "} ";
  lamina::testing::Mutator draw({"0", "1", "-1", ",", ":", "[", "]", "{", "}", "\"", " ", "null", "1e999", "\\u0000",
                                 "F32", "18446744073709551615", R"("x":{},)"});
  int loaded = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const std::string file = draw.mutated(file_of(draw.mutated(header, 2), 19), draw.below(5) / 4);
    INFO("trial " << trial << ": " << file);
    try {
      std::size_t bytes = 0;
      for (const auto& [name, x] : lm::load_safetensors(scratch.write(file)))
        bytes += x.to_vector<double>().size() * size_of(x.dtype());
      REQUIRE(bytes + 8 + static_cast<unsigned char>(file[0]) +
                  256 * std::size_t{static_cast<unsigned char>(file[1])} ==
              file.size());
      ++loaded;
    } catch (const lm::ValueError& error) {
      REQUIRE(std::string_view(error.what()).starts_with("load_safetensors: "));
    }
  }
  CHECK((loaded > 1000 && loaded < 4000));
}
