#pragma once

#include "src/core/inputs.hpp"
#include "src/dispatch/trace_context.hpp"
#include "src/primitives/primitive.hpp"

// How ops tell debug_nans of themselves. transforms/debugging/nans.cpp has the rest.
namespace lamina::detail {

// One op that the user has called.
class WatchedOp {
 public:
  virtual void add_operand(const Operand& operand) = 0;
  // Binds one of its primitives.
  virtual TensorList process(const Primitive& primitive, const Inputs& inputs) = 0;
  // Checks the results, which are the tensors that outlive it, and deletes it.
  virtual void end() noexcept = 0;

 protected:
  ~WatchedOp() = default;
};

class NanWatch {
 public:
  // Null for an op that is not to be watched.
  virtual WatchedOp* begin(const char* name) = 0;
  // An op cannot throw as it ends, so its error comes from this, or from the next begin.
  virtual void raise_failure() = 0;

 protected:
  ~NanWatch() = default;
};

// The scope of an op. Outside debug_nans, or with a null name, it does nothing.
class NanScope {
 public:
  [[gnu::always_inline]] explicit NanScope(const char* name) {
    if (tracing.nan_watch != nullptr && name != nullptr) [[unlikely]]
      op_ = tracing.nan_watch->begin(name);
  }
  NanScope(const char* name, const TensorList& operands) : NanScope(name) {
    for (const Tensor& operand : operands) add(operand);
  }
  NanScope(const NanScope&) = delete;
  NanScope& operator=(const NanScope&) = delete;
  [[gnu::always_inline]] ~NanScope() {
    if (op_ != nullptr) [[unlikely]]
      op_->end();
  }

  [[gnu::always_inline]] void add(const Operand& operand) const {
    if (op_ != nullptr) [[unlikely]]
      op_->add_operand(operand);
  }

 private:
  WatchedOp* op_ = nullptr;
};

}  // namespace lamina::detail
