#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "lamina/tensor.hpp"

namespace lamina::detail {

// A list of references to tensors, which spares the reference counting of a list of copies.
class Inputs {
 public:
  class Iterator {
   public:
    using value_type = Tensor;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const Tensor* const* position) : position_(position) {}
    const Tensor& operator*() const { return **position_; }
    Iterator& operator++() {
      ++position_;
      return *this;
    }
    Iterator operator++(int) { return Iterator(position_++); }
    bool operator==(const Iterator&) const = default;

   private:
    const Tensor* const* position_ = nullptr;
  };

  Inputs() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would zero the buffer.
  Inputs(std::span<const Tensor> tensors) { append(tensors); }
  Inputs(const TensorList& tensors) { append(tensors); }
  Inputs(const std::vector<Tensor>& tensors) { append(tensors); }
  template <std::same_as<Tensor>... Tensors>
  static Inputs of(const Tensors&... tensors) {
    Inputs inputs;
    (inputs.push_back(tensors), ...);
    return inputs;
  }

  void push_back(const Tensor& tensor) { tensors_.push_back(&tensor); }
  void push_back(Tensor&&) = delete;
  template <class Range>
  void append(const Range& tensors) {
    for (const Tensor& tensor : tensors) push_back(tensor);
  }

  std::size_t size() const { return tensors_.size(); }
  bool empty() const { return tensors_.empty(); }
  const Tensor& operator[](std::size_t i) const { return *tensors_[i]; }
  Iterator begin() const { return Iterator(tensors_.begin()); }
  Iterator end() const { return Iterator(tensors_.end()); }

 private:
  SmallVector<const Tensor*, 4> tensors_;
};

}  // namespace lamina::detail
