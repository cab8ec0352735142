#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail::sparse {

// A variable where a region starts or ends, and its axis of elements. An input with none is shared by all of them.
struct Cut {
  Var var;
  std::optional<std::int64_t> axis;
};

// A part of a graph that seems to do the same to each of many elements: the tetrahedra of a mesh, the factors of a
// factor graph, the stages of a trajectory.
struct ElementRegion {
  std::int64_t elements;
  std::vector<Cut> inputs{}, outputs{};
  double work = 0;
  bool is_gathered = false;  // Some input comes by way of a Gather.
};

// Regions that gather, or hold most of the work that depends on the first inputs. None feeds another. Shapes alone
// suggest them, so their elements may yet turn out to mix.
std::vector<ElementRegion> find_element_regions(const Graph& graph, std::size_t differentiated);

// The part of a graph between some variables and others, without its checks. Its inputs are `from`, then the graph's
// own, then `held`.
GraphPtr graph_between(const Graph& graph, const Vars& from, const Vars& held, const Vars& to);

}  // namespace lamina::detail::sparse
