#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "src/core/inputs.hpp"
#include "src/primitives/primitive.hpp"

namespace lamina::detail {

// Hands a primitive to the innermost layer that any input belongs to, or to the device. It validates nothing.
TensorList bind_all(const Primitive& primitive, const Inputs& inputs);

// The same for a primitive with one result.
template <PrimitiveStruct P>
Tensor bind_list(P primitive, const Inputs& inputs) {
  if constexpr (std::is_trivially_destructible_v<P>) {
    // The variant's destructor would make an indirect call to do nothing.
    alignas(Primitive) std::array<std::byte, sizeof(Primitive)> storage;
    return std::move(bind_all(*::new (storage.data()) Primitive(primitive), inputs)[0]);
  } else {
    return std::move(bind_all(std::move(primitive), inputs)[0]);
  }
}

template <PrimitiveStruct P, std::same_as<Tensor>... Tensors>
Tensor bind(P primitive, const Tensors&... inputs) {
  return bind_list(std::move(primitive), Inputs::of(inputs...));
}

// Most of a small eager op's time would go to dispatch, so these two have a shorter way to their CPU kernels.
Tensor bind(Unary op, const Tensor& x);
Tensor bind(Binary op, const Tensor& a, const Tensor& b);

// bind_all as a step of an Executor.
inline constexpr auto bind_step = [](const Primitive& primitive, const Inputs& inputs) {
  return bind_all(primitive, inputs);
};

// Binds each primitive of a graph, so it works on concrete tensors and under any layer.
TensorList run(const Graph& graph, const Inputs& inputs);

}  // namespace lamina::detail
