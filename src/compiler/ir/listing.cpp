#include "src/compiler/ir/listing.hpp"

#include <set>

#include "src/core/bits.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

template <std::ranges::range List, std::invocable<std::ranges::range_value_t<List>> Name>
std::string comma_separated(const List& list, const Name& name) {
  std::string out;
  for (const auto& each : list) out += (out.empty() ? "" : ", ") + name(each);
  return out;
}

class Lister {
 public:
  explicit Lister(const Declarations& stage) : stage_(stage) {}

  void add_item(const Flow& flow, Id id) {
    const Item& item = flow.items[id];
    if (item.compound == no_id) {
      body_ += statement(id, item.instruction);
    } else {
      const Compound& compound = flow.compounds[item.compound];
      body_ += text("%{}: {}", id, std::visit(*this, compound.step.what));
      for (const Id scope : compound.scopes) body_ += text(" {{s{}}}", scope);
    }
    if (!item.axes.empty()) body_ += "  for " + axes(item.axes);
    body_ += item.scope == 0 ? "\n" : text("  in s{}\n", item.scope);
    if (item.compound == no_id) return;
    if (const auto* nest = std::get_if<Nest>(&flow.compounds[item.compound].step.what)) add_code(*nest, 1);
  }

  void add_block(const Block& block, std::size_t depth = 0) {
    for (const Step& step : block) {
      line(depth, std::visit(*this, step.what));
      if (const auto* nest = std::get_if<Nest>(&step.what)) add_code(*nest, depth + 1);
      const auto* tiles = std::get_if<Tiles>(&step.what);
      const auto* branch = std::get_if<Branch>(&step.what);
      for (const Block* inner : blocks_of(step)) {
        if (inner->empty()) continue;
        if (branch != nullptr && inner == &branch->if_false) line(depth, "else");
        if (tiles != nullptr && inner == &tiles->body && !tiles->start.empty()) line(depth, "each tile");
        if (tiles != nullptr && inner == &tiles->finish) line(depth, "then each worker in turn");
        add_block(*inner, depth + 1);
      }
    }
  }

  // `remark` ends the line of a buffer.
  std::string finish(FunctionRef<std::string(Id)> remark) {
    std::string buffers;
    for (const Id id : buffers_) buffers += declaration(id, stage_.buffers.at(id)) + remark(id) + '\n';
    const auto range = [&](Axis each) { return text("i{} < {}", each, stage_.extents.at(each)); };
    return comma_separated(axes_, range) + (axes_.empty() ? "" : "\n") + buffers + body_;
  }

  std::string operator()(const Nest& nest) {
    const std::string how = (nest.guard != no_id ? text(", if any %{}", nest.guard) : "") +
                            (nest.skips.empty() ? "" : ", skipping zeros") +
                            (nest.is_interpreted ? ", interpreted" : "");
    if (nest.loops.empty()) return "scalars" + how;
    const auto loop = [&](Axis each) {
      return axis(each) + (each == nest.lanes ? text(" ({} lanes)", nest.width) : "");
    };
    return "for " + comma_separated(nest.loops, loop) + (nest.streams ? ", streaming" : "") + how;
  }
  std::string operator()(const Product& product) {
    return text("{} {}= matrix product of {} and {}", element(product.c), product.accumulates ? "add" : "",
                element(product.a), element(product.b));
  }
  std::string operator()(const Call& call) {
    const auto name = [&](const Address& address) { return element(address); };
    return text("({}) = call {}({})", comma_separated(call.results, name), signature_of(call.primitive).name,
                comma_separated(call.operands, name));
  }
  std::string operator()(const Branch& branch) { return "if " + element(branch.condition); }
  std::string operator()(const Loop& loop) {
    return text("loop {} with parity {}{}{}", axis(loop.step), axis(loop.parity),
                loop.condition ? " while " + element(*loop.condition) : "",
                loop.final_parity ? ", last parity to " + element(*loop.final_parity) : "");
  }
  std::string operator()(const Tiles& tiles) {
    return text("tiles of {} from {}, {} at a time{}", axis(tiles.axis), axis(tiles.origin), tiles.size,
                tiles.is_parallel ? ", on threads" : "");
  }

 private:
  void line(std::size_t depth, const std::string& words) { body_ += text("{:{}}{}\n", "", 2 * depth, words); }

  void add_code(const Nest& nest, std::size_t depth) {
    for (Id id = 0; id < nest.code.size(); ++id) {
      if (const std::optional<InnerLoop>& loop = nest.inner; loop && id == loop->first)
        line(depth, "loop " + axis(loop->step) + (loop->condition == no_id ? "" : text(" while %{}", loop->condition)));
      line(depth + (nest.repeats(id) ? 1 : 0),
           statement(id, nest.code[id]) + (nest.overwrites(id) ? "  overwriting" : "") +
               (nest.compensations.contains(id) ? "  compensated in " + element(nest.compensations.at(id)) : ""));
    }
  }

  std::string axis(Axis each) { return text("i{}", *axes_.insert(each).first); }
  std::string axes(const Axes& list) {
    return comma_separated(list, [&](Axis each) { return axis(each); });
  }

  static void add_term(std::string& sum, std::int64_t factor, const std::string& name) {
    if (factor == 0) return;
    if (!sum.empty()) sum += factor < 0 ? " - " : " + ";
    else if (factor < 0) sum += '-';
    if (name.empty() || std::abs(factor) != 1) sum += text("{}{}", std::abs(factor), name.empty() ? "" : " ");
    sum += name;
  }
  std::string affine(const Affine& index, std::string sum = "") {
    for (const Term& term : index.terms) add_term(sum, term.factor, axis(term.axis));
    add_term(sum, index.constant, "");
    return sum.empty() ? "0" : sum;
  }

  std::string element(const Address& address, const std::array<Id, 4>& operands = {}) {
    buffers_.insert(address.buffer);
    const auto index = [&](std::int64_t dim) {
      std::string dynamic;
      for (std::size_t k = 0; k < address.dynamic.size(); ++k)
        if (address.dynamic[k].dim == dim) add_term(dynamic, address.dynamic[k].factor, text("%{}", operands[k]));
      return affine(address.index[dim], dynamic);
    };
    return text("b{}[{}]", address.buffer, comma_separated(axis_range(0, std::ssize(address.index)), index));
  }

  std::string statement(Id id, const Instruction& instruction) {
    if (instruction.opcode == Opcode::Check) return expression(instruction);
    if (!instruction.writes()) return text("%{}: {} = {}", id, instruction.dtype, expression(instruction));
    const std::array<Id, 4>& x = instruction.operands;
    return text("{} {}= %{}{}", element(stage_.addresses.at(instruction.payload), x),
                instruction.opcode == Opcode::Store ? "" : name_of(BinaryFn{instruction.function}), x[2],
                x[3] == no_id ? "" : text(" * %{}", x[3]));
  }

  std::string expression(const Instruction& instruction) {
    const std::array<Id, 4>& x = instruction.operands;
    const auto applied = [&](std::string_view name) {
      const std::span used(x.begin(), std::ranges::find(x, no_id));
      return text("{}({})", name, comma_separated(used, [](Id id) { return text("%{}", id); }));
    };
    const auto sign = [&](std::uint8_t flag) { return (instruction.function & flag) != 0 ? "-" : ""; };
    switch (instruction.opcode) {
      case Opcode::Constant: return number_text(instruction.payload, instruction.dtype);
      case Opcode::Position: return axis(static_cast<Axis>(instruction.payload));
      case Opcode::Unary: return applied(name_of(UnaryFn{instruction.function}));
      case Opcode::Binary: return applied(name_of(BinaryFn{instruction.function}));
      case Opcode::Compare: return applied(name_of(Comparison{instruction.function}));
      case Opcode::Select: return applied("select");
      case Opcode::Convert: return applied("convert");
      case Opcode::Reinterpret: return applied("reinterpret");
      case Opcode::Carry: return text("%{}, then %{}", x[0], instruction.payload);
      case Opcode::MultiplyAdd:
        return text("{}({}%{}, %{}, {}%{})", (instruction.function & rounds_once) != 0 ? "fma" : "multiply_add",
                    sign(negates_product), x[0], x[1], sign(negates_addend), x[2]);
      case Opcode::Check: {
        const CheckSite& site = stage_.check_sites.at(instruction.payload);
        return text("{} as element {} of check {}", applied("require"), affine(site.element), site.check);
      }
      default: return element(stage_.addresses.at(instruction.payload), x);
    }
  }

  std::string declaration(Id id, const Buffer& buffer) {
    static constexpr std::array storages{"input", "output", "constant", "shared", "local"};
    Shape shape;
    for (const Axis each : buffer.axes) shape.push_back(stage_.extents.at(each));
    std::string line = text("b{}: {}{} {}", id, buffer.dtype, shape, storages[code_of(buffer.storage)]);
    if (buffer.storage == Storage::Input || buffer.storage == Storage::Output) line += text(" {}", buffer.slot);
    if (buffer.allocation != id)
      line += text(", {} of b{}", buffer.is_version ? "version" : "alias", buffer.allocation);
    if (buffer.window) line += text(", dim {} is the tile from {}", buffer.window->dim, axis(buffer.window->origin));
    if (buffer.strides.size() > 1) line += text(", strides {}", buffer.strides);
    return line;
  }

  const Declarations& stage_;
  std::string body_;
  std::set<Axis> axes_;
  std::set<Id> buffers_;
};

std::string initial_value(const AnnotatedDeclarations& stage, Id buffer) {
  const std::optional<std::uint64_t>& initial = stage.buffer_facts.at(buffer).initial;
  return initial ? ", initially " + number_text(*initial, stage.buffers[buffer].dtype) : "";
}

}  // namespace

std::string listing(const Flow& flow) {
  Lister lister(flow);
  for (Id id = 0; id < flow.items.size(); ++id) lister.add_item(flow, id);
  return lister.finish([&](Id buffer) { return initial_value(flow, buffer); });
}

std::string listing(const Schedule& schedule) {
  Lister lister(schedule);
  lister.add_block(schedule.steps);
  return lister.finish([&](Id buffer) { return initial_value(schedule, buffer); });
}

std::string listing(const Program& program) {
  Lister lister(program);
  lister.add_block(program.steps);
  const auto place = [&](Id id) {
    const Buffer& buffer = program.buffers[id];
    const bool is_planned = buffer.storage == Storage::Shared || buffer.storage == Storage::Local;
    return is_planned ? text(", at byte {}", buffer.start.constant * element_bytes(buffer.dtype)) : "";
  };
  return lister.finish(place) +
         text("workspace: {} shared bytes, {} local\n", program.shared_bytes, program.local_bytes);
}

}  // namespace lamina::detail::compiler
