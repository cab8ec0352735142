// A nest with no reduction is one kernel with a thread for each position. Reductions that keep the same axes share a
// kernel, and the first such kernel does the nest's other writes too.
#include "src/compiler/cuda/module.hpp"

#include <map>
#include <set>

#include "src/compiler/c/expressions.hpp"
#include "src/compiler/cuda/text.hpp"
#include "src/compiler/ir/check_ranks.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"

namespace lamina::detail::compiler::cuda_c {
namespace {

using Ids = std::vector<Id>;

// The accesses of a warp coalesce within segments of this size, so any longer stride costs the same.
constexpr std::int64_t transaction_bytes = 128;

// The host queues a loop with no more launches than this in less time than it takes to build a graph.
constexpr std::int64_t max_queued_launches = 32;

// The body of one kernel, and the parameters that it turns out to need.
class KernelWriter {
 public:
  // The body declares these axes itself.
  explicit KernelWriter(Axes own) : own_(std::move(own)) {}
  explicit KernelWriter(const Nest& nest)
      : own_(nest.inner ? joined(nest.loops, Axes{nest.inner->step}) : nest.loops) {}

  template <class... Args>
  void line(FormatString<Args...> format, const Args&... args) {
    body_.append(text<Args...>(format, args...)) += '\n';
  }

  void use_axis(Axis axis) {
    if (!contains(own_, axis)) bound_ = united(bound_, {axis});
  }

  // A nest reads nothing that it writes, so with a pointer for each, all can be restricted.
  std::string array(Storage storage, std::size_t slot, DType dtype, bool is_written) {
    return text("p{}", arrays_.try_emplace({storage, slot, dtype, is_written}, arrays_.size()).first->second);
  }

  std::string element(const Location& location, const Instruction& access) {
    for (const Axis axis : location.offset.axes()) use_axis(axis);
    return text("{}[{}]", array(location.storage, location.slot, location.dtype, access.writes()),
                c::element_index(location, access.operands));
  }

  std::string_view positions() { return needs_positions_ = true, "positions"; }
  std::string_view slot() { return checks_ = true, "slot"; }

  void check(const Instruction& instruction, const Affine& rank) {
    std::string arguments = text("{}", rank.constant);
    for (const auto [axis, factor] : rank.terms) arguments += text(" + {} * {}", factor, c::axis_name(axis));
    for (const Id shown : std::span(instruction.operands).subspan(1))
      if (shown != no_id) arguments += ", " + c::value_name(shown);
    line("if (!{}) note_failure({}, {});", c::value_name(instruction.operands[0]), slot(), arguments);
  }

  // It ends once a check whose rank is below `guarding_ranks` has failed. A Loop of a fixed length goes on after a
  // failure, so one that might not end by itself must look for a closed slot even if it has no such checks.
  void open_inner_loop(const Program& program, const Nest& nest, std::int64_t guarding_ranks) {
    const bool is_guarded = guarding_ranks > 0 || (nest.inner->condition != no_id && !program.checks.empty());
    const std::string guard = is_guarded ? text("!has_failed({}, {})", slot(), guarding_ranks) : "";
    for (const std::string& each : c::inner_loop_head(program, nest, guard)) line("{}", each);
  }
  void close_inner_loop(const Nest& nest) {
    for (const std::string& each : c::inner_loop_tail(nest)) line("{}", each);
    line("}}");
  }

  std::pair<Launch, std::string> finish(Grid grid, std::string_view stem = "nest",
                                        std::string_view last_parameters = "") const {
    Launch launch{{}, grid, {}, needs_positions_ || !bound_.empty(), checks_};
    std::string parameters;
    for (const auto& [array, number] : arrays_) {
      const auto [storage, slot, dtype, is_written] = array;
      launch.arrays.emplace_back(storage, slot);
      parameters += text(", {}{}* __restrict__ p{}", is_written ? "" : "const ", c::type_name(dtype), number);
    }
    if (launch.needs_positions) parameters += ", int64_t* positions";
    if (checks_) parameters += ", int64_t* slot";
    parameters += last_parameters;
    std::string start;
    for (const Axis axis : bound_) start += text("const int64_t {} = positions[{}];\n", c::axis_name(axis), axis);
    KernelText kernel = define_kernel(stem, parameters.substr(2), start + body_);
    launch.kernel = std::move(kernel.name);
    return {std::move(launch), std::move(kernel.definition)};
  }

 private:
  Axes own_, bound_;
  std::string body_;
  std::map<std::tuple<Storage, std::size_t, DType, bool>, std::size_t> arrays_;
  bool needs_positions_ = false, checks_ = false;
};

class NestPrinter {
 public:
  NestPrinter(const Program& program, const CheckRanks& ranks, const Nest& nest)
      : program_(program), ranks_(ranks), nest_(nest), order_(nest.loops) {
    std::map<Axis, std::int64_t> traffic;  // Of a step along the axis. Neighbouring threads take the cheapest.
    for (const Instruction& instruction : nest.code) {
      if (!instruction.has_address()) continue;
      const Location location = program.locate(instruction);
      for (const auto [axis, factor] : location.offset.terms)
        traffic[axis] += std::min(std::abs(factor) * element_bytes(location.dtype), transaction_bytes);
      if (instruction.writes()) ++writes_to_[buffer_of(instruction)];
    }
    std::ranges::sort(order_, {}, [&](Axis axis) { return std::pair(-traffic[axis], axis); });
  }

  void print() {
    const std::vector<Axes> axes = axes_of_each(program_, nest_);
    Ids direct;
    std::map<std::vector<Axis>, Ids> reductions;
    for (Id id = 0; id < nest_.code.size(); ++id) {
      const Instruction& write = nest_.code[id];
      if (!write.has_effect()) continue;
      if (write.opcode != Opcode::Accumulate || is_scattered(write) || axes[id].size() == order_.size())
        direct.push_back(id);
      else reductions[{axes[id].begin(), axes[id].end()}].push_back(id);
    }
    for (const auto& [kept, sums] : reductions) print_reduction(Axes(kept), sums, std::exchange(direct, {}));
    if (direct.empty()) return;

    KernelWriter out(nest_);
    out.line("FOR_EACH(position, {}) {{", program_.size_of(order_));
    print_axes(out, order_, "position");
    print_position(out, {}, direct);
    out.line("}}");
    add(out, grid_for(program_.size_of(order_)));
  }

  std::vector<std::pair<Launch, std::string>> kernels;
  std::size_t local_bytes = 0;

 private:
  Id buffer_of(const Instruction& access) const { return program_.addresses[access.payload].buffer; }
  static bool is_scattered(const Instruction& write) { return write.operands[0] != no_id; }
  BinaryFn function_of(Id id) const { return BinaryFn{nest_.code[id].function}; }

  void add(const KernelWriter& out, Grid grid) {
    if (grid.blocks > 0) kernels.push_back(out.finish(grid));
  }

  // Splits a row-major number into positions. Dividing in 32 bits is much quicker.
  void print_axes(KernelWriter& out, const Axes& axes, std::string_view number) const {
    const std::string_view type = program_.size_of(axes) <= INT32_MAX ? "uint32_t" : "int64_t";
    std::int64_t step = 1;
    for (std::size_t i = axes.size(); i-- > 0;) {
      const std::int64_t extent = std::max<std::int64_t>(program_.extents[axes[i]], 1);
      out.line("const int64_t {} = {}({}) / {} % {};", c::axis_name(axes[i]), type, number, step, extent);
      step *= extent;
    }
  }

  // What happens at one position: the terms go into the variables of the sums, and the direct writes to memory.
  void print_position(KernelWriter& out, const Ids& sums, const Ids& direct) const {
    const std::vector<bool> is_needed = needed_instructions(nest_.code, chain(sums, direct));
    for (Id id = 0; id < nest_.code.size(); ++id) {
      if (nest_.inner && id == nest_.inner->first)
        out.open_inner_loop(program_, nest_, ranks_.before(nest_.inner->guarding_checks));
      if (is_needed[id] && nest_.code[id].opcode != Opcode::Carry) print_instruction(out, id, sums);
      if (nest_.inner && id + 1 == nest_.inner->last) out.close_inner_loop(nest_);
    }
  }

  void print_instruction(KernelWriter& out, Id id, const Ids& sums) const {
    const Instruction& instruction = nest_.code[id];
    if (instruction.opcode == Opcode::Position) out.use_axis(static_cast<Axis>(instruction.payload));
    if (instruction.opcode == Opcode::Check) out.check(instruction, ranks_.of(instruction));
    else if (!instruction.has_address()) out.line("{}", define_value(nest_.code, id));
    else if (instruction.writes()) print_write(out, id, std::ranges::binary_search(sums, id));
    else out.line("const {} {} = {};", c::type_name(instruction.dtype), c::value_name(id), element(out, id));
  }

  std::string element(KernelWriter& out, Id id) const {
    return out.element(program_.locate(nest_.code[id]), nest_.code[id]);
  }

  void print_write(KernelWriter& out, Id id, bool is_sum) const {
    const auto& [opcode, dtype, function, operands, address] = nest_.code[id];
    std::string term = c::value_name(operands[2]);
    if (opcode == Opcode::Store) return out.line("{} = {};", element(out, id), term);
    if (operands[3] != no_id) {
      out.line("const {} t{} = {};", c::type_name(dtype), id,
               c::binary(BinaryFn::Mul, dtype, term, c::value_name(operands[3])));
      term = text("t{}", id);
    }
    if (is_sum) print_combination(out, id, c::value_name(id), term);
    else print_accumulation(out, id, term);
  }

  void print_combination(KernelWriter& out, Id id, std::string_view total, std::string_view term) const {
    out.line("{} = {};", total, c::binary(function_of(id), nest_.code[id].dtype, total, term));
  }

  // Another write to the same buffer may reach the element from another thread.
  void print_accumulation(KernelWriter& out, Id id, std::string_view term) const {
    const Instruction& write = nest_.code[id];
    if (nest_.overwrites(id)) out.line("{} = {};", element(out, id), term);
    else if (!is_scattered(write) && writes_to_.at(buffer_of(write)) == 1)
      print_combination(out, id, element(out, id), term);
    else out.line("{}", accumulate_atomically(function_of(id), write.dtype, element(out, id), term));
  }

  void print_reduction(const Axes& kept_set, const Ids& sums, const Ids& direct) {
    Axes kept;
    Axes reduced;
    for (const Axis axis : order_) (contains(kept_set, axis) ? kept : reduced).push_back(axis);
    const ReductionSplit split =
        split_reduction(program_.size_of(kept), program_.size_of(reduced), reduced.back() == order_.back());
    print_pass(split, kept, sums, [&](KernelWriter& out) {
      print_axes(out, reduced, "term");
      print_position(out, sums, direct);
    });
    if (split.parts == 1) return;

    local_bytes = std::max(local_bytes, sums.size() * split.outputs * split.parts * sizeof(std::int64_t));
    print_pass(split_of_parts(split), kept, sums, [&](KernelWriter& out) {
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const std::string place = text("share.output() * {} + term", split.parts);
        print_combination(out, sums[i], c::value_name(sums[i]), partial(out, split, sums, i, place, false));
      }
    });
  }

  // Each sum has a region of whole words.
  std::string partial(KernelWriter& out, const ReductionSplit& split, const Ids& sums, std::size_t i,
                      std::string_view place, bool is_written) const {
    const DType dtype = nest_.code[sums[i]].dtype;
    return text("{}[{} + {}]", out.array(Storage::Local, 0, dtype, is_written),
                i * split.outputs * split.parts * sizeof(std::int64_t) / size_of(dtype), place);
  }

  void print_pass(const ReductionSplit& split, const Axes& kept, const Ids& sums,
                  FunctionRef<void(KernelWriter&)> print_term) {
    KernelWriter out(nest_);
    out.line("for (Share share(ReductionSplit{{{}, {}, {}, {}, {}}}); share.has_turn(); share.next_turn()) {{",
             split.outputs, split.terms, split.lanes, split.parts, split.lanes_are_adjacent);
    print_axes(out, kept, "share.output()");
    for (const Id id : sums) {
      const DType dtype = nest_.code[id].dtype;
      const auto identity = nest_.overwrites(id) ? identity_bits : exact_identity_bits;
      out.line("{} {} = {};", c::type_name(dtype), c::value_name(id),
               c::literal(identity(function_of(id), dtype), dtype));
    }
    out.line("for (int64_t term = share.first_term(); term < {}; term += share.term_step()) {{", split.terms);
    print_term(out);
    out.line("}}");
    for (const Id id : split.lanes > 1 ? sums : Ids())
      out.line("{0} = share.combine({0}, {1});", c::value_name(id), lambda_of(function_of(id), nest_.code[id].dtype));
    out.line("if (share.leads()) {{");
    for (std::size_t i = 0; i < sums.size(); ++i) {
      if (split.parts == 1) print_accumulation(out, sums[i], c::value_name(sums[i]));
      else out.line("{} = {};", partial(out, split, sums, i, "share.place()", true), c::value_name(sums[i]));
    }
    out.line("}}\n}}");
    add(out, split.grid());
  }

  const Program& program_;
  const CheckRanks& ranks_;
  const Nest& nest_;
  Axes order_;  // The outermost first.
  std::map<Id, int> writes_to_;
};

class ModulePrinter {
 public:
  explicit ModulePrinter(const Program& program) : program_(program), ranks_(program) {}

  Module print() && {
    for (const auto& [step, tiles] : steps_in_order(program_.steps))
      if (const auto* nest = std::get_if<Nest>(&step->what)) print_nest(*nest);
    print_controls(program_.steps, false);
    if (!defined_.empty()) module_.source = complete_source("", module_.source);
    return std::move(module_);
  }

 private:
  Launch define(std::pair<Launch, std::string> kernel) {
    if (defined_.insert(kernel.first.kernel).second) module_.source += kernel.second;
    return std::move(kernel.first);
  }

  void print_nest(const Nest& nest) {
    NestPrinter printer(program_, ranks_, nest);
    printer.print();
    module_.local_bytes = std::max(module_.local_bytes, printer.local_bytes);
    std::vector<Launch>& launches = module_.launches[&nest];
    for (auto& kernel : printer.kernels) launches.push_back(define(std::move(kernel)));
  }

  // What a Loop or a Branch holds, at any depth.
  struct Contents {
    std::int64_t launches = 0;
    bool checks = false, needs_host = false, has_control = false;
  };

  Contents contents_of(const Step& holder) const {
    Contents contents;
    for (const Block* block : blocks_of(holder)) {
      for (const auto& [step, tiles] : steps_in_order(*block)) {
        contents.needs_host |= std::holds_alternative<Product>(step->what) || std::holds_alternative<Call>(step->what);
        contents.has_control |= !blocks_of(*step).empty();
        const auto* nest = std::get_if<Nest>(&step->what);
        if (nest == nullptr) continue;
        const std::vector<Launch>& launches = module_.launches.at(nest);
        contents.launches += std::ssize(launches);
        contents.checks |= std::ranges::any_of(launches, &Launch::checks);
      }
    }
    return contents;
  }

  void print_controls(const Block& block, bool is_in_graph) {
    for (const Step& step : block) {
      if (blocks_of(step).empty()) continue;
      const Contents contents = contents_of(step);
      const auto* loop = std::get_if<Loop>(&step.what);
      const bool is_short = loop != nullptr && !loop->condition && !contents.has_control &&
                            program_.extent(loop->step) <= max_queued_launches / (contents.launches + 1);
      const bool is_replayed = is_in_graph || (!contents.needs_host && !is_short);
      if (loop != nullptr) add_control(step, next_step(*loop, contents.checks, is_replayed), is_replayed);
      else if (is_replayed) add_control(step, choice_of(std::get<Branch>(step.what)), true);
      for (const Block* inner : blocks_of(step)) print_controls(*inner, is_replayed);
    }
  }

  void add_control(const Step& step, const KernelWriter& out, bool is_replayed) {
    module_.controls[&step] = {define(out.finish({1, 1}, "control", ", uint64_t condition, int64_t starts")),
                               is_replayed};
  }

  std::string element(KernelWriter& out, const Address& address, bool is_written) const {
    return out.element(program_.locate(address), {is_written ? Opcode::Store : Opcode::Load, boolean});
  }

  KernelWriter choice_of(const Branch& branch) const {
    KernelWriter out(Axes{});
    out.line("cudaGraphSetConditional(condition, {});", element(out, branch.condition, false));
    return out;
  }

  // A loop of a fixed length ends by itself, and is safe after a failed check.
  KernelWriter next_step(const Loop& loop, bool checks, bool is_replayed) const {
    KernelWriter out(Axes{loop.step, loop.parity});
    const std::string step = c::axis_name(loop.step);
    const std::string parity = c::axis_name(loop.parity);
    out.line("const int64_t {0} = starts ? 0 : {1}[{2}] + 1, {3} = {0} % 2;", step, out.positions(), loop.step, parity);
    if (checks) out.line("if (!starts) close_if_failed({});", out.slot());
    std::string goes_on = text("{} < {}", step, program_.extent(loop.step));
    if (loop.condition) goes_on += " && " + element(out, *loop.condition, false);
    if (loop.condition && !program_.checks.empty())
      goes_on += text(" && !has_failed({}, {})", out.slot(), ranks_.before(loop.guarding_checks));
    out.line("const bool goes_on = {};", goes_on);
    if (loop.final_parity) out.line("if (!goes_on) {} = {};", element(out, *loop.final_parity, true), parity);
    out.line("positions[{}] = goes_on ? {} : -1, positions[{}] = {};", loop.step, step, loop.parity, parity);
    if (is_replayed) out.line("cudaGraphSetConditional(condition, goes_on);");
    return out;
  }

  const Program& program_;
  const CheckRanks ranks_;
  Module module_;
  std::set<std::string> defined_;
};

}  // namespace

Module print_module(const Program& program) { return ModulePrinter(program).print(); }

}  // namespace lamina::detail::compiler::cuda_c
