#pragma once

#include "transforms/scalar/path_recorder.hpp"

// The two ways to one program from the paths through a function. Each takes a first whole path, which went to the true
// side of every fork.
namespace lamina::detail {

// Walks every path. It is right whatever state the function keeps.
MergedPaths merge_all_paths(PathRecorder& recorder, const Vocabulary& vocabulary, Path first);

// Walks a few paths for each fork, to find where its sides rejoin, and checks the result on a sample of the others.
MergedPaths merge_independent_branches(PathRecorder& recorder, const Vocabulary& vocabulary, const Path& first);

// To the true side, unless the condition is known.
inline constexpr auto first_side = [](const Step& branch, Ref /*position*/) {
  return !branch.is_constant || branch.value;
};

}  // namespace lamina::detail
