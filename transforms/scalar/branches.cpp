#include "lamina/transforms/branches.hpp"

#include "src/core/traps.hpp"
#include "transforms/arguments.hpp"
#include "transforms/scalar/merging.hpp"

namespace lamina::detail {
namespace {

// Each static variable that is first initialised on a later path takes one.
constexpr int max_restarts = 64;

// Under derivatives alone, each condition has a value.
bool may_hide_values() {
  for (const Layer* layer = tracing.innermost_layer; layer != nullptr; layer = layer->outer())
    if (layer->hides_values()) return true;
  return false;
}

MergedPaths walk_paths(FunctionRef<TensorList()> f, const BranchOptions& options, Vocabulary& vocabulary) {
  const HeldTraps held;  // Every path computes what it can from constants.
  PathRecorder recorder(f, options, vocabulary);
  Path first;
  first.has_hashes = !options.independent;
  recorder.run(first, first_side);
  const auto is_fork = [&](Ref branch) { return !first.steps[branch].is_constant; };
  // A first run may do more than later ones, and so would not match them.
  if (std::ranges::any_of(first.branches, is_fork)) recorder.run(first, first_side);
  MergedPaths merged = options.independent ? merge_independent_branches(recorder, vocabulary, first)
                                           : merge_all_paths(recorder, vocabulary, std::move(first));
  if (!merged.outputs) std::rethrow_exception(recorder.first_thrown());
  return merged;
}

}  // namespace

TensorList flat_branches(FunctionRef<TensorList()> f, const BranchOptions& options) {
  const ErrorContext context("branches");
  if (options.max_paths && *options.max_paths < 1)
    fail<ValueError>("max_paths must be at least 1, got {}", *options.max_paths);
  if (!may_hide_values()) return call_user("branches", [&](const TensorList&) { return f(); }, TensorList());

  for (int restarts = 0; restarts < max_restarts; ++restarts) {
    try {
      Vocabulary vocabulary;
      const MergedPaths merged = with_errors_held([&] { return walk_paths(f, options, vocabulary); });
      return replay(merged, vocabulary);
    } catch (const ConstantsChanged&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  fail<TransformError>("the function computes other constants each time that it runs; it must be pure");
}

void fail_different_paths() {
  const ErrorContext context("branches");
  fail<TransformError>(
      "the results of two paths differ in structure, or in a value that is not a tensor; make them agree, or return "
      "that value as a tensor");
}

}  // namespace lamina::detail
