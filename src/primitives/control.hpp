#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "src/primitives/signature.hpp"

// Primitives that hold programs. A graph captures nothing: all that it uses is among the primitive's operands.
namespace lamina::detail {

struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;

// Why a primitive holds a graph. Its for_each_graph calls visit(pointer, role) on each, null or not.
enum class GraphRole : std::uint8_t {
  Body,         // Running the primitive may run it, on the last operands.
  Counterpart,  // It is a body of the primitive's transpose or inverse, and is transformed along with the bodies.
  Rule,         // Only a derivative runs it, so its effects are not the primitive's.
};

// (predicate, operands...). Both branches take all the operands, and give the same types.
struct Cond {
  static constexpr Signature signature{"cond", variadic, Effect::OfItsGraphs, Linearity::Linear};
  GraphPtr if_true, if_false;
  auto parameters() const { return std::tie(if_true, if_false); }
  static void for_each_graph(auto& op, const auto& visit) {
    visit(op.if_true, GraphRole::Body);
    visit(op.if_false, GraphRole::Body);
  }
};

// (carries..., sequences..., invariants...) gives (carries..., outputs...). The body takes one row of each sequence,
// and gives one row of each output.
struct Scan {
  static constexpr Signature signature{"scan", variadic, Effect::OfItsGraphs, Linearity::Linear};
  GraphPtr body;
  std::int64_t length;
  std::size_t carries, sequences;
  bool reverse;
  auto parameters() const { return std::tie(length, carries, sequences, reverse, body); }
  static void for_each_graph(auto& op, const auto& visit) { visit(op.body, GraphRole::Body); }
};

// (carries..., invariants...) gives the carries, after running the body for as long as the first carry, a 0-d bool, is
// true, and at most max_steps times.
struct While {
  static constexpr Signature signature{"while", variadic, Effect::OfItsGraphs, Linearity::Linear};
  GraphPtr body;
  std::optional<std::int64_t> max_steps;
  auto parameters() const { return std::tie(max_steps, body); }
  static void for_each_graph(auto& op, const auto& visit) { visit(op.body, GraphRole::Body); }
};

// Runs its body. Reverse mode keeps the operands and runs it again, instead of keeping what it computes.
struct Checkpoint {
  static constexpr Signature signature{"checkpoint", variadic, Effect::OfItsGraphs, Linearity::Linear};
  GraphPtr body;
  auto parameters() const { return std::tie(body); }
  static void for_each_graph(auto& op, const auto& visit) { visit(op.body, GraphRole::Body); }
};

class Runner;
class DerivedCalls;

// Runs its body as compiled code: a jit function, or a derivative or batch of one. Only a tape holds such a node, since
// a program that is being recorded takes the body's primitives instead.
struct CompiledCall {
  static constexpr Signature signature{"call", variadic, Effect::OfItsGraphs, Linearity::Linear};
  GraphPtr body;
  // These two only cache what follows from the body.
  std::shared_ptr<const Runner> runner;
  std::shared_ptr<DerivedCalls> derived;
  auto parameters() const { return std::tie(body); }
  static void for_each_graph(const auto& op, const auto& visit) { visit(op.body, GraphRole::Body); }
};

struct CustomFunction;
struct ExternalFunction;

struct CustomCall {
  static constexpr Signature signature{"custom_call", variadic, Effect::OfItsGraphs, Linearity::Nonlinear};
  std::shared_ptr<const CustomFunction> function;
  auto parameters() const { return std::tie(function); }
  static void for_each_graph(auto& op, const auto& visit) { visit(op.function->recorded_value, GraphRole::Body); }
};

// (linear..., known...): a linear map that has a transpose of its own. `backward` takes the cotangents and the known
// operands. `forward` is null if the map is known only by a `backward` that cannot be transposed. The map
// of a linear solver has an `inverse`, with its own transpose, and is differentiated through that alone.
struct LinearCall {
  static constexpr Signature signature{"linear_call", variadic, Effect::OfItsGraphs, Linearity::Linear};
  GraphPtr forward, backward;
  std::int64_t batch_rank = 0;  // The map does not mix along this many leading axes.
  GraphPtr inverse{}, inverse_backward{};
  auto parameters() const { return std::tie(batch_rank, forward, backward, inverse, inverse_backward); }
  static void for_each_graph(auto& op, const auto& visit) {
    visit(op.forward, GraphRole::Body);
    visit(op.backward, GraphRole::Counterpart);
    visit(op.inverse, GraphRole::Counterpart);
    visit(op.inverse_backward, GraphRole::Counterpart);
  }
};

// (active, x, parameters...) gives x, a root of residual(x, parameters...). Only its derivative runs the graphs, and
// only if the 0-d bool `active` is true. The graphs are for one example.
struct Root {
  static constexpr Signature signature{"root", variadic, Effect::OfItsGraphs, Linearity::Nonlinear};
  GraphPtr residual;
  // Each takes (b, x, parameters...), and solves with the residual's Jacobian or its transpose. Null for a dense solve.
  GraphPtr solver, transposed_solver;
  double tolerance;
  // For each leading axis of examples, the operands that have it. x has them all.
  std::vector<IntList> batches{};
  auto parameters() const { return std::tie(tolerance, batches, residual, solver, transposed_solver); }
  static void for_each_graph(auto& op, const auto& visit) {
    visit(op.residual, GraphRole::Rule);
    visit(op.solver, GraphRole::Rule);
    visit(op.transposed_solver, GraphRole::Rule);
  }
};

// (active, arguments...), all with the shape of the bool `active` in front. Calls the user's function once for each
// example that is active, in order; the others give zeros.
struct External {
  static constexpr Signature signature{"external", variadic, Effect::CallsUser, Linearity::Nonlinear};
  std::shared_ptr<const ExternalFunction> function;
  auto parameters() const { return std::tie(function); }
};

// These run other code, and so serve every device.
template <class P>
concept ControlPrimitive = P::signature.effect == Effect::OfItsGraphs || P::signature.effect == Effect::CallsUser;

TypeList result_type(const Cond& op, const TypeList& operands);
TypeList result_type(const Scan& op, const TypeList& operands);
TypeList result_type(const While& op, const TypeList& operands);
TypeList result_type(const Checkpoint& op, const TypeList& operands);
TypeList result_type(const CompiledCall& op, const TypeList& operands);
TypeList result_type(const CustomCall& op, const TypeList& operands);
TypeList result_type(const LinearCall& op, const TypeList& operands);
inline TypeList result_type(const Root&, const TypeList& operands) { return {operands[1]}; }
TypeList result_type(const External& op, const TypeList& operands);

// X(primitive, operands, results), where n stands for a list.
#define LAMINA_CONTROL_PRIMITIVES(X) \
  X(Cond, n, n)                      \
  X(Scan, n, n)                      \
  X(While, n, n)                     \
  X(Checkpoint, n, n)                \
  X(CompiledCall, n, n)              \
  X(CustomCall, n, n)                \
  X(LinearCall, n, n)                \
  X(Root, n, n)                      \
  X(External, n, n)

}  // namespace lamina::detail
