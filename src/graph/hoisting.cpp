#include "src/graph/hoisting.hpp"

#include <range/v3/view/zip.hpp>

#include "src/graph/simplify.hpp"

namespace lamina::detail {

Hoisted hoist_shared(const Graph& graph, const Flags& changes) {
  enum class Source : std::uint8_t { Constants, Shared, Changing };
  std::vector<Source> sources(graph.variables.size(), Source::Constants);
  for (const auto [input, is_changing] : ranges::views::zip(graph.inputs, changes))
    sources[input] = is_changing ? Source::Changing : Source::Shared;

  Graph once = graph;
  once.nodes.clear();
  Graph each = once;
  Vars results;
  bool follows_effect = false;
  for (const Node& node : graph.nodes) {
    const bool has_effect = effects_of(node.primitive).needs_masking;
    Source source = has_effect ? Source::Shared : Source::Constants;
    if (has_effect && follows_effect) source = Source::Changing;
    for (const Var input : node.inputs) source = std::max(source, sources[input]);
    std::fill_n(sources.begin() + node.first_output, node.output_count, source);
    follows_effect |= has_effect && source == Source::Changing;

    if (source != Source::Changing) once.nodes.push_back(node);
    if (source == Source::Shared && signature_of(node.primitive).linearity != Linearity::Copy)
      for (const Var result : node.results()) results.push_back(result);
    else each.nodes.push_back(node);
  }

  each.inputs = chain(results, graph.inputs);
  each = with_outputs(each, graph.outputs);
  const Flags is_read = part_of(used_inputs(each), 0, results.size());
  each.inputs = flagged(each.inputs, chain(is_read, Flags(changes.size(), true)));
  return {std::make_shared<const Graph>(with_outputs(once, flagged(results, is_read))),
          std::make_shared<const Graph>(std::move(each))};
}

}  // namespace lamina::detail
