// Each verifier accepts a small stage, and refuses it with any one thing broken.
#include <sstream>
#include <stdexcept>

#include "src/compiler/ir/instrumentation.hpp"
#include "tests/compiler/stages.hpp"

namespace lamina::detail::compiler {
namespace {

template <class Stage, std::invocable<Stage&> Change>
void check_refused(Stage stage, const std::string& problem, const Change& change) {
  verify(stage);
  change(stage);
  CHECK(mentions(message_of<std::logic_error>([&] { verify(stage); }), problem));
}

Item& first_item(Flow& flow, Opcode opcode) {
  return *std::ranges::find(flow.items, opcode, [](const Item& item) { return item.instruction.opcode; });
}

// The address of an instruction of a nest at the top level.
Address& address_in(Schedule& schedule, std::size_t step, Id instruction) {
  return schedule.addresses[step_as<Nest>(schedule.steps, step).code[instruction].payload];
}

Tensor total_of_sines(const Tensor& x) { return sum(sin(x)) + 1; }

}  // namespace

TEST_CASE("the verifier of a flow refuses broken instructions") {
  const Flow flow = live_flow(total_of_sines, {100});
  const auto its_sine = [](Flow& f) -> Item& { return first_item(f, Opcode::Unary); };
  check_refused(flow, "not an earlier value", [&](Flow& f) { its_sine(f).instruction.operands[0] = 3; });
  check_refused(flow, "wrong dtype", [&](Flow& f) { its_sine(f).instruction.dtype = float32; });
  check_refused(flow, "or operands", [&](Flow& f) { its_sine(f).instruction.operands[1] = 0; });
  check_refused(flow, "lacks an axis", [&](Flow& f) { its_sine(f).axes = {}; });
  check_refused(flow, "not in scope", [](Flow& f) { f.items[0].axes = {}; });
  check_refused(flow, "out of bounds, from 1 to 100",
                [](Flow& f) { f.addresses[f.items[0].instruction.payload].index[0].constant = 1; });
  check_refused(flow, "read but never written", [](Flow& f) { f.buffers[0].storage = Storage::Shared; });
  check_refused(flow, "read-only", [](Flow& f) { f.buffers.back().storage = Storage::Input; });
  check_refused(flow, "is never written", [](Flow& f) { f.items.pop_back(); });
  check_refused(flow, "cannot be ordered", [](Flow& f) { f.orders.emplace_back(2, 1); });
}

TEST_CASE("the verifier of a flow refuses broken checks") {
  const Flow flow = live_flow([](const Tensor& x) { return x[x.to(int64)]; }, {100});
  CHECK(mentions(listing(flow), "of check 0"));
  check_refused(flow, "belongs to no check", [](Flow& f) { f.checks.clear(); });
  check_refused(flow, "that its check lacks", [](Flow& f) { ++f.check_sites[0].element.constant; });
  check_refused(flow, "wrong dtype", [](Flow& f) { first_item(f, Opcode::Check).instruction.operands[0] = 0; });
}

TEST_CASE("the verifier of a schedule refuses broken inner loops") {
  const auto f = [](const Tensor& x) {
    return scan([](const Tensor& y, const Tensor& row) { return std::pair(y * row, y); }, x[0], x).second;
  };
  const Schedule schedule = fuse(verified(promote_carries(live_flow(f, {30, 20}), avx2)), avx2);
  CHECK(mentions(listing(schedule), ", then %"));
  const auto its_nest = [](Schedule& s) -> Nest& { return step_as<Nest>(s.steps, 0); };
  const auto its_carry = [&](Schedule& s) -> Instruction& { return its_nest(s).code[its_nest(s).inner->first]; };
  check_refused(schedule, "not in scope", [&](Schedule& s) { its_nest(s).inner.reset(); });
  check_refused(schedule, "out of range", [&](Schedule& s) { ++its_nest(s).inner->last; });
  check_refused(schedule, "does not start its loop", [&](Schedule& s) { --its_nest(s).inner->first; });
  check_refused(schedule, "no next value", [&](Schedule& s) { its_carry(s).payload = its_nest(s).code.size(); });
  check_refused(schedule, "not a bool carry", [&](Schedule& s) { its_nest(s).inner->condition = 0; });
  check_refused(schedule, "does not allow", [&](Schedule& s) {
    for (Instruction& instruction : its_nest(s).code)
      if (instruction.writes()) instruction.opcode = Opcode::Accumulate;
  });
}

TEST_CASE("the verifier of a flow refuses broken scopes") {
  const auto f = [](const Tensor& x) {
    return cond(x > 0, [](const Tensor& y) { return sin(y); }, [](const Tensor& y) { return y * y; }, x);
  };
  const Flow flow = live_flow(f, {});
  check_refused(flow, "does not dominate", [](Flow& g) { first_item(g, Opcode::Unary).scope = 2; });
  check_refused(flow, "no later item holds", [](Flow& g) { g.scopes[1].owner = no_id; });
  check_refused(flow, "does not list its access", [](Flow& g) { g.compounds[0].reads.clear(); });
  check_refused(flow, "outside the scope of b0", [](Flow& g) { g.buffer_facts[0].scope = 1; });
}

TEST_CASE("the verifier of a schedule refuses broken nests") {
  const Schedule copies = chain_of_copies(10, 20, 1);
  const auto nest = [](Schedule& s) -> Nest& { return step_as<Nest>(s.steps, 0); };
  check_refused(copies, "not an earlier value", [&](Schedule& s) { std::ranges::reverse(nest(s).code); });
  check_refused(copies, "wrong dtype", [](Schedule& s) { s.buffers[1].dtype = int64; });
  check_refused(copies, "not in scope", [&](Schedule& s) { nest(s).loops.pop_back(); });
  check_refused(copies, "bound twice", [&](Schedule& s) { nest(s).loops.push_back(Matrices::i); });
  check_refused(copies, "none of its loops", [&](Schedule& s) { nest(s).lanes = s.add_axis(4, 0); });
  check_refused(copies, "out of bounds, from -19 to 0",
                [](Schedule& s) { address_in(s, 0, 0).index[1].terms[0].factor = -1; });
  check_refused(copies, "stored more than once", [](Schedule& s) { address_in(s, 0, 1).index[1] = {}; });
  check_refused(copies, "elements of b1 overlap", [](Schedule& s) { s.buffers[1].strides = {19, 1}; });
  check_refused(copies, "is no sum", [&](Schedule& s) { nest(s).compensations.emplace(1, address_in(s, 0, 1)); });
}

TEST_CASE("the verifier of a schedule refuses steps in the wrong order") {
  const Schedule copies = chain_of_copies(10, 20, 1);
  check_refused(copies, "b1 is read before it is written", [](Schedule& s) { std::ranges::reverse(s.steps); });
  check_refused(copies, "b1 is written after it is read", [](Schedule& s) { s.steps.push_back(s.steps[0]); });
  check_refused(copies, "the output b2 is never written", [](Schedule& s) { s.steps.pop_back(); });
  check_refused(sum_of_rows(10, 20, {Matrices::i, Matrices::j}), "b1 is read before it is written",
                [](Schedule& s) { s.buffer_facts[1].initial = none; });

  Schedule branching = copies;
  const Address condition{branching.add_buffer({boolean, {}, Storage::Input, 1}, {})};
  branching.steps[0] = {Branch{condition, {copies.steps[0]}, {copies.steps[0]}}};
  check_refused(branching, "b1 is read before it is written",
                [](Schedule& s) { step_as<Branch>(s.steps, 0).if_false = {{Nest{}}}; });
}

TEST_CASE("the verifier of a schedule refuses tiles that depend on each other") {
  const auto tiles = [](Schedule& s) -> Tiles& { return step_as<Tiles>(s.steps, 0); };
  check_refused(fused(total_of_sines, {100000}), "threads race", [&](Schedule& s) { tiles(s).is_parallel = true; });
  check_refused(size_tiles(fused(normalised_rows, {20000, 40}), avx2), "outside the tile that it holds",
                [&](Schedule& s) { tiles(s).size *= 2; });

  Schedule tiled = chain_of_copies(10, 20, 1);
  tiled.steps = {{Tiles{Matrices::i, tiled.add_axis(10, 0), 2, 1, false, {}, tiled.steps, {}}}};
  check_refused(tiled, "reads what other tiles write", [&](Schedule& s) {
    s.addresses[step_as<Nest>(tiles(s).body, 1).code[0].payload].index[0] = {9, {{Matrices::i, -1}}};
  });
}

TEST_CASE("the verifier of a program refuses a broken plan") {
  const Schedule copies = lay_out_buffers(chain_of_copies(10, 20, 3));
  const Program program = plan_memory(copies);
  check_refused(program, "overlap while both are live", [](Program& p) { --p.buffers[2].start.constant; });
  check_refused(program, "outside the workspace", [](Program& p) { p.shared_bytes -= 64; });
  check_refused(program, "not laid out", [](Program& p) { p.buffers[1].strides.clear(); });
  check_refused(program, "outside its constant", [](Program& p) { p.buffers[0].storage = Storage::Constant; });
  // The plan of the straight-line program would be right for the first step of the loop alone.
  check_refused(plan_memory(with_rest_in_loop(copies)), "b1 and b3 overlap",
                [&](Program& p) { p.buffers = program.buffers; });
  check_refused(plan_memory(initialise_buffers(sum_of_rows(10, 20, {Matrices::i, Matrices::j}), avx2)),
                "read before it is written", [](Program& p) { p.steps.erase(p.steps.begin()); });
}

TEST_CASE("tests verify after each pass, and the error names the pass") {
  Schedule broken = chain_of_copies(10, 20, 1);
  broken.steps.pop_back();
  const auto check = [&] { PassInstrumentation{}("fuse", broken); };
  CHECK(mentions(message_of<std::logic_error>(check), "after fuse, the output b2"));
  CHECK_NOTHROW(PassInstrumentation{.verifies = false}("fuse", broken));
}

TEST_CASE("a dump holds the listing after the chosen pass") {
  const Schedule schedule = chain_of_copies(10, 20, 0);
  const auto dump_of = [&](std::string_view chosen) {
    std::ostringstream out;
    const PassInstrumentation checked{.dumped = chosen, .dump = out};
    checked("second", checked("first", schedule));
    return out.str();
  };
  const std::string first = "after first:\n" + listing(schedule) + '\n';
  CHECK(dump_of("").empty());
  CHECK(dump_of("first") == first);
  CHECK(dump_of("all") == first + "after second:\n" + listing(schedule) + '\n');
}

}  // namespace lamina::detail::compiler
