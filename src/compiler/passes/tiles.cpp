#include "src/compiler/passes/tiles.hpp"

#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "src/compiler/ir/summation.hpp"
#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail::compiler {
namespace {

// The share of the first and of the second level of cache that a tile's intermediates may take. The rest is for the
// inputs and outputs that stream through.
constexpr double first_level_share = 5.0 / 8;
constexpr double second_level_share = 1.0 / 2;
// A shorter tile spends too much on starting its loops, and so aims for the second level.
constexpr double min_first_level_size = 64;
// A scatter should find its updates in the first level, and leave room there for its targets.
constexpr double scattering_size = 32;
// The widest that a nest's lanes get, so that only the last tile has a remainder.
constexpr std::int64_t max_grain = 32;
// The grain must leave this many parts for the threads to share evenly; fewer will do if the tiles fill the lanes.
constexpr std::int64_t min_parts = 8;
constexpr std::int64_t min_parts_in_lanes = 2;
// A sum across the tiles may go through its terms once for each vector of its results, so they should stay in cache.
constexpr double max_summed_size = 4096;
// The library's product adds this many float32 terms at a time to its result.
constexpr double float32_product_block = 512;
// About what it costs to wake the threads, in the units of cost_of.
constexpr double min_parallel_work = 150e3;
constexpr double merging_cost = 64;  // For each element of the sums that the threads must then combine.
// What that takes of one thread. With w threads, the time is work / w + w times that, which is least at a square root.
constexpr double serial_merging_cost = 4;
// If more of the work than this streams along other axes, the tiled one should not be the lanes.
constexpr double max_streamed_share = 1.0 / 16;
// Beside this much work, in the units of cost_of, it does not matter how an element is reached.
constexpr double work_per_negligible_access = 128;
// The terms of a product that repay going through one element of an operand that all tiles share, and packing it too.
constexpr double terms_per_read = 32;
constexpr double terms_per_packing = 256;
constexpr double max_unpacked_elements = 16384;  // The library is taken to pack an operand that has more.

// How the steps of a tile use one buffer.
struct Usage {
  std::size_t accesses = 0, first_step = 0, last_step = 0;
  std::optional<std::int64_t> dim{};  // See tiled_dims.
  bool is_accumulated = false;
};

class TileSizer {
 public:
  TileSizer(Schedule& schedule, const Target& target, const std::vector<std::size_t>& accesses, Tiles& tiles)
      : schedule_(schedule), target_(target), accesses_(accesses), tiles_(tiles) {
    for (std::size_t step = 0; step < tiles.body.size(); ++step) {
      for_each_own_access(schedule_, tiles.body[step], [&](const Address& address, Use use) {
        Usage& usage = usages_[address.buffer];
        if (usage.accesses++ == 0) usage.first_step = step;
        usage.last_step = step;
        usage.is_accumulated |= use == Use::Accumulate;
      });
    }
    for (const auto& [buffer, dim] : tiled_dims(schedule_, tiles)) usages_[buffer].dim = dim;
  }

  // Returns whether tiles are of any use.
  bool run() {
    const std::int64_t extent = schedule_.extent(tiles_.axis);
    if (is_one_vector()) return false;
    const double bytes = bytes_per_position();
    const auto lanes = static_cast<double>(target_.vector_bytes) / sizeof(float);
    const bool fills_lanes =
        lanes > 0 && (bytes * lanes <= second_level_bytes() || has_inner_loop()) && !runs_along_other_axes();

    const std::int64_t size = best_size(bytes);
    const std::int64_t part = std::max<std::int64_t>(extent / (fills_lanes ? min_parts_in_lanes : min_parts), 1);
    tiles_.grain =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::min({size, part, max_grain}))));
    tiles_.size = size == extent ? round_up(size, tiles_.grain) : size - size % tiles_.grain;
    tiles_.is_parallel = target_.has_library && work() >= std::max(min_parallel_work, merging_cost * summed_elements());
    if (summed_elements() > 0)
      tiles_.most_workers = std::llround(std::sqrt(work() / (serial_merging_cost * summed_elements())));

    if (!tiles_.is_parallel && tiles_.size >= extent) return false;
    if (fills_lanes) schedule_.vectorised[tiles_.axis] = std::max(schedule_.vectorised[tiles_.axis], work());
    const Axis window = schedule_.add_axis_like(tiles_.axis, tiles_.size);
    for (const auto& [buffer, usage] : usages_) {
      if (can_contract(buffer, usage)) {
        schedule_.buffers[buffer].storage = Storage::Local;
        schedule_.buffers[buffer].axes[*usage.dim] = window;
        schedule_.buffers[buffer].strides.clear();
        schedule_.buffers[buffer].window = {*usage.dim, tiles_.origin};
      } else if (tiles_.is_parallel && is_summed_across(usage)) {
        privatise(buffer);
      }
    }
    return true;
  }

 private:
  double first_level_bytes() const { return first_level_share * usable_bytes(target_.caches.first_level); }
  double second_level_bytes() const { return second_level_share * usable_bytes(target_.caches.second_level); }

  // Array contraction: nothing outside a tile needs that tile's part.
  bool can_contract(Id buffer, const Usage& usage) const {
    return usage.dim && schedule_.buffers[buffer].storage == Storage::Shared &&
           usage.accesses == accesses_[schedule_.buffers[buffer].allocation];
  }
  static bool is_summed_across(const Usage& usage) { return usage.is_accumulated && !usage.dim; }
  double size_of(const Axes& axes) const { return static_cast<double>(schedule_.size_of(axes)); }
  double per_position(const Axes& axes) const { return size_of(axes) / size_of({tiles_.axis}); }

  bool has_nest(FunctionRef<bool(const Nest&)> test) const {
    return std::ranges::any_of(tiles_.body, [&](const Step& step) {
      const auto* nest = std::get_if<Nest>(&step.what);
      return nest != nullptr && test(*nest);
    });
  }
  bool has_inner_loop() const {
    return has_nest([](const Nest& nest) { return nest.inner.has_value(); });
  }

  // Whether the axis just fills the lanes of most of the work, which has no other loop to take them.
  bool is_one_vector() const {
    double in_lanes = 0;
    for (const Step& step : tiles_.body)
      if (const auto* nest = std::get_if<Nest>(&step.what); nest != nullptr && nest->loops.size() == 1 && !nest->inner)
        in_lanes += cost_of(schedule_, *nest) * size_of(nest->loops);
    return size_of({tiles_.axis}) * sizeof(double) <= static_cast<double>(target_.vector_bytes) &&
           2 * in_lanes > work();
  }

  std::int64_t best_size(double bytes) const {
    const double extent = size_of({tiles_.axis});
    double size = extent;
    if (bytes > 0)
      size = (first_level_bytes() / bytes >= min_first_level_size ? first_level_bytes() : second_level_bytes()) / bytes;
    if (has_nest([&](const Nest& nest) { return scatters_in_passes(schedule_, nest); }))
      size = std::min(size, scattering_size);
    if (summed_elements() > 1) size = std::min(size, max_summed_size);
    size = std::max({size, size_that_repays_packing(), size_that_keeps_accuracy()});
    // An inner loop has only its other lanes to hide its latency with.
    if (target_.vector_bytes > 0 && has_inner_loop()) size = std::max<double>(size, max_grain);
    return static_cast<std::int64_t>(std::clamp(size, 1.0, extent));
  }

  // A product is not compensated, so one in float32 must not add to its result much more often than it would eagerly.
  double size_that_keeps_accuracy() const {
    const auto is_summed_in_float32 = [&](const Step& step) {
      const auto* product = std::get_if<Product>(&step.what);
      return product != nullptr && is_narrow_float(schedule_.buffers[product->c.buffer].dtype) &&
             is_summed_across(usages_.at(product->c.buffer));
    };
    if (std::ranges::none_of(tiles_.body, is_summed_in_float32)) return 0;
    return std::min(size_of({tiles_.axis}) / max_serial_terms, float32_product_block);
  }

  // The working set: the most that is live between steps at any time.
  double bytes_per_position() const {
    std::vector<double> bytes(tiles_.body.size());
    for (const auto& [id, usage] : usages_) {
      if (!usage.dim || usage.first_step == usage.last_step) continue;
      const Buffer& buffer = schedule_.buffers[id];
      for (std::size_t step = usage.first_step; step <= usage.last_step; ++step)
        bytes[step] += size_of(erased(buffer.axes, *usage.dim)) * static_cast<double>(lamina::size_of(buffer.dtype));
    }
    return std::ranges::max(bytes);
  }

  // Whether much of the work streams through the caller's arrays along some other axis, which should then be the lanes.
  bool runs_along_other_axes() const {
    double streamed = 0;
    double all = 0;
    for (const Step& step : tiles_.body) {
      const auto* nest = std::get_if<Nest>(&step.what);
      if (nest == nullptr) continue;
      for_each_own_access(schedule_, step, [&](const Address& address, Use) {
        const Axes axes = address.axes();
        const bool follows_tiles = contains(axes, tiles_.axis) || address.dynamic[0].factor != 0;
        if (!follows_tiles) return;
        all += size_of(nest->loops);
        if (schedule_.buffers[address.buffer].strides.empty()) return;
        const Affine offset = schedule_.locate(address).offset;
        const auto is_closer = [&](Axis axis) {
          return axis != tiles_.axis && offset.factor_of(axis) != 0 &&
                 (!contains(axes, tiles_.axis) ||
                  std::abs(offset.factor_of(axis)) < std::abs(offset.factor_of(tiles_.axis)));
        };
        if (std::ranges::any_of(nest->loops, is_closer)) streamed += size_of(nest->loops);
      });
    }
    return streamed > all * max_streamed_share && streamed * work_per_negligible_access > work();
  }

  // Each tile goes through the operand of a product that all tiles share, and packs it if it is large.
  double size_that_repays_packing() const {
    double shared = 0;
    double terms = 0;
    for (const Step& step : tiles_.body) {
      const auto* product = std::get_if<Product>(&step.what);
      if (product == nullptr) continue;
      terms += per_position(product->axes);
      for (const Address* address : {&product->a, &product->b, &product->c}) {
        const Axes axes = address->axes();
        if (contains(axes, tiles_.axis)) continue;
        const double elements = size_of(common(axes, product->axes));
        shared += elements * (elements > max_unpacked_elements ? terms_per_packing : terms_per_read);
      }
    }
    return terms > 0 ? shared / terms : 0;
  }

  double work() const {
    double total = 0;
    for (const Step& step : tiles_.body) {
      if (const auto* product = std::get_if<Product>(&step.what)) total += product_cost * size_of(product->axes);
      else if (const auto* nest = std::get_if<Nest>(&step.what))
        total += cost_of(schedule_, *nest) * size_of(nest->loops);
    }
    return total;
  }

  double summed_elements() const {
    double total = 0;
    for (const auto& [buffer, usage] : usages_)
      if (is_summed_across(usage)) total += size_of(schedule_.buffers[buffer].axes);
    return total;
  }

  // Reduction privatisation. The copies are combined in the order of the workers, so a result depends on their number
  // alone.
  void privatise(Id buffer) {
    const DType dtype = schedule_.buffers[buffer].dtype;
    const Axes axes = schedule_.buffers[buffer].axes;
    const Id copy = schedule_.add_buffer({dtype, axes, Storage::Local}, {});
    std::uint8_t function = code_of(BinaryFn::Add);
    for (Step& step : tiles_.body) {
      if (auto* product = std::get_if<Product>(&step.what)) {
        if (product->c.buffer == buffer) product->c.buffer = copy;
        continue;
      }
      for (Instruction& instruction : std::get<Nest>(step.what).code) {
        if (instruction.opcode != Opcode::Accumulate || schedule_.address_of(instruction).buffer != buffer) continue;
        Address address = schedule_.address_of(instruction);
        address.buffer = copy;
        instruction.payload = schedule_.add_address(std::move(address));
        function = instruction.function;
      }
    }
    schedule_.buffer_facts[copy].initial = identity_bits(BinaryFn{function}, dtype);
    const Instruction load = Instruction::load(dtype, schedule_.add_address(address_at(copy, axes)));
    const Instruction merge{
        Opcode::Accumulate, dtype, function, {no_id, no_id, 0, no_id}, schedule_.add_address(address_at(buffer, axes))};
    tiles_.finish.push_back({Nest{axes, {load, merge}}});
  }

  Schedule& schedule_;
  const Target& target_;
  const std::vector<std::size_t>& accesses_;
  Tiles& tiles_;
  std::map<Id, Usage> usages_;
};

void size_tiles_in(Block& block, Schedule& schedule, const Target& target, const std::vector<std::size_t>& accesses) {
  Block sized;
  for (Step& step : block) {
    auto* tiles = std::get_if<Tiles>(&step.what);
    if (tiles == nullptr)
      for (Block* inner : blocks_of(step)) size_tiles_in(*inner, schedule, target, accesses);
    if (tiles == nullptr || TileSizer(schedule, target, accesses, *tiles).run()) sized.push_back(std::move(step));
    else std::ranges::move(tiles->body, std::back_inserter(sized));
  }
  block = std::move(sized);
}

}  // namespace

TiledDims tiled_dims(const Schedule& schedule, const Tiles& tiles) {
  TiledDims dims;
  std::set<Id> mixed;
  for_each_access(schedule, tiles.body, [&](const Address& address, Use) {
    const std::optional<std::int64_t> dim = dim_along(address, tiles.axis);
    if (!dim || dims.try_emplace(address.buffer, *dim).first->second != *dim) mixed.insert(address.buffer);
  });
  for (const Id buffer : mixed) dims.erase(buffer);
  return dims;
}

Schedule size_tiles(Schedule schedule, const Target& target) {
  std::vector<std::size_t> accesses(schedule.buffers.size());
  for_each_access(schedule, schedule.steps,
                  [&](const Address& address, Use) { ++accesses[schedule.buffers[address.buffer].allocation]; });
  size_tiles_in(schedule.steps, schedule, target, accesses);
  return schedule;
}

}  // namespace lamina::detail::compiler
