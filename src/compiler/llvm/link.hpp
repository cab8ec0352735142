#pragma once

#include <map>
#include <string_view>

#include "src/compiler/ir/machine_code.hpp"

namespace lamina::detail::compiler {

// Makes one image of a position-independent ELF object. Each undefined symbol is one of these imports, or else a
// function of the C library.
MachineCode link_object(std::string_view object, std::string_view entry, const std::map<std::string, Import>& imports);

}  // namespace lamina::detail::compiler
