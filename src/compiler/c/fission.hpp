#pragma once

#include <compare>
#include <string_view>
#include <vector>

#include "src/compiler/ir/program.hpp"

// Loop fission. A C compiler vectorises a loop only if it can do all of it, so the loop over a nest's lanes is cut into
// loops of plain arithmetic and loops of the rest. A value that goes from one to another has an array of lanes.
namespace lamina::detail::compiler::c {

// The name of a function that lane_functions.h has for its usual arguments, or an empty one.
std::string_view function_with_usual_form(const Instruction& instruction);

// Instructions that are printed together: inside so many loops, and before, in or after any inner loop.
struct Section {
  enum class Phase : std::uint8_t { Before, Steps, After };

  std::size_t depth = 0;
  Phase phase = Phase::Before;

  auto operator<=>(const Section&) const = default;
};

struct Placed {
  bool is_live = false;
  bool varies = false;       // Along the lanes. Every write is taken to.
  bool is_kept = false;      // In an array.
  std::size_t known_at = 0;  // The least depth at which a value, or the address of a write, is known.
  Section section;
  int stage = 0;  // Its loop over the lanes, within the section. The odd ones vectorise.
};

// For each instruction. Loops that are padded with spare lanes touch no memory.
std::vector<Placed> place_instructions(const Program& program, const Nest& nest, bool pads);

}  // namespace lamina::detail::compiler::c
