// Turns each BufferFacts::initial into a nest that fills the buffer, or into a first write that ignores what is there.
#include "src/compiler/passes/loop_order.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/compiler/passes/tiles.hpp"

namespace lamina::detail::compiler {
namespace {

class Initialiser {
 public:
  Initialiser(Schedule& schedule, const Target& target)
      : schedule_(schedule), target_(target), writes_(schedule.buffers.size()) {
    for_each_access(schedule_, schedule_.steps,
                    [&](const Address& address, Use use) { writes_[address.buffer] += use == Use::Read ? 0 : 1; });
  }

  void run() {
    Block steps;
    move_steps(schedule_.steps, steps);
    for (Id id = 0; id < schedule_.buffers.size(); ++id)
      if (schedule_.buffers[id].storage == Storage::Output) fill(id, steps);
    schedule_.steps = std::move(steps);
  }

 private:
  // Moves the steps to `done`, and inserts each buffer's initialisation before its first use.
  void move_steps(Block& block, Block& done) {
    for (Step& step : block) {
      overwrite_where_possible(step, nullptr);
      for (const Id buffer : unfilled_buffers(step)) fill(buffer, done);
      if (auto* tiles = std::get_if<Tiles>(&step.what)) {
        fill_for_tiles(*tiles, done);
      } else {
        for (Block* inner : blocks_of(step)) {
          Block steps = std::exchange(*inner, {});
          move_steps(steps, *inner);
        }
      }
      done.push_back(std::move(step));
    }
  }

  // Each tile fills its own part of a buffer if it has one, and each worker its own copy. The rest is filled `before`.
  void fill_for_tiles(Tiles& tiles, Block& before) {
    const TiledDims dims = tiled_dims(schedule_, tiles);
    for (Step& step : std::exchange(tiles.body, {})) {
      overwrite_where_possible(step, &tiles);
      for (const Id buffer : unfilled_buffers(step)) {
        if (const auto dim = dims.find(buffer); dim != dims.end() && covers(tiles.axis, buffer, dim->second))
          fill(buffer, tiles.body, &tiles, dim->second);
        else fill(buffer, schedule_.buffers[buffer].storage == Storage::Local ? tiles.start : before);
      }
      tiles.body.push_back(std::move(step));
    }
    for (const Step& merge : tiles.finish)
      fill(schedule_.address_of(std::get<Nest>(merge.what).code.back()).buffer, before);
  }

  std::vector<Id> unfilled_buffers(const Step& step) const {
    std::vector<Id> buffers;
    for_each_own_access(schedule_, step, [&](const Address& address, Use) {
      if (schedule_.buffer_facts[address.buffer].initial) buffers.push_back(address.buffer);
    });
    return buffers;
  }

  // Does nothing if the buffer needs no more filling. With tiles, it fills one tile of `tiled_dim`.
  void fill(Id buffer, Block& block, const Tiles* tiles = nullptr, std::int64_t tiled_dim = 0) {
    const std::optional<std::uint64_t> initial = std::exchange(schedule_.buffer_facts[buffer].initial, none);
    if (!initial) return;
    const DType dtype = schedule_.buffers[buffer].dtype;
    Axes axes = schedule_.buffers[buffer].axes;
    if (tiles != nullptr) {
      for (Axis& axis : axes)
        if (axis == tiles->axis) axis = schedule_.add_axis_like(axis, schedule_.extent(axis));
      axes[tiled_dim] = tiles->axis;
    }
    Nest nest{axes,
              {{.opcode = Opcode::Constant, .dtype = dtype, .payload = *initial},
               Instruction::store(dtype, 0, schedule_.add_address(address_at(buffer, axes)))}};
    choose_loop_order(nest, tiles, schedule_, target_);
    block.push_back({std::move(nest)});
  }

  void overwrite_where_possible(Step& step, const Tiles* tiles) {
    if (auto* nest = std::get_if<Nest>(&step.what)) {
      for (Id id = 0; id < nest->code.size(); ++id) {
        if (!can_overwrite(*nest, nest->code[id], tiles)) continue;
        nest->overwriting.push_back(id);
        schedule_.buffer_facts[schedule_.address_of(nest->code[id]).buffer].initial = none;
      }
    } else if (auto* product = std::get_if<Product>(&step.what);
               product != nullptr && writes_all(product->c, product->axes, tiles)) {
      product->accumulates = false;
      schedule_.buffer_facts[product->c.buffer].initial = none;
    }
  }

  // See Nest::overwriting.
  bool can_overwrite(const Nest& nest, const Instruction& instruction, const Tiles* tiles) const {
    if (instruction.opcode != Opcode::Accumulate) return false;
    const Address& address = schedule_.address_of(instruction);
    const auto is_kept = [&](Axis axis) { return dim_along(address, axis).has_value(); };
    return writes_all(address, nest.loops, tiles) && std::ranges::is_partitioned(nest.loops, is_kept) &&
           schedule_.buffer_facts[address.buffer].initial ==
               identity_bits(BinaryFn{instruction.function}, instruction.dtype);
  }

  // Whether this is an unfilled buffer's only write, and reaches each element in one run of its loops.
  bool writes_all(const Address& address, const Axes& loops, const Tiles* tiles) const {
    if (!schedule_.buffer_facts[address.buffer].initial || writes_[address.buffer] != 1 ||
        address.dynamic[0].factor != 0)
      return false;
    for (std::int64_t dim = 0; dim < std::ssize(address.index); ++dim) {
      const Affine& index = address.index[dim];
      if (index.is_constant()) return false;
      const Axis axis = index.terms[0].axis;
      if (!index.is(axis) || !contains(loops, axis) || !covers(axis, address.buffer, dim)) return false;
    }
    return tiles == nullptr || contains(address.axes(), tiles->axis);
  }

  // Whether a loop over the axis reaches all of a buffer's dim.
  bool covers(Axis axis, Id buffer, std::int64_t dim) const {
    const auto& window = schedule_.buffers[buffer].window;
    return (window && window->dim == dim) ||
           schedule_.extent(axis) == schedule_.extent(schedule_.buffers[buffer].axes[dim]);
  }

  Schedule& schedule_;
  const Target& target_;
  std::vector<std::size_t> writes_;  // By buffer.
};

}  // namespace

Schedule initialise_buffers(Schedule schedule, const Target& target) {
  Initialiser(schedule, target).run();
  return schedule;
}

}  // namespace lamina::detail::compiler
