#pragma once

#include <string>
#include <unordered_map>

#include "src/compiler/ir/program.hpp"

namespace lamina::detail::compiler {

using StepSeconds = std::unordered_map<const Step*, double>;

// One line for each step, with blocks indented under theirs, and with its time if there are times.
std::string to_text(const Program& program, const StepSeconds* seconds = nullptr);

}  // namespace lamina::detail::compiler
