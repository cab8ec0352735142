#pragma once

#include <string>

#include "src/compiler/ir/flow.hpp"
#include "src/compiler/ir/schedule.hpp"

// A whole stage as text: the axes (i0) and buffers (b0) that it uses, and then every instruction (%0).
namespace lamina::detail::compiler {

std::string listing(const Flow& flow);
std::string listing(const Schedule& schedule);
std::string listing(const Program& program);

}  // namespace lamina::detail::compiler
