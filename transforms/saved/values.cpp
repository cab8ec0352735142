#include "transforms/saved/values.hpp"

#include "src/core/dense.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/shape.hpp"
#include "src/graph/identity.hpp"
#include "transforms/saved/container.hpp"

namespace lamina::detail::saved {

void fail_unknown_name(std::string_view what, const Json& name) {
  fail<ValueError>("the kernel has the {} {}, which this release does not know; load it with a newer lamina", what,
                   name.dump());
}

std::string_view name_of(Brackets brackets) {
  static constexpr std::array names{"user", "user_in_tangent", "formula", "matrix_product"};
  return names.at(static_cast<std::size_t>(brackets));
}

std::string_view name_of(SelectRole role) {
  static constexpr std::array names{"choice", "mask", "uniform_mask"};
  return names.at(static_cast<std::size_t>(role));
}

Json list_json(const IntList& list) { return std::vector<std::int64_t>(list.begin(), list.end()); }
IntList list_in(const Json& list) { return list.get<std::vector<std::int64_t>>(); }

Json type_json(const TensorType& type) { return {{"dtype", saved_name(type.dtype)}, {"shape", list_json(type.shape)}}; }

TensorType type_in(const Json& type) {
  const Shape shape = list_in(type.at("shape"));
  require_valid_shape(shape);
  return {shape, named<DType>(type.at("dtype")), cpu};
}

Json ArrayWriter::add(const Tensor& constant) {
  const Dense& source = dense(constant);
  for (auto [each, end] = added_.equal_range(source.data); each != end; ++each)
    if (same_constant(each->second.first, constant)) return each->second.second;

  Shape stored = constant.shape();
  for (std::size_t axis = 0; axis < stored.size(); ++axis)
    if (source.strides[axis] == 0 && source.numel > 0) stored[axis] = 1;
  const Tensor elements = host::row_major(Dense::view(constant, stored, source.strides));
  const std::size_t size = elements.numel() * size_of(constant.dtype());
  bytes.resize(round_up(bytes.size(), size < part_alignment ? sizeof(double) : part_alignment));
  Json json = type_json(type_of(constant));
  json["offset"] = bytes.size();
  if (stored != constant.shape()) json["stored"] = list_json(stored);
  if (size > 0) bytes.append(dense(elements).elements<char>(), size);
  added_.emplace(source.data, std::pair(constant, json));
  return json;
}

Tensor ArrayReader::operator()(const Json& constant) const {
  const TensorType type = type_in(constant);
  const Shape stored = constant.contains("stored") ? list_in(constant["stored"]) : type.shape;
  const auto offset = constant.at("offset").get<std::size_t>();
  bool fits = stored.size() == type.shape.size() && offset <= bytes.size() && offset % size_of(type.dtype) == 0 &&
              checked_numel(stored) * size_of(type.dtype) <= bytes.size() - offset;
  Strides strides = row_major_strides(stored);
  for (std::size_t axis = 0; fits && axis < stored.size(); ++axis)
    if (stored[axis] != type.shape[axis]) strides[axis] = 0, fits = stored[axis] == 1;
  if (!fits) fail<ValueError>("the kernel is damaged: a constant lies outside it");
  return Dense::kept_by(file, type, strides, bytes.data() + offset);
}

}  // namespace lamina::detail::saved
