#pragma once

#include "lamina/transforms/compile.hpp"

// compile and export_c, for a function that gives the entries of a sparse matrix. The pattern may be null.
namespace lamina::detail {

Kernel compile_with_pattern(ListFunctionRef f, const TensorList& examples,
                            std::shared_ptr<const SparsePattern> pattern);
CSource export_with_pattern(ListFunctionRef f, std::string_view name, const TensorList& examples,
                            const SparsePattern* pattern);

}  // namespace lamina::detail
