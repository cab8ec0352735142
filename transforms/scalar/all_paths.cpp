// Merges the two sides of each fork, from the last fork to the first, by anti-unification: where both do the same op,
// c ? op(a) : op(b) becomes op(c ? a : b). That is an identity, so a poor pairing of the steps costs only speed.
#include <algorithm>

#include "src/core/nesting.hpp"
#include "transforms/scalar/merging.hpp"

namespace lamina::detail {
namespace {

constexpr Ref unpaired = -1;

// Joins what follows a fork on its two sides. The steps of each are numbered from `base`, on from those of the path.
class SideMerger {
 public:
  SideMerger(const Vocabulary& vocabulary, const Steps& path) : vocabulary_(vocabulary), path_(path) {}

  MergedPaths merge(Ref fork, const MergedPaths& if_true, const MergedPaths& if_false) {
    base_ = fork + 1;
    condition_ = path_.operands_of(fork)[0];
    merged_ = {};
    choices_.clear();
    start(true_, if_true);
    start(false_, if_false);
    pair_steps();

    Ref next_false = 0;
    for (Ref t = 0; t < if_true.steps.size(); ++t) {
      const Ref f = true_.states[t].partner;
      if (f == unpaired || is_better_apart(t, f)) {
        copy_step(true_, t);
        continue;
      }
      while (next_false < f) copy_step(false_, next_false++);
      merge_steps(t, next_false++);
    }
    while (next_false < if_false.steps.size()) copy_step(false_, next_false++);

    merged_.outputs = if_true.outputs ? if_true.outputs : if_false.outputs;
    for (std::size_t i = 0; merged_.outputs && i < merged_.outputs->size(); ++i) {
      Ref& output = (*merged_.outputs)[i];
      output = renamed(if_true.outputs ? true_ : false_, output);
      if (if_true.outputs && if_false.outputs) output = choose(output, renamed(false_, (*if_false.outputs)[i]));
    }
    return std::move(merged_);
  }

 private:
  struct State {
    std::int32_t uses = 0;
    Ref partner = unpaired, merged = 0;
  };
  struct Side {
    const Steps* steps = nullptr;
    const std::optional<std::vector<Ref>>* outputs = nullptr;
    std::vector<State> states;
  };

  void start(Side& side, const MergedPaths& paths) const {
    side.steps = &paths.steps;
    side.outputs = &paths.outputs;
    side.states.assign(paths.steps.size(), {});
    const auto use = [&](Ref ref) {
      if (ref >= base_) ++side.states[ref - base_].uses;
    };
    if (paths.outputs) std::ranges::for_each(*paths.outputs, use);
    for (Ref i = paths.steps.size(); i-- > 0;) {
      if (paths.steps[i].has_effect) ++side.states[i].uses;
      if (side.states[i].uses > 0) std::ranges::for_each(paths.steps.operands_of(i), use);
    }
  }

  TypeId type_at(const Steps& own, Ref ref) const {
    if (ref < 0) return vocabulary_.leaf(ref).type;
    return ref < base_ ? path_[ref].type : own[ref - base_].type;
  }
  bool are_alike(Ref t, Ref f) const {
    const auto can_choose = [&](Ref a, Ref b) {
      return can_choose_between(type_at(*true_.steps, a), type_at(*false_.steps, b));
    };
    return (*true_.steps)[t].does_the_same_as((*false_.steps)[f]) &&
           std::ranges::equal(true_.steps->operands_of(t), false_.steps->operands_of(f), can_choose);
  }
  void propose(std::span<const Ref> of_true, std::span<const Ref> of_false) {
    for (std::size_t k = 0; k < of_true.size(); ++k) {
      const Ref t = of_true[k] - base_;
      const Ref f = of_false[k] - base_;
      if (of_true[k] >= base_ && of_false[k] >= base_ && true_.states[t].partner == unpaired && are_alike(t, f))
        true_.states[t].partner = f;
    }
  }

  // From the outputs and the effects backwards. The pairs keep the order of both sides, so merging them makes no cycle.
  void pair_steps() {
    if (*true_.outputs && *false_.outputs) propose(**true_.outputs, **false_.outputs);
    Ref limit = false_.steps->size();
    Ref effect = limit;
    for (Ref t = true_.steps->size(); t-- > 0;) {
      Ref& f = true_.states[t].partner;
      if ((*true_.steps)[t].has_effect && f == unpaired) {
        while (effect >= 0 && (effect >= limit || !(*false_.steps)[effect].has_effect)) --effect;
        if (effect >= 0 && are_alike(t, effect)) f = effect;
      }
      if (f >= limit) f = unpaired;
      if (f == unpaired) continue;
      limit = f;
      propose(true_.steps->operands_of(t), false_.steps->operands_of(f));
    }
  }

  Ref renamed(const Side& side, Ref ref) const { return ref < base_ ? ref : side.states[ref - base_].merged; }

  // Two ops that merely happen to be the same need a choice for each operand, and apart one for their results.
  bool is_better_apart(Ref t, Ref f) const {
    if ((*true_.steps)[t].kind != StepKind::Scalar) return false;
    const auto is_private = [&](const Side& side, Ref ref) {
      return ref < base_ || side.states[ref - base_].uses == 1;
    };
    const std::span<const Ref> of_true = true_.steps->operands_of(t);
    const std::span<const Ref> of_false = false_.steps->operands_of(f);
    int choices = 0;
    for (std::size_t k = 0; k < of_true.size(); ++k) {
      const Ref a = of_true[k];
      const Ref b = of_false[k];
      const bool is_shared = a < base_ || b < base_ ? a == b : renamed(true_, a) == renamed(false_, b);
      if (!is_shared && is_private(true_, a) && is_private(false_, b)) ++choices;
    }
    return choices > 1;
  }

  Ref choose(Ref a, Ref b) {
    if (a == b) return a;
    const auto [entry, is_new] =
        choices_.try_emplace(std::uint64_t{static_cast<std::uint32_t>(a)} << 32 | static_cast<std::uint32_t>(b));
    if (is_new) {
      const TypeId type = vocabulary_.type_of_choice(a, type_at(merged_.steps, a), b, type_at(merged_.steps, b));
      entry->second = base_ + merged_.steps.push({StepKind::Choice, 0, type}, std::array{condition_, a, b});
    }
    return entry->second;
  }

  void copy_step(Side& side, Ref position) {
    if (side.states[position].uses == 0) return;
    const Step& step = (*side.steps)[position];
    operands_.clear();
    for (const Ref operand : side.steps->operands_of(position)) operands_.push_back(renamed(side, operand));
    if (step.kind == StepKind::Call && vocabulary_.call(step.detail).is_guarded)
      operands_.back() = &side == &true_ ? choose(operands_.back(), false_leaf) : choose(false_leaf, operands_.back());
    side.states[position].merged = base_ + merged_.steps.push(step, operands_);
  }

  void merge_steps(Ref t, Ref f) {
    operands_.clear();
    for (const Ref* of_false = false_.steps->operands_of(f).data(); const Ref of_true : true_.steps->operands_of(t))
      operands_.push_back(choose(renamed(true_, of_true), renamed(false_, *of_false++)));
    true_.states[t].merged = false_.states[f].merged = base_ + merged_.steps.push((*true_.steps)[t], operands_);
  }

  const Vocabulary& vocabulary_;
  const Steps& path_;
  Ref base_ = 0, condition_ = 0;
  Side true_, false_;
  MergedPaths merged_;
  std::unordered_map<std::uint64_t, Ref> choices_;
  std::vector<Ref> operands_;
};

class PathTree {
 public:
  PathTree(PathRecorder& recorder, const Vocabulary& vocabulary, Path first)
      : recorder_(recorder), path_(std::move(first)), merger_(vocabulary, path_.steps) {}

  // All the paths that share the steps before `start` with the current one, which is the first of them.
  MergedPaths from(Ref start) {
    require_stack_room();
    MergedPaths rest;
    if (path_.returns()) {
      const std::span<const Ref> outputs = path_.steps.operands_of(path_.steps.size() - 1);
      rest.outputs.emplace(outputs.begin(), outputs.end());
    }
    while (!path_.branches.empty() && path_.branches.back() >= start) {
      const Ref fork = path_.branches.back();
      prepend(fork + 1, rest);
      path_.turn_at(fork);
      recorder_.run(path_, first_side);
      rest = merger_.merge(fork, rest, from(fork + 1));
      path_.steps.truncate(fork + 1);
      path_.branches.pop_back();
    }
    prepend(start, rest);
    return rest;
  }

 private:
  void prepend(Ref first, MergedPaths& rest) const {
    Steps steps;
    steps.append(path_.steps, first, path_.steps.size());
    steps.append(rest.steps, 0, rest.steps.size());
    rest.steps = std::move(steps);
  }

  PathRecorder& recorder_;
  Path path_;
  SideMerger merger_;
};

}  // namespace

MergedPaths merge_all_paths(PathRecorder& recorder, const Vocabulary& vocabulary, Path first) {
  return PathTree(recorder, vocabulary, std::move(first)).from(0);
}

}  // namespace lamina::detail
