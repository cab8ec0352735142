#include "transforms/scalar/steps.hpp"

#include <algorithm>
#include <bit>
#include <string_view>

#include "src/core/dense.hpp"
#include "src/graph/identity.hpp"

namespace lamina::detail {
namespace {

template <class Ids, std::predicate<std::uint32_t> IsSame, std::invocable Add>
std::uint32_t find_or_add(Ids& ids, std::size_t hash, const IsSame& is_same, const Add& add) {
  for (auto [match, end] = ids.equal_range(hash); match != end; ++match)
    if (is_same(match->second)) return match->second;
  return ids.emplace(hash, add())->second;
}

std::size_t hash_type(std::size_t hash, const TensorType& type) {
  for (const std::int64_t extent : type.shape) hash = mix_hash(hash, extent);
  return mix_hash(hash, static_cast<std::size_t>(type.dtype));
}

// Each run makes its own copy of a constant.
std::size_t hash_leaf(const Tensor& tensor) {
  constexpr std::size_t max_hashed_bytes = 256;
  if (!is_concrete(tensor)) return std::bit_cast<std::uintptr_t>(&TensorAccess::impl(tensor));
  if (tensor.device() != cpu || !dense(tensor).is_row_major) return hash_constant(tensor);
  const std::size_t bytes = std::min(max_hashed_bytes, tensor.numel() * size_of(tensor.dtype()));
  return hash_type(std::hash<std::string_view>()({dense(tensor).elements<const char>(), bytes}), type_of(tensor));
}

}  // namespace

Vocabulary::Vocabulary() {
  leaf_for(ScalarValue{1});
  leaf_for(ScalarValue{0});
}

Ref Vocabulary::add_leaf(Leaf leaf) {
  leaves_.push_back(std::move(leaf));
  return ~static_cast<Ref>(leaves_.size() - 1);
}

Ref Vocabulary::leaf_for(const ScalarValue& number) {
  const auto [entry, is_new] = number.is_variable ? variables_.try_emplace(number.serial)
                                                  : constants_.try_emplace(std::bit_cast<std::uint64_t>(number.value));
  if (is_new) {
    const ScalarValue kept = number.is_variable ? number : ScalarValue{number.value};
    entry->second = add_leaf({kept, {}, static_cast<TypeId>(kept.dtype_or_float64())});
  }
  return entry->second;
}

Ref Vocabulary::leaf_for(const Tensor& tensor) {
  const auto is_same = [&](std::uint32_t id) {
    const Tensor& other = leaves_[id].tensor;
    return same_tensor(tensor, other) || (is_concrete(tensor) && is_concrete(other) && same_elements(tensor, other));
  };
  const auto add = [&] { return ~add_leaf({{}, tensor, id_of({type_of(tensor)})}); };
  return ~static_cast<Ref>(find_or_add(tensor_ids_, hash_leaf(tensor), is_same, add));
}

TypeId Vocabulary::id_of(const TypeList& tensors) {
  std::size_t hash = 0;
  for (const TensorType& type : tensors) hash = hash_type(hash, type);
  const auto add = [&] {
    types_.push_back(tensors);
    return static_cast<TypeId>(dtype_count + types_.size() - 1);
  };
  return find_or_add(type_ids_, hash, [&](TypeId id) { return tensors_in(id) == tensors; }, add);
}

std::uint32_t Vocabulary::id_of(const Primitive& primitive, const Inputs& operands) {
  std::size_t hash = hash_primitive(primitive);
  for (const Tensor& operand : operands) hash = hash_type(hash, type_of(operand));
  const auto is_same = [&](std::uint32_t id) {
    return same_primitive(calls_[id].primitive, primitive) && takes(calls_[id], operands);
  };
  const auto add = [&] {
    calls_.push_back(
        {primitive, list_of<std::vector<TypeId>>(operands, [&](const Tensor& x) { return id_of({type_of(x)}); }),
         id_of(result_types(primitive, types_of(operands))), signature_of(primitive).effect != Effect::None});
    return static_cast<std::uint32_t>(calls_.size() - 1);
  };
  // No two calls of a user's function are the same, and a search would go through them all.
  return effects_of(primitive).calls_user ? add() : find_or_add(call_ids_, hash, is_same, add);
}

bool Vocabulary::takes(const Call& call, const Inputs& operands) const {
  const auto has_type = [&](const Tensor& operand, TypeId id) { return type_of(operand) == tensors_in(id)[0]; };
  return std::ranges::equal(operands, call.operands, has_type);
}

// The narrowest dtype that holds both exactly.
TypeId Vocabulary::type_of_choice(Ref a, TypeId type_of_a, Ref b, TypeId type_of_b) const {
  if (!is_number_type(type_of_a)) return type_of_a;
  const auto narrowed = [&](Ref ref, TypeId own, TypeId other) {
    if (ref == true_leaf || ref == false_leaf) return static_cast<TypeId>(boolean);
    if (ref >= 0 || leaf(ref).number.is_variable || !is_floating(static_cast<DType>(other))) return own;
    const double value = leaf(ref).number.value;
    return rounded_to(static_cast<DType>(other), value) == value ? other : own;
  };
  return std::max(narrowed(a, type_of_a, type_of_b), narrowed(b, type_of_b, type_of_a));
}

}  // namespace lamina::detail
