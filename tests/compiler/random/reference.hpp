#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lamina/errors.hpp"
#include "src/graph/graph.hpp"

namespace lamina::testing {

struct Outcome {
  std::vector<Tensor> values{};
  // If a check failed, its message. Exported C knows only the part before a {}, and nothing of the error's details.
  std::optional<std::string> error{};
  std::optional<std::string> details{};  // Its type, and the example that failed.
};

Outcome outcome_of(const Error& error);

struct Comparison {
  std::string problem{};             // Empty if they agree.
  bool depends_on_rounding = false;  // They agree only given how far rounding moves this program's results.
  bool failed_a_check = false;
};

// Holds an outcome to that of the executor. An element must be within a few hundred units in the last place of the
// executor's, or else near the range that it takes when every rounded operation is disturbed a little. That range is
// wide only where there is cancellation, or a tie at a step.
Comparison compare_with_executor(const detail::Graph& graph, const std::vector<Tensor>& inputs, const Outcome& outcome);

}  // namespace lamina::testing
