#include "src/graph/text.hpp"

#include "src/core/bits.hpp"
#include "src/core/dense.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/graph/identity.hpp"
#include "src/primitives/user_functions.hpp"

namespace lamina::detail {
namespace {

using Words = std::vector<std::string>;

std::string listed(const Words& words) {
  std::string out;
  for (const std::string& word : words) out += (out.empty() ? "" : ", ") + word;
  return out;
}

std::string in_quotes(const std::string& words) {
  std::string out = "\"";
  for (const char c : words) {
    if (c == '"' || c == '\\') out += '\\';
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7F') out += text("\\x{:02x}", static_cast<int>(c));
    else out += c;
  }
  return out + '"';
}

// Graphviz reads "&lt;" and the like as entities, even between quotes.
std::string as_label(const std::string& words) {
  std::string out;
  for (const char c : in_quotes(words)) out += c == '&' ? "&amp;" : std::string(1, c);
  return out;
}

std::string span_text(const Span& span) {
  if (span.drops_axis) return text("{}", span.start);
  const std::int64_t step = span.size > 1 ? span.step : 1;
  const std::string range = text("{}:{}", span.start, span.start + span.size * step);
  return step == 1 ? range : text("{}:{}", range, step);
}

// A primitive as "name{parameters}".
struct Description {
  explicit Description(const Primitive& primitive) {
    std::visit([&](const auto& op) { this->describe(op); }, primitive);
    if (!parameters.empty()) label += "{" + listed(parameters) + "}";
  }

  template <PrimitiveStruct P>
  void describe(const P& op) {
    label = signature_v<P>.name;
    if constexpr (requires { op.fn; }) {
      label = name_of(op.fn);
    } else if constexpr (std::same_as<P, Scan>) {
      parameters = {text("length {}, carries {}, sequences {}{}", op.length, op.carries, op.sequences,
                         op.reverse ? ", reverse" : "")};
    } else if constexpr (std::same_as<P, ClosedCall>) {
      if (op.is_checkpoint()) label = "checkpoint";
    } else if constexpr (std::same_as<P, External>) {
      if (!op.function->printed.empty()) label = "print";
    } else if constexpr (std::same_as<P, Collective>) {
      label = name_of(op.exchange);
    } else if constexpr (std::same_as<P, Check>) {
      add(op.kind), add(op.message);
    } else if constexpr (!OneOf<P, StopGradient, Select>) {
      std::apply([&](const auto&... fields) { (this->add(fields), ...); }, parameters_of(op));
    }
  }

  void add(const Span& span) { parameters.push_back(span_text(span)); }
  void add(const std::string& message) { parameters.push_back(in_quotes(message)); }
  template <class T>
  void add(const std::optional<T>& given) {
    if (given) add(*given);
  }
  void add(const std::vector<Region>& regions) {
    for (const Region& region : regions) parameters.push_back("(" + listed(list_of<Words>(region, span_text)) + ")");
  }
  void add(const std::vector<IntList>& lists) {
    for (const IntList& list : lists) add(list);
  }
  void add(const TapePtr& tape) { parameters.push_back(text("{} instructions", instruction_count(*tape))); }
  void add(const GraphPtr&) {}
  void add(const std::vector<GraphPtr>&) {}
  void add(const std::shared_ptr<const CustomFunction>& function) { label = function->transform; }
  template <class T>
  void add(const T& value) {
    if constexpr (requires { name_of(value); }) parameters.emplace_back(name_of(value));
    else parameters.push_back(text("{}", value));
  }

  std::string label;
  Words parameters;
};

// Names a graph's variables with numbers that are unique among all the graphs printed together.
class Names {
 public:
  Names(const Graph& graph, std::size_t& next) : graph_(graph), numbers_(graph.variables.size()) {
    for (const Var input : graph.inputs) numbers_[input] = next++;
    for (const Node& node : graph.nodes)
      for (const Var result : node.results()) numbers_[result] = next++;
  }

  std::string use(Var var) const {
    const Tensor& value = graph_.variables[var].constant;
    if (!value.defined()) return text("%{}", numbers_[var]);
    if (!dense(value).is_splat) return text("<constant {}>", type_of(value));
    return number_text(bits_at(dense(value).data, value.dtype()), value.dtype());
  }
  std::string definition(Var var) const { return text("{}: {}", use(var), graph_.type(var)); }

  std::string uses(std::span<const Var> vars) const {
    return listed(list_of<Words>(vars, [&](Var var) { return use(var); }));
  }
  std::string definitions(const Vars& vars) const {
    return listed(list_of<Words>(vars, [&](Var var) { return definition(var); }));
  }

 private:
  const Graph& graph_;
  std::vector<std::size_t> numbers_;
};

std::string statement(const Node& node, const Names& names) {
  const std::string call = text("{}({})", Description(node.primitive).label, names.uses(node.inputs));
  return node.output_count == 0 ? call : names.definitions(node.results()) + " = " + call;
}

void write_text(std::string& out, const Graph& graph, const std::string& indent, std::size_t& next) {
  const Names names(graph, next);
  out += text("{}graph({}) {{\n", indent, names.definitions(graph.inputs));
  for (const Node& node : graph.nodes) {
    out += text("{}  {}\n", indent, statement(node, names));
    for (const Graph* body : graphs_in(node.primitive)) write_text(out, *body, indent + "    ", next);
  }
  out += text("{0}  return {1}\n{0}}}\n", indent, names.uses(graph.outputs));
}

// Returns the number of the box that shows the graph's outputs.
std::size_t write_graphviz(std::string& out, const Graph& graph, std::size_t& next_name, std::size_t& next_box) {
  const Names names(graph, next_name);
  std::vector<std::optional<std::size_t>> box_of(graph.variables.size());
  const auto add_box = [&](const std::string& label, std::string_view shape, std::span<const Var> reads) {
    out += text("  n{} [shape={}, label={}];\n", next_box, shape, as_label(label));
    for (const Var var : reads)
      if (box_of[var]) out += text("  n{} -> n{};\n", *box_of[var], next_box);
    return next_box++;
  };
  for (const Var input : graph.inputs) box_of[input] = add_box(names.definition(input), "ellipse", {});
  for (const Node& node : graph.nodes) {
    const std::size_t box = add_box(statement(node, names), "box", node.inputs);
    for (const Var result : node.results()) box_of[result] = box;
    for (const Graph* body : graphs_in(node.primitive)) {
      out += text("  subgraph cluster_{} {{\n", next_box++);
      const std::size_t returned = write_graphviz(out, *body, next_name, next_box);
      out += text("  }}\n  n{} -> n{} [style=dashed];\n", returned, box);
    }
  }
  return add_box("return " + names.uses(graph.outputs), "ellipse", graph.outputs);
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string out;
  std::size_t next = 0;
  write_text(out, graph, "", next);
  return out;
}

std::string to_graphviz(const Graph& graph) {
  std::string out = "digraph lamina {\n";
  std::size_t next_name = 0;
  std::size_t next_box = 0;
  write_graphviz(out, graph, next_name, next_box);
  return out + "}\n";
}

std::size_t count_nodes(const Graph& graph) {
  std::size_t count = graph.nodes.size();
  for (const Node& node : graph.nodes)
    for (const Graph* body : graphs_in(node.primitive)) count += count_nodes(*body);
  return count;
}

}  // namespace lamina::detail
