#pragma once

#include "src/core/lists.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail::sparse {

// An index that is not known may pick any element, which makes a mesh dense. So an integer parameter that would do that
// is taken as it is in the example, and each call checks that it still is.
struct Connectivities {
  // All the examples that might be one.
  static Connectivities among(const TensorList& examples);

  Flags is_fixed() const { return list_of<Flags>(values, &Tensor::defined); }
  // The graph with those inputs unused, and the values in their place.
  GraphPtr fixed_in(const Graph& graph) const;
  // A ValueError unless the arguments have those values.
  void check(const TensorList& arguments) const;

  TensorList values;  // By argument; undefined for one that may change.
};

// A parameter may change if the pattern for any index has no more entries than this.
inline std::int64_t max_entries_for_any_index(std::int64_t for_example) { return 2 * for_example + 1024; }

}  // namespace lamina::detail::sparse
