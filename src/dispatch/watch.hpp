#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <unordered_map>
#include <vector>

#include "lamina/tensor.hpp"
#include "src/dispatch/trace_context.hpp"

// Which Tensor variables a function reads while jit records it, and whether they have changed since.
namespace lamina::detail {

// Stands for one Tensor object, from the first time that a recording reads it. It holds that object's reference to
// its impl, so nothing here ever follows the address of a user's variable.
struct WatchedVariable {
  bool has_ended() const { return version == ended; }

  static constexpr std::uint64_t ended = UINT64_MAX;

  const TensorImpl* impl = nullptr;
  std::atomic<std::uint64_t> version = 0;  // Counts assignments and moves.
  std::shared_ptr<WatchedVariable> self;   // The share of the Tensor object.
};
using VariablePtr = std::shared_ptr<const WatchedVariable>;

// Grows whenever any watched variable changes, so that an unchanged count spares a look at each.
inline constinit std::atomic<std::uint64_t> watched_changes = 0;

struct Reading {
  bool is_current() const { return variable->version == version; }

  VariablePtr variable;
  std::uint64_t version;
};

// What the Tensor object would give if it were copied now.
Tensor value_of(const WatchedVariable& variable);

// Notes the variables that this thread reads, from its construction to its destruction. It is made inside the layer
// that records.
class Watch {
 public:
  Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Until the variable changes, this thread finds the tracer in it.
  void substitute(const WatchedVariable& variable, const Tensor& tracer);
  // Whether this watch or one around it does that.
  bool substitutes(const WatchedVariable& variable) const { return substitute_for(variable) != nullptr; }

  // Takes over what a recording inside this one has read. `owner` keeps that recording's own tensors from ending.
  void include(const std::vector<Reading>& readings, std::shared_ptr<const void> owner);

  // The first reading of each variable, but for those that gave a substitute.
  std::vector<Reading> readings() const;
  std::vector<std::shared_ptr<const void>> owners() const { return owners_; }

  // Whether what that layer makes ends with the recording.
  bool surrounds(std::uint64_t layer_id) const { return layer_id >= layer_id_; }

  // These are for TensorHandle, and so cannot throw. `readings` reports a lack of memory instead.
  bool is_local(const void* address, const TensorImpl* impl) const noexcept;
  std::shared_ptr<WatchedVariable> new_variable() noexcept;
  const TensorImpl* read(const WatchedVariable& variable) noexcept;
  void note_assignment(const WatchedVariable& variable) noexcept;

 private:
  struct Substitute {
    const TensorImpl* tracer;
    std::uint64_t version;
  };

  void note(const VariablePtr& variable, std::uint64_t version) noexcept;
  const TensorImpl* substitute_for(const WatchedVariable& variable) const noexcept;

  Watch* outer_;
  std::uint64_t layer_id_;
  std::uintptr_t frame_;
  std::unordered_map<const WatchedVariable*, Reading> readings_;
  std::size_t prune_at_ = 1024;
  std::unordered_map<const WatchedVariable*, Substitute> substitutes_;
  std::vector<std::shared_ptr<const void>> owners_;
  std::exception_ptr failure_;
};

// A scope that reads only lamina's own tensors, which are not worth noting.
class Unwatched {
 public:
  Unwatched() : watch_(std::exchange(tracing.innermost_watch, nullptr)), least_(std::exchange(least_plain_word, 0)) {}
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched() {
    tracing.innermost_watch = watch_;
    least_plain_word = least_;
  }

 private:
  Watch* watch_;
  std::intptr_t least_;
};

}  // namespace lamina::detail
