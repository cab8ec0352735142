#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "transforms/sparse/pattern.hpp"

namespace lamina::detail::sparse {

// The set of inputs that one element depends on.
using Set = std::int32_t;

// Two sets are empty. They are also what false and true convert to.
inline constexpr Set always_zero = 0, independent = 1;

// Sets of inputs. A union is only noted, in constant time, and its members are found when a result needs them. So a
// large set on the way to a small pattern, as in a running sum, costs nothing.
class InputSets {
 public:
  // With few inputs that many elements share, hash-consing makes the same union once for all of them.
  enum class Unions : std::uint8_t { MostlyNew, HashConsed };

  explicit InputSets(Line inputs, Unions unions = Unions::MostlyNew)
      : first_union_(only(inputs)), is_hash_consed_(unions == Unions::HashConsed) {}

  static Set only(Line input) { return independent + 1 + input; }

  // Of a + b.
  Set sum(Set a, Set b) {
    if (a > b) std::swap(a, b);
    if (a <= independent || a == b) return b;
    const std::uint64_t key = static_cast<std::uint64_t>(a) << 32 | static_cast<std::uint64_t>(b);
    Recent& recent = recent_[key * 0x9E3779B97F4A7C15 >> (64 - recent_bits)];
    if (recent.key != key) recent = {key, find_or_add(key, {a, b})};
    return recent.set;
  }
  // Of a * b.
  Set product(Set a, Set b) { return a == always_zero || b == always_zero ? always_zero : sum(a, b); }
  // Of any function of the two.
  Set mixture(Set a, Set b) { return sum(independent, sum(a, b)); }

  Set all();

  // A set that will take in one more, which may be built from it: the carry of a loop.
  Set open(Set start) {
    ++open_;
    return add({start, independent});
  }
  void close(Set opened, Set more) {
    --open_;
    unions_[opened - first_union_].b = more;
  }
  bool all_closed() const { return open_ == 0; }

  // A row for each set, or none if that takes more entries than the limit. All must be closed.
  std::optional<Pattern> members(std::span<const Set> sets, std::int64_t limit);
  Pattern members(std::span<const Set> sets) { return *members(sets, INT64_MAX); }

 private:
  // Of the sets a and b; or, with a negative, of the b inputs from listed_[~a] on.
  struct Union {
    Set a, b;
  };

  // A direct-mapped cache of the latest unions.
  static constexpr int recent_bits = 10;
  struct Recent {
    std::uint64_t key = 0;
    Set set = always_zero;
  };

  Set last() const { return first_union_ + static_cast<Set>(unions_.size()) - 1; }
  Set add(Union parts);
  Set find_or_add(std::uint64_t key, Union parts);
  std::int64_t search(Set root, Lines& found, std::vector<Set>* well_trodden);
  std::int64_t list_members(Set set);

  Set first_union_;
  std::vector<Union> unions_;
  std::int64_t open_ = 0;
  bool is_hash_consed_;
  std::vector<Recent> recent_ = std::vector<Recent>(1 << recent_bits);
  std::unordered_map<std::uint64_t, Set> interned_;
  std::optional<Set> all_;

  Lines listed_;
  std::vector<std::uint32_t> last_search_;  // By set.
  std::vector<std::uint8_t> visits_;        // By union.
  std::uint32_t searches_ = 0;
  std::vector<Set> pending_;
};

}  // namespace lamina::detail::sparse
