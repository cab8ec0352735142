// A tape's slopes are the jvp rules of the elementwise primitives, recorded once and kept as scalar ops. So Reals and
// tensors have the same conventions at every special point.
#include <deque>

#include "src/dispatch/recorder.hpp"
#include "src/dispatch/watch.hpp"
#include "transforms/derivative_rules/rules.hpp"
#include "transforms/scalar/tape_writer.hpp"

namespace lamina::detail {
namespace {

ScalarOp scalar_op_of(const Graph& graph, const Node& node) {
  const DType dtype = graph.type(node.inputs.back()).dtype;
  return std::visit(
      [&]<class P>([[maybe_unused]] const P& op) -> ScalarOp {
        if constexpr (OneOf<P, Unary, Binary, Compare>) return {op.fn, dtype};
        else if constexpr (std::same_as<P, Select>) return {ScalarOp::Kind::Select, dtype};
        else if constexpr (std::same_as<P, Convert>) return {ScalarOp::Kind::Convert, op.dtype};
        else if constexpr (std::same_as<P, StopGradient>) return ScalarOp::Kind::StopGradient;
        else throw std::logic_error("lamina: the tangent of an elementwise function must be elementwise");
      },
      node.primitive);
}

// Its outputs are the function's value, and the slope if there is one.
template <PrimitiveStruct P>
GraphPtr record_slope(const P& op, std::size_t operand) {
  const TensorType number{{}, float64, cpu};
  const auto rule = [&](const TensorList& x) {
    Duals duals = duals_of(x);
    duals[operand].tangent = filled(number, 1);
    const Dual y = spread_operands<P>([&](const auto&... each) { return jvp_rule(op, each...); }, duals);
    return y.tangent ? TensorList{y.primal, *y.tangent} : TensorList{y.primal};
  };
  return record("Real", TypeList(SlopeFormula::value_register, number), rule).graph;
}

class FormulaTable {
 public:
  FormulaTable() {
    const ScopedValue outside_all_layers(tracing, TraceContext());
    const Unwatched own_tensors;
    for (std::size_t fn = 0; fn < static_cast<std::size_t>(UnaryFn::Not); ++fn)
      formulas.unary[fn] = formula_of(*record_slope(Unary{static_cast<UnaryFn>(fn)}, 0));
    for (std::size_t fn = 0; fn < static_cast<std::size_t>(BinaryFn::GammaInc); ++fn)  // See binary_functions.def.
      for (std::size_t k = 0; k < 2; ++k)
        formulas.binary[fn][k] = formula_of(*record_slope(Binary{static_cast<BinaryFn>(fn)}, k));
    for (std::size_t k = 0; k < 3; ++k) formulas.fma[k] = formula_of(*record_slope(Fma{}, k));
  }

  SlopeFormulas formulas;

 private:
  SlopeFormula formula_of(const Graph& graph) {
    if (graph.outputs.size() == 1) return {};
    std::vector<std::uint8_t> registers(graph.variables.size());
    std::uint8_t next = 0;
    for (const Var input : graph.inputs) registers[input] = next++;
    registers[graph.outputs[0]] = next++;
    std::vector<double>& constants = constants_.emplace_back();
    for (Var var = 0; var < graph.variables.size(); ++var) {
      if (!graph.variables[var].constant.defined()) continue;
      constants.push_back(graph.variables[var].constant.item<double>());
      registers[var] = next++;
    }
    std::vector<SlopeFormula::Step>& steps = steps_.emplace_back();
    for (const Node& node : graph.nodes) {
      if (node.first_output == graph.outputs[0]) continue;
      const auto operand = [&](std::size_t k) { return registers[node.inputs[std::min(k, node.inputs.size() - 1)]]; };
      steps.push_back({scalar_op_of(graph, node), operand(0), operand(1), operand(2)});
      registers[node.first_output] = next++;
      if (next > SlopeFormula::max_registers) throw std::logic_error("lamina: a slope needs too many registers");
    }
    return {constants.data(),
            steps.data(),
            static_cast<std::uint8_t>(constants.size()),
            static_cast<std::uint8_t>(steps.size()),
            registers[graph.outputs[1]],
            true};
  }

  std::deque<std::vector<double>> constants_;
  std::deque<std::vector<SlopeFormula::Step>> steps_;
};

}  // namespace

const SlopeFormulas& slope_formulas() {
  static const FormulaTable& table = *new FormulaTable;  // A static jit function may run a tape at exit.
  return table.formulas;
}

}  // namespace lamina::detail
