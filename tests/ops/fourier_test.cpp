#include <complex>
#include <numbers>

#include "tests/compiler/c_module.hpp"
#include "tests/support/testing.hpp"

namespace fft = lm::fft;

namespace {

Tensor noise(const lm::Shape& shape) {
  lm::Shape parts = shape;
  parts.push_back(2);
  return lm::view_as_complex(lm::random::normal(lm::random::key(1), parts));
}

// Some entries of the transform along the last dim, by its definition.
Tensor defined_entries(const Tensor& z, const Tensor& entries) {
  const std::int64_t n = z.size(-1);
  const Tensor turns = (lm::outer(lm::arange(n), entries) % n).to(lm::float64) / n;
  return lm::matmul(z.to(lm::complex128), lm::polar(lm::ones({}), -2 * std::numbers::pi * turns));
}

}  // namespace

TEST_CASE("transforms of any length and batch match their definition") {
  for (const std::int64_t n : {1, 2, 3, 8, 14, 15, 64, 97, 100, 121, 194, 360, 1001, 1024, 4099, 8200, 30000}) {
    for (const std::int64_t lines : {1, 2, 5, 37}) {
      if (n * lines > 100'000) continue;
      for (const lm::DType dtype : {lm::complex128, lm::complex64}) {
        CAPTURE(n, lines, dtype);
        const double tolerance = (dtype == lm::complex128 ? 1e-13 : 1e-5) * std::sqrt(n);
        const Tensor z = noise({lines, n}).to(dtype);
        const Tensor entries = tensor({0L, 1L, n / 7, n / 3, n / 2 - 1, n / 2}).to(lm::int64) % (n / 2 + 1);
        const auto matches = [&](const Tensor& spectrum, const Tensor& signal) {
          return near(lm::index_select(spectrum, -1, entries), defined_entries(signal, entries).to(dtype), 0,
                      tolerance);
        };
        const Tensor spectrum = fft::fft(z);
        CHECK(matches(spectrum, z));
        CHECK(near(fft::ifft(spectrum), z, 0, tolerance));
        CHECK(near(lm::transpose(fft::fft(lm::transpose(z, 0, 1), lm::none, 0), 0, 1), spectrum, 0, tolerance));
        const Tensor half = fft::rfft(lm::real(z));
        CHECK(matches(half, lm::real(z)));
        CHECK(near(fft::irfft(half, n), lm::real(z), 0, tolerance));
      }
    }
  }
}

TEST_CASE("a transform along several dims is one along each") {
  for (const lm::Shape& shape : {lm::Shape{3, 20, 9}, {100, 2, 1}, {5, 128, 2}}) {
    const Tensor z = noise(shape);
    const Tensor ends = fft::fft(fft::fft(z, lm::none, 0, "ortho"), lm::none, 2, "ortho");
    CHECK(near(fft::fftn(z, {}, {2, 0}, "ortho"), ends, 0, 1e-13));
    const auto whole = lm::jit([](const Tensor& w) { return fft::fftn(w, {}, {}, "ortho"); });
    CHECK(near(whole(z), fft::fft(ends, lm::none, 1, "ortho"), 0, 1e-13));
  }
}

TEST_CASE("a NaN stays in its own line") {
  const Tensor x = lm::index_put(lm::ones({9, 16}), {3, 5}, not_a_number);
  CHECK(equal(lm::any(lm::isnan(fft::rfft(x)), -1), lm::arange(9) == 3));
}

TEST_CASE("a transform along one dim has a block pattern") {
  const auto columns = [](const Tensor& x) { return lm::abs(fft::fft(x, lm::none, 0)); };
  CHECK(lm::sparse_jacobian(columns, lm::ones({4, 7})).nnz() == std::int64_t{4} * 4 * 7);
}

TEST_CASE("exported C has its own transforms") {
  for (const std::int64_t n : {1, 6, 34, 67, 360}) {
    CAPTURE(n);
    const auto filtered = [&](const Tensor& z) {
      const auto step = [&](const Tensor& x, const Tensor&) {
        return std::pair{fft::irfft(fft::rfft(x) * std::complex(0.5, 2.0), n), lm::none};
      };
      return fft::ifft2(z) + fft::fft(lm::scan(step, lm::imag(z), 2).first);
    };
    const Tensor z = noise({2, n});
    const lm::testing::CModule exported(lm::export_c(filtered, "exported", z), 1, {{{2, n, 2}, lm::float64, lm::cpu}},
                                        "-O0");
    CHECK(near(lm::view_as_complex(exported({lm::view_as_real(z)}).outputs.at(0)), filtered(z), 0, 1e-11));
  }
}
