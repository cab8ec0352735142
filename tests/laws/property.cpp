#include "tests/laws/property.hpp"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <cstdlib>
#include <sstream>
#include <unordered_map>

namespace lamina::testing {

using ReplayRequests = std::unordered_map<std::string, rc::detail::Reproduce>;

std::int64_t choose(std::int64_t count) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::int64_t>(0, count));
}

std::uint64_t choose_seed() {
  return *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::int64_t>(0, INT64_MAX)));
}

std::optional<std::string> falsify(const std::string& name, int trials, const std::function<void()>& property) {
  rc::detail::Configuration defaults;
  defaults.testParams.seed = 1;
  defaults.testParams.maxSuccess = trials;
  const char* overrides = std::getenv("RC_PARAMS");
  rc::detail::TestParams params =
      rc::detail::configFromString(overrides != nullptr ? overrides : "", defaults).testParams;
  const std::uint64_t seed = params.seed;
  for (const unsigned char letter : name) params.seed = params.seed * 1099511628211U + letter;

  rc::detail::TestListenerAdapter silent;
  const rc::detail::TestResult result = rc::detail::checkTestable(
      [&] { property(); }, rc::detail::TestMetadata{name, name}, params, silent, ReplayRequests());
  if (result.is<rc::detail::SuccessResult>()) return std::nullopt;
  std::ostringstream report;
  report << name << ", with RC_PARAMS=\"seed=" << seed << " max_success=" << params.maxSuccess << "\"\n";
  if (result.is<rc::detail::FailureResult>()) report << result.get<rc::detail::FailureResult>().description;
  else rc::detail::printResultMessage(result, report);
  return report.str();
}

}  // namespace lamina::testing
