#include "src/graph/identity.hpp"

#include <cstring>

#include "src/core/bits.hpp"
#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

template <class T>
concept List = requires(const T& list) { list.begin(); };

template <class T>
bool same(const T& a, const T& b) {
  if constexpr (PrimitiveStruct<T>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return (same(std::get<I>(parameters_of(a)), std::get<I>(parameters_of(b))) && ...);
    }(std::make_index_sequence<std::tuple_size_v<decltype(parameters_of(a))>>());
  } else if constexpr (List<T>) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const auto& x, const auto& y) { return same(x, y); });
  } else if constexpr (std::same_as<T, GraphPtr>) {
    return a == b || (a && b && same_graph(*a, *b));
  } else if constexpr (std::same_as<T, std::shared_ptr<const CustomFunction>>) {
    const auto is_all_recorded = [](const CustomFunction& f) {
      return f.recorded_value && (f.recorded_rule || f.recorded_value->order == 0);
    };
    return a == b || (is_all_recorded(*a) && is_all_recorded(*b) && a->captures == b->captures &&
                      same(a->recorded_value, b->recorded_value) && same(a->recorded_rule, b->recorded_rule));
  } else {
    return a == b;
  }
}

template <class T>
void add_to_hash([[maybe_unused]] std::size_t& hash, [[maybe_unused]] const T& value) {
  if constexpr (requires { parameters_of(value); }) {
    std::apply([&](const auto&... fields) { (add_to_hash(hash, fields), ...); }, parameters_of(value));
  } else if constexpr (List<T>) {
    for (const auto& item : value) add_to_hash(hash, item);
  } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
    hash = mix_hash(hash, static_cast<std::size_t>(value));
  }
}

std::uint64_t splat_bits(const Tensor& x) { return bits_at(dense(x).data, x.dtype()); }

}  // namespace

bool same_primitive(const Primitive& a, const Primitive& b) {
  return a.index() == b.index() && std::visit([&]<class P>(const P& op) { return same(op, std::get<P>(b)); }, a);
}

std::size_t hash_primitive(const Primitive& primitive) {
  std::size_t hash = mix_hash(0, primitive.index());
  std::visit([&](const auto& op) { add_to_hash(hash, op); }, primitive);
  return hash;
}

bool same_constant(const Tensor& a, const Tensor& b) {
  if (type_of(a) != type_of(b) || dense(a).is_splat != dense(b).is_splat) return false;
  return dense(a).is_splat ? splat_bits(a) == splat_bits(b)
                           : dense(a).data == dense(b).data && dense(a).strides == dense(b).strides;
}

bool same_elements(const Tensor& a, const Tensor& b) {
  if (same_constant(a, b)) return true;
  return type_of(a) == type_of(b) && a.device() == cpu && dense(a).is_row_major && dense(b).is_row_major &&
         (a.numel() == 0 || std::memcmp(dense(a).data, dense(b).data, a.numel() * size_of(a.dtype())) == 0);
}

std::size_t hash_constant(const Tensor& constant) {
  std::size_t hash =
      dense(constant).is_splat ? splat_bits(constant) : reinterpret_cast<std::uintptr_t>(dense(constant).data);
  add_to_hash(hash, constant.shape());
  return mix_hash(hash, 0);
}

bool same_tensor(const Tensor& a, const Tensor& b) {
  return &TensorAccess::impl(a) == &TensorAccess::impl(b) || (is_concrete(a) && is_concrete(b) && same_constant(a, b));
}

std::optional<double> repeated_number(const Tensor& x) {
  if (!is_concrete(x) || !dense(x).is_splat) return none;
  return with_element_type(x.dtype(), [&]<class T>() { return static_cast<double>(*dense(x).elements<T>()); });
}

bool same_graph(const Graph& a, const Graph& b) {
  const auto same_variable = [](const Variable& x, const Variable& y) {
    return x.type == y.type && x.constant.defined() == y.constant.defined() &&
           (!x.constant.defined() || same_elements(x.constant, y.constant));
  };
  const auto same_node = [](const Node& x, const Node& y) {
    return x.first_output == y.first_output && same(x.inputs, y.inputs) && same_primitive(x.primitive, y.primitive);
  };
  return same(a.inputs, b.inputs) && same(a.outputs, b.outputs) &&
         std::ranges::equal(a.variables, b.variables, same_variable) && std::ranges::equal(a.nodes, b.nodes, same_node);
}

}  // namespace lamina::detail
