#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "lamina/detail/flattened.hpp"
#include "lamina/detail/jit_arguments.hpp"

namespace lamina {

struct JitOptions {
  // The recordings to keep. The least recently used one goes first.
  std::int64_t max_entries = 64;
};

// An argument that is fixed in a recording: each value gets its own. The function receives the value itself.
template <class T>
detail::Constant<T> constant(T value) {
  static_assert(!detail::HoldsTensors<T>, "lamina: lm::constant is not for tensors; let the function capture them");
  return {std::move(value)};
}

namespace detail {

struct JitResult {
  std::shared_ptr<const void> structure;
  TensorList leaves;
};

// One call, with the C++ types erased.
struct JitCall {
  const void* signature;  // Stands for the types of the arguments.
  FunctionRef<bool(const void* kept)> matches;
  FunctionRef<std::shared_ptr<const void>()> keep_arguments;
  FunctionRef<JitResult(const void* kept, const TensorList&)> trace;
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
  using Kept = KeptArguments<Owned<Args>...>;
  using Result = decltype(call_with_leaves(f, {}, std::declval<const Owned<Args>&>()...));
  const auto matches = [&](const void* kept) { return static_cast<const Kept*>(kept)->match(args...); };
  const auto keep = [&] { return std::shared_ptr<const void>(std::make_shared<const Kept>(args...)); };
  // f gets the kept copy, so that the caller's arguments are not taken for variables that it captures.
  const auto trace = [&](const void* kept, const TensorList& leaves) {
    const Result result = std::apply([&](const auto&... each) { return call_with_leaves(f, leaves, each...); },
                                     static_cast<const Kept*>(kept)->skeleton);
    return JitResult{std::make_shared<const Result>(without_leaves(result)), leaves_of(result)};
  };
  const JitResult out = call_jitted(cache, {&signature_tag<Kept, Result>, matches, keep, trace}, leaves_of(args...));
  return with_leaves(*static_cast<const Result*>(out.structure.get()), out.leaves);
}

template <class F, class... Args>
constexpr bool require_recordable() {
  if constexpr ((std::floating_point<Args> || ...))
    static_assert(never<F>,
                  "lamina: a bare floating-point argument would be recorded anew for every value; pass lm::tensor(x) "
                  "to vary it, or lm::constant(x) to fix it");
  else return require_traceable<OnUnwrapped<F>, Unwrapped<Args>...>();
  return false;
}

template <class Argument>
using ComparisonOf =
    std::conditional_t<std::same_as<Argument, Unwrapped<Argument>>, IsComparableByValue, IsComparableAsConstant>;

template <class F, class... Args>
constexpr bool require_jit() {
  if constexpr (!require_recordable<F, Args...>()) return false;
  else if constexpr (!(std::copy_constructible<Owned<Unwrapped<Args>>> && ...))
    static_assert(never<F>, "lamina: jit keeps a copy of each argument; let the function capture one that has none");
  else return (require_of_other_values<ComparisonOf<Args>, Owned<Unwrapped<Args>>>() && ...);
  return false;
}

// f as a function of the leaves of these arguments, if it has passed its checks. Complex results stay complex.
template <bool is_sound, class F, class... Args>
auto function_of_leaves(const F& f, const Args&... args) {
  if constexpr (is_sound)
    return [&](const TensorList& leaves) {
      return tensors_of(call_with_leaves(on_unwrapped(f), leaves, unwrap_constant(args)...));
    };
  else return [](const TensorList& leaves) { return leaves; };
}

}  // namespace detail

// What jit returns. Copies share the function and one cache, and several threads may call at once.
template <class F>
class Jitted {
 public:
  Jitted(F f, const JitOptions& options)
      : f_(std::make_shared<const F>(std::move(f))), cache_(detail::make_jit_cache(options)) {}

  template <class... Args>
  auto operator()(const Args&... args) const {
    if constexpr (detail::require_jit<F, Args...>())
      return detail::call_through_cache(*cache_, detail::on_unwrapped(*f_), detail::unwrap_constant(args)...);
    else return detail::Refused();
  }

  // How many recordings have been made.
  std::int64_t compilations() const { return detail::compilations_of(*cache_); }

 private:
  std::shared_ptr<const F> f_;
  std::shared_ptr<detail::JitCache> cache_;
};

template <class F>
inline constexpr bool detail::wants_constants<Jitted<F>> = true;

// Records f once for each combination of tree structures, shapes, dtypes, devices and other values in its arguments,
// and from then on runs the recording. Assigning to a tensor that f has read makes that recording stale.
template <class F = detail::UnaryFunction>
auto jit(F f, const JitOptions& options = {}) {
  return Jitted<F>(std::move(f), options);
}

// A recorded and simplified function, to look at.
class RecordedProgram {
 public:
  std::string text() const;  // This is what `<<` prints.
  std::string graphviz() const;
  // The number of primitives, with those of a body counted once.
  std::size_t size() const;

 private:
  friend struct detail::Factory;
  explicit RecordedProgram(std::shared_ptr<const detail::Graph> graph) : graph_(std::move(graph)) {}

  std::shared_ptr<const detail::Graph> graph_;
};

std::ostream& operator<<(std::ostream& out, const RecordedProgram& program);

// What jit would record of f for these arguments.
template <class F = detail::UnaryFunction, class... Args>
RecordedProgram graph_of(const F& f, const Args&... args) {
  constexpr bool is_sound = detail::require_traceable<detail::OnUnwrapped<F>, detail::Unwrapped<Args>...>();
  const auto flat = detail::function_of_leaves<is_sound>(f, args...);
  return detail::Factory::make<RecordedProgram>(detail::record_function("graph_of", flat, detail::leaves_of(args...)));
}

}  // namespace lamina
