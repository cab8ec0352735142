#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace lamina::testing {

// Inside a property: a number in [0, count), which RapidCheck shrinks towards 0. So list the simplest choice first.
std::int64_t choose(std::int64_t count);
// Inside a property: a seed for data, which is not shrunk.
std::uint64_t choose_seed();

// Runs a property, which throws to fail, and gives RapidCheck's report if it does. The cases depend on the name and
// on the seed. RC_PARAMS overrides the seed and the number of trials.
std::optional<std::string> falsify(const std::string& name, int trials, const std::function<void()>& property);

}  // namespace lamina::testing
