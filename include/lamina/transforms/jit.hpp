#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "lamina/detail/flattened.hpp"

namespace lamina {

struct JitOptions {
  // The recordings to keep. The least recently used one goes first.
  std::int64_t max_entries = 64;
};

// An argument that is fixed in a recording: each value gets its own. The function receives the value itself.
template <class T>
struct Constant {
  T value;

  bool operator==(const Constant&) const = default;
};

template <class T>
  requires(!detail::HoldsTensors<T>)
Constant<T> constant(T value) {
  return {std::move(value)};
}

namespace detail {

template <class T>
const T& unwrap_constant(const T& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the call.
}
template <class T>
const T& unwrap_constant(const Constant<T>& argument) {
  return argument.value;
}

// What a cache keeps of an argument. Text is kept by value, since the memory behind a pointer may change.
template <class T>
auto cache_key(const T& argument) {
  if constexpr (std::convertible_to<const T&, std::string_view>) return std::string(std::string_view(argument));
  else return without_leaves(argument);
}

struct JitResult {
  std::shared_ptr<const void> structure;
  TensorList leaves;
};

// One call, with the C++ types erased.
struct JitCall {
  const void* signature;  // Stands for the types of the arguments.
  FunctionRef<bool(const void* kept)> matches;
  FunctionRef<std::shared_ptr<const void>()> keep_arguments;
  FunctionRef<JitResult(const TensorList&)> trace;
};

class JitCache;
std::shared_ptr<JitCache> make_jit_cache(const JitOptions& options);
std::int64_t compilations_of(const JitCache& cache);
JitResult call_jitted(JitCache& cache, const JitCall& call, const TensorList& leaves);

std::shared_ptr<const Graph> record_function(const char* transform, ListFunctionRef f, const TensorList& leaves);

template <class... Args>
inline char signature_tag = 0;

template <class F, class... Args>
auto call_through_cache(JitCache& cache, const F& f, const Args&... args) {
  using Kept = std::tuple<decltype(cache_key(args))...>;
  using Result = decltype(call_with_leaves(f, {}, args...));
  const auto matches = [&](const void* kept) {
    return same_tree(*static_cast<const Kept*>(kept), std::tie(args...), SameValue());
  };
  const auto keep = [&] { return std::shared_ptr<const void>(std::make_shared<const Kept>(cache_key(args)...)); };
  const auto trace = [&](const TensorList& leaves) {
    const Result result = call_with_leaves(f, leaves, args...);
    return JitResult{std::make_shared<const Result>(without_leaves(result)), leaves_of(result)};
  };
  const JitResult out = call_jitted(cache, {&signature_tag<Kept, Result>, matches, keep, trace}, leaves_of(args...));
  return with_leaves(*static_cast<const Result*>(out.structure.get()), out.leaves);
}

template <class... Args>
constexpr void require_no_bare_floats() {
  static_assert(!(std::floating_point<Args> || ...),
                "lamina: a bare floating-point argument would be recorded anew for every value; pass lm::tensor(x) to "
                "vary it, or lm::constant(x) to fix it");
}

}  // namespace detail

// What jit returns. Copies share one cache, and several threads may call at once.
template <class F>
class Jitted {
 public:
  Jitted(F f, const JitOptions& options) : f_(std::move(f)), cache_(detail::make_jit_cache(options)) {}

  template <class... Args>
  auto operator()(const Args&... args) const {
    detail::require_no_bare_floats<Args...>();
    return detail::call_through_cache(*cache_, f_, detail::unwrap_constant(args)...);
  }

  // How many recordings have been made.
  std::int64_t compilations() const { return detail::compilations_of(*cache_); }

 private:
  F f_;
  std::shared_ptr<detail::JitCache> cache_;
};

// Records f once for each combination of tree structures, shapes, dtypes, devices and other values in its arguments,
// and from then on runs the recording. The tensors that f captures are constants of it.
template <class F>
auto jit(F f, const JitOptions& options = {}) {
  return Jitted(detail::copyable(std::move(f)), options);
}

// A recorded and simplified function, to look at.
class RecordedProgram {
 public:
  explicit RecordedProgram(std::shared_ptr<const detail::Graph> graph) : graph_(std::move(graph)) {}

  std::string text() const;  // This is what `<<` prints.
  std::string graphviz() const;
  // The number of primitives, with those of a body counted once.
  std::size_t size() const;

 private:
  std::shared_ptr<const detail::Graph> graph_;
};

std::ostream& operator<<(std::ostream& out, const RecordedProgram& program);

// What jit would record of f for these arguments.
template <class F, class... Args>
RecordedProgram graph_of(const F& f, const Args&... args) {
  const auto flat = [&](const detail::TensorList& leaves) {
    return detail::leaves_of(detail::call_with_leaves(f, leaves, detail::unwrap_constant(args)...));
  };
  return RecordedProgram(detail::record_function("graph_of", flat, detail::leaves_of(args...)));
}

}  // namespace lamina
