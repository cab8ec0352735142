#include "transforms/scalar/joins.hpp"

#include <algorithm>

#include "src/graph/identity.hpp"
#include "transforms/scalar/merging.hpp"

namespace lamina::detail {
namespace {

// The longest common ending of two paths that part after the step `fork`, but no earlier than the given positions. The
// objects must correspond one to one, and one from before the fork never to another such.
Join common_ending(const Steps& a, const Steps& b, Ref fork, Ref earliest_in_a, Ref earliest_in_b) {
  constexpr Ref unseen = -1;
  std::vector<Ref> in_b(a.size(), unseen);
  std::vector<Ref> in_a(b.size(), unseen);
  std::vector<Ref> added;
  const auto correspond = [&](Ref x, Ref y) {
    if (x < 0 || y < 0 || (x <= fork && y <= fork && x != y)) return x == y;
    if (in_b[x] != unseen || in_a[y] != unseen) return in_b[x] == y;
    added.push_back(x);
    in_b[x] = y, in_a[y] = x;
    return true;
  };
  Join join{a.size(), b.size(), {}};
  for (; join.first > earliest_in_a && join.second > earliest_in_b; --join.first, --join.second) {
    const Ref x = join.first - 1;
    const Ref y = join.second - 1;
    added.clear();
    if (a[x].does_the_same_as(b[y]) && correspond(x, y) &&
        std::ranges::equal(a.operands_of(x), b.operands_of(y), correspond))
      continue;
    for (const Ref undone : added) in_b[undone] = unseen;
    break;
  }
  for (Ref x = 0; x < join.first; ++x)
    if (in_b[x] != unseen && (x > fork || in_b[x] != x)) join.objects.emplace(x, in_b[x]);
  return join;
}

Path beginning_of(const Path& path, Ref steps) {
  Path beginning{{}, {path.branches.begin(), std::ranges::lower_bound(path.branches, steps)}, {}, false};
  beginning.steps.append(path.steps, 0, steps);
  return beginning;
}

// Whether the paths also stay together when they go on from the join in another way. It adds the objects that shows.
// The one that leads takes its known conditions as they are. If the other knows them otherwise, that leads once too.
bool holds_along(PathRecorder& recorder, const Path& a, const Path& b, Ref fork, Join& join, int probe) {
  bool know_the_same = true;
  const auto holds_after = [&](bool first_leads) {
    Path first = beginning_of(a, join.first);
    Path second = beginning_of(b, join.second);
    Path& leader = first_leads ? first : second;
    const Ref shift = first_leads ? join.first - join.second : join.second - join.first;
    recorder.run(leader, [&](const Step& branch, Ref position) {
      return branch.is_constant ? branch.value : probe > 0 && toss(probe, position);
    });
    recorder.run(first_leads ? second : first, [&](const Step& branch, Ref position) {
      if (position + shift >= leader.steps.size() || leader.steps[position + shift].kind != StepKind::Branch)
        return first_side(branch, position);
      const Step& there = leader.steps[position + shift];
      know_the_same &= !there.is_constant || (branch.is_constant && branch.value == there.value);
      return there.detail != 0;
    });
    const Join probed = common_ending(first.steps, second.steps, fork, join.first, join.second);
    const auto agrees = [&](const auto& pair) { return join.objects.insert(pair).first->second == pair.second; };
    return probed.first == join.first && probed.second == join.second && std::ranges::all_of(probed.objects, agrees);
  };
  return holds_after(true) && (know_the_same || holds_after(false));
}

}  // namespace

bool toss(std::uint64_t seed, std::uint64_t number) {
  constexpr std::array<std::uint64_t, 4> eighths{4, 4, 1, 7};
  return mix_hash(mix_hash(seed, number), seed) % 8 < eighths.at(seed % eighths.size());
}

OtherSide other_side_of(PathRecorder& recorder, const Path& path, Ref branch, int probes) {
  OtherSide other{beginning_of(path, branch + 1), {}};
  other.path.turn_at(branch);
  // A condition that is known on both paths, as one on a count is, goes the same way. It forks when its turn comes.
  recorder.run(other.path, [&](const Step& step, Ref position) {
    const std::size_t ordinal = other.path.branches.size() - 1;
    const Step* there = ordinal < path.branches.size() ? &path.steps[path.branches[ordinal]] : nullptr;
    return step.is_constant && there != nullptr && there->is_constant ? there->detail != 0 : first_side(step, position);
  });

  for (Ref earliest = branch + 1;;) {
    other.join = common_ending(path.steps, other.path.steps, branch, earliest, branch + 1);
    const auto next = std::ranges::lower_bound(path.branches, other.join.first);
    int probe = 0;
    while (next != path.branches.end() && probe < probes &&
           holds_along(recorder, path, other.path, branch, other.join, probe))
      ++probe;
    if (next == path.branches.end() || probe == probes) return other;
    earliest = *next + 1;
  }
}

}  // namespace lamina::detail
