#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lamina/buffers.hpp"
#include "lamina/transforms/jit.hpp"

// Functions compiled ahead of their use. The example arguments give only shapes and dtypes. The tensors of the
// arguments, depth first, are the inputs, and those of the result are the outputs.
namespace lamina {

namespace detail {
struct CompiledKernel;
class KernelMemory;

template <class T>
struct Shared {
  T value;
};
}  // namespace detail

// What a kernel takes or gives.
struct BufferType {
  Shape shape;
  DType dtype = float64;
  bool is_batched = false;  // Then the shape is that of one example, and the buffer holds one after another.
};

// Where the entries of a sparse matrix lie, in the CSR format.
struct SparsePattern {
  Shape shape;
  std::vector<std::int64_t> row_starts, cols;
};

struct WorkspaceOptions {
  // At most this many threads share one run. By default, num_threads().
  std::optional<int> threads = none;
};

// All the memory that one run of a kernel needs. It serves one run at a time, of that kernel or of a copy.
class Workspace {
 public:
  Workspace(Workspace&& other) noexcept;
  Workspace& operator=(Workspace&& other) noexcept;
  ~Workspace();

 private:
  friend class Kernel;
  explicit Workspace(std::unique_ptr<detail::KernelMemory> memory);

  std::unique_ptr<detail::KernelMemory> memory_;
};

// A compiled function on the caller's own buffers. Copies share the code, and several threads may run it at once.
class Kernel {
 public:
  Kernel(const Kernel&) = default;  // There is no move, so a kernel is never empty.
  Kernel& operator=(const Kernel&) = default;

  const std::vector<BufferType>& inputs() const;
  const std::vector<BufferType>& outputs() const;
  // That of its output, if it is the kernel of a sparse derivative. Otherwise null.
  const SparsePattern* pattern() const;
  // Whether it is machine code. Otherwise it runs op by op, and allocates.
  bool is_native() const;
  // The steps of the compiled program, as text: what was fused, and what is called.
  std::string plan() const;

  // For load_kernel. Afterwards the file holds all of it or, if anything failed, what it held before.
  void save(const std::string& path) const;

  Workspace workspace(const WorkspaceOptions& options = {}) const;

  // Machine code allocates nothing and takes no lock, but what plan() shows as a call may. An output may be an input.
  // After an error the outputs mean nothing.
  void run(detail::BufferList<InputBuffer> inputs, detail::BufferList<OutputBuffer> outputs, Workspace& work) const;
  // Returns false where run throws, and allocates nothing for a bad argument or a failed check either.
  [[nodiscard]] bool try_run(detail::BufferList<InputBuffer> inputs, detail::BufferList<OutputBuffer> outputs,
                             Workspace& work) const noexcept;

  // Runs on trees of concrete tensors, and allocates the outputs.
  template <class... Args>
  std::vector<Tensor> operator()(const Args&... args) const {
    detail::require_tensor_arguments<Args...>();
    return call(detail::tensors_of(args...));
  }

 private:
  friend struct detail::Factory;
  explicit Kernel(std::shared_ptr<const detail::CompiledKernel> compiled) : compiled_(std::move(compiled)) {}

  std::vector<Tensor> call(const detail::TensorList& leaves) const;

  std::shared_ptr<const detail::CompiledKernel> compiled_;
};

// A file that any release has saved. It is code: trust it as you would a shared library.
Kernel load_kernel(const std::string& path);

// An argument of compile_batched that all the examples share. The function receives the value itself.
template <class T>
detail::Shared<T> shared(T value) {
  static_assert(detail::HoldsTensors<T>, "lamina: lm::shared is for tensors; write lm::shared(lm::tensor(x))");
  return {std::move(value)};
}

// A C99 function, in two files.
struct CSource {
  std::string header, source;
};

// The steps of a compiled function, each with the time that it took.
class Profile {
 public:
  explicit Profile(std::string text) : text_(std::move(text)) {}

  const std::string& text() const { return text_; }  // This is what `<<` prints.

 private:
  std::string text_;
};

std::ostream& operator<<(std::ostream& out, const Profile& profile);

namespace detail {

Kernel flat_compile(ListFunctionRef f, const TensorList& examples);
Kernel flat_compile_batched(ListFunctionRef f, const TensorList& examples, const std::vector<bool>& is_batched);
CSource flat_export_c(ListFunctionRef f, std::string_view name, const TensorList& examples);
CSource flat_export_c_batched(ListFunctionRef f, std::string_view name, const TensorList& examples,
                              const std::vector<bool>& is_batched);
Profile flat_profile(ListFunctionRef f, const TensorList& arguments);

template <class T>
inline constexpr bool is_shared = false;
template <class T>
inline constexpr bool is_shared<Shared<T>> = true;

template <class T>
const auto& unwrap_shared(const T& argument) {
  if constexpr (is_shared<T>) return argument.value;
  else return argument;
}

template <class F, class... Args>
constexpr bool require_compilable() {
  if constexpr ((is_shared<Args> || ...))
    static_assert(never<F>, "lamina: lm::shared is for the arguments of compile_batched and export_c_batched");
  else return require_recordable<F, Args...>();
  return false;
}

template <class F, class... Args>
auto to_compile(const F& f, const Args&... args) {
  return function_of_leaves<require_compilable<F, Args...>()>(f, args...);
}

template <class... Args>
std::vector<bool> batched_leaves(const Args&... args) {
  std::vector<bool> is_batched;
  (is_batched.insert(is_batched.end(), tensors_of(unwrap_shared(args)).size(), !is_shared<Args>), ...);
  return is_batched;
}

}  // namespace detail

// f, for arguments with the shapes and dtypes of these. The tensors that it captures are constants.
template <class F = detail::UnaryFunction, class... Args>
Kernel compile(const F& f, const Args&... examples) {
  return detail::flat_compile(detail::to_compile(f, examples...), detail::tensors_of(examples...));
}

// vmap(f) for any number of examples like this one, which each run takes from its buffers.
template <class F = detail::UnaryFunction, class... Args>
Kernel compile_batched(const F& f, const Args&... example) {
  return detail::flat_compile_batched(detail::to_compile(f, detail::unwrap_shared(example)...),
                                      detail::tensors_of(detail::unwrap_shared(example)...),
                                      detail::batched_leaves(example...));
}

// f as `int name(const double* in0, ..., double* out0, ..., void* work)`, which needs only libm.
template <class F = detail::UnaryFunction, class... Args>
CSource export_c(const F& f, std::string_view name, const Args&... examples) {
  return detail::flat_export_c(detail::to_compile(f, examples...), name, detail::tensors_of(examples...));
}

// The same for any number of examples, as in compile_batched: `int name(int64_t count, const double* in0, ...)`.
template <class F = detail::UnaryFunction, class... Args>
CSource export_c_batched(const F& f, std::string_view name, const Args&... example) {
  return detail::flat_export_c_batched(detail::to_compile(f, detail::unwrap_shared(example)...), name,
                                       detail::tensors_of(detail::unwrap_shared(example)...),
                                       detail::batched_leaves(example...));
}

// Compiles f as jit would, and runs it on these arguments to see where the time goes.
template <class F = detail::UnaryFunction, class... Args>
Profile profile(const F& f, const Args&... args) {
  return detail::flat_profile(detail::to_compile(f, args...), detail::tensors_of(args...));
}

}  // namespace lamina
