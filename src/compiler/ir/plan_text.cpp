#include "src/compiler/ir/plan_text.hpp"

#include <map>

#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

std::string_view name_of(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Constant:
    case Opcode::Position: return "";
    case Opcode::Load: return instruction.operands[0] == no_id ? "load" : "gather";
    case Opcode::Store: return "store";
    case Opcode::Accumulate: return instruction.operands[0] == no_id ? "reduce" : "scatter";
    case Opcode::Unary: return name_of(UnaryFn{instruction.function});
    case Opcode::Binary: return name_of(BinaryFn{instruction.function});
    case Opcode::Compare: return "compare";
    case Opcode::Select: return "select";
    case Opcode::Convert:
    case Opcode::Reinterpret: return "convert";
    case Opcode::Carry: return "carry";
    case Opcode::Check: return "check";
    case Opcode::MultiplyAdd: break;
  }
  return "multiply_add";
}

class PlanWriter {
 public:
  PlanWriter(const Program& program, const StepSeconds* seconds) : program_(program), seconds_(seconds) {
    for (const Step& step : program.steps) total_ += seconds_in(step);
    write(program.steps, 0);
    out += text("workspace: {} bytes, and {} for each thread\n", program.shared_bytes, program.local_bytes);
  }

  std::string operator()(const Nest& nest) const {
    std::string line = nest.loops.empty() ? "scalars" : "loops ";
    for (const Axis axis : nest.loops) {
      line += text("{}{}", axis == nest.loops[0] ? "" : " x ", extent(axis));
      if (axis == nest.lanes) line += text(" ({} lanes)", nest.width);
    }
    if (nest.inner) line += nest.inner->condition != no_id ? ", while" : text(", {} steps", extent(nest.inner->step));
    if (nest.is_interpreted) line += ", interpreted";
    std::map<std::string_view, int> counts;
    for (const Instruction& instruction : nest.code) ++counts[name_of(instruction)];
    counts.erase("");
    for (const char* separator = ": "; const auto& [name, count] : counts)
      line += text("{}{} {}", std::exchange(separator, ", "), count, name);
    return line;
  }
  std::string operator()(const Product& product) const {
    const auto size_without = [&](const Address& address) {
      const Affine offset = program_.locate(address).offset;
      std::int64_t size = 1;
      for (const Axis axis : product.axes) size *= offset.factor_of(axis) == 0 ? extent(axis) : 1;
      return size;
    };
    return text("matrix product {0} x {1} times {1} x {2}", size_without(product.b), size_without(product.c),
                size_without(product.a));
  }
  std::string operator()(const Call& call) const { return text("call of {}", signature_of(call.primitive).name); }
  std::string operator()(const Branch&) const { return "if"; }
  std::string operator()(const Loop& loop) const {
    return loop.condition ? "while" : text("{} steps", extent(loop.step));
  }
  std::string operator()(const Tiles& tiles) const {
    return text("{} in tiles of {}{}", extent(tiles.axis), tiles.size, tiles.is_parallel ? ", on threads" : "");
  }

  std::string out;

 private:
  std::int64_t extent(Axis axis) const {
    return tiles_ != nullptr && tiles_->axis == axis ? std::min(tiles_->size, program_.extents[axis])
                                                     : program_.extents[axis];
  }

  double seconds_in(const Step& step) const {
    double seconds = seconds_ != nullptr && seconds_->contains(&step) ? seconds_->at(&step) : 0;
    for (const Block* block : blocks_of(step))
      for (const Step& inner : *block) seconds += seconds_in(inner);
    return seconds;
  }

  void write_line(const std::string& line, int depth, const Step* step = nullptr) {
    if (seconds_ != nullptr)
      out += step == nullptr
                 ? std::string(21, ' ')
                 : text("{:10.1f} us {:4.0f}%  ", 1e6 * seconds_in(*step), 100 * seconds_in(*step) / total_);
    out += text("{:{}}{}\n", "", 2 * depth, line);
  }

  void write(const Block& block, int depth) {
    for (const Step& step : block) {
      write_line(std::visit(*this, step.what), depth, &step);
      const auto* tiles = std::get_if<Tiles>(&step.what);
      const auto* branch = std::get_if<Branch>(&step.what);
      for (const Block* inner : blocks_of(step)) {
        if (branch != nullptr && inner == &branch->if_false && !inner->empty()) write_line("else", depth);
        const ScopedValue inside(tiles_, tiles != nullptr && inner == &tiles->body ? tiles : nullptr);
        write(*inner, depth + 1);
      }
    }
  }

  const Program& program_;
  const StepSeconds* seconds_;
  double total_ = 0;
  const Tiles* tiles_ = nullptr;
};

}  // namespace

std::string to_text(const Program& program, const StepSeconds* seconds) { return PlanWriter(program, seconds).out; }

}  // namespace lamina::detail::compiler
