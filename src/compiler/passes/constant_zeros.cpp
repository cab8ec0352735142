// Masks and sparse constants are mostly zeros. Along a looped axis they cannot fold away, but much of the work on them
// can go. No result depends on this pass, since the graph selects wherever a zero must absorb a NaN.
#include <bitset>
#include <map>

#include "src/compiler/ir/elements.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/core/bits.hpp"
#include "src/core/lists.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail::compiler {
namespace {

// The test must seldom pass, and cost much less than what it skips.
constexpr double max_pass_rate = 0.3;
constexpr std::size_t min_instructions_per_seed = 4;
constexpr std::int64_t min_positions_per_guard = 16;
// Separate code for each vector of lanes must be few copies, and run clearly fewer instructions.
constexpr std::int64_t max_specialised_vectors = 4;
constexpr double max_specialised_share = 0.9;

double density_of(const Tensor& constant) {
  return with_element_type(constant.dtype(), [&]<class T>() {
    const T* const first = dense(constant).elements<T>();
    const auto count = std::count_if(first, first + constant.numel(), [](T x) { return x != T{}; });
    return static_cast<double>(count) / static_cast<double>(constant.numel());
  });
}

// Only a product with a zero may ignore the NaN and the sign that eager mode would give.
enum class Zero : std::uint8_t { No, Exact, Product };

Zero zero_of(const Instruction& instruction, const std::vector<Zero>& earlier) {
  const auto of = [&](std::size_t k) {
    return instruction.operands[k] == no_id ? Zero::No : earlier[instruction.operands[k]];
  };
  const auto product = [&](std::size_t j, std::size_t k) {
    return of(j) != Zero::No || of(k) != Zero::No ? Zero::Product : Zero::No;
  };
  if (!is_floating(instruction.dtype) && instruction.dtype != boolean) return Zero::No;
  const BinaryFn fn{instruction.function};
  switch (instruction.opcode) {
    case Opcode::Constant: return instruction.payload == 0 ? Zero::Exact : Zero::No;
    case Opcode::Compare: return Comparison{instruction.function} == Comparison::Ne ? std::min(of(0), of(1)) : Zero::No;
    case Opcode::Unary: return instruction.is(UnaryFn::Neg) ? of(0) : Zero::No;
    case Opcode::Binary:
      if (fn == BinaryFn::Mul || fn == BinaryFn::And) return product(0, 1);
      if (fn == BinaryFn::Div) return of(0) == Zero::Product ? Zero::Product : Zero::No;
      return fn == BinaryFn::Add || fn == BinaryFn::Sub || fn == BinaryFn::Or ? std::min(of(0), of(1)) : Zero::No;
    case Opcode::Select:
      if (SelectRole{instruction.function} == SelectRole::Mask) return product(0, 1);
      return of(0) != Zero::No ? of(2) : std::min(of(1), of(2));
    case Opcode::MultiplyAdd: return of(2) != Zero::No ? product(0, 1) : Zero::No;
    case Opcode::Accumulate:
      if (fn != BinaryFn::Add && fn != BinaryFn::Or) return Zero::No;
      return instruction.operands[3] == no_id ? of(2) : product(2, 3);
    default: return Zero::No;
  }
}

// Copies a nest of one loop for some of its positions.
class Specialiser {
 public:
  Specialiser(const Nest& nest, Schedule& schedule, std::int64_t first, std::int64_t count)
      : schedule_(schedule), whole_(nest.loops[0]), part_(schedule.add_axis_like(whole_, count)), first_(first) {
    for (const Instruction& instruction : nest.code) {
      const Instruction moved = with_moved_address(instruction);
      zeros_.push_back(zero_of(moved, zeros_));
      positions_.push_back(simplified(moved));
    }
  }

  // Without what no store needs, and without a mask that no lane needs.
  Nest nest() const {
    const std::vector<Lanes> demands = demanded_lanes();
    Nest kept{{part_}, {}, part_, schedule_.extent(part_)};
    std::vector<Id> places(code_.size());
    for (std::size_t i = 0; i < code_.size(); ++i) {
      if (demands[i].none()) continue;
      if (const Instruction& select = code_[i]; (demands[i] & ~true_lanes(select)).none()) {
        places[i] = places[select.operands[1]];
        continue;
      }
      places[i] = static_cast<Id>(kept.code.size());
      for (Id& operand : kept.code.emplace_back(code_[i]).operands)
        if (operand != no_id) operand = places[operand];
    }
    return kept;
  }

 private:
  using Lanes = std::bitset<64>;

  // Where a select of floats is known to take its first side; nowhere for any other instruction.
  Lanes true_lanes(const Instruction& select) const {
    Lanes lanes;
    if (select.opcode != Opcode::Select || !is_floating(select.dtype)) return lanes;
    const std::vector<std::uint64_t> flags =
        constant_lanes(schedule_, schedule_.constants, code_[select.operands[0]], part_);
    for (std::size_t lane = 0; lane < flags.size(); ++lane) lanes[lane] = flags[lane] != 0;
    return lanes;
  }

  // Demanded-elements analysis, backwards from the stores. What a later mask leaves out may hold any float.
  std::vector<Lanes> demanded_lanes() const {
    const Lanes all = ~Lanes() >> (Lanes().size() - schedule_.extent(part_));
    std::vector<Lanes> demands(code_.size());
    for (std::size_t i = code_.size(); i-- > 0;) {
      const Instruction& instruction = code_[i];
      if (instruction.has_effect()) demands[i] = all;
      if (demands[i].none()) continue;
      const auto& x = instruction.operands;
      if (const Lanes taken = true_lanes(instruction); (demands[i] & taken).any()) {
        demands[x[1]] |= demands[i] & taken;
        demands[x[2]] |= demands[i] & ~taken;
        if ((demands[i] & ~taken).any()) demands[x[0]] = all;
        continue;
      }
      for (const Id operand : x)
        if (operand != no_id) demands[operand] |= is_floating(code_[operand].dtype) ? demands[i] : all;
    }
    return demands;
  }

  Instruction with_moved_address(Instruction instruction) {
    if (!instruction.has_address()) return instruction;
    Address address = schedule_.address_of(instruction);
    for (Affine& index : address.index) {
      const std::int64_t factor = index.factor_of(whole_);
      index.add(Affine::of(whole_), -factor).add({first_, {{part_, 1}}}, factor);
    }
    instruction.payload = schedule_.add_address(std::move(address));
    const std::vector<std::uint64_t> lanes = constant_lanes(schedule_, schedule_.constants, instruction, part_);
    if (lanes.empty() || std::ranges::count(lanes, lanes[0]) < std::ssize(lanes)) return instruction;
    return {.opcode = Opcode::Constant, .dtype = instruction.dtype, .payload = lanes[0]};
  }

  Id append(const Instruction& instruction) {
    code_.push_back(instruction);
    return static_cast<Id>(code_.size() - 1);
  }

  Id simplified(const Instruction& original) {
    if (zeros_.back() == Zero::Product) return append({Opcode::Constant, original.dtype});
    Instruction instruction = original;
    for (Id& operand : instruction.operands)
      if (operand != no_id) operand = positions_[operand];
    const auto& x = instruction.operands;
    const auto of = [&](std::size_t k) { return zeros_[original.operands[k]]; };
    const auto negated_if = [&](bool negates, Id value) {
      return negates ? append({Opcode::Unary, original.dtype, code_of(UnaryFn::Neg), {value, no_id, no_id, no_id}})
                     : value;
    };
    if (original.opcode == Opcode::Select) {
      if (code_[x[0]].opcode == Opcode::Constant) return x[code_[x[0]].payload != 0 ? 1 : 2];
    } else if (original.is(BinaryFn::Add) || original.is(BinaryFn::Sub)) {
      if (of(1) == Zero::Product) return x[0];
      if (of(0) == Zero::Product) return negated_if(original.is(BinaryFn::Sub), x[1]);
    } else if (original.opcode == Opcode::MultiplyAdd) {
      if (of(0) != Zero::No || of(1) != Zero::No) return negated_if((original.function & negates_addend) != 0, x[2]);
      if (of(2) == Zero::Product) {
        const Id product = append({Opcode::Binary, original.dtype, code_of(BinaryFn::Mul), {x[0], x[1], no_id, no_id}});
        return negated_if((original.function & negates_product) != 0, product);
      }
    }
    return append(instruction);
  }

  Schedule& schedule_;
  Axis whole_, part_;
  std::int64_t first_;
  std::vector<Instruction> code_;
  // For each instruction of the original:
  std::vector<Zero> zeros_;
  std::vector<Id> positions_;
};

// Loads of sparse constants at whose zeros the nest only adds zeros, if that would skip most of its work.
std::vector<Id> sparse_seeds(const Nest& nest, const Schedule& schedule, DType dtype) {
  const auto only_adds = [](const Instruction& instruction) { return instruction.opcode != Opcode::Store; };
  if (nest.loops.empty() || !std::ranges::all_of(nest.code, only_adds)) return {};
  // A sum that overwrites in the innermost loop could not be skipped there.
  const auto keeps_last_loop = [&](Id id) {
    return dim_along(schedule.addresses[nest.code[id].payload], nest.loops.back()).has_value();
  };
  if (std::ranges::any_of(nest.overwriting, keeps_last_loop)) return {};

  std::vector<Id> seeds;
  std::vector<Zero> zeros;
  double pass_rate = 0;
  for (const Instruction& instruction : nest.code) {
    zeros.push_back(zero_of(instruction, zeros));
    if (instruction.has_effect() && zeros.back() == Zero::No) return {};
    if (instruction.opcode != Opcode::Load || instruction.dtype != dtype || instruction.operands[0] != no_id) continue;
    const Location location = schedule.locate(instruction);
    if (location.storage != Storage::Constant) continue;
    const double rate = static_cast<double>(nest.width) * density_of(schedule.constants[location.slot]);
    if (pass_rate + rate > max_pass_rate) continue;
    pass_rate += rate;
    seeds.push_back(static_cast<Id>(zeros.size() - 1));
    zeros.back() = Zero::Exact;
  }
  return nest.code.size() >= min_instructions_per_seed * (seeds.size() + 1) ? seeds : std::vector<Id>{};
}

// Nest::guard: a computed mask that is much quicker to go through than the nest.
Id find_guard(const Nest& nest, const Schedule& schedule) {
  const auto is_store = [](const Instruction& instruction) { return instruction.opcode == Opcode::Store; };
  if (!nest.overwriting.empty() || std::ranges::any_of(nest.code, is_store)) return no_id;
  for (Id guard = 0; guard < nest.code.size(); ++guard) {
    const Instruction& load = nest.code[guard];
    if (load.opcode != Opcode::Load || load.dtype != boolean || load.operands[0] != no_id ||
        schedule.locate(load).storage == Storage::Constant ||
        schedule.size_of(without(nest.loops, schedule.address_of(load).axes())) < min_positions_per_guard)
      continue;
    std::vector<Zero> zeros;
    const auto adds_nothing = [&](const Instruction& instruction) {
      zeros.push_back(zeros.size() == guard ? Zero::Exact : zero_of(instruction, zeros));
      return !instruction.has_effect() || zeros.back() != Zero::No;
    };
    if (std::ranges::all_of(nest.code, adds_nothing)) return guard;
  }
  return no_id;
}

// For seeds that have these axes. A line of the table runs along the innermost loop.
SkipTable skip_table(const Nest& nest, Schedule& schedule, Axes axes, const std::vector<Id>& seeds) {
  const bool has_line = contains(axes, nest.loops.back());
  if (has_line) axes = joined(without(axes, {nest.loops.back()}), Axes{nest.loops.back()});
  const auto step = [&](Axis axis) { return axis == nest.lanes ? nest.width : 1; };
  Shape shape;
  Shape trips;
  for (const Axis axis : axes) trips.push_back(ceil_div(shape.emplace_back(schedule.extent(axis)), step(axis)));
  const Strides strides = row_major_strides(trips);
  constexpr std::int32_t never = INT32_MAX;
  const Tensor table = Dense::empty(trips, int32);
  const std::span entries(dense(table).elements<std::int32_t>(), static_cast<std::size_t>(table.numel()));
  std::ranges::fill(entries, never);

  for (const Id seed : seeds) {
    const Location location = schedule.locate(nest.code[seed]);
    const auto factors = list_of<Strides>(axes, [&](Axis axis) { return location.offset.factor_of(axis); });
    const Tensor view = Dense::view(schedule.constants[location.slot], shape, factors, location.offset.constant);
    std::int64_t position = 0;
    all_elements(dense(view), [&](const std::byte* element) {
      if (bits_at(element, location.dtype) != 0) {
        std::int64_t entry = 0;
        for (std::int64_t dim = rank_of(shape), rest = position; dim-- > 0; rest /= shape[dim])
          entry += rest % shape[dim] / step(axes[dim]) * strides[dim];
        entries[entry] = 0;
      }
      ++position;
      return true;
    });
  }
  for (std::int64_t i = std::ssize(entries) - 1; has_line && i-- > 0;)
    if (entries[i] != 0 && (i + 1) % trips.back() != 0 && entries[i + 1] != never) entries[i] = entries[i + 1] + 1;

  SkipTable skips{schedule.constants.size(), {}};
  schedule.constants.push_back(table);
  for (std::size_t dim = 0; dim < axes.size(); ++dim) skips.offset.add(Affine::of(axes[dim]), strides[dim]);
  return skips;
}

// A nest of one short loop as a nest for each vector of its lanes, less the products with constants that are 0 there.
// Gives none if that would save little.
std::vector<Nest> specialised_by_lanes(const Nest& nest, Schedule& schedule, std::int64_t vector_bytes) {
  const auto cannot_move = [](const Instruction& instruction) {
    return instruction.opcode == Opcode::Position || instruction.opcode == Opcode::Accumulate ||
           instruction.opcode == Opcode::Check;
  };
  if (nest.loops.size() != 1 || !nest.lanes || nest.inner || std::ranges::any_of(nest.code, cannot_move)) return {};
  const std::int64_t extent = schedule.extent(nest.loops[0]);
  const std::int64_t width = vector_bytes / element_bytes(nest.code.back().dtype);
  if (extent <= width || extent > max_specialised_vectors * width) return {};

  std::vector<Nest> parts;
  std::size_t instructions = 0;
  for (std::int64_t first = 0; first < extent; first += width)
    instructions +=
        parts.emplace_back(Specialiser(nest, schedule, first, std::min(width, extent - first)).nest()).code.size();
  const double share = static_cast<double>(instructions) / static_cast<double>(parts.size() * nest.code.size());
  return share <= max_specialised_share ? parts : std::vector<Nest>{};
}

// Tiles are left as they are.
void specialise_nests(Block& block, Schedule& schedule, std::int64_t vector_bytes) {
  for (Step& step : std::exchange(block, {})) {
    if (!std::holds_alternative<Tiles>(step.what))
      for (Block* inner : blocks_of(step)) specialise_nests(*inner, schedule, vector_bytes);
    std::vector<Nest> parts;
    if (const auto* nest = std::get_if<Nest>(&step.what)) parts = specialised_by_lanes(*nest, schedule, vector_bytes);
    for (Nest& part : parts) block.push_back({std::move(part)});
    if (parts.empty()) block.push_back(std::move(step));
  }
}

}  // namespace

Schedule skip_constant_zeros(Schedule schedule, const Target& target) {
  for_each_nest(schedule.steps, [&](Nest& nest, const Tiles*) {
    if (target.vector_bytes == 0) return;
    nest.guard = find_guard(nest, schedule);
    std::map<std::vector<Axis>, std::vector<Id>> by_axes;
    for (const DTypeTraits& row : dtype_table)
      if (by_axes.empty() && !is_integer(row.dtype))
        for (const Id seed : sparse_seeds(nest, schedule, row.dtype))
          by_axes[schedule.locate(nest.code[seed]).offset.axes()].push_back(seed);
    for (const auto& [axes, seeds] : by_axes) nest.skips.push_back(skip_table(nest, schedule, Axes(axes), seeds));
  });
  specialise_nests(schedule.steps, schedule, target.vector_bytes);
  return schedule;
}

}  // namespace lamina::detail::compiler
