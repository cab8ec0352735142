#include "src/compiler/passes/loop_order.hpp"

#include <bit>
#include <cmath>

#include "src/compiler/ir/summation.hpp"
#include "src/compiler/passes/costs.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/dtypes.hpp"

namespace lamina::detail::compiler {
namespace {

// Every order of the innermost loops is tried, which for this many is 24 orders.
constexpr std::size_t max_permuted_loops = 4;
// An order must cost less than this share of the best so far, so that near ties keep the order of memory.
constexpr double improving_share = 0.98;

// In the units of cost_of.
constexpr double lane_sum_cost = 8;          // Of a horizontal sum: a shuffle and an addition for each halving.
constexpr double compensation_cost = 8;      // Of Kahan's extra additions, load and store.
constexpr double scattered_lane_cost = 1.5;  // For each lane of a strided access: a scalar move, and often a shuffle.
constexpr double paired_cost = 3;            // Of every other narrow element: its share of two vectors, and shuffles.
// A new cache line costs in proportion to the footprint of its access, up to that of a line from the second level of
// cache, and much more once the footprint outgrows that level.
constexpr double cached_line_cost = 2;
constexpr double uncached_line_cost = 8;
// A computed index is taken to reach a new line each time.
constexpr std::int64_t assumed_dynamic_stride = 1024;

// Interleaving: a short body takes several vectors at a time, which hides the latency of its sums.
constexpr std::int64_t max_interleaved_vectors = 4;        // An addition takes about four cycles.
constexpr std::int64_t max_interleaved_instructions = 80;  // A longer body has enough to overlap as it is.
constexpr std::int64_t registers_per_sum = 2;              // The others hold its terms.
constexpr std::int64_t max_width = 32;                     // The largest grain of tiles.
// The steps of an inner loop cannot overlap, so it interleaves as many vectors as keep the processor busy during the
// chain of dependent instructions in a step. An instruction's latency is about this many times its cost.
constexpr double latency_per_cost = 12;
constexpr double max_interleaved_in_steps = 1200;  // Instructions, which LLVM's time follows.
// With fewer trips than this a remainder loop is much of the work, so a narrower width that leaves none is better.
constexpr std::int64_t min_trips_with_remainder = 8;

class LoopChooser {
 public:
  LoopChooser(Nest& nest, const Tiles* tiles, const Schedule& schedule, const Target& target)
      : nest_(nest), tiles_(tiles), schedule_(schedule), target_(target), axes_(axes_of_each(schedule, nest)) {
    std::size_t widest = sizeof(float);
    const bool has_floats = std::ranges::any_of(nest.code, is_floating, &Instruction::dtype);
    for (const Instruction& instruction : nest.code) {
      if (is_floating(instruction.dtype) || !has_floats) widest = std::max(widest, size_of(instruction.dtype));
      locations_.push_back(instruction.has_address() ? schedule.locate(instruction) : Location{});
    }
    // Mostly 32-bit work, as in drawing random numbers, fills its vectors, and the rest takes two of them.
    if (2 * std::ranges::count(nest.code, int32, &Instruction::dtype) > std::ssize(nest.code)) widest = size_of(int32);
    native_ = target.vector_bytes / static_cast<std::int64_t>(widest);
  }

  void choose() {
    Axes order = nest_.loops;
    std::ranges::sort(order, {}, [&](Axis axis) { return std::pair(-schedule_.nesting_rank(axis), axis); });
    // Lanes would each add by themselves, and the targets of one position lie together.
    if (tiles_ != nullptr && scatters_in_passes(schedule_, nest_)) {
      if (auto* const tiled = std::ranges::find(order, tiles_->axis); tiled != order.end())
        std::rotate(order.begin(), tiled, tiled + 1);
      nest_.loops = order;
      return;
    }
    const Axes natural = order;
    const auto comes_first = [&](Axis a, Axis b) {
      return std::ranges::find(natural, a) < std::ranges::find(natural, b);
    };
    auto* const permuted = order.end() - std::min(order.size(), max_permuted_loops);
    double best = INFINITY;
    const auto consider = [&](std::optional<Axis> lanes) {
      const double estimate = cost(order, lanes);
      if (estimate >= improving_share * best) return;
      best = estimate;
      nest_.loops = order;
      nest_.lanes = lanes;
    };
    do {
      for (const Axis* axis = order.end(); axis != permuted;)
        if (--axis; lanes_along(*axis) > 1) consider(*axis);
      if (!nest_.inner || !nest_.lanes) consider(none);
    } while (std::next_permutation(permuted, order.end(), comes_first));
    if (nest_.lanes) nest_.width = width_for(*nest_.lanes);
  }

 private:
  bool is_tiled(Axis axis) const { return tiles_ != nullptr && tiles_->axis == axis; }
  std::int64_t extent(Axis axis) const { return is_tiled(axis) ? tiles_->size : schedule_.extent(axis); }
  std::int64_t lanes_along(Axis axis) const { return std::min(native_, is_tiled(axis) ? tiles_->grain : extent(axis)); }

  double cost(const Axes& order, std::optional<Axis> lanes) const {
    // What depends on no loop past the first n runs trips[n] times.
    std::vector<double> trips{1};
    for (const Axis axis : order) {
      const std::int64_t step = axis == lanes ? lanes_along(axis) : 1;
      trips.push_back(trips.back() * std::ceil(static_cast<double>(extent(axis)) / static_cast<double>(step)));
    }
    double total = 0;
    for (const double count : trips) total += count;
    for (Id i = 0; i < nest_.code.size(); ++i) {
      const Instruction& instruction = nest_.code[i];
      const std::size_t level = nest_.repeats(i) ? order.size() : loops_around(order, axes_[i]);
      const double runs = trips[level] * repetitions(schedule_, nest_, i);
      if (!instruction.has_address()) {
        total += runs * cost_of(instruction);
        continue;
      }
      double each = access_cost(i, level > 0 ? std::optional(order[level - 1]) : none, lanes);
      if (instruction.opcode == Opcode::Accumulate) {
        each = 2 * each + (lanes && !contains(axes_[i], *lanes) ? lane_sum_cost : 0);
        total += trips.back();
        double additions = 1;
        for (std::size_t outer = 0; outer < level; ++outer)
          if (!contains(axes_[i], order[outer])) additions *= trips[outer + 1] / std::max(trips[outer], 1.0);
        if (needs_compensation(instruction, additions)) each += compensation_cost;
      }
      total += runs * each;
    }
    return total;
  }

  // Of one vector, where `moving` is the innermost loop that the address depends on.
  double access_cost(std::size_t position, std::optional<Axis> moving, std::optional<Axis> lanes) const {
    const Location& location = locations_[position];
    const auto is_dynamic = [&](Axis axis) {
      const auto moves = [&](Id operand) { return operand != no_id && contains(axes_[operand], axis); };
      return moves(nest_.code[position].operands[0]) || moves(nest_.code[position].operands[1]);
    };
    const auto stride = [&](Axis axis) {
      return is_dynamic(axis) ? assumed_dynamic_stride : std::abs(location.offset.factor_of(axis));
    };
    const std::int64_t bytes = element_bytes(location.dtype);
    const bool is_scattered = lanes && stride(*lanes) > 1;
    double instructions = is_scattered ? scattered_lane_cost * static_cast<double>(lanes_along(*lanes)) : 1;
    if (is_scattered && stride(*lanes) == 2 && bytes <= 4) instructions = std::min(instructions, paired_cost);
    if (!moving) return instructions;

    auto touched = static_cast<double>(bytes);
    for (const Axis axis : axes_[position]) touched *= static_cast<double>(extent(axis));
    const double line_cost = touched > usable_bytes(target_.caches.second_level)
                                 ? uncached_line_cost
                                 : cached_line_cost * std::min(touched / usable_bytes(target_.caches.first_level), 1.0);
    if (stride(*moving) * bytes >= line_bytes) instructions += line_cost * (is_scattered ? instructions : 1);
    return instructions;
  }

  // The critical path of a step over its whole cost.
  std::int64_t vectors_for_inner_loop(Axis lanes) const {
    std::vector<double> paths(nest_.code.size());
    double total = 1;
    for (Id i = nest_.inner->first; i < nest_.inner->last; ++i) {
      for (const Id operand : nest_.code[i].operands)
        if (operand != no_id) paths[i] = std::max(paths[i], paths[operand]);
      paths[i] += cost_of(nest_.code[i]);
      total += nest_.code[i].has_address() ? access_cost(i, none, lanes) : cost_of(nest_.code[i]);
    }
    const double wanted = std::min(latency_per_cost * std::ranges::max(paths) / total,
                                   max_interleaved_in_steps / static_cast<double>(nest_.code.size()));
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max(wanted, 1.0))));
  }

  std::int64_t width_for(Axis axis) const {
    std::int64_t instructions = 0;
    std::int64_t sums = 0;
    for (std::size_t i = 0; i < nest_.code.size(); ++i) {
      instructions += contains(axes_[i], axis) ? 1 : 0;
      sums += nest_.code[i].opcode == Opcode::Accumulate && !contains(axes_[i], nest_.loops.back()) ? 1 : 0;
    }
    std::int64_t width = native_;
    const auto fits = [&](std::int64_t vectors) {
      return vectors <= max_interleaved_vectors && vectors * native_ <= max_width &&
             vectors * instructions <= max_interleaved_instructions &&
             vectors * sums * registers_per_sum <= target_.vector_registers;
    };
    if (nest_.inner) width = std::min(native_ * vectors_for_inner_loop(axis), max_width);
    else
      while (fits(2 * width / native_)) width *= 2;
    if (is_tiled(axis)) return std::min(width, tiles_->grain);
    const std::int64_t count = extent(axis);
    if (count < 2 * width && count <= max_width) return count;
    for (std::int64_t narrower = width; narrower >= native_; narrower /= 2)
      if (count % narrower == 0 && (narrower == width || count < min_trips_with_remainder * width)) return narrower;
    return std::min(width, count);
  }

  Nest& nest_;
  const Tiles* tiles_;
  const Schedule& schedule_;
  const Target& target_;
  std::vector<Axes> axes_;
  std::vector<Location> locations_;
  std::int64_t native_;
};

}  // namespace

void choose_loop_order(Nest& nest, const Tiles* tiles, const Schedule& schedule, const Target& target) {
  if (!nest.loops.empty()) LoopChooser(nest, tiles, schedule, target).choose();
}

Schedule order_loops(Schedule schedule, const Target& target) {
  for_each_nest(schedule.steps,
                [&](Nest& nest, const Tiles* tiles) { choose_loop_order(nest, tiles, schedule, target); });
  return schedule;
}

}  // namespace lamina::detail::compiler
