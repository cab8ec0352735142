#include "tests/calls/expect.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace lamina::testing {
namespace {

std::string kind_of(const Error& error) {
  if (dynamic_cast<const ShapeError*>(&error) != nullptr) return "shape";
  if (dynamic_cast<const DTypeError*>(&error) != nullptr) return "dtype";
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return "index";
  if (dynamic_cast<const ValueError*>(&error) != nullptr) return "value";
  if (dynamic_cast<const LinalgError*>(&error) != nullptr) return "linalg";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "device";
  return dynamic_cast<const TransformError*>(&error) != nullptr ? "transform" : "unknown";
}

bool close(double got, double want, const Tolerance& tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  if (std::isinf(want)) return got == want;
  if (tolerance.signed_zero && got == 0 && want == 0) return std::signbit(got) == std::signbit(want);
  return std::abs(got - want) <= tolerance.atol + tolerance.rtol * std::abs(want);
}

bool close(std::complex<double> got, std::complex<double> want, const Tolerance& tolerance) {
  if (!std::isfinite(want.real()) || !std::isfinite(want.imag()) || tolerance.signed_zero)
    return close(got.real(), want.real(), tolerance) && close(got.imag(), want.imag(), tolerance);
  return std::abs(got - want) <= tolerance.atol + tolerance.rtol * std::abs(want);
}

// What is wrong with `got`, or nothing.
std::string difference(const Tensor& got, const Tensor& want, const Tolerance& tolerance) {
  if (got.dtype() != want.dtype()) return "wrong dtype";
  if (got.shape() != want.shape()) return "wrong shape";
  if (got.device() != want.device()) return "wrong device";
  if (is_complex(want.dtype())) {
    const auto are_close = [&](auto a, auto b) { return close(a, b, tolerance); };
    using Values = std::complex<double>;
    return std::ranges::equal(got.to_vector<Values>(), want.to_vector<Values>(), are_close) ? "" : "wrong values";
  }
  if (!is_floating(want.dtype()))
    return got.to_vector<std::int64_t>() == want.to_vector<std::int64_t>() ? "" : "wrong values";
  const std::vector<double> a = got.to_vector<double>();
  const std::vector<double> b = want.to_vector<double>();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!close(a[i], b[i], tolerance))
      return "element " + std::to_string(i) + " is " + describe(a[i]) + ", not " + describe(b[i]);
  }
  return "";
}

}  // namespace

void step(const std::string& what, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    throw Failure(what + ": unexpected " + describe(Refusal{kind_of(error), error.what()}));
  } catch (const std::exception& error) {
    throw Failure(what + ": " + error.what());
  }
}

void expect_close(const Tensor& got, const Tensor& want, const Tolerance& tolerance) {
  const std::string problem = difference(got, want, tolerance);
  if (!problem.empty()) throw Failure(problem + "\n  got  " + describe(got) + "\n  want " + describe(want));
}

void expect_close(const Tensors& got, const Tensors& want, const Tolerance& tolerance) {
  expect_count(got, want);
  for (std::size_t i = 0; i < got.size(); ++i)
    step("result " + std::to_string(i), [&] { expect_close(got[i], want[i], tolerance); });
}

void expect_count(const Tensors& got, const Tensors& want) {
  if (got.size() != want.size())
    throw Failure("got " + std::to_string(got.size()) + " results, want " + std::to_string(want.size()));
}

std::string describe(const std::optional<Refusal>& refusal) {
  return refusal ? refusal->kind + " error \"" + refusal->message + '"' : "no error";
}

std::optional<Refusal> refusal_of(const Function& f, const Tensors& arguments) {
  try {
    f(arguments);
    synchronize();  // A GPU reports a failed check late.
  } catch (const Error& error) {
    return Refusal{kind_of(error), error.what()};
  }
  return none;
}

void expect_refusal(const std::optional<Refusal>& got, const Refusal& want) {
  if (got != want) throw Failure("got " + describe(got) + ", want " + describe(want));
}

void expect_refusal_by(const Call& call, const std::optional<Refusal>& got, const std::string& kind) {
  const std::string name = qualified_name(call.op());
  if (!got || got->kind != kind || got->message.find(name) == std::string::npos)
    throw Failure("got " + describe(got) + ", want a " + kind + " error that names " + name);
}

}  // namespace lamina::testing
