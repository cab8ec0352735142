#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "src/compiler/ir/program.hpp"

namespace lamina::detail::compiler {

inline constexpr std::int64_t no_failure = INT64_MAX;

// Numbers the elements of all the checks of a program in one sequence, so that its first failure is an argmin.
class CheckRanks {
 public:
  explicit CheckRanks(const Declarations& program) : program_(program) {
    for (const TypedCheck& check : program.checks) starts_.push_back(starts_.back() + numel_of(check.shape));
  }

  // How many elements the first so many checks have.
  std::int64_t before(std::size_t checks) const { return starts_[checks]; }

  Affine of(const Instruction& check) const {
    const CheckSite& site = program_.check_sites[check.payload];
    return Affine{starts_[site.check]}.add(site.element);
  }

  FailedCheck failure_at(std::int64_t rank, std::span<const std::uint64_t> words) const {
    const auto check = std::ranges::upper_bound(starts_, rank) - starts_.begin() - 1;
    return {program_.checks[check], rank - starts_[check], {words.begin(), words.end()}};
  }

 private:
  const Declarations& program_;
  std::vector<std::int64_t> starts_{0};
};

}  // namespace lamina::detail::compiler
