#include "transforms/jit_captures.hpp"

#include <algorithm>
#include <range/v3/view/zip.hpp>

#include "lamina/detail/tree_traversal.hpp"
#include "src/core/dtypes.hpp"
#include "src/dispatch/complex.hpp"
#include "transforms/absorbing_zeros.hpp"
#include "transforms/arguments.hpp"

namespace lamina::detail {

Closure Captures::record(const TypeList& arguments, ListFunctionRef f, const std::vector<VariablePtr>& to_hide) {
  *this = {};
  hidden_ = to_hide;
  for (const VariablePtr& variable : hidden_) hidden_types_.push_back(variable->impl->type);
  const auto as_leaf = [](const TensorType& type) { return is_complex(type.dtype) ? interleaved_type(type) : type; };
  const auto types = chain(arguments, list_of<TypeList>(hidden_types_, as_leaf));
  Closure closure = detail::record("jit", types, [&](const TensorList& x) {
    auto [given, tracers] = parts_of(x, arguments.size());
    for (std::size_t i = 0; i < tracers.size(); ++i)
      if (is_complex(hidden_types_[i].dtype)) tracers[i] = from_interleaved(tracers[i]);
    Watch watch;
    for (const auto& [variable, tracer] : ranges::views::zip(hidden_, tracers)) watch.substitute(*variable, tracer);
    TensorList results = call_user("jit", f, given);
    fixed_ = watch.readings();
    inner_recordings_ = watch.owners();
    return results;
  });
  // This replaces the bodies of loops and branches, whose constants a rule may have read.
  closure.graph = with_absorbing_zeros(*closure.graph);
  // What has ended by now was the function's own.
  std::erase_if(fixed_, [](const Reading& reading) { return reading.variable->has_ended(); });
  std::ranges::copy_if(fixed_, std::back_inserter(assignable_), &Reading::is_current);
  return closure;
}

bool Captures::check_each_variable() const {
  const std::uint64_t now = watched_changes;
  if (!std::ranges::all_of(fixed_, &Reading::is_current)) return false;
  for (std::size_t i = 0; i < hidden_.size(); ++i)
    if (hidden_[i]->impl == nullptr || hidden_[i]->impl->type != hidden_types_[i]) return false;
  checked_at_ = now;
  return true;
}

TensorList Captures::hidden_values() const {
  TensorList values;
  for (const VariablePtr& variable : hidden_) values.push_back(value_of(*variable));
  require_usable("jit", values);
  view_complex_as_real(values);
  return values;
}

std::vector<VariablePtr> Captures::worth_hiding() const {
  std::vector<VariablePtr> variables = hidden_;
  for (const Reading& reading : assignable_)
    if (!reading.is_current()) variables.push_back(reading.variable);
  std::erase_if(variables, [](const VariablePtr& variable) { return variable->impl == nullptr; });
  return variables;
}

void Captures::pass_on(std::shared_ptr<const void> owner) const {
  if (tracing.innermost_watch != nullptr) tracing.innermost_watch->include(fixed_, std::move(owner));
}

}  // namespace lamina::detail
