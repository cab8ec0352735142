#pragma once

#include <optional>
#include <string>

#include "tests/calls/call.hpp"
#include "tests/calls/expect.hpp"
#include "tests/calls/transformed.hpp"

namespace lamina::testing {

// The derivatives of the map from the call's tensors at `wrt` to its results at `outputs`.
struct ExpectedDerivatives {
  Positions wrt, outputs;
  Tensors tangents, cotangents, jvp, vjp;
  std::optional<Tensors> hvp;
  Tolerance first{1e-8, 1e-9};
  Tolerance second{1e-7, 1e-8};
};

struct ExpectedError {
  std::string kind;
  bool data_dependent = false;
};

// One line of a case file: a call, and either its error or its results.
struct Case {
  std::string id;
  Call call;
  std::optional<ExpectedError> error{};
  Tensors out{};
  Tolerance tolerance{};
  std::optional<ExpectedDerivatives> derivatives{};
};

// Throws if anything in the line is malformed or unknown.
Case parse_case(const std::string& op, const std::string& line, Device device);

}  // namespace lamina::testing
