#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/compiler/ir/program.hpp"

// Values of the kernel IR as C expressions, which have no undefined behaviour on any input. They need <math.h>,
// <stdbool.h> and <stdint.h>, and the definitions that definitions_for finds.
namespace lamina::detail::compiler::c {

std::string_view type_name(DType dtype);

// A constant expression.
std::string literal(std::uint64_t bits, DType dtype);

// "v3" for an instruction, and "i3" for an axis.
std::string value_name(Id id);
std::string axis_name(Axis axis);

// The value of an instruction that has no address, from the names of its operands.
std::string expression(std::span<const Instruction> code, Id id);

// The lines before and after the other instructions of a step, which declare the carries and assign their next values.
// The first ones end by opening a block. `guard` is a further condition, or empty.
std::vector<std::string> inner_loop_head(const Declarations& stage, const Nest& nest, std::string_view guard);
std::vector<std::string> inner_loop_tail(const Nest& nest);

// Both operands are variables or array elements.
std::string binary(BinaryFn function, DType dtype, std::string_view a, std::string_view b);

// Which element of its storage a location is. `operands` are those of the instruction, if it has dynamic terms.
std::string element_index(const Location& location, std::span<const Id> operands = {});

}  // namespace lamina::detail::compiler::c
