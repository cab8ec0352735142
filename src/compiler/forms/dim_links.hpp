#pragma once

#include <unordered_map>
#include <vector>

#include "src/compiler/forms/form.hpp"
#include "src/graph/graph.hpp"

namespace lamina::detail::compiler {

// A form for each variable of a graph, and of the graphs inside it.
struct Forms {
  std::vector<Form> variables;
  std::unordered_map<const Node*, std::vector<Forms>> bodies;
};

// Adjacent dims of a tensor.
struct DimRange {
  Id tensor;
  std::int64_t first, last;
};

// What the ops of a graph say about the dims of its variables, with the variables of all its bodies numbered together.
struct DimLinks {
  struct Entry {
    const Shape* shape;
    const Tensor* constant;  // Or null.
    Form* form;
    bool has_fixed_layout = false;
  };

  DimLinks(const Graph& graph, Forms& forms);

  std::vector<Entry> tensors;
  std::vector<std::pair<DimRange, DimRange>> links;  // Both sides run over the same positions.
  std::vector<DimRange> indexed;                     // An op mixes or picks their positions.
  std::vector<DimRange> shifted;                     // Those of them where it takes most of the dim, as one span.
  std::vector<std::vector<DimRange>> loops;          // For each op that computes, the dims that it goes through.
};

}  // namespace lamina::detail::compiler
