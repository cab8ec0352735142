#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/primitives/primitive.hpp"

// Names, types and arrays in a saved kernel. Nothing is stored by its position in an enumeration.
namespace lamina::detail::saved {

using Json = nlohmann::json;

// For what a later release has added.
[[noreturn]] void fail_unknown_name(std::string_view what, const Json& name);

inline std::string_view name_of(DType dtype) { return traits_of(dtype).name; }
std::string_view name_of(Brackets brackets);
std::string_view name_of(SelectRole role);
using detail::name_of;

template <class Enum>
inline constexpr Enum last_of = nullptr;
template <>
inline constexpr auto last_of<DType> = all_dtypes.back().dtype;
template <>
inline constexpr auto last_of<UnaryFn> = static_cast<UnaryFn>(unary_fn_count - 1);
template <>
inline constexpr auto last_of<BinaryFn> = static_cast<BinaryFn>(binary_fn_count - 1);
template <>
inline constexpr auto last_of<Comparison> = static_cast<Comparison>(comparison_count - 1);
template <>
inline constexpr auto last_of<Brackets> = Brackets::MatrixProduct;
template <>
inline constexpr auto last_of<SelectRole> = SelectRole::UniformMask;
template <>
inline constexpr auto last_of<ErrorKind> = ErrorKind::Transform;
template <>
inline constexpr auto last_of<Combiner> = Combiner::Norm;
template <>
inline constexpr auto last_of<ConvolutionPart> = ConvolutionPart::Outputs;
template <>
inline constexpr auto last_of<DeterminantPart> = DeterminantPart::LogAbs;
template <>
inline constexpr auto last_of<SingularVectors> = SingularVectors::Full;
template <>
inline constexpr auto last_of<FourierKind> = FourierKind::ToReal;
template <>
inline constexpr auto last_of<Factorisation> = Factorisation::Eigenvalues;

template <class Enum>
  requires std::is_enum_v<Enum>
Enum named(const Json& name) {
  for (int code = 0; code <= static_cast<int>(last_of<Enum>); ++code)
    if (name_of(static_cast<Enum>(code)) == name.get_ref<const std::string&>()) return static_cast<Enum>(code);
  fail_unknown_name(std::same_as<Enum, DType> ? "dtype" : "function or option", name);
}

// What could be read back is all that is written.
template <class Enum>
  requires std::is_enum_v<Enum>
Json saved_name(Enum value) {
  if (value > last_of<Enum>) throw std::logic_error("lamina: last_of is behind its enumeration");
  return name_of(value);
}

Json list_json(const IntList& list);
IntList list_in(const Json& list);

// {"dtype", "shape"}
Json type_json(const TensorType& type);
TensorType type_in(const Json& type);

// Collects the elements of constants, each once. A constant is its type, and where those lie.
class ArrayWriter {
 public:
  Json add(const Tensor& constant);
  std::string bytes;

 private:
  std::multimap<const void*, std::pair<Tensor, Json>> added_;
};

// Its tensors are views of the file.
struct ArrayReader {
  Tensor operator()(const Json& constant) const;

  std::shared_ptr<const void> file;
  std::string_view bytes;
};

}  // namespace lamina::detail::saved
