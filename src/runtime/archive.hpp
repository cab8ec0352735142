#pragma once

#include <string>
#include <string_view>

#include "src/compiler/ir/machine_code.hpp"

// Programs and machine code as bytes: their fields in order. Only a build of the same sources can read them.
namespace lamina::detail {

// What a program refers to and does not own is stored elsewhere, and these give a reference to it.
struct ReferenceWriter {
  FunctionRef<std::string(const Tensor&)> constant;
  FunctionRef<std::string(const Primitive&)> primitive;
};
struct ReferenceReader {
  FunctionRef<Tensor(std::string_view)> constant;
  FunctionRef<Primitive(std::string_view)> primitive;
};

std::string to_bytes(const compiler::Program& program, const ReferenceWriter& references);
std::string to_bytes(const compiler::MachineCode& code);

compiler::Program program_from_bytes(std::string_view bytes, const ReferenceReader& references);
compiler::MachineCode machine_code_from_bytes(std::string_view bytes);

}  // namespace lamina::detail
