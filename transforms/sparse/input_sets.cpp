#include "transforms/sparse/input_sets.hpp"

#include <algorithm>
#include <utility>

#include "src/core/fail.hpp"

namespace lamina::detail::sparse {
namespace {

constexpr std::int64_t max_unions = 2 * max_entries;
// A union that this many searches have gone through is worth listing.
constexpr std::uint8_t many_visits = 8;
// A search is wasteful if it goes through more unions than this for each member that it finds.
constexpr std::int64_t unions_per_member = 8;

}  // namespace

Set InputSets::add(Union parts) {
  if (std::ssize(unions_) == max_unions)
    fail<ValueError>("the derivative takes more than {} operations, which is too many to follow one by one",
                     max_unions);
  unions_.push_back(parts);
  return last();
}

Set InputSets::find_or_add(std::uint64_t key, Union parts) {
  if (!is_hash_consed_) return add(parts);
  const auto [entry, is_new] = interned_.try_emplace(key);
  return is_new ? entry->second = add(parts) : entry->second;
}

Set InputSets::all() {
  if (all_) return *all_;
  Set set = independent;
  for (Set input = only(0); input < first_union_; ++input) set = sum(set, input);
  return all_.emplace(set);
}

// Appends the members, and returns how many unions that took. It can also report those that were often visited before.
std::int64_t InputSets::search(Set root, Lines& found, std::vector<Set>* well_trodden) {
  ++searches_;
  const auto reach = [&](Set set) {
    if (set <= independent || std::exchange(last_search_[set], searches_) == searches_) return;
    if (set < first_union_) found.push_back(set - only(0));
    else pending_.push_back(set);
  };
  std::int64_t steps = 0;
  for (reach(root); !pending_.empty(); ++steps) {
    const Set set = pending_.back();
    pending_.pop_back();
    const auto [a, b] = unions_[set - first_union_];
    if (a < 0) {
      for (const Line input : std::span(listed_).subspan(~a, b)) reach(only(input));
      continue;
    }
    reach(a);
    reach(b);
    if (well_trodden == nullptr) continue;
    if (std::uint8_t& visits = visits_[set - first_union_]; visits < many_visits) ++visits;
    else well_trodden->push_back(set);
  }
  return steps;
}

// Replaces a union by the list of its members, and returns the work that took.
std::int64_t InputSets::list_members(Set set) {
  if (std::ssize(listed_) > max_entries) return 0;
  Lines found;
  const std::int64_t steps = search(set, found, nullptr);
  unions_[set - first_union_] = {~static_cast<Set>(listed_.size()), static_cast<Set>(found.size())};
  listed_.insert(listed_.end(), found.begin(), found.end());
  return steps + std::ssize(found);
}

// Many results may share a long history with few members, as the steps of a scan do. What a search wastes on that, it
// may spend again on listing the earliest unions, which shortens the way for the next.
std::optional<Pattern> InputSets::members(std::span<const Set> sets, std::int64_t limit) {
  last_search_.resize(last() + 1);
  visits_.resize(unions_.size());
  Pattern pattern{first_union_ - only(0)};
  pattern.starts.reserve(sets.size() + 1);
  std::vector<Set> well_trodden;
  for (const Set set : sets) {
    well_trodden.clear();
    std::int64_t credit = search(set, pattern.columns, &well_trodden);
    if (std::ssize(pattern.columns) > limit) return std::nullopt;
    const auto row = std::span(pattern.columns).subspan(pattern.entries());
    credit -= unions_per_member * std::ssize(row);
    std::ranges::sort(row);
    pattern.end_row();
    if (credit <= 0) continue;
    std::ranges::sort(well_trodden);
    for (auto next = well_trodden.begin(); next != well_trodden.end() && credit > 0; ++next)
      credit -= list_members(*next);
  }
  return pattern;
}

}  // namespace lamina::detail::sparse
