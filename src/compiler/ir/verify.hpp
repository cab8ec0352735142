#pragma once

#include "src/compiler/ir/flow.hpp"
#include "src/compiler/ir/schedule.hpp"

// Each throws a std::logic_error that names the first rule that the stage breaks, in the names of its listing. In all
// stages, operands come before their uses and have the right dtypes, axes are in scope, and affine indices in bounds.
namespace lamina::detail::compiler {

// Definitions dominate their uses, an item has the axes of its operands, and each buffer that is read has contents.
void verify(const Flow& flow);

// Every buffer is written before it is read, and not after; every output is written; tiles are independent.
void verify(const Schedule& schedule);

// The same with no initial values. Every buffer lies inside its storage, apart from all that are live with it.
void verify(const Program& program);

}  // namespace lamina::detail::compiler
