#include "src/compiler/c/steps.hpp"

#include "src/compiler/c/expressions.hpp"
#include "src/compiler/ir/summation.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::c {
namespace {

// Where the instructions of a nest go. A depth is the number of loops around a place.
struct Placement {
  Placement(const Program& program, const Nest& nest) : is_live(needed_instructions(nest.code)) {
    for (Id id = 0; const Axes& axes : axes_of_each(program, nest))
      depths.push_back(nest.repeats(id++) ? nest.loops.size() : loops_around(nest.loops, axes));
  }

  std::vector<std::size_t> depths;  // The least at which a value, or the address of a write, is known.
  std::vector<bool> is_live;
};

class StepPrinter {
 public:
  explicit StepPrinter(const Program& program) : program_(program) {}

  Statements print_all() && {
    if (!program_.checks.empty()) line("int32_t failed_check = INT32_MAX;");
    print(program_.steps);
    line("return {};", program_.checks.empty() ? "0" : "failed_check == INT32_MAX ? 0 : (int)failed_check + 1");
    return std::move(statements_);
  }

 private:
  template <class... Args>
  void line(FormatString<Args...> format, const Args&... args) {
    statements_.code.append(2 * indent_, ' ').append(text<Args...>(format, args...)) += '\n';
  }
  template <class... Args>
  void open(FormatString<Args...> format, const Args&... args) {
    line<Args...>(format, args...);
    ++indent_;
  }
  void close() {
    --indent_;
    line("}}");
  }

  std::string element(Location location, std::span<const Id> operands = {}) {
    if (location.storage != Storage::Shared && location.storage != Storage::Local) {
      statements_.arrays.emplace(location.storage, location.slot);
      return text("{}[{}]", array_name(location.storage, location.slot), element_index(location, operands));
    }
    if (location.storage == Storage::Local)
      location.offset.constant += static_cast<std::int64_t>(program_.shared_bytes / size_of(location.dtype));
    statements_.scratch_dtypes.insert(location.dtype);
    return text("scratch->as_{}[{}]", location.dtype, element_index(location, operands));
  }
  std::string element(const Address& address) { return element(program_.locate(address)); }
  std::string element(const Instruction& instruction) {
    return element(program_.locate(instruction), instruction.operands);
  }

  void print(const Block& block) {
    for (const Step& step : block) std::visit([this](const auto& what) { this->print(what); }, step.what);
  }

  void print(const Nest& nest) {
    open("{{");
    print_from(nest, Placement(program_, nest), 0);
    close();
  }

  // An Accumulate whose address is known outside the innermost loop runs in a variable.
  void print_from(const Nest& nest, const Placement& placement, std::size_t depth) {
    const bool is_innermost = depth == nest.loops.size();
    std::vector<Id> accumulators;
    for (Id id = 0; id < nest.code.size(); ++id) {
      if (!placement.is_live[id] || placement.depths[id] != depth || nest.repeats(id)) continue;
      if (nest.code[id].opcode == Opcode::Accumulate) accumulators.push_back(id);
      if (!nest.code[id].writes()) print_value_or_check(nest, id);
    }
    for (const Id id : accumulators) {
      const Instruction& instruction = nest.code[id];
      const std::string identity =
          literal(identity_bits(combiner_of(instruction), instruction.dtype), instruction.dtype);
      if (nest.overwrites(id)) line("{} = {};", element(instruction), identity);
      if (!is_innermost) line("{} {} = {};", type_name(instruction.dtype), value_name(id), identity);
    }

    if (is_innermost) {
      if (nest.inner) print_inner_loop(nest, *nest.inner);
      for (Id id = 0; id < nest.code.size(); ++id)
        if (nest.code[id].writes() && !nest.repeats(id)) print_write(nest, id, placement.depths[id] < depth);
      return;
    }
    const Axis axis = nest.loops[depth];
    const bool is_tiled = tiles_ != nullptr && tiles_->axis == axis;
    const std::string first = is_tiled ? axis_name(tiles_->origin) : "0";
    const std::string last = is_tiled ? first + "_end" : text("{}", program_.extents[axis]);
    print_loop(nest, placement, depth, first, last, trip_count({axis}, program_, nest, tiles_));
    for (const Id id : accumulators) combine_in_memory(nest, id, value_name(id));
  }

  void print_value_or_check(const Nest& nest, Id id) {
    const Instruction& instruction = nest.code[id];
    if (instruction.opcode == Opcode::Check)
      return line("if (!{0} && failed_check > {1}) failed_check = {1};", value_name(instruction.operands[0]),
                  program_.check_sites[instruction.payload].check);
    line("const {} {} = {};", type_name(instruction.dtype), value_name(id),
         instruction.opcode == Opcode::Load ? element(instruction) : expression(nest.code, id));
  }

  void print_inner_loop(const Nest& nest, const InnerLoop& loop) {
    const std::string guard = loop.guarding_checks > 0 ? text("failed_check >= {}", loop.guarding_checks) : "";
    for (const std::string& each : inner_loop_head(program_, nest, guard)) line("{}", each);
    ++indent_;
    for (Id id = loop.first; id < loop.last; ++id) {
      if (nest.code[id].writes()) print_write(nest, id, false);
      else if (nest.code[id].opcode != Opcode::Carry) print_value_or_check(nest, id);
    }
    for (const std::string& each : inner_loop_tail(nest)) line("{}", each);
    close();
  }

  // Cascade summation: a loop of at most `trips` goes in blocks, each summed apart, if its sums would get too long.
  void print_loop(const Nest& nest, const Placement& placement, std::size_t depth, const std::string& first,
                  const std::string& last, std::int64_t trips) {
    std::vector<Id> sums;
    for (Id id = 0; id < nest.code.size(); ++id)
      if (is_floating_sum(nest.code[id]) && placement.depths[id] <= depth) sums.push_back(id);
    const Axes inner = sublist(nest.loops, static_cast<std::int64_t>(depth) + 1);
    const std::int64_t part = trips_per_block(trips, trip_count(inner, program_, nest, tiles_));
    if (sums.empty() || part == trips) {
      open("for (int64_t {0} = {1}; {0} < {2}; ++{0}) {{", axis_name(nest.loops[depth]), first, last);
      print_from(nest, placement, depth + 1);
      return close();
    }
    const std::string start = text("{}_by_{}", axis_name(nest.loops[depth]), part);
    open_parts(start, first, last, part);
    for (const Id id : sums) {
      line("const {0} {1}_before_{2} = {1};", type_name(nest.code[id].dtype), value_name(id), start);
      line("{} = 0;", value_name(id));
    }
    print_loop(nest, placement, depth, start, start + "_end", part);
    for (const Id id : sums) line("{0} += {0}_before_{1};", value_name(id), start);
    close();
  }

  // A loop in which a part goes from `start` to `start`_end.
  void open_parts(const std::string& start, const std::string& first, const std::string& last, std::int64_t size) {
    open("for (int64_t {0} = {1}; {0} < {2}; {0} += {3}) {{", start, first, last, size);
    line("const int64_t {0}_end = {0} + {2} < {1} ? {0} + {2} : {1};", start, last, size);
  }

  void print_write(const Nest& nest, Id id, bool has_variable) {
    const Instruction& write = nest.code[id];
    std::string value = value_name(write.operands[2]);
    if (write.opcode == Opcode::Store) return line("{} = {};", element(write), value);
    if (write.operands[3] != no_id)
      value = text("({})", binary(BinaryFn::Mul, write.dtype, value, value_name(write.operands[3])));
    if (has_variable) combine(write, value_name(id), value);
    else combine_in_memory(nest, id, value);
  }

  static BinaryFn combiner_of(const Instruction& accumulate) { return static_cast<BinaryFn>(accumulate.function); }

  void combine(const Instruction& accumulate, const std::string& place, const std::string& value) {
    line("{} = {};", place, binary(combiner_of(accumulate), accumulate.dtype, place, value));
  }

  // In Kahan's summation, a sum that is not finite has no excess, or an infinity would turn into NaN.
  void combine_in_memory(const Nest& nest, Id id, const std::string& value) {
    const std::string place = element(nest.code[id]);
    if (!nest.compensations.contains(id)) return combine(nest.code[id], place, value);
    const std::string_view type = type_name(nest.code[id].dtype);
    const std::string kept = element(nest.compensations.at(id));
    open("{{");
    line("const {} corrected = {} - {};", type, value, kept);
    line("const {} after = {} + corrected;", type, place);
    line("const {} excess = (after - {}) - corrected;", type, place);
    line("{} = after;", place);
    line("{} = isfinite(excess) ? excess : 0;", kept);
    close();
  }

  static void print(const Product& /*product*/) { __builtin_unreachable(); }  // The target has no library.

  static void print(const Call& call) {
    const std::string_view name = signature_of(call.primitive).name;
    if (std::holds_alternative<External>(call.primitive))
      fail<TransformError>("an external function has no form in C; use compile, which can call it");
    if (std::holds_alternative<Collective>(call.primitive))
      fail<TransformError>("a collective has no form in C; use compile, which can call MPI");
    fail<TransformError>("{} of {} has no form in C; use compile, which calls the library for it", name,
                         call.operand_types.at(0));
  }

  void print(const Branch& branch) {
    open("if ({}) {{", element(branch.condition));
    print(branch.if_true);
    --indent_;
    open("}} else {{");
    print(branch.if_false);
    close();
  }

  void print(const Loop& loop) {
    const std::string step = axis_name(loop.step);
    open("{{");
    line("int64_t {} = 0;", step);
    open("for (; {0} < {1}; ++{0}) {{", step, program_.extents[loop.step]);
    line("const int64_t {} = {} % 2;", axis_name(loop.parity), step);
    line("(void){};", axis_name(loop.parity));
    if (loop.condition) line("if (!{}) break;", element(*loop.condition));
    if (loop.guarding_checks > 0) line("if (failed_check < {}) break;", loop.guarding_checks);
    print(loop.body);
    close();
    if (loop.final_parity) line("{} = {} % 2;", element(*loop.final_parity), step);
    close();
  }

  void print(const Tiles& tiles) {
    const std::string origin = axis_name(tiles.origin);
    print(tiles.start);
    open_parts(origin, "0", text("{}", program_.extents[tiles.axis]), tiles.size);
    line("(void){}_end;", origin);
    tiles_ = &tiles;
    print(tiles.body);
    tiles_ = nullptr;
    close();
    print(tiles.finish);
  }

  const Program& program_;
  Statements statements_;
  std::size_t indent_ = 1;
  const Tiles* tiles_ = nullptr;  // Those whose body is being printed.
};

}  // namespace

std::string array_name(Storage storage, std::size_t slot) {
  if (storage == Storage::Constant) return text("lm_table{}", slot);
  return text("{}{}", storage == Storage::Input ? "in" : "out", slot);
}

Statements print_steps(const Program& program) { return StepPrinter(program).print_all(); }

}  // namespace lamina::detail::compiler::c
