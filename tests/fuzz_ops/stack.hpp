#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/calls/transformed.hpp"
#include "tests/laws/draw.hpp"

namespace lamina::testing {

// One transform around a function, wrapped so that it takes and gives what the function does.
struct Level {
  enum class Kind : std::uint8_t { Jvp, Vjp, Grad, JacFwd, JacRev, Vmap, Jit, Checkpoint, Cond, Scan };

  Kind kind;
  Positions passed;    // The other arguments are captured.
  std::int64_t count;  // Of examples or steps. A cond takes its first branch if this is 1.
  std::int64_t dim;    // Of the examples.

  bool is_jacobian() const { return kind == Kind::JacFwd || kind == Kind::JacRev; }
  bool adds_an_axis() const { return is_jacobian() || kind == Kind::Vmap || kind == Kind::Scan; }
};

// Outermost first.
using Stack = std::vector<Level>;

// One to four levels, for a function of these tensors.
Stack draw_stack(const Tensors& tensors, Draw& d);

// The results of f, as they come out of the stack. It throws a Failure if a derivative has the wrong type.
Tensors run_under(const Stack& stack, const Function& f, const Tensors& tensors);

// "vmap[0, 2] of 3 at -1 / jit[2]"
std::string to_string(const Stack& stack);

}  // namespace lamina::testing
