#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "src/dispatch/recorder.hpp"
#include "src/dispatch/watch.hpp"

namespace lamina::detail {

// The variables that a jit recording read besides its arguments. Each is either fixed in it, or a hidden argument.
class Captures {
 public:
  // Records f. The graph takes the hidden arguments after those of f.
  Closure record(const TypeList& arguments, ListFunctionRef f, const std::vector<VariablePtr>& to_hide);

  // Whether the recording is stale. One thread at a time may ask.
  bool have_changed() const { return checked_at_ != watched_changes && !check_each_variable(); }
  // Whether it has fixed a variable that is a hidden argument of a recording under way.
  bool are_hidden_further_out() const {
    return tracing.innermost_watch != nullptr && std::ranges::any_of(fixed_, [](const Reading& reading) {
             return tracing.innermost_watch->substitutes(*reading.variable);
           });
  }

  std::size_t hidden_count() const { return hidden_.size(); }
  TensorList hidden_values() const;
  // What a new recording should hide: these hidden arguments, and the variables that have been assigned to.
  std::vector<VariablePtr> worth_hiding() const;

  // A recording around a call of this one depends on the same variables. `owner` holds this one.
  void pass_on(std::shared_ptr<const void> owner) const;

 private:
  bool check_each_variable() const;

  std::vector<Reading> fixed_;
  std::vector<Reading> assignable_;  // Those of them that the function itself left alone.
  std::vector<VariablePtr> hidden_;
  TypeList hidden_types_;
  std::vector<std::shared_ptr<const void>> inner_recordings_;
  mutable std::uint64_t checked_at_ = UINT64_MAX;
};

}  // namespace lamina::detail
