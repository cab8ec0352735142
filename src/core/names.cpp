// The printed forms of dtypes, devices, shapes and tensor types.
#include <algorithm>
#include <ostream>

#include "src/core/bits.hpp"
#include "src/core/fail.hpp"

namespace lamina {

std::string to_string(DType dtype) {
  if (static_cast<std::size_t>(dtype) >= detail::all_dtypes.size())
    return detail::text("dtype {}", static_cast<int>(dtype));
  return std::string(detail::traits_of(dtype).name);
}

void detail::fail_unknown(DType dtype) { fail<DTypeError>("{} is not supported here", dtype); }

std::string detail::dtypes_of_kinds(std::initializer_list<DTypeKind> kinds) {
  std::string names;
  for (const DTypeTraits& row : all_dtypes)
    if (std::ranges::count(kinds, row.kind) > 0) names += text("{}{}", names.empty() ? "" : ", ", row.name);
  const std::size_t last = names.rfind(',');
  return last == std::string::npos ? names : names.replace(last, 1, " or");
}

std::string detail::number_text(std::uint64_t bits, DType dtype) {
  return with_element_type(dtype, [&]<class T>() { return text("{}", from_bits<T>(bits)); });
}

std::string to_string(Device device) {
  return device.kind == Device::Kind::Cpu ? "cpu" : detail::text("cuda:{}", device.index);
}

std::string to_string(const IntList& list) {
  std::string out = "[";
  for (const std::int64_t value : list) out += (out.size() > 1 ? ", " : "") + std::to_string(value);
  return out + "]";
}

std::string detail::to_string(const TensorType& type) {
  const std::string out = text("{}{}", type.dtype, type.shape);
  return type.device == cpu ? out : text("{} on {}", out, type.device);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }
std::ostream& operator<<(std::ostream& out, const IntList& list) { return out << to_string(list); }

}  // namespace lamina
