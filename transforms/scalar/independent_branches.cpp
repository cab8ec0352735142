// Symbolic execution with state merging. A path is a program on C++ objects, which is followed with a ref of the merged
// program in each. At a fork the other side is followed too, as far as the join, and there the two states become one.
#include <algorithm>

#include "src/core/nesting.hpp"
#include "src/graph/identity.hpp"
#include "transforms/scalar/joins.hpp"
#include "transforms/scalar/merging.hpp"

namespace lamina::detail {
namespace {

constexpr Ref no_object = INT32_MIN;
constexpr std::uint64_t sampled_paths = 64;
// Sides that rejoin take a few runs for each branch of a path.
constexpr std::int64_t max_forks_per_branch = 4;

[[noreturn]] void fail_dependent(std::string_view problem) {
  fail<TransformError>(
      "the branches were said to be independent, but their paths {}; one may affect another through a C++ variable "
      "that is not a Real, such as an int or a bool. Make that a Real or a Bool, or leave out independent",
      problem);
}

class IndependentMerger {
 public:
  IndependentMerger(PathRecorder& recorder, const Vocabulary& vocabulary, int probes)
      : recorder_(recorder), vocabulary_(vocabulary), probes_(probes) {}

  std::optional<MergedPaths> merge(const Path& first) {
    follow(first, {{}, std::vector<Ref>(first.steps.size(), no_object), 0}, first.steps.size());
    for (std::uint64_t seed = 0; seed < sampled_paths && forks_ > 0 && is_consistent_; ++seed)
      is_consistent_ = agrees_on_sample(seed);
    return is_consistent_ ? std::optional(std::move(merged_)) : none;
  }

 private:
  // One of the conditions on the way to a state, and the conjunction of all up to it.
  struct Literal {
    bool operator==(const Literal&) const = default;
    Ref condition;
    bool side;
    Ref all;
  };
  struct State {
    Ref guard() const { return way.empty() ? true_leaf : way.back().all; }

    std::vector<Literal> way;
    std::vector<Ref> objects;  // By the position in the path at which each was made.
    Ref position;
  };
  using States = std::vector<State>;

  Ref push(const Step& step, std::span<const Ref> operands) {
    is_chosen_.push_back(step.kind == StepKind::Choice ||
                         std::ranges::any_of(operands, [&](Ref x) { return is_chosen(x); }));
    return merged_.steps.push(step, operands);
  }
  // Whether it may differ from what it is on any one path.
  bool is_chosen(Ref ref) const { return ref >= 0 && is_chosen_[ref]; }
  TypeId type_at(Ref ref) const { return ref < 0 ? vocabulary_.leaf(ref).type : merged_.steps[ref].type; }

  Ref choose(Ref condition, Ref a, Ref b) {
    if (a == b) return a;
    if (a == no_object || b == no_object) return no_object;
    if (!can_choose_between(type_at(a), type_at(b))) return no_object;
    return push({StepKind::Choice, 0, vocabulary_.type_of_choice(a, type_at(a), b, type_at(b))},
                std::array{condition, a, b});
  }
  void assume(State& state, Ref condition, bool side) {
    const Ref all = side ? choose(condition, state.guard(), false_leaf) : choose(condition, false_leaf, state.guard());
    state.way.push_back({condition, side, all});
  }

  // Of two states at one position, which no example is in together.
  void absorb(State& state, const State& other) {
    const auto [mine, theirs] = std::ranges::mismatch(state.way, other.way);
    const bool are_sides =
        state.way.end() - mine == 1 && other.way.end() - theirs == 1 && mine->condition == theirs->condition;
    const Literal test = are_sides ? *mine : Literal{state.guard(), true, 0};
    for (Ref i = 0; i < state.position; ++i)
      if (Ref& object = state.objects[i]; object != other.objects[i])
        object = test.side ? choose(test.condition, object, other.objects[i])
                           : choose(test.condition, other.objects[i], object);
    state.way.erase(mine, state.way.end());
    if (are_sides) return;
    const Ref either = choose(test.condition, true_leaf, other.guard());
    state.way.push_back({either, true, either});
  }

  // The states in which the other side of a branch reaches this path, by its numbering.
  States other_side(const Path& path, State state) {
    require_stack_room();
    const Ref branch = state.position++;
    longest_ = std::max(longest_, std::ssize(path.branches));
    if (++forks_ > max_forks_per_branch * longest_ && recorder_.walked() > max_walked_steps)
      fail_dependent("do not rejoin");
    const auto [other, join] = other_side_of(recorder_, path, branch, probes_);
    state.objects.resize(other.steps.size(), no_object);
    States arrivals = follow(other, std::move(state), join.second);
    for (State& arrival : arrivals) {
      const std::vector<Ref> theirs = std::move(arrival.objects);
      arrival.objects.assign(theirs.begin(), theirs.begin() + branch);
      arrival.objects.resize(join.first, no_object);
      arrival.objects.insert(arrival.objects.end(), theirs.begin() + join.second, theirs.end());
      for (const auto& [object, counterpart] : join.objects) arrival.objects[object] = theirs[counterpart];
      arrival.position += join.first - join.second;
    }
    return arrivals;
  }

  // Gives the states that reach `stop` or a later position. One that returns or throws on the way ends there.
  States follow(const Path& path, State start, Ref stop) {
    States waiting;
    waiting.push_back(std::move(start));
    while (is_consistent_) {
      std::erase_if(waiting, [&](const State& state) { return state.position == path.steps.size(); });
      // The latest first, so that inner branches close before outer ones.
      const auto next = std::ranges::min_element(waiting.rbegin(), waiting.rend(), {}, &State::position);
      if (next == waiting.rend() || next->position >= stop) return waiting;
      State state = std::move(*next);
      waiting.erase(std::prev(next.base()));
      Ref until = stop;
      for (std::size_t i = waiting.size(); i-- > 0;) {
        if (waiting[i].position == state.position) {
          absorb(state, waiting[i]);
          waiting.erase(waiting.begin() + static_cast<std::ptrdiff_t>(i));
        } else {
          until = std::min(until, waiting[i].position);
        }
      }
      advance(path, std::move(state), until, waiting);
    }
    return {};
  }

  // As far as `until` or the next fork.
  void advance(const Path& path, State state, Ref until, States& waiting) {
    for (; state.position < until; ++state.position) {
      const Step& step = path.steps[state.position];
      const std::span<const Ref> named = path.steps.operands_of(state.position);
      auto operands = list_of<SmallVector<Ref, 4>>(named, [&](Ref x) { return x < 0 ? x : state.objects[x]; });
      is_consistent_ &=
          std::ranges::count(std::span(operands).subspan(step.kind == StepKind::Assign ? 1 : 0), no_object) == 0;
      if (!is_consistent_) return;
      if (step.kind == StepKind::Branch) {
        const bool is_open = !step.is_constant || is_chosen(operands[0]);
        if (!is_open && step.value == (step.detail != 0)) continue;
        State turned = state;
        if (is_open) assume(turned, operands[0], step.detail == 0), assume(state, operands[0], step.detail != 0);
        std::ranges::move(other_side(path, std::move(turned)), std::back_inserter(waiting));
        if (!is_open) return;
        until = state.position + 1;
      } else if (step.kind == StepKind::Return) {
        leave(state.guard(), operands);
      } else if (step.kind == StepKind::Copy || step.kind == StepKind::Assign) {
        state.objects[step.kind == StepKind::Copy ? state.position : named[0]] = operands.back();
      } else {
        if (step.kind == StepKind::Call && vocabulary_.call(step.detail).is_guarded) operands.back() = state.guard();
        state.objects[state.position] = push(step, operands);
      }
    }
    waiting.push_back(std::move(state));
  }

  void leave(Ref guard, std::span<const Ref> outputs) {
    if (!merged_.outputs) merged_.outputs.emplace(outputs.begin(), outputs.end());
    for (std::size_t i = 0; i < outputs.size(); ++i)
      (*merged_.outputs)[i] = choose(guard, outputs[i], (*merged_.outputs)[i]);
  }

  // Whether the merged program, with the choices of one more run, computes the expressions and has the effects of that.
  bool agrees_on_sample(std::uint64_t seed) {
    Path sample;
    const auto hash_at = [&](const Ref& ref, std::span<const std::uint64_t> hashes) {
      return recorder_.hash_of({StepKind::Copy}, {&ref, 1}, hashes);
    };
    std::unordered_map<std::uint64_t, bool> sides{{hash_at(true_leaf, {}), true}, {hash_at(false_leaf, {}), false}};
    recorder_.run(sample, [&](const Step& branch, Ref position) {
      const std::uint64_t condition = sample.hashes[position];
      return sides.try_emplace(condition, branch.is_constant ? branch.value : toss(seed, condition)).first->second;
    });
    std::vector<std::uint64_t> expected;
    for (Ref i = 0; i < sample.steps.size(); ++i)
      if (sample.steps[i].has_effect || sample.steps[i].kind == StepKind::Output) expected.push_back(sample.hashes[i]);

    std::vector<std::uint64_t> hashes;
    std::vector<std::uint64_t> found;
    const auto holds = [&](Ref condition) {
      const auto side = sides.find(hash_at(condition, hashes));
      return side != sides.end() && side->second;
    };
    for (Ref i = 0; i < merged_.steps.size(); ++i) {
      const Step& step = merged_.steps[i];
      const std::span<const Ref> operands = merged_.steps.operands_of(i);
      hashes.push_back(step.kind == StepKind::Choice ? hash_at(operands[holds(operands[0]) ? 1 : 2], hashes)
                                                     : recorder_.hash_of(step, operands, hashes));
      if (step.has_effect && holds(operands.back())) found.push_back(hashes.back());
    }
    if (sample.returns() && merged_.outputs)
      for (const Ref output : *merged_.outputs) found.push_back(hash_at(output, hashes));
    return found == expected;
  }

  PathRecorder& recorder_;
  const Vocabulary& vocabulary_;
  int probes_;
  MergedPaths merged_;
  Flags is_chosen_;
  std::int64_t forks_ = 0, longest_ = 0;
  bool is_consistent_ = true;
};

}  // namespace

MergedPaths merge_independent_branches(PathRecorder& recorder, const Vocabulary& vocabulary, const Path& first) {
  // More probes find the uses of an object that only few paths have.
  for (const int probes : {1, 8})
    if (std::optional<MergedPaths> merged = IndependentMerger(recorder, vocabulary, probes).merge(first))
      return *std::move(merged);
  fail_dependent("disagree with the merged program");
}

}  // namespace lamina::detail
