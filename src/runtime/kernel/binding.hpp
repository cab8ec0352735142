#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "src/core/fail.hpp"
#include "src/runtime/kernel/compiled.hpp"
#include "src/runtime/kernel/view.hpp"

namespace lamina::detail {

template <std::derived_from<Error> E, class... Args>
[[gnu::cold]] bool refuse(OnError on_error, FormatString<Args...> format, const Args&... args) {
  if (on_error == OnError::Throw) fail<E, Args...>(format, args...);
  return false;
}

// One input or output of a run.
struct BoundBuffer {
  const BufferType* type;
  const char* role;
  std::size_t position;  // Among those of its role.
  std::int64_t numel;    // Of the type's shape.
  BufferView view{};
  bool is_staged = false;  // The code cannot use it where it lies.
};

// Checks the caller's buffers against a kernel, and keeps them for one run. Only the constructor and a throw allocate.
class Binding {
 public:
  explicit Binding(const CompiledKernel& kernel);

  bool bind(std::span<const InputBuffer> given_inputs, std::span<const OutputBuffer> given_outputs, OnError on_error);
  // Enough to tell the number of examples, unless no input has any elements.
  bool bind_inputs(std::span<const InputBuffer> given, OnError on_error);

  std::vector<BoundBuffer> inputs, outputs;
  std::int64_t examples = 1;

 private:
  bool bind_one(BoundBuffer& buffer, const RawBuffer& raw, OnError on_error);
  bool check_shape(const BoundBuffer& buffer, const RawBuffer& raw, OnError on_error) const;
  [[noreturn, gnu::cold]] void fail_shape(const BoundBuffer& buffer, const RawBuffer& raw, bool size_fits) const;
  bool check_overlaps(OnError on_error);

  bool is_batched_;
  Device device_;
  const BoundBuffer* counted_ = nullptr;  // The buffer that gave the number of examples.
};

}  // namespace lamina::detail
