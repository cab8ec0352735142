#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "lamina/detail/allocation.hpp"
#include "lamina/detail/small_vector.hpp"
#include "lamina/detail/tensor_handle.hpp"
#include "lamina/scalar.hpp"

namespace lamina {

class Index;
class Operand;

namespace detail {
struct TensorAccess;
}

// An immutable n-dimensional array. Copies are cheap and share their data; any thread may read one.
class Tensor {
 public:
  // An undefined tensor, which can only be assigned to. Any other use is a ValueError.
  Tensor() = default;
  Tensor(const Tensor& other) = default;
  Tensor(Tensor&& other) = default;
  [[gnu::always_inline]] ~Tensor() = default;

  // Assignment rebinds a variable. `x[0] = y` would rebind a temporary, so it does not compile: use index_put.
  Tensor& operator=(Tensor other) & noexcept {
    impl_.assign(other.impl_);
    return *this;
  }
  Tensor& operator+=(const Operand& other) &;
  Tensor& operator-=(const Operand& other) &;
  Tensor& operator*=(const Operand& other) &;
  Tensor& operator/=(const Operand& other) &;
  Tensor& operator%=(const Operand& other) &;
  Tensor& operator&=(const Operand& other) &;
  Tensor& operator|=(const Operand& other) &;
  Tensor& operator^=(const Operand& other) &;

  bool defined() const { return impl_.get() != nullptr; }
  const Shape& shape() const { return impl().type.shape; }
  std::int64_t size(Dim dim) const;
  std::int64_t ndim() const { return static_cast<std::int64_t>(shape().size()); }
  std::int64_t numel() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape()) count *= extent;
    return count;
  }
  DType dtype() const { return impl().type.dtype; }
  Device device() const { return impl().type.device; }

  Tensor to(DType dtype) const;
  Tensor to(Device device) const;

  Tensor operator[](const Index& index) const;
  template <std::convertible_to<Index>... Indices>
  Tensor operator()(const Indices&... indices) const {
    return subscript({indices...});
  }

  // Reading converts as `to(dtype)` does. It works under a derivative, but not on a batched or recorded tensor.
  template <detail::Element T>
  T item() const {
    T value{};
    read("item", &value, 1, detail::dtype_of<T>);
    return value;
  }
  template <detail::Element T>
  std::vector<T> to_vector() const {
    const auto count = static_cast<std::size_t>(numel());
    std::vector<T> values;
    detail::allocate_for("to_vector", count * sizeof(T), [&] { values.resize(count); });
    if constexpr (std::same_as<T, bool>) {
      std::vector<unsigned char> bytes;
      detail::allocate_for("to_vector", count, [&] { bytes.resize(count); });
      read("to_vector", bytes.data(), count, boolean);
      values.assign(bytes.begin(), bytes.end());
    } else {
      read("to_vector", values.data(), count, detail::dtype_of<T>);
    }
    return values;
  }
  // Writes the elements, row-major, to a span, vector or array of exactly numel() elements.
  template <class Range>
    requires requires(Range& range) { std::span(range); } && detail::Element<detail::RangeValue<Range>>
  void copy_to(Range&& destination) const {
    read("copy_to", std::data(destination), std::size(destination), detail::dtype_of<detail::RangeValue<Range>>);
  }
  explicit operator bool() const;

  // The same values, stored row-major. If that takes a copy, this tensor keeps the copy alive.
  Tensor contiguous() const;
  // The row-major elements, valid while this tensor lives. T must match the dtype.
  template <detail::Element T>
  const T* data() const {
    return static_cast<const T*>(row_major_data(detail::dtype_of<T>));
  }

 private:
  friend struct detail::TensorAccess;

  explicit Tensor(const detail::TensorImpl* impl, std::in_place_t /*adopt*/) : impl_(impl) {}

  [[gnu::always_inline]] const detail::TensorImpl& impl() const { return *impl_; }
  Tensor subscript(std::initializer_list<Index> indices) const;
  void read(const char* caller, void* destination, std::size_t count, DType dtype) const;
  const void* row_major_data(DType dtype) const;

  detail::TensorHandle impl_;
};

// A tensor or a C++ number. It refers to the tensor, so use it for parameters only.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <detail::AnyNumber T>
  Operand(T number) : scalar_(number) {}

  bool is_tensor() const { return tensor_ != nullptr; }
  const Tensor& tensor() const { return *tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_ = false;
};

namespace detail {

using TensorList = SmallVector<Tensor, 4>;

struct TensorAccess {
  [[gnu::always_inline]] static const TensorImpl& impl(const Tensor& tensor) { return tensor.impl(); }
  // Takes over the reference that a new impl starts with.
  static Tensor adopt(const TensorImpl* impl) { return Tensor(impl, std::in_place); }
};

inline const TensorType& type_of(const Tensor& tensor) { return TensorAccess::impl(tensor).type; }

}  // namespace detail
}  // namespace lamina
