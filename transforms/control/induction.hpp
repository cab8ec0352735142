#pragma once

#include <optional>
#include <vector>

#include "src/compiler/ir/affine.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail {

// An int64 or a bool with one element, as an affine function of how many steps each enclosing scan has taken. In
// the stacked outputs of scans, the position along dim d is one more variable, with the axis -1 - d.
using Induction = std::optional<compiler::Affine>;

// Induction variable analysis. A comparison that comes out the same at every step is the constant 0 or 1.
class Inductions {
 public:
  // For a graph whose inputs are unknown.
  explicit Inductions(const Graph& graph) : Inductions(graph, std::vector<Induction>(graph.inputs.size()), {}) {}

  // For the body of one of the graph's scans. Its steps are the next axis.
  Inductions in_body_of(const Node& scan) const;

  const Induction& operator[](Var var) const { return facts_[var]; }
  bool is_within(Var var, std::int64_t size) const;
  bool is_passing_check(const Node& node) const;

 private:
  struct Range {
    double least, most;
  };

  Inductions(const Graph& graph, const std::vector<Induction>& inputs, IntList lengths);

  Range range_of(const compiler::Affine& value) const;
  Induction unless_huge(compiler::Affine value) const;
  void add_outputs(const Node& scan);
  Induction of_node(const Node& node) const;
  Induction of_comparison(Comparison comparison, compiler::Affine difference) const;

  IntList lengths_;  // By axis.
  std::vector<Induction> facts_;
};

}  // namespace lamina::detail
