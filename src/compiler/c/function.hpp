#pragma once

#include <string>
#include <string_view>

#include "lamina/transforms/compile.hpp"
#include "src/compiler/ir/program.hpp"

// A program as a C99 function.
namespace lamina::detail::compiler::c {

// It takes the function's inputs, and the tile takes its outputs in front of those.
struct Prologue {
  Program program;
  TypeList outputs;
};

struct Function {
  std::string_view name;
  std::vector<BufferType> inputs, outputs;
  Program program;
  std::int64_t tile = 0;  // If the function is batched: how many examples the program takes.
  std::optional<Prologue> prologue{};
  const SparsePattern* pattern = nullptr;  // Of the output.
};

// A ValueError unless C and C++ both allow the name, and the printed code does not have it already.
void require_function_name(std::string_view name);

std::string print_header(const Function& function);
// It does not include the header, so the files may have any names.
std::string print_source(const Function& function);

}  // namespace lamina::detail::compiler::c
