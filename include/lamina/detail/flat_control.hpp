#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "lamina/detail/list_function.hpp"
#include "lamina/tensor.hpp"
#include "lamina/transforms/options.hpp"

// Control flow and custom rules on flat lists of tensors. Where a function gives two things, their leaves are joined.
namespace lamina::detail {

TensorList flat_cond(const Tensor& predicate, FunctionRef<TensorList(bool)> branch);
[[noreturn]] void fail_different_branches(std::string_view difference);

// body(carry, x) gives the carry and y. With a length there are no sequences, and x is the step number.
TensorList flat_scan(TwoListFunctionRef body, const TensorList& init, const TensorList& sequences,
                     std::optional<std::int64_t> length, const ScanOptions& options);
TensorList flat_while_loop(FunctionRef<Tensor(const TensorList&)> test, ListFunctionRef body, const TensorList& init,
                           const WhileOptions& options);
TensorList flat_checkpoint(ListFunctionRef f, const TensorList& arguments);

// rule(primals, tangents) gives the values and their tangents.
TensorList flat_custom_jvp(ListFunctionRef value, TwoListFunctionRef rule, const TensorList& arguments);
// backward(cotangents) uses what the last call of forward saved.
TensorList flat_custom_vjp(ListFunctionRef value, ListFunctionRef forward, ListFunctionRef backward,
                           const TensorList& arguments);
TensorList flat_external(std::function<TensorList(const TensorList&)> code, const TensorList& result_like,
                         const TensorList& arguments);

}  // namespace lamina::detail
