#include "src/dispatch/watch.hpp"

#include <algorithm>
#include <bit>

#include "src/core/dense.hpp"
#include "src/dispatch/layer.hpp"

namespace lamina::detail {

constinit thread_local std::intptr_t least_plain_word = 0;

namespace {

// The version that is noted of a variable that the function assigns to before it reads it, and so does not depend on.
constexpr std::uint64_t overwritten = WatchedVariable::ended - 1;

WatchedVariable& variable_at(std::intptr_t word) { return *std::bit_cast<WatchedVariable*>(-word); }

const TensorImpl* read_variable(const WatchedVariable& variable) noexcept {
  return tracing.innermost_watch != nullptr ? tracing.innermost_watch->read(variable) : variable.impl;
}

// Gives the reference that the variable held.
const TensorImpl* change(WatchedVariable& variable, const TensorImpl* impl, std::uint64_t version) noexcept {
  variable.version = version;
  ++watched_changes;
  return std::exchange(variable.impl, impl);
}

}  // namespace

const TensorImpl* TensorHandle::get_watched() const noexcept {
  std::intptr_t word = __atomic_load_n(&word_, __ATOMIC_ACQUIRE);
  if (word >= 0) {
    Watch* const watch = tracing.innermost_watch;
    if (watch == nullptr || watch->is_local(this, impl_at(word))) return impl_at(word);
    const std::shared_ptr<WatchedVariable> variable = watch->new_variable();
    if (!variable) return impl_at(word);
    variable->impl = impl_at(word);
    variable->self = variable;
    const std::intptr_t watched = -std::bit_cast<std::intptr_t>(variable.get());
    if (__atomic_compare_exchange_n(&word_, &word, watched, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) word = watched;
    else variable->self.reset();  // Another thread was first.
  }
  return read_variable(variable_at(word));
}

const TensorImpl& TensorHandle::get_defined() const {
  const TensorImpl* impl = get_watched();
  if (impl == nullptr) fail_undefined_tensor();
  return *impl;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it empties the variable.
std::intptr_t TensorHandle::take_watched() noexcept {
  WatchedVariable& variable = variable_at(word_);
  const TensorImpl* value = retained(read_variable(variable));
  const TensorHandle old(change(variable, nullptr, variable.version + 1));
  return std::bit_cast<std::intptr_t>(value);
}

void TensorHandle::assign_watched(TensorHandle& other) noexcept {
  TensorHandle value(std::move(other));
  if (word_ >= 0) return std::swap(word_, value.word_);
  WatchedVariable& variable = variable_at(word_);
  if (tracing.innermost_watch != nullptr) tracing.innermost_watch->note_assignment(variable);
  value.word_ = std::bit_cast<std::intptr_t>(change(variable, impl_at(value.word_), variable.version + 1));
}

void TensorHandle::end_watched(std::intptr_t word) noexcept {
  const std::shared_ptr<WatchedVariable> variable = std::move(variable_at(word).self);
  const TensorHandle old(change(*variable, nullptr, WatchedVariable::ended));
}

Tensor value_of(const WatchedVariable& variable) {
  return variable.impl != nullptr ? share(*read_variable(variable)) : Tensor();
}

Watch::Watch()
    : outer_(std::exchange(tracing.innermost_watch, this)),
      layer_id_(tracing.innermost_layer->id()),
      frame_(std::bit_cast<std::uintptr_t>(__builtin_frame_address(0))) {
  least_plain_word = INTPTR_MAX;
}

Watch::~Watch() {
  tracing.innermost_watch = outer_;
  if (outer_ == nullptr) least_plain_word = 0;
}

void Watch::substitute(const WatchedVariable& variable, const Tensor& tracer) {
  substitutes_.emplace(&variable, Substitute{&TensorAccess::impl(tracer), variable.version});
}

void Watch::include(const std::vector<Reading>& readings, std::shared_ptr<const void> owner) {
  if (std::ranges::find(owners_, owner) != owners_.end()) return;
  for (const auto& [variable, version] : readings) note(variable, version);
  owners_.push_back(std::move(owner));
}

std::vector<Reading> Watch::readings() const {
  if (failure_) std::rethrow_exception(failure_);
  std::vector<Reading> list;
  for (const auto& [variable, reading] : readings_)
    if (reading.version != overwritten && !(substitutes_.contains(variable) && reading.is_current()))
      list.push_back(reading);
  return list;
}

// A variable on the stack below this watch, or one that holds a tracer from inside it, ends with the recording.
bool Watch::is_local(const void* address, const TensorImpl* impl) const noexcept {
  if (impl != nullptr && impl->is_tracer && !is_complex(impl->type.dtype) &&
      surrounds(static_cast<const Tracer*>(impl)->layer_id))
    return true;
  const auto place = std::bit_cast<std::uintptr_t>(address);
  return place < frame_ && place >= std::bit_cast<std::uintptr_t>(__builtin_frame_address(0));
}

std::shared_ptr<WatchedVariable> Watch::new_variable() noexcept {
  try {
    return std::make_shared<WatchedVariable>();
  } catch (...) {
    failure_ = std::current_exception();
    return nullptr;
  }
}

const TensorImpl* Watch::read(const WatchedVariable& variable) noexcept {
  note(variable.self, variable.version);
  const TensorImpl* tracer = substitute_for(variable);
  return tracer != nullptr ? tracer : variable.impl;
}

void Watch::note_assignment(const WatchedVariable& variable) noexcept { note(variable.self, overwritten); }

void Watch::note(const VariablePtr& variable, std::uint64_t version) noexcept {
  try {
    if (readings_.size() == prune_at_) {
      std::erase_if(readings_, [](const auto& entry) { return entry.second.variable->has_ended(); });
      prune_at_ = std::max(prune_at_, 2 * readings_.size());
    }
    readings_.try_emplace(variable.get(), Reading{variable, version});
  } catch (...) {
    failure_ = std::current_exception();
  }
}

const TensorImpl* Watch::substitute_for(const WatchedVariable& variable) const noexcept {
  for (const Watch* watch = this; watch != nullptr; watch = watch->outer_)
    if (const auto found = watch->substitutes_.find(&variable);
        found != watch->substitutes_.end() && found->second.version == variable.version)
      return found->second.tracer;
  return nullptr;
}

}  // namespace lamina::detail
