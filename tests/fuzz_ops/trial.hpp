#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tests/calls/expect.hpp"
#include "tests/fuzz_ops/stack.hpp"

namespace lamina::testing {

// A call, and the transforms to repeat it under.
struct Trial {
  Call call;
  Stack stack;
};

// Consecutive seeds take the entries of the registry in turn.
const std::string& op_of_seed(std::uint64_t seed);
Trial draw_trial(std::uint64_t seed);

// Why a call may end otherwise under transforms than it does eagerly.
enum class Excuse : std::uint8_t { NoneNeeded, HiddenValue, Memory, Limit };

struct Verdict {
  std::optional<Refusal> eager;
  Excuse excuse;
};

// Runs the call in both modes. It throws a Failure unless each returns or throws a lamina::Error, and they agree.
Verdict run_trial(const Trial& trial);

}  // namespace lamina::testing
