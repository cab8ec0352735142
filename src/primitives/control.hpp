#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "src/primitives/collective.hpp"
#include "src/primitives/signature.hpp"

// Primitives that hold programs. A graph captures nothing: all that it uses is among the primitive's operands.
namespace lamina::detail {

struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;

// Why a primitive holds a graph. Its for_each_graph calls visit(pointer, role) on each, null or not.
enum class GraphRole : std::uint8_t {
  Body,         // Running the primitive may run it, on the last operands.
  Counterpart,  // It is a body of the primitive's transpose, inverse or unbatched form, and is transformed with it.
  Rule,         // Only a derivative runs it, so its effects are not the primitive's.
};

// (predicate, operands...). Both branches take all the operands, and give the same types.
struct Cond {
  GraphPtr if_true, if_false;
  static void for_each_graph(auto& op, const auto& visit) {
    visit(op.if_true, GraphRole::Body);
    visit(op.if_false, GraphRole::Body);
  }
};

// (carries..., sequences..., invariants...) gives (carries..., outputs...). The body takes one row of each sequence,
// and gives one row of each output.
struct Scan {
  GraphPtr body;
  std::int64_t length;
  std::size_t carries, sequences;
  bool reverse;
  static void for_each_graph(auto& op, const auto& visit) { visit(op.body, GraphRole::Body); }
};

// (carries..., invariants...) gives the carries, after running the body for as long as the first carry, a 0-d bool, is
// true, and at most max_steps times.
struct While {
  GraphPtr body;
  std::optional<std::int64_t> max_steps;
  static void for_each_graph(auto& op, const auto& visit) { visit(op.body, GraphRole::Body); }
};

// (carries..., sequences..., invariants...) gives (carries..., sequences...): scans back and forth over a number of
// steps that is known only at run time. The first body runs forwards over them, the second backwards, and so on. The
// first carry, a 0-d int64 that no body changes, is that number, and is at most max_steps.
//
// A body takes one row of each sequence and gives a row in its place, which is how it leaves values for the later ones.
// The sequences start as zeros, and exist only while the primitive runs: the operand and result of each are a zero row.
struct Sweeps {
  std::vector<GraphPtr> bodies;
  std::size_t carries;
  std::optional<std::int64_t> max_steps;
  // Only for a batch whose examples take different numbers of steps: what the bodies are for one example. The second
  // carry is then the position, and the third has each example's number, past which a step leaves that example alone.
  std::vector<GraphPtr> example_bodies{};
  static constexpr std::size_t example_steps = 2;
  bool is_ragged() const { return !example_bodies.empty(); }
  static void for_each_graph(auto& op, const auto& visit) {
    for (auto& body : op.bodies) visit(body, GraphRole::Body);
    for (auto& body : op.example_bodies) visit(body, GraphRole::Counterpart);
  }
};

class Runner;
class DerivedCalls;

// Runs its body, as one of two things:
// - A compiled call: a jit function, or a derivative or batch of one. Only a tape holds such a node, since a program
//   that is being recorded takes the body's primitives instead.
// - A checkpoint. Reverse mode keeps its operands and runs it again, instead of keeping what it computes.
struct ClosedCall {
  GraphPtr body;
  // These two cache what follows from the body of a compiled call.
  std::shared_ptr<const Runner> runner{};
  std::shared_ptr<DerivedCalls> derived{};
  bool is_checkpoint() const { return runner == nullptr; }
  auto parameters() const { return std::tie(body); }
  static void for_each_graph(auto& op, const auto& visit) {
    if (op.is_checkpoint()) visit(op.body, GraphRole::Body);
    else visit(std::as_const(op.body), GraphRole::Body);
  }
};

struct CustomFunction;
struct ExternalFunction;

struct CustomCall {
  std::shared_ptr<const CustomFunction> function;
  static void for_each_graph(auto& op, const auto& visit) { visit(op.function->recorded_value, GraphRole::Body); }
};

// (linear..., known...): a linear map that has a transpose of its own. `backward` takes the cotangents and the known
// operands. `forward` is null if the map is known only by a `backward` that cannot be transposed. The map
// of a linear solver has an `inverse`, with its own transpose, and is differentiated through that alone.
struct LinearCall {
  GraphPtr forward, backward;
  std::int64_t batch_rank = 0;  // The map does not mix along this many leading axes.
  GraphPtr inverse{}, inverse_backward{};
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
  GraphPtr residual;
  // Each takes (b, x, parameters...), and solves with the residual's Jacobian or its transpose. Null for a dense solve.
  GraphPtr solver, transposed_solver;
  double tolerance;
  // For each leading axis of examples, the operands that have it. x has them all.
  std::vector<IntList> batches{};
  static void for_each_graph(auto& op, const auto& visit) {
    visit(op.residual, GraphRole::Rule);
    visit(op.solver, GraphRole::Rule);
    visit(op.transposed_solver, GraphRole::Rule);
  }
};

// (active, arguments...), all with the shape of the bool `active` in front. Calls the user's function once for each
// example that is active, in order; the others give zeros.
struct External {
  std::shared_ptr<const ExternalFunction> function;
};

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_CONTROL_PRIMITIVES(X)                                         \
  X(Cond, "cond", variadic, variadic, OfItsGraphs, Conditional)              \
  X(Scan, "scan", variadic, variadic, OfItsGraphs, Conditional)              \
  X(While, "while", variadic, variadic, OfItsGraphs, Conditional)            \
  X(Sweeps, "sweeps", variadic, variadic, OfItsGraphs, Conditional)          \
  X(ClosedCall, "call", variadic, variadic, OfItsGraphs, Conditional)        \
  X(CustomCall, "custom_call", variadic, variadic, OfItsGraphs, Nonlinear)   \
  X(LinearCall, "linear_call", variadic, variadic, OfItsGraphs, Conditional) \
  X(Root, "root", variadic, variadic, OfItsGraphs, Nonlinear)                \
  X(External, "external", variadic, variadic, CallsUser, Nonlinear)          \
  X(Collective, "collective", variadic, variadic, CallsUser, Conditional)

#define LAMINA_DECLARE(P, ...) TypeList result_type(const P& op, const TypeList& operands);
LAMINA_CONTROL_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

}  // namespace lamina::detail
