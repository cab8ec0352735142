#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

#include "lamina/tensor.hpp"

// References to the caller's own memory, for a Kernel. Like a span, each must not outlive what it was made from.
namespace lamina {
namespace detail {

struct BufferAccess;

struct RawBuffer {
  const void* data = nullptr;
  std::int64_t size = 0;
  DType dtype = float64;
  bool is_matrix = false;  // Then it has a shape, and strides in elements.
  std::array<std::int64_t, 2> shape{}, strides{};
  const Tensor* tensor = nullptr;  // If set, it stands for all the above.
};

template <class T>
struct Innermost : std::type_identity<T> {};
template <class T, std::size_t N>
struct Innermost<T[N]> : Innermost<T> {};
template <class T, std::size_t N>
struct Innermost<std::array<T, N>> : Innermost<T> {};

// Eigen's types are told by their members, so that none can pass for a row-major range, whatever has been included.
template <class T>
concept EigenObject = requires { std::remove_cvref_t<T>::IsRowMajor; };

template <class T>
concept MatrixBuffer = EigenObject<T> && requires(T& matrix) {
  requires Element<std::remove_cvref_t<decltype(*matrix.data())>>;
  matrix.rowStride();
  matrix.colStride();
};

template <class T>
using SpanOf = decltype(std::span(std::declval<T&>()));

template <class T>
concept RangeBuffer = !EigenObject<T> && Element<typename Innermost<typename SpanOf<T>::value_type>::type>;

template <class T>
concept ReadableBuffer = MatrixBuffer<const T> || RangeBuffer<const T> || Element<T>;

// T is deduced from T&&. A temporary will do only if it is a view.
template <class T>
concept WritableBuffer = (MatrixBuffer<T> && !std::same_as<T, typename std::remove_cvref_t<T>::PlainObject> &&
                          !std::is_const_v<std::remove_pointer_t<decltype(std::declval<T&>().data())>>) ||
                         (RangeBuffer<T> && std::constructible_from<std::span<typename SpanOf<T>::value_type>, T>) ||
                         (std::is_lvalue_reference_v<T> && Element<std::remove_reference_t<T>>);

template <class T>
RawBuffer raw_buffer(const T& object) noexcept {
  if constexpr (Element<T>) {
    return {&object, 1, dtype_of<T>};
  } else if constexpr (EigenObject<T>) {
    return {object.data(),
            object.size(),
            dtype_of<typename T::Scalar>,
            true,
            {object.rows(), object.cols()},
            {object.rowStride(), object.colStride()}};
  } else {
    const std::span items(object);
    using Item = typename Innermost<typename decltype(items)::value_type>::type;
    return {items.data(), static_cast<std::int64_t>(items.size_bytes() / sizeof(Item)), dtype_of<Item>};
  }
}

}  // namespace detail

// A number, a span, vector or array (row-major; its items may be arrays), an Eigen object in any storage order, or a
// concrete Tensor.
class InputBuffer {
 public:
  template <detail::ReadableBuffer T>
  InputBuffer(const T& object) noexcept : raw_(detail::raw_buffer(object)) {}
  InputBuffer(const Tensor& tensor) noexcept : raw_{.tensor = &tensor} {}

 private:
  friend struct detail::BufferAccess;

  detail::RawBuffer raw_;
};

// Any of those that can be written, which a Tensor cannot. It is never resized.
class OutputBuffer {
 public:
  template <detail::WritableBuffer T>
  OutputBuffer(T&& object) noexcept  // NOLINT(bugprone-forwarding-reference-overload): the concept rules out a copy.
      : raw_(detail::raw_buffer(object)) {}

 private:
  friend struct detail::BufferAccess;

  detail::RawBuffer raw_;
};

namespace detail {

// A parameter that takes a braced list, or a span, vector or array.
template <class Buffer>
struct BufferList {
  BufferList(std::initializer_list<Buffer> list) noexcept : items(list.begin(), list.size()) {}
  template <std::convertible_to<std::span<const Buffer>> Range>
  BufferList(const Range& list) noexcept : items(list) {}
  // Only what the others do not take gets here.
  template <class First, class... Rest>
    requires(sizeof...(Rest) > 0 || !std::convertible_to<First, std::span<const Buffer>>)
  BufferList(const First& /*first*/, const Rest&... /*rest*/) {
    static_assert(sizeof(First) == 0 || !std::same_as<Buffer, InputBuffer>,
                  "lamina: the inputs of run are a braced list of spans, vectors, arrays, Eigen matrices, numbers or "
                  "Tensors; write std::span(pointer, size) for a pointer, and eval() an expression");
    static_assert(sizeof(First) == 0 || !std::same_as<Buffer, OutputBuffer>,
                  "lamina: the outputs of run are a braced list of spans, vectors, arrays, Eigen matrices or numbers "
                  "that can be written: not const, not temporary, and not Tensors");
  }

  std::span<const Buffer> items;
};

}  // namespace detail
}  // namespace lamina
