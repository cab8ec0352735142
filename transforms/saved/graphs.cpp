#include "transforms/saved/graphs.hpp"

#include "src/core/lists.hpp"
#include "src/core/nesting.hpp"
#include "src/graph/identity.hpp"
#include "src/primitives/user_functions.hpp"
#include "transforms/debugging/print.hpp"
#include "transforms/saved/tapes.hpp"

namespace lamina::detail::saved {
namespace {

// The stored names of a primitive's parameters, in order. Every later release must read these with the same meaning.
// One that is added needs a default that gives what older files mean.
template <PrimitiveStruct P>
constexpr std::array<const char*, 0> parameter_names{};
#define LAMINA_NAMES(P, ...) \
  template <>                \
  constexpr std::array parameter_names<P>{__VA_ARGS__};
LAMINA_NAMES(Unary, "function")
LAMINA_NAMES(Binary, "function", "brackets")
LAMINA_NAMES(Compare, "function", "brackets")
LAMINA_NAMES(Select, "role")
LAMINA_NAMES(Convert, "dtype", "device")
LAMINA_NAMES(Check, "kind", "message", "example_axes", "chunk_radices")
LAMINA_NAMES(Reshape, "shape")
LAMINA_NAMES(Permute, "axes")
LAMINA_NAMES(Broadcast, "shape")
LAMINA_NAMES(SliceAxis, "axis", "span")
LAMINA_NAMES(Assemble, "shape", "regions")
LAMINA_NAMES(Concat, "axis")
LAMINA_NAMES(Reduce, "combiner", "axes")
LAMINA_NAMES(ArgReduce, "combiner", "axis")
LAMINA_NAMES(Cumulative, "combiner", "axis", "reverse")
LAMINA_NAMES(Recurrence, "axis", "reverse")
LAMINA_NAMES(ArgSort, "axis", "descending", "first", "count")
LAMINA_NAMES(SearchSorted, "right")
LAMINA_NAMES(Gather, "axis", "batch_rank")
LAMINA_NAMES(Scatter, "combiner", "axis", "batch_rank")
LAMINA_NAMES(Convolution, "result", "size", "stride", "dilation")
LAMINA_NAMES(Lu, "complete_pivoting")
LAMINA_NAMES(SwapRows, "undo")
LAMINA_NAMES(TriangularSolve, "upper", "unit_diagonal")
LAMINA_NAMES(Solve, "transposed")
LAMINA_NAMES(Determinant, "part")
LAMINA_NAMES(Qr, "complete")
LAMINA_NAMES(Eigh, "vectors")
LAMINA_NAMES(Svd, "vectors", "cutoff")
LAMINA_NAMES(Fft, "kind", "axis", "length", "scale", "more_axes")
LAMINA_NAMES(ComplexFactors, "kind")
LAMINA_NAMES(TapeValue, "tape")
LAMINA_NAMES(TapeSlope, "tape", "transposed")
LAMINA_NAMES(Cond, "if_true", "if_false")
LAMINA_NAMES(Scan, "body", "length", "carries", "sequences", "reverse")
LAMINA_NAMES(While, "body", "max_steps")
LAMINA_NAMES(Sweeps, "bodies", "carries", "max_steps", "example_bodies")
LAMINA_NAMES(ClosedCall, "body")
#undef LAMINA_NAMES

// The others are written as what they run, or refused.
template <class P>
concept Stored = !OneOf<P, StopGradient, Probe, Tie, Root, CustomCall, LinearCall, External, Collective>;

template <Stored P, class Visit>
void for_each_parameter(const P& op, [[maybe_unused]] const Visit& visit) {
  static_assert(std::tuple_size_v<decltype(parameters_of(op))> == parameter_names<P>.size());
  [[maybe_unused]] auto name = parameter_names<P>.begin();
  std::apply([&](const auto&... parameters) { (visit(*name++, parameters), ...); }, parameters_of(op));
}

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept ListOfParameters = requires(T list) { list.push_back(list[0]); } && !std::same_as<T, std::string>;

template <class T>
Json parameter_json(const T& value, [[maybe_unused]] ArrayWriter& arrays) {
  if constexpr (std::is_enum_v<T>) return saved_name(value);
  else if constexpr (std::same_as<T, Device>) return "cpu";
  else if constexpr (std::same_as<T, Span>) return Json::array({value.start, value.size, value.step, value.drops_axis});
  else if constexpr (std::same_as<T, GraphPtr>) return graph_json(*value, arrays);
  else if constexpr (std::same_as<T, TapePtr>) return tape_json(*value, arrays);
  else if constexpr (Optional<T>) return value ? parameter_json(*value, arrays) : Json();
  else if constexpr (ListOfParameters<T>)
    return list_of<Json::array_t>(value, [&](const auto& item) { return parameter_json(item, arrays); });
  else return value;
}

template <class T>
T parameter_in([[maybe_unused]] const Json& json, [[maybe_unused]] const ArrayReader& arrays) {
  if constexpr (std::is_enum_v<T>) return named<T>(json);
  else if constexpr (std::same_as<T, Device>) return cpu;
  else if constexpr (std::same_as<T, Span>) return {json.at(0), json.at(1), json.at(2), json.at(3)};
  else if constexpr (std::same_as<T, GraphPtr>) return graph_in(json, arrays);
  else if constexpr (std::same_as<T, TapePtr>) return tape_in(json, arrays);
  else if constexpr (Optional<T>) return json.is_null() ? T() : parameter_in<typename T::value_type>(json, arrays);
  else if constexpr (ListOfParameters<T>)
    return list_of<T>(json, [&](const Json& item) { return parameter_in<typename T::value_type>(item, arrays); });
  else return json.get<T>();
}

// A node with a parameter that this release does not know would compute something else.
template <PrimitiveStruct P>
Primitive op_in(const Json& node, [[maybe_unused]] const ArrayReader& arrays) {
  if constexpr (Stored<P>) {
    for (const auto& [key, value] : node.items())
      if (key != "op" && key != "in" && std::ranges::find(parameter_names<P>, key) == parameter_names<P>.end())
        fail_unknown_name("parameter", key);
    P op{};
    for_each_parameter(op, [&]<class T>(const char* name, const T& parameter) {
      const_cast<T&>(parameter) = parameter_in<T>(node.at(name), arrays);
    });
    return op;
  } else {
    fail_unknown_name("op", node["op"]);
  }
}

// Values are numbered in the order that they are defined: the inputs, and then the results of each node.
class GraphWriter {
 public:
  GraphWriter(std::size_t inputs, ArrayWriter& arrays) : arrays_(arrays), next_(inputs) {}

  // Returns the numbers of its outputs.
  Vars append(const Graph& graph, const Vars& inputs) {
    require_stack_room();
    std::vector<Var> numbers(graph.variables.size());
    const auto number_of = [&](Var var) { return numbers[var]; };
    for (std::size_t i = 0; i < inputs.size(); ++i) numbers[graph.inputs[i]] = inputs[i];
    for (Var var = 0; var < numbers.size(); ++var)
      if (const Tensor& value = graph.variables[var].constant; value.defined())
        numbers[var] = next_++, nodes.push_back({{"op", "constant"}, {"value", arrays_.add(value)}});
    for (const Node& node : graph.nodes)
      std::ranges::copy(append(node, list_of<Vars>(node.inputs, number_of)), numbers.begin() + node.first_output);
    return list_of<Vars>(graph.outputs, number_of);
  }

  Json nodes = Json::array();

 private:
  Vars append(const Node& node, const Vars& operands) {
    if (is_one_of<StopGradient, Probe, Tie>(node.primitive)) return {operands[0]};
    if (is_one_of<Root>(node.primitive)) return {operands[1]};
    if (const auto bodies = bodies_of(node.primitive);
        is_one_of<CustomCall, LinearCall>(node.primitive) && !bodies.empty())
      return append(*bodies[0], operands);
    Json json = primitive_json(node.primitive, arrays_);
    json["in"] = std::vector<Var>(operands.begin(), operands.end());
    nodes.push_back(std::move(json));
    Vars numbers;
    while (numbers.size() < node.output_count) numbers.push_back(next_++);
    return numbers;
  }

  ArrayWriter& arrays_;
  Var next_;
};

}  // namespace

Json primitive_json(const Primitive& primitive, ArrayWriter& arrays) {
  return std::visit(
      [&]<class P>([[maybe_unused]] const P& op) -> Json {
        if constexpr (Stored<P>) {
          Json json{{"op", signature_v<P>.name}};
          for_each_parameter(op,
                             [&](const char* name, const auto& value) { json[name] = parameter_json(value, arrays); });
          return json;
        } else if constexpr (std::same_as<P, External>) {
          if (!op.function->printed.empty()) return {{"op", "print"}, {"texts", op.function->printed}};
          fail<TransformError>(
              "the kernel calls an external function, which is your own code; write that in ops, or call it outside "
              "the kernel");
        } else {
          fail<TransformError>("the kernel holds a {}, which has no meaning in another program", signature_v<P>.name);
        }
      },
      primitive);
}

Primitive primitive_in(const Json& node, const ArrayReader& arrays) {
  const auto& op = node.at("op").get_ref<const std::string&>();
  if (op == "print") return printer(node.at("texts"));
#define LAMINA_ROW(P, name, ...) \
  if (op == (name)) return op_in<P>(node, arrays);
  LAMINA_PRIMITIVES(LAMINA_ROW)
#undef LAMINA_ROW
  fail_unknown_name("op", op);
}

Json graph_json(const Graph& graph, ArrayWriter& arrays) {
  Json inputs = Json::array();
  Vars numbers;
  for (const TensorType& type : input_types(graph))
    numbers.push_back(numbers.size()), inputs.push_back(type_json(type));
  GraphWriter writer(numbers.size(), arrays);
  const Vars outputs = writer.append(graph, numbers);
  return {{"inputs", std::move(inputs)},
          {"nodes", std::move(writer.nodes)},
          {"outputs", std::vector<Var>(outputs.begin(), outputs.end())}};
}

GraphPtr graph_in(const Json& graph, const ArrayReader& arrays) {
  require_stack_room();
  Graph read;
  const auto defined = [&](const Json& number) {
    if (number.get<std::size_t>() >= read.variables.size())
      fail<ValueError>("the kernel is damaged: it reads what it has not computed");
    return number.get<Var>();
  };
  for (const Json& type : graph.at("inputs")) read.add_input(type_in(type));
  for (const Json& node : graph.at("nodes")) {
    if (node.at("op") == "constant") {
      const Tensor value = arrays(node.at("value"));
      read.add_variable(type_of(value), value);
      continue;
    }
    const Primitive primitive = primitive_in(node, arrays);
    const auto operands = list_of<Node::Operands>(node.at("in"), defined);
    if (const int arity = signature_of(primitive).arity; arity != variadic && arity != std::ssize(operands))
      fail<ValueError>("the kernel is damaged: {} has {} operands", node["op"].dump(), operands.size());
    read.add_node(primitive, operands);
  }
  read.outputs = list_of<Vars>(graph.at("outputs"), defined);
  return std::make_shared<const Graph>(std::move(read));
}

}  // namespace lamina::detail::saved
