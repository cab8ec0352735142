#include "src/primitives/linalg.hpp"

#include <array>

namespace lamina::detail {
namespace {

std::int64_t shorter_side(const TensorType& a) { return std::min(rows_of(a.shape), columns_of(a.shape)); }
TensorType info_type(const TensorType& a) { return {batch_shape(a.shape), int32, a.device}; }

}  // namespace

std::string_view name_of(DeterminantPart part) {
  static constexpr std::array names{"value", "sign", "log_abs"};
  return names[static_cast<std::size_t>(part)];
}

std::string_view name_of(SingularVectors vectors) {
  static constexpr std::array names{"none", "reduced", "full"};
  return names[static_cast<std::size_t>(vectors)];
}

TypeList result_type(const Cholesky&, const TensorType& a) { return {a, info_type(a)}; }

TypeList result_type(const Lu& op, const TensorType& a) {
  TensorType pivots = info_type(a);
  pivots.shape.push_back(shorter_side(a));
  TypeList types{a, pivots, info_type(a)};
  if (op.complete_pivoting) types.push_back(pivots);
  return types;
}

TypeList result_type(const Qr& op, const TensorType& a) {
  const std::int64_t inner = op.complete ? rows_of(a.shape) : shorter_side(a);
  return {with_core_shape(a, {rows_of(a.shape), inner}), with_core_shape(a, {inner, columns_of(a.shape)})};
}

TypeList result_type(const Eigh& op, const TensorType& a) {
  TypeList types{with_core_shape(a, {rows_of(a.shape)})};
  if (op.vectors) types.push_back(a);
  return types;
}

TypeList result_type(const Svd& op, const TensorType& a) {
  const std::int64_t m = rows_of(a.shape);
  const std::int64_t n = columns_of(a.shape);
  const TensorType values = with_core_shape(a, {n});
  if (op.vectors == SingularVectors::None) return {values};
  return {values, with_core_shape(a, {m, op.vectors == SingularVectors::Full ? m : n}), with_core_shape(a, {n, n})};
}

std::string_view name_of(Factorisation kind) {
  static constexpr std::array names{"lu",   "complete_lu", "determinant", "qr",  "complete_qr",
                                    "eigh", "svd",         "full_svd",    "eig", "eigenvalues"};
  return names[static_cast<std::size_t>(kind)];
}

TypeList result_type(const ComplexFactors& op, const TensorType& a) {
  const TensorType part{erased(a.shape, rank_of(a.shape) - 1), a.dtype, a.device};
  // The types, of which some become complex.
  const auto with_complex = [](TypeList types, std::initializer_list<std::size_t> positions) {
    for (const std::size_t i : positions) types[i].shape.push_back(2);
    return types;
  };
  using enum Factorisation;
  switch (op.kind) {
    case Lu:
    case CompleteLu: return with_complex(result_type(detail::Lu{op.kind == CompleteLu}, part), {0});
    case Determinant: return {with_core_shape(part, {2})};
    case Qr:
    case CompleteQr: return with_complex(result_type(detail::Qr{op.kind == CompleteQr}, part), {0, 1});
    case Eigh: return with_complex(result_type(detail::Eigh{true}, part), {1});
    case Svd: return with_complex(result_type(detail::Svd{SingularVectors::Reduced}, part), {1, 2});
    case FullSvd: return with_complex(result_type(detail::Svd{SingularVectors::Full}, part), {1, 2});
    case Eig: return with_complex(result_type(detail::Eigh{true}, part), {0, 1});
    case Eigenvalues: break;
  }
  return with_complex(result_type(detail::Eigh{false}, part), {0});
}

}  // namespace lamina::detail
