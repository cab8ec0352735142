// A buffer with an initial value is filled just before its first use, unless that use can as well overwrite it.
#include <map>
#include <set>

#include "src/compiler/passes/constant_zeros.hpp"
#include "src/compiler/passes/loop_order.hpp"
#include "src/compiler/passes/passes.hpp"

namespace lamina::detail::compiler {
namespace {

// Outputs of this size leave the cache before anyone reads them.
constexpr std::int64_t min_streamed_bytes = 12 << 20;
// A small tensor lies inside its header, where it is not aligned for such stores.
constexpr std::int64_t min_streamed_elements = 4096;
constexpr std::size_t max_streams = 4;

class Arranger {
 public:
  Arranger(Flow& flow, const Target& target) : flow_(flow), program_(flow.program), target_(target) {
    for (const Buffer& buffer : program_.buffers)
      if (buffer.storage == Storage::Output)
        output_bytes_ += program_.size_of(buffer.axes) * static_cast<std::int64_t>(size_of(buffer.dtype));
    for_each_access(program_, program_.steps, [&](const Address& address, Use use) {
      Census& census = census_[address.buffer];
      ++(use == Use::Read ? census.reads : census.writes);
    });
  }

  void run() {
    Block steps;
    if (program_.status) fill(program_.status->buffer, steps);
    arrange(program_.steps, steps, nullptr, nullptr);
    for (Id id = 0; id < program_.buffers.size(); ++id)
      if (program_.buffers[id].storage == Storage::Output) fill(id, steps);
    program_.steps = std::move(steps);
  }

 private:
  struct Census {
    std::size_t reads = 0, writes = 0;
  };

  void fill(Id id, Block& block, const Tiles* tiles = nullptr, std::int64_t tiled_dim = 0) {
    const std::optional<std::uint64_t> initial = std::exchange(flow_.buffers[id].initial, none);
    if (!initial) return;
    const DType dtype = program_.buffers[id].dtype;
    Axes axes = program_.buffers[id].axes;
    if (tiles != nullptr) {
      for (Axis& axis : axes)
        if (axis == tiles->axis) axis = flow_.add_axis(flow_.extent(axis), flow_.axes[axis].depth);
      axes[tiled_dim] = tiles->axis;
    }
    Nest nest{axes,
              {{.opcode = Opcode::Constant, .dtype = dtype, .payload = *initial},
               {Opcode::Store, dtype, 0, {no_id, no_id, 0, no_id}, flow_.add_address(address_at(id, axes))}}};
    choose_loop_order(nest, tiles, flow_, target_);
    block.push_back({std::move(nest)});
  }

  // The dim of a buffer along which each tile can fill its own part.
  std::optional<std::int64_t> tiled_dim(const Address& address, const Tiles& tiles) const {
    if (const auto& window = flow_.buffers[address.buffer].window) return window->first;
    std::optional<std::int64_t> dim = dim_along(address, tiles.axis);
    for_each_access(program_, tiles.body, [&](const Address& other, Use) {
      if (other.buffer == address.buffer && dim_along(other, tiles.axis) != dim) dim = none;
    });
    const bool is_covered =
        dim && flow_.extent(program_.buffers[address.buffer].axes[*dim]) == flow_.extent(tiles.axis);
    return is_covered ? dim : none;
  }

  // Whether this is the buffer's only write, and reaches each element in one run of its loops.
  bool writes_all(const Address& address, const Axes& loops, const Tiles* tiles) const {
    if (!flow_.buffers[address.buffer].initial || census_.at(address.buffer).writes != 1 ||
        address.dynamic[0].factor != 0)
      return false;
    Axes axes;
    for (std::size_t dim = 0; dim < address.index.size(); ++dim) {
      const Affine& index = address.index[dim];
      if (index.is_constant() || !index.is(index.terms[0].axis) || !contains(loops, index.terms[0].axis)) return false;
      const auto& window = flow_.buffers[address.buffer].window;
      const bool is_window = window && window->first == static_cast<std::int64_t>(dim);
      if (!is_window && flow_.extent(index.terms[0].axis) != flow_.extent(program_.buffers[address.buffer].axes[dim]))
        return false;
      axes.push_back(index.terms[0].axis);
    }
    return tiles == nullptr || contains(axes, tiles->axis);
  }

  void arrange_nest(Nest& nest, const Tiles* tiles, bool may_overwrite) {
    choose_loop_order(nest, tiles, flow_, target_);
    std::set<Id> streams;
    bool needs_cache = false;
    for (Id i = 0; i < nest.code.size(); ++i) {
      const Instruction& instruction = nest.code[i];
      if (!instruction.writes()) continue;
      const Address& address = flow_.address_of(instruction);
      if (program_.buffers[address.buffer].storage == Storage::Output) {
        streams.insert(address.buffer);
        needs_cache |= census_[address.buffer].reads > 0 ||
                       program_.size_of(program_.buffers[address.buffer].axes) < min_streamed_elements;
      }
      if (instruction.opcode != Opcode::Accumulate || !may_overwrite || !writes_all(address, nest.loops, tiles) ||
          flow_.buffers[address.buffer].initial != identity_bits(BinaryFn{instruction.function}, instruction.dtype))
        continue;
      const auto is_kept = [&](Axis axis) { return dim_along(address, axis).has_value(); };
      if (!std::ranges::is_partitioned(nest.loops, is_kept)) continue;
      nest.overwriting.push_back(i);
      flow_.buffers[address.buffer].initial = none;
    }
    // A sum that overwrites in the innermost loop could not be skipped there.
    const auto keeps_last_loop = [&](Id i) {
      return dim_along(flow_.address_of(nest.code[i]), nest.loops.back()).has_value();
    };
    if (!nest.loops.empty() && std::ranges::none_of(nest.overwriting, keeps_last_loop))
      nest.seeds = sparse_seeds(nest, program_);
    nest.streams = target_.outputs_are_aligned && output_bytes_ >= min_streamed_bytes && !streams.empty() &&
                   streams.size() <= max_streams && !needs_cache && nest.lanes && nest.lanes == nest.loops.back();
  }

  // Moves the steps to `done`. In the body of tiles, `before` is the block that gets those tiles.
  void arrange(Block& block, Block& done, Tiles* tiles, Block* before) {
    for (Step& step : block) {
      if (auto* nest = std::get_if<Nest>(&step.what)) arrange_nest(*nest, tiles, true);
      if (auto* product = std::get_if<Product>(&step.what);
          product != nullptr && writes_all(product->c, product->axes, tiles)) {
        product->accumulates = false;
        flow_.buffers[product->c.buffer].initial = none;
      }
      std::vector<Address> unfilled;
      for_each_own_access(program_, step, [&](const Address& address, Use) {
        if (flow_.buffers[address.buffer].initial) unfilled.push_back(address);
      });
      for (const Address& address : unfilled) {
        if (!flow_.buffers[address.buffer].initial) continue;
        if (tiles == nullptr) fill(address.buffer, done);
        else if (const std::optional<std::int64_t> dim = tiled_dim(address, *tiles))
          fill(address.buffer, done, tiles, *dim);
        else fill(address.buffer, program_.buffers[address.buffer].storage == Storage::Local ? tiles->start : *before);
      }

      if (auto* inner_tiles = std::get_if<Tiles>(&step.what)) {
        arrange_tiles(*inner_tiles, done);
      } else {
        for (Block* inner : blocks_of(step)) {
          Block arranged;
          arrange(*inner, arranged, nullptr, nullptr);
          *inner = std::move(arranged);
        }
      }
      std::vector<Nest> parts;
      if (const auto* nest = std::get_if<Nest>(&step.what); nest != nullptr && tiles == nullptr)
        parts = specialised_by_lanes(*nest, flow_, target_.vector_bytes);
      for (Nest& part : parts) done.push_back({std::move(part)});
      if (parts.empty()) done.push_back(tiles == nullptr ? std::move(step) : step);
    }
  }

  void arrange_tiles(Tiles& tiles, Block& before) {
    Block body;
    arrange(tiles.body, body, &tiles, &before);
    tiles.body = std::move(body);
    for (Step& step : tiles.finish) {
      Nest& merge = std::get<Nest>(step.what);
      arrange_nest(merge, nullptr, false);
      fill(flow_.address_of(merge.code.back()).buffer, before);
    }
  }

  Flow& flow_;
  Program& program_;
  const Target& target_;
  std::map<Id, Census> census_;
  std::int64_t output_bytes_ = 0;
};

}  // namespace

void arrange_loops(Flow& flow, const Target& target) { Arranger(flow, target).run(); }

}  // namespace lamina::detail::compiler
