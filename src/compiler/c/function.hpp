#pragma once

#include <string>
#include <string_view>

#include "src/compiler/ir/program.hpp"

// A program that was compiled for Target{}, as a C99 function.
namespace lamina::detail::compiler::c {

struct Function {
  std::string_view name;
  TypeList inputs, outputs;
  const Program& program;
};

// A ValueError unless C and C++ both allow the name, and the printed code does not have it already.
void require_function_name(std::string_view name);

std::string print_header(const Function& function);
// It does not include the header, so the files may have any names.
std::string print_source(const Function& function);

}  // namespace lamina::detail::compiler::c
