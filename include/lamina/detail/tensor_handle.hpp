#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "lamina/detail/tensor_impl.hpp"

namespace lamina::detail {

// Reading a handle whose word is below this goes out of line. It is 0, except while this thread records for jit, or
// follows the copies of Reals for `branches`.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::intptr_t least_plain_word;

// The counted reference in a Tensor. jit has to learn which variables a function reads, and when they change, so a
// variable that it has seen points to its impl through a WatchedVariable; see src/dispatch/watch.hpp.
class TensorHandle {
 public:
  TensorHandle() = default;
  // Takes over a reference.
  explicit TensorHandle(const TensorImpl* impl) noexcept : word_(std::bit_cast<std::intptr_t>(impl)) {}
  TensorHandle(const TensorHandle& other) noexcept : TensorHandle(retained(other.get())) {}
  TensorHandle(TensorHandle&& other) noexcept
      : word_(other.word_ >= 0 ? std::exchange(other.word_, 0) : other.take_watched()) {}
  TensorHandle& operator=(const TensorHandle&) = delete;
  [[gnu::always_inline]] ~TensorHandle() {
    if (word_ != 0) release(word_);
  }

  // Leaves `other` to be destroyed.
  void assign(TensorHandle& other) noexcept {
    if ((word_ | other.word_) >= 0) std::swap(word_, other.word_);
    else assign_watched(other);
  }

  // Null if the tensor is undefined.
  const TensorImpl* get() const noexcept {
    const std::intptr_t word = __atomic_load_n(&word_, __ATOMIC_RELAXED);
    return word >= least_plain_word ? impl_at(word) : get_watched();
  }
  [[gnu::always_inline]] const TensorImpl& operator*() const {
    const std::intptr_t word = __atomic_load_n(&word_, __ATOMIC_RELAXED);
    return word > least_plain_word ? *impl_at(word) : get_defined();
  }

 private:
  static const TensorImpl* impl_at(std::intptr_t word) noexcept { return std::bit_cast<const TensorImpl*>(word); }
  static const TensorImpl* retained(const TensorImpl* impl) noexcept {
    if (impl != nullptr) impl->retain();
    return impl;
  }
  [[gnu::always_inline]] static void release(std::intptr_t word) noexcept {
    if (word > 0) impl_at(word)->release();
    else end_watched(word);
  }

  [[gnu::cold]] const TensorImpl* get_watched() const noexcept;
  [[gnu::cold]] const TensorImpl& get_defined() const;
  [[gnu::cold]] std::intptr_t take_watched() noexcept;
  [[gnu::cold]] void assign_watched(TensorHandle& other) noexcept;
  [[gnu::cold]] static void end_watched(std::intptr_t word) noexcept;

  // 0, the address of an impl, or minus that of a WatchedVariable. A read may turn it into the last, while other
  // threads read it too.
  mutable std::intptr_t word_ = 0;
};

}  // namespace lamina::detail
