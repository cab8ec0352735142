#include "src/compiler/cuda/serial.hpp"

#include <set>

#include "src/compiler/c/expressions.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler::cuda_c {
namespace {

class SerialPrinter {
 public:
  SerialPrinter(const Program& program, ArrayName array_name) : program_(program), array_name_(array_name) {}

  // Each dtype has a workspace of its own, so that no element is read as another type and all can be registers.
  std::string print() && {
    print(program_.steps);
    std::string arrays;
    for (const DType dtype : workspaces_)
      arrays += text("{} work_{}[{}];\n", c::type_name(dtype), dtype, program_.shared_bytes / size_of(dtype));
    return text("{{\n{}{}}}\n", arrays, code_);
  }

 private:
  template <class... Args>
  void line(FormatString<Args...> format, const Args&... args) {
    code_.append(text<Args...>(format, args...)) += '\n';
  }

  std::string element(const Address& address, std::span<const Id> operands = {}) {
    const Location location = program_.locate(address);
    const bool is_own = location.storage == Storage::Shared;
    if (is_own) workspaces_.insert(location.dtype);
    return text("{}[{}]", is_own ? text("work_{}", location.dtype) : array_name_(location.storage, location.slot),
                c::element_index(location, operands));
  }

  void print(const Block& block) {
    for (const Step& step : block) {
      if (const auto* nest = std::get_if<Nest>(&step.what)) print(*nest);
      else if (const auto* loop = std::get_if<Loop>(&step.what)) print(*loop);
      else print(std::get<Branch>(step.what));
    }
  }

  void print(const Nest& nest) {
    for (const Axis axis : nest.loops)
      line("for (int64_t {0} = 0; {0} < {1}; ++{0})", c::axis_name(axis), program_.extent(axis));
    line("{{");
    const std::vector<Axes> axes = axes_of_each(program_, nest);
    for (Id id = 0; id < nest.code.size(); ++id) {
      if (nest.inner && id == nest.inner->first)
        for (const std::string& each : c::inner_loop_head(program_, nest, "")) line("{}", each);
      print_instruction(nest, id, axes[id]);
      if (!nest.inner || id + 1 != nest.inner->last) continue;
      for (const std::string& each : c::inner_loop_tail(nest)) line("{}", each);
      line("}}");
    }
    line("}}");
  }

  void print_instruction(const Nest& nest, Id id, const Axes& axes) {
    const Instruction& instruction = nest.code[id];
    const auto& [opcode, dtype, function, operands, payload] = instruction;
    if (opcode == Opcode::Carry) return;
    if (!instruction.has_address()) return line("{}", define_value(nest.code, id));
    const std::string place = element(program_.address_of(instruction), operands);
    if (opcode == Opcode::Load) return line("const {} {} = {};", c::type_name(dtype), c::value_name(id), place);
    const std::string value = c::value_name(operands[2]);
    if (opcode == Opcode::Store) return line("{} = {};", place, value);

    line("const {} t{} = {};", c::type_name(dtype), id,
         operands[3] == no_id ? value : c::binary(BinaryFn::Mul, dtype, value, c::value_name(operands[3])));
    if (nest.overwrites(id)) {
      std::string is_first = "true";
      for (const Axis axis : nest.loops)
        if (!contains(axes, axis)) is_first += text(" && {} == 0", c::axis_name(axis));
      line("if ({}) {} = {};", is_first, place, c::literal(identity_bits(BinaryFn{function}, dtype), dtype));
    }
    line("{} = {};", place, c::binary(BinaryFn{function}, dtype, place, text("t{}", id)));
  }

  void print(const Branch& branch) {
    line("if ({}) {{", element(branch.condition));
    print(branch.if_true);
    line("}} else {{");
    print(branch.if_false);
    line("}}");
  }

  void print(const Loop& loop) {
    const std::string step = c::axis_name(loop.step);
    const std::string parity = c::axis_name(loop.parity);
    line("{{\nint64_t {0} = 0, {1} = 0;\nfor (; {0} < {2} && {3}; {1} = ++{0} % 2) {{", step, parity,
         program_.extent(loop.step), loop.condition ? element(*loop.condition) : "true");
    print(loop.body);
    line("}}");
    if (loop.final_parity) line("{} = {};", element(*loop.final_parity), parity);
    line("}}");
  }

  const Program& program_;
  ArrayName array_name_;
  std::string code_;
  std::set<DType> workspaces_;
};

}  // namespace

std::optional<std::int64_t> serial_width(const Program& program) {
  if (!program.checks.empty()) return none;
  std::int64_t width = 1;
  for (const auto& [step, tiles] : steps_in_order(program.steps)) {
    if (const auto* nest = std::get_if<Nest>(&step->what)) width = std::max(width, program.size_of(nest->loops));
    else if (blocks_of(*step).empty()) return none;
  }
  return width;
}

std::string print_serial(const Program& program, ArrayName array_name) {
  return SerialPrinter(program, array_name).print();
}

KernelText print_examples(const Program& program, const TypeList& inputs, const Flags& is_batched,
                          const TypeList& outputs) {
  std::string parameters;
  const auto declare = [&](std::string_view stem, const TypeList& types, std::string_view qualifier) {
    for (std::size_t i = 0; i < types.size(); ++i)
      parameters += text("{}{}* __restrict__ {}{}, ", qualifier, c::type_name(types[i].dtype), stem, i);
  };
  declare("in", inputs, "const ");
  declare("out", outputs, "");
  declare("table", list_of<TypeList>(program.constants, [](const Tensor& x) { return type_of(x); }), "const ");
  const std::string body = print_serial(program, [&](Storage storage, std::size_t slot) {
    if (storage == Storage::Constant) return text("table{}", slot);
    if (storage == Storage::Output) return text("(out{} + example * {})", slot, numel_of(outputs[slot].shape));
    return text("(in{} + example * {})", slot, is_batched[slot] ? numel_of(inputs[slot].shape) : 0);
  });
  return define_kernel("examples", parameters + "int64_t examples", "FOR_EACH(example, examples) " + body);
}

}  // namespace lamina::detail::compiler::cuda_c
