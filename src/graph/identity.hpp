#pragma once

#include <cstddef>

#include "lamina/detail/aggregates.hpp"
#include "src/graph/graph.hpp"

// When two primitives, constants or graphs are interchangeable. What is the same has the same hash.
namespace lamina::detail {

// What tells one primitive from another of its type, as a tuple: all its fields, unless it ties fewer in parameters().
template <class P>
  requires PrimitiveStruct<P> || std::same_as<P, Span>
auto parameters_of([[maybe_unused]] const P& op) {
  if constexpr (std::is_empty_v<P>) return std::tie();
  else if constexpr (requires { op.parameters(); }) return op.parameters();
  else return with_fields(op, [](const auto&... fields) { return std::tie(fields...); });
}

bool same_primitive(const Primitive& a, const Primitive& b);
std::size_t hash_primitive(const Primitive& primitive);

// The same memory, or the same bits repeated over the same shape.
bool same_constant(const Tensor& a, const Tensor& b);
std::size_t hash_constant(const Tensor& constant);
// That, or the same bits in row-major memory of the CPU.
bool same_elements(const Tensor& a, const Tensor& b);

// The same tracer, or the same constant.
bool same_tensor(const Tensor& a, const Tensor& b);
// The number that fills a tensor, if that is known without a look at each element.
std::optional<double> repeated_number(const Tensor& x);

bool same_graph(const Graph& a, const Graph& b);

constexpr std::size_t mix_hash(std::size_t hash, std::size_t value) {
  hash = (hash + value + 1) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

}  // namespace lamina::detail
