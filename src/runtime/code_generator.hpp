#pragma once

#include "src/compiler/ir/machine_code.hpp"

namespace lamina::detail {

// Whether the module that links LLVM is there, and the process has not begun to exit.
bool can_generate_machine_code();

// From the disk cache, or else from that module, which is loaded at its first use.
compiler::MachineCode machine_code_for(const compiler::Program& program, const compiler::CodeOptions& options);

}  // namespace lamina::detail
