#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <new>
#include <type_traits>
#include <utility>

// The whole buffer is copied, used or not, since a copy of fixed size is a few instructions.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace lamina::detail {

// A vector that holds its first N elements inline. Elements are moved by copying their bytes, so T must not point
// into itself.
template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would zero the buffer.
  // These delegate, so that the destructor runs if memory runs out halfway.
  explicit SmallVector(std::size_t count, const T& value = T()) : SmallVector() { resize(count, value); }
  SmallVector(std::initializer_list<T> values) : SmallVector() { append(values); }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    for (; first != last; ++first) emplace_back(*first);
  }
  SmallVector(const SmallVector& other) : SmallVector() { copy(other); }

  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) *this = SmallVector(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }
  ~SmallVector() { release(); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::size_t i) { return data_[i]; }
  const T& operator[](std::size_t i) const { return data_[i]; }
  T& front() { return data_[0]; }
  const T& front() const { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(std::size_t capacity) {
    if (capacity > capacity_) grow(capacity);
  }
  template <class... Args>
  T& emplace_back(Args&&... args) {
    return size_ < capacity_ ? construct_last(std::forward<Args>(args)...)
                             : grow_and_emplace(std::forward<Args>(args)...);
  }
  void push_back(const T& value) { emplace_back(value); }
  void push_back(T&& value) { emplace_back(std::move(value)); }
  void pop_back() { data_[--size_].~T(); }
  template <class Range>
  void append(const Range& values) {
    for (const auto& value : values) emplace_back(value);
  }
  void resize(std::size_t count, const T& value = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    while (size_ < count) construct_last(value);
  }
  void clear() {
    while (size_ > 0) pop_back();
  }
  T* insert(const T* position, T value) {
    const auto at = static_cast<std::size_t>(position - data_);
    emplace_back(std::move(value));
    for (std::size_t i = size_ - 1; i > at; --i) std::swap(data_[i], data_[i - 1]);
    return data_ + at;
  }
  T* erase(const T* position) {
    const auto at = static_cast<std::size_t>(position - data_);
    for (std::size_t i = at; i + 1 < size_; ++i) data_[i] = std::move(data_[i + 1]);
    pop_back();
    return data_ + at;
  }

 private:
  T* buffer() { return reinterpret_cast<T*>(buffer_); }
  bool is_inline() const { return capacity_ == N; }

  template <class... Args>
  T& construct_last(Args&&... args) {
    T* slot = ::new (static_cast<void*>(data_ + size_)) T(std::forward<Args>(args)...);
    ++size_;
    return *slot;
  }
  template <class... Args>
  [[gnu::noinline, gnu::cold]] T& grow_and_emplace(Args&&... args) {
    T value(std::forward<Args>(args)...);  // The arguments may refer to our own elements.
    grow(2 * size());
    return construct_last(std::move(value));
  }
  [[gnu::noinline]] void copy_each(const SmallVector& other) {
    reserve(other.size());
    append(other);
  }
  void copy(const SmallVector& other) {
    if (std::is_trivially_copyable_v<T> && other.is_inline()) {
      std::memcpy(buffer_, other.buffer_, sizeof buffer_);
      size_ = other.size_;
    } else {
      copy_each(other);
    }
  }
  void take(SmallVector& other) noexcept {
    std::memcpy(buffer_, other.buffer_, sizeof buffer_);
    data_ = other.is_inline() ? buffer() : std::exchange(other.data_, other.buffer());
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, N);
  }
  void release() noexcept {
    for (T& element : *this) element.~T();
    if (!is_inline()) ::operator delete(static_cast<void*>(data_));
  }
  [[gnu::noinline]] void grow(std::size_t capacity) {
    void* grown = ::operator new(capacity * sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
    std::memcpy(grown, static_cast<const void*>(data_), size_ * sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    if (!is_inline()) ::operator delete(static_cast<void*>(data_));
    data_ = static_cast<T*>(grown);
    capacity_ = static_cast<std::uint32_t>(capacity);
  }

  T* data_ = buffer();
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = N;
  alignas(T) std::byte buffer_[N * sizeof(T)];  // NOLINT(bugprone-sizeof-expression)
};

}  // namespace lamina::detail

#pragma GCC diagnostic pop
