#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "tests/calls/call.hpp"

// Each expect_ function throws a Failure that says what differs.
namespace lamina::testing {

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs a step. Whatever it throws becomes a Failure that starts with `what`.
void step(const std::string& what, const std::function<void()>& body);

struct Tolerance {
  double rtol = 0;
  double atol = 0;
  bool signed_zero = false;  // Whether -0.0 differs from 0.0.
};

// Equal dtypes, shapes, devices, integers and bools; floats with |got - want| <= atol + rtol |want|, where NaN matches
// only NaN and an infinity only itself.
void expect_close(const Tensor& got, const Tensor& want, const Tolerance& tolerance);
void expect_close(const Tensors& got, const Tensors& want, const Tolerance& tolerance);
void expect_count(const Tensors& got, const Tensors& want);

// A lamina::Error that was thrown.
struct Refusal {
  std::string kind;  // "shape", "dtype", "index", "value", "linalg", "device" or "transform".
  std::string message;

  bool operator==(const Refusal&) const = default;
};

std::string describe(const std::optional<Refusal>& refusal);
std::optional<Refusal> refusal_of(const Function& f, const Tensors& arguments);
void expect_refusal(const std::optional<Refusal>& got, const Refusal& want);
// An error of this kind, whose message names the call's op.
void expect_refusal_by(const Call& call, const std::optional<Refusal>& got, const std::string& kind);

}  // namespace lamina::testing
