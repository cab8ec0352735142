#pragma once

#include "src/compiler/ir/program.hpp"

namespace lamina::detail::compiler {

struct UsualSide {
  Id condition;
  bool value;
};

// A condition that many selects share, with the value that leaves more work, since a special case is mostly the short
// side. There is none unless the code is worth printing again without the other side.
std::optional<UsualSide> usual_side_of(const std::vector<Instruction>& code);

}  // namespace lamina::detail::compiler
