#include "src/compiler/c/steps.hpp"

#include <map>

#include "src/compiler/c/expressions.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::c {
namespace {

// Where the instructions of a nest go. A depth is the number of loops around a place.
struct Placement {
  Placement(const Program& program, const Nest& nest) : is_live(needed_instructions(nest.code)) {
    for (const Axes& axes : axes_of_each(program, nest)) depths.push_back(loops_around(nest.loops, axes));
  }

  std::vector<std::size_t> depths;  // The least at which a value, or the address of a write, is known.
  std::vector<bool> is_live;
};

class StepPrinter {
 public:
  explicit StepPrinter(const Program& program) : program_(program) {}

  Statements print_all() && {
    print(program_.steps);
    if (program_.status) line("return {0} == INT32_MAX ? 0 : (int){0} + 1;", element(*program_.status));
    else line("return 0;");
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
      const Instruction& instruction = nest.code[id];
      if (!placement.is_live[id] || placement.depths[id] != depth) continue;
      if (instruction.opcode == Opcode::Accumulate) accumulators.push_back(id);
      if (!instruction.writes())
        line("const {} {} = {};", type_name(instruction.dtype), value_name(id),
             instruction.opcode == Opcode::Load ? element(instruction) : expression(nest.code, id));
    }
    for (const Id id : accumulators) {
      const Instruction& instruction = nest.code[id];
      const std::string identity =
          literal(identity_bits(combiner_of(instruction), instruction.dtype), instruction.dtype);
      if (nest.overwrites(id)) line("{} = {};", element(instruction), identity);
      if (!is_innermost) line("{} {} = {};", type_name(instruction.dtype), value_name(id), identity);
    }

    if (is_innermost) {
      for (Id id = 0; id < nest.code.size(); ++id)
        if (nest.code[id].writes()) print_write(nest.code[id], id, placement.depths[id] < depth);
      return;
    }
    open_loop(nest.loops[depth]);
    print_from(nest, placement, depth + 1);
    close();
    for (const Id id : accumulators) combine(nest.code[id], element(nest.code[id]), value_name(id));
  }

  void print_write(const Instruction& write, Id id, bool has_variable) {
    std::string value = value_name(write.operands[2]);
    if (write.opcode == Opcode::Store) return line("{} = {};", element(write), value);
    if (write.operands[3] != no_id)
      value = text("({})", binary(BinaryFn::Mul, write.dtype, value, value_name(write.operands[3])));
    combine(write, has_variable ? value_name(id) : element(write), value);
  }

  static BinaryFn combiner_of(const Instruction& accumulate) { return static_cast<BinaryFn>(accumulate.function); }

  void combine(const Instruction& accumulate, const std::string& place, const std::string& value) {
    line("{} = {};", place, binary(combiner_of(accumulate), accumulate.dtype, place, value));
  }

  void open_loop(Axis axis) {
    const auto tile = origins_.find(axis);
    const std::string name = axis_name(axis);
    if (tile == origins_.end()) open("for (int64_t {0} = 0; {0} < {1}; ++{0}) {{", name, program_.extents[axis]);
    else open("for (int64_t {0} = {1}; {0} < {1}_end; ++{0}) {{", name, axis_name(tile->second));
  }

  static void print(const Product& /*product*/) { __builtin_unreachable(); }  // The target has no library.

  static void print(const Call& call) {
    const std::string_view name = signature_of(call.primitive).name;
    if (std::holds_alternative<External>(call.primitive))
      fail<TransformError>("an external function has no form in C; use compile, which can call it");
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
    if (loop.stops_on_failure && program_.status) line("if ({} != INT32_MAX) break;", element(*program_.status));
    print(loop.body);
    close();
    if (loop.final_parity) line("{} = {} % 2;", element(*loop.final_parity), step);
    close();
  }

  void print(const Tiles& tiles) {
    const std::string origin = axis_name(tiles.origin);
    const std::int64_t extent = program_.extents[tiles.axis];
    print(tiles.start);
    open("for (int64_t {0} = 0; {0} < {1}; {0} += {2}) {{", origin, extent, tiles.size);
    line("const int64_t {0}_end = {0} + {2} < {1} ? {0} + {2} : {1};", origin, extent, tiles.size);
    line("(void){}_end;", origin);
    origins_.emplace(tiles.axis, tiles.origin);
    print(tiles.body);
    origins_.erase(tiles.axis);
    close();
    print(tiles.finish);
  }

  const Program& program_;
  Statements statements_;
  std::size_t indent_ = 1;
  std::map<Axis, Axis> origins_;  // Of the axes that are being tiled.
};

}  // namespace

std::string array_name(Storage storage, std::size_t slot) {
  if (storage == Storage::Constant) return text("lm_table{}", slot);
  return text("{}{}", storage == Storage::Input ? "in" : "out", slot);
}

Statements print_steps(const Program& program) { return StepPrinter(program).print_all(); }

}  // namespace lamina::detail::compiler::c
