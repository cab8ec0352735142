#include <sys/resource.h>

#include <csignal>

#include "src/core/digest.hpp"
#include "tests/shipping/programs.hpp"
#include "tests/support/printed.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/testing.hpp"

namespace {

using namespace shipping;

const std::filesystem::path version_1 = LAMINA_VERSION_1;

void check_dense(const lm::Kernel& kernel) {
  const Tensors want = many_ops(matrix_argument(), tensor({7, 1}));
  const Tensors got = kernel(matrix_argument(), tensor({7, 1}));
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    CAPTURE(i);
    CHECK(near(got[i], want[i], got[i].dtype() == lm::float32 ? 1e-6 : 1e-9));
  }
  CHECK(throws<lm::IndexError>([&] { kernel(matrix_argument(), tensor({9, 0})); }, "index 9 is out of range"));
  CHECK(kernel.pattern() == nullptr);
}

void check_batched(const lm::Kernel& kernel) {
  const Tensor points = lm::random::normal(lm::random::key(2), {300, 24});
  const auto want = lm::vmap(whitened, {.in_dims = {0, lm::none}})(points, covariance_argument());
  CHECK(near(kernel(points, covariance_argument())[0], want));
  CHECK(kernel.plan().starts_with("once:"));
  try {
    kernel(index_put(points, {290, 0}, 200), covariance_argument());
    FAIL("nothing was thrown");
  } catch (const lm::ValueError& error) {
    CHECK(error.example() == lm::IntList{290});
  }
}

void check_sparse(const lm::Kernel& kernel) {
  REQUIRE(kernel.pattern() != nullptr);
  CHECK(kernel.pattern()->shape == lm::Shape{3, 4});
  CHECK(kernel.pattern()->row_starts == std::vector<std::int64_t>{0, 2, 4, 6});
  CHECK(kernel.pattern()->cols == std::vector<std::int64_t>{0, 1, 1, 2, 2, 3});
  CHECK(equal(kernel(tensor({0.0, 1.0, 3.0, 6.0}))[0], tensor({-2.0, 2.0, -4.0, 4.0, -6.0, 6.0})));
}

void check_scalar_code(const lm::Kernel& kernel) {
  const Tensor point = tensor({0.25, 0.75});
  Tensors got;
  Tensors want;
  CHECK(printed_by([&] { got = kernel(point), want = lm::tree_leaves(scalar_code(point)); }) ==
        "at [0.25 0.75]!\nat [0.25 0.75]!\n");
  CHECK(near(got[0], want[0]));
  CHECK(near(got[1], want[1]));
  CHECK(kernel.plan().find("tape_slope") != std::string::npos);
}

lm::Kernel small_kernel() {
  return lm::compile([](const Tensor& x) { return sin(x) + tensor({1.0, 2.0}); }, lm::zeros({2}));
}

// A file with some text replaced by another as long, as another release might have written it.
std::string rewritten(std::string file, const std::string& from, const std::string& to) {
  REQUIRE(file.find(from) != std::string::npos);
  file.replace(file.find(from), from.size(), to);
  return file.replace(8, 32, lm::detail::digest_of(std::string_view(file).substr(40)));
}

std::string from_other_sources(const std::string& file) {
  const std::string sources(lm::detail::source_digest());
  return file.find(sources) == std::string::npos ? file : rewritten(file, sources, std::string(sources.size(), '0'));
}

}  // namespace

TEST_CASE("the files of format version 1 run") {
  check_dense(lm::load_kernel(version_1 / "dense.kernel"));
  check_batched(lm::load_kernel(version_1 / "batched.kernel"));
  check_sparse(lm::load_kernel(version_1 / "sparse.kernel"));
  check_scalar_code(lm::load_kernel(version_1 / "scalar.kernel"));
}

TEST_CASE("a saved kernel runs its machine code, and can be saved again") {
  const Scratch scratch;
  const auto round_trip = [&](const lm::Kernel& kernel) {
    kernel.save(scratch.path);
    lm::load_kernel(scratch.path).save(scratch.path);
    const lm::Kernel loaded = lm::load_kernel(scratch.path);
    std::filesystem::remove(scratch.path);
    CHECK(loaded.is_native() == kernel.is_native());
    if (kernel.is_native()) CHECK(loaded.plan() == kernel.plan());
    return loaded;
  };
  check_dense(round_trip(lm::compile(many_ops, matrix_argument(), tensor({0, 0}))));
  check_batched(round_trip(lm::compile_batched(whitened, lm::zeros({24}), lm::shared(covariance_argument()))));
  check_sparse(round_trip(lm::sparse_jacobian(differences, lm::zeros({4})).kernel()));
  check_scalar_code(round_trip(lm::load_kernel(version_1 / "scalar.kernel")));
}

TEST_CASE("on another processor or release, a kernel is made again from its graph") {
  const Scratch scratch;
  const lm::Kernel kernel = small_kernel();
  kernel.save(scratch.path);
  const std::string file = scratch.read();
  std::vector<std::string> others{from_other_sources(file)};
  if (kernel.is_native())
    others.push_back(
        rewritten(file, R"("processor":")" + file.substr(file.find(R"("processor":")") + 13, 1), R"("processor":"?)"));
  for (const std::string& other : others) {
    const lm::Kernel loaded = lm::load_kernel(scratch.write(other));
    CHECK(equal(loaded(lm::zeros({2}))[0], tensor({1.0, 2.0})));
    CHECK(loaded.is_native() == kernel.is_native());
  }
}

TEST_CASE("custom rules and roots are saved as what they run") {
  const Scratch scratch;
  const auto cubed = [](const Tensor& x) { return x * x * x; };
  const auto cube = lm::custom_jvp(
      cubed, [&](const auto& x, const auto& dx) { return lm::jvp(cubed, std::get<0>(x), std::get<0>(dx)); });
  const auto root = lm::custom_root([](const Tensor& x, const Tensor& p) { return x * x - p; },
                                    [](const Tensor&, const Tensor& p) { return sqrt(p); });
  const auto f = [&](const Tensor& x) {
    return Tensors{cube(x), root(x, x), lm::grad([&](const Tensor& p) { return root(p, p); })(x)};
  };
  lm::compile(f, tensor(1.0)).save(scratch.path);
  for (const std::string& file : {scratch.read(), from_other_sources(scratch.read())}) {
    CHECK(near(lm::stack(lm::load_kernel(scratch.write(file))(tensor(4.0))), tensor({64.0, 2.0, 0.25})));
  }
}

TEST_CASE("a file that is cut, damaged or from the future says so") {
  const Scratch scratch;
  small_kernel().save(scratch.path);
  const std::string file = scratch.read();
  const auto refuses = [&](const std::string& bytes, std::string_view reason) {
    return throws<lm::ValueError>([&] { lm::load_kernel(scratch.write(bytes)); }, reason);
  };
  for (std::size_t at = 0; at < file.size(); at += at < 200 ? 1 : 13) {
    CAPTURE(at);
    CHECK(refuses(file.substr(0, at), "truncated"));
    std::string damaged = file;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
    CHECK(refuses(damaged, "damaged"));
  }
  CHECK(refuses(file + "\n", "damaged"));
  CHECK(refuses("a kernel", "is not a saved kernel"));
  CHECK(refuses(rewritten(file, {"\1\0\0\0\0\0\0\0", 8}, {"\2\0\0\0\0\0\0\0", 8}), "format version 2"));
  const std::string portable = from_other_sources(file);
  CHECK(refuses(rewritten(portable, R"("sin")", R"("fft")"), R"("fft", which this release does not know)"));
  CHECK(refuses(rewritten(portable, R"("unary")", R"("ulary")"), "newer lamina"));
  CHECK(refuses(rewritten(portable, "float64", "bfloat9"), R"(the dtype "bfloat9")"));
  CHECK(refuses(rewritten(portable, "brackets", "rounding"), R"(the parameter "rounding")"));
  CHECK(throws<lm::ValueError>([&] { lm::load_kernel(scratch.folder / "none"); }, "No such file"));
}

TEST_CASE("a save that fails leaves the old file") {
  const Scratch scratch;
  scratch.write("old");
  const auto own_code = lm::external([](const Tensor& x) { return x; }, tensor(0.0));
  CHECK(throws<lm::TransformError>([&] { lm::compile(own_code, tensor(0.0)).save(scratch.path); }, "your own code"));

  const lm::Kernel kernel = small_kernel();
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{100, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = message_of<lm::ValueError>([&] { kernel.save(scratch.path); });
  setrlimit(RLIMIT_FSIZE, &before);
  CHECK(message.ends_with("File too large"));
  CHECK(scratch.read() == "old");
  CHECK(scratch.file_count() == 1);
}
