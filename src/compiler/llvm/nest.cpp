// A nest is printed once for the whole vectors of its lanes, and again, narrower, as a remainder loop. An instruction
// is hoisted to the innermost loop that it depends on, and a sum is promoted to registers across the loops inside that.
#include "src/compiler/ir/summation.hpp"
#include "src/compiler/llvm/lanes.hpp"
#include "src/compiler/llvm/usual_side.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

// What the innermost loop needs for itself. If the loads from outside it would take more than the other registers, they
// would spill, and so are repeated in it.
constexpr std::int64_t working_registers = 6;

// A remainder loop doubles the code, which for a longer nest costs more to compile than it saves.
constexpr std::size_t max_repeated_instructions = 120;

// How much arithmetic may move ahead so that its result can join a call. More would lengthen many live ranges.
constexpr int max_early_depth = 2;

// Whether the last vector of lanes moves back to end with the loop, and stores some elements again.
bool overlaps(const Program& program, const Nest& nest, const TileRange& tile) {
  const auto accumulates = [](const Instruction& instruction) { return instruction.opcode == Opcode::Accumulate; };
  return program.extents[*nest.lanes] % nest.width != 0 && nest.code.size() > max_repeated_instructions &&
         !nest.streams && (tile.tiles == nullptr || tile.tiles->axis != nest.lanes) &&
         std::ranges::none_of(nest.code, accumulates);
}

class NestPrinter {
 public:
  // The lanes go from `first` to `last`.
  NestPrinter(Emitter& emitter, const Nest& nest, const TileRange& tile, std::int64_t width, Value first, Value last)
      : e_(emitter),
        nest_(nest),
        tile_(tile),
        width_(width),
        first_(first),
        last_(last),
        axes_(axes_of_each(emitter.program, nest)),
        memory_(emitter, nest, axes_, width),
        values_(nest.code.size()),
        vectors_(nest.code.size()),
        sums_(nest.code.size()) {
    std::int64_t hoisted_loads = 0;
    for (Id i = 0; i < nest.code.size(); ++i) {
      const std::size_t level = loops_around(nest.loops, axes_[i]);
      levels_.push_back(nest.code[i].opcode == Opcode::Store || nest.repeats(i) ? nest.loops.size() : level);
      hoisted_loads += nest.code[i].opcode == Opcode::Load && level < nest.loops.size() ? 1 : 0;
    }
    hoists_loads_ = hoisted_loads <= emitter.options.vector_registers - working_registers;
  }

  void emit(std::size_t level) {
    if (level < nest_.loops.size()) return emit_outer_level(level);
    if (nest_.inner) return emit_inner_loop(*nest_.inner);
    const std::optional<UsualSide> usual = width_ > 1 && width_ == nest_.width ? usual_side_of(nest_.code) : none;
    if (usual) emit_versions(*usual);
    else emit_innermost(0, nest_.code.size());
  }

 private:
  // How many trips of the innermost loop to skip, from the present one on.
  Value idle_trips() {
    const ScopedValue in_vectors(e_.positions, e_.positions);
    if (nest_.lanes) {
      Value& lanes = e_.positions.at(*nest_.lanes);
      lanes = LLVMBuildUDiv(e_.builder, lanes, e_.integer(nest_.width), "");
    }
    Value least = nullptr;
    for (const auto& [slot, offset] : nest_.skips) {
      Value entry = e_.load(e_.address_of({Storage::Constant, slot, int32, offset, {}}), int32);
      least = least == nullptr ? entry : e_.binary(BinaryFn::Min, int32, least, entry);
    }
    return LLVMBuildZExt(e_.builder, least, e_.type(int64), "");
  }

  void loop(std::size_t level, Value first, Value last, std::int64_t step, FunctionRef<void(Value)> body) {
    if (nest_.skips.empty() || level + 1 < nest_.loops.size()) return e_.loop(first, last, step, body);
    LLVMBasicBlockRef after = e_.new_block();
    Value next = e_.variable(e_.type(int64));
    e_.store(next, int64, first);
    e_.loop(e_.integer(0), e_.integer(INT64_MAX), 1, [&](Value) {
      const auto before_end = [&](Value position) {
        e_.leave_unless(LLVMBuildICmp(e_.builder, LLVMIntSLT, position, last, ""), after);
        return position;
      };
      const auto advanced = [&](Value position, Value trips) {
        return LLVMBuildAdd(e_.builder, position, LLVMBuildMul(e_.builder, trips, e_.integer(step), ""), "");
      };
      Value position = e_.positions[nest_.loops[level]] = before_end(e_.load(next, int64));
      position = before_end(advanced(position, idle_trips()));
      body(position);
      e_.store(next, int64, advanced(position, e_.integer(1)));
    });
    LLVMBuildBr(e_.builder, after);
    LLVMPositionBuilderAtEnd(e_.builder, after);
  }

  void emit_innermost(Id first, std::size_t last) {
    for (Id i = first; i < last; ++i) {
      const Opcode opcode = nest_.code[i].opcode;
      if (opcode == Opcode::Accumulate) accumulate(i);
      else if (opcode == Opcode::Check) check(i);
      else if (opcode == Opcode::Store) store(i);
      else if (opcode != Opcode::Load && levels_[i] == nest_.loops.size()) value(i);
    }
  }

  // Branch on superword condition: what follows it is printed for when all lanes take the usual side, and as it is.
  void emit_versions(const UsualSide& usual) {
    emit_innermost(0, usual.condition);
    Value flags = value(usual.condition);
    const auto emit_rest = [&](Value condition) {
      const ScopedValue values(values_, values_);
      const ScopedValue vectors(vectors_, vectors_);
      const ScopedValue pointers(memory_.pointers, memory_.pointers);
      values_[usual.condition] = condition;
      vectors_[usual.condition] = nullptr;
      emit_innermost(usual.condition + 1, nest_.code.size());
    };
    Value known = usual.value ? LLVMConstAllOnes(LLVMTypeOf(flags)) : LLVMConstNull(LLVMTypeOf(flags));
    e_.when(
        in_any_lane(LLVMBuildXor(e_.builder, flags, known, "")), [&] { emit_rest(flags); }, [&] { emit_rest(known); });
  }

  void emit_outer_level(std::size_t level) {
    std::vector<Id> sums;
    for (Id i = 0; i < nest_.code.size(); ++i) {
      const Opcode opcode = nest_.code[i].opcode;
      if (levels_[i] != level || opcode == Opcode::Check) continue;
      if (opcode == Opcode::Accumulate) sums.push_back(i);
      else if (opcode != Opcode::Load || hoists_loads_) vector(i);
    }
    for (const Id i : sums) {
      const Instruction& sum = nest_.code[i];
      dynamic_terms(i);
      sums_[i] = e_.variable(e_.type(sum.dtype, width_));
      // Unlike 0, -0 leaves even the sign of a zero in memory alone.
      const auto bits_of_identity = overwrites(i) ? identity_bits : exact_identity_bits;
      Value identity = e_.constant(bits_of_identity(BinaryFn{sum.function}, sum.dtype), sum.dtype);
      LLVMBuildStore(e_.builder, e_.broadcast(identity, width_), sums_[i]);
    }
    emit_loop(level);
    for (const Id i : sums) memory_.combine_into(i, dynamic_terms(i), sum_so_far(i), overwrites(i));
  }

  // A carry is a variable, which LLVM turns into a phi.
  void emit_inner_loop(const InnerLoop& loop) {
    const auto emit_range = [&](Id first, std::size_t last) {
      for (Id i = first; i < last; ++i) {
        if (nest_.code[i].opcode == Opcode::Store) store(i);
        else if (nest_.code[i].opcode == Opcode::Check) check(i);
        else value(i);
      }
    };
    std::map<Id, Value> variables;
    const auto assign = [&](Id carry, Id from) {
      LLVMBuildStore(e_.builder, memory_.varies(carry) ? vector(from) : value(from), variables[carry]);
    };
    const auto type_of_carry = [&](Id i) { return e_.type(nest_.code[i].dtype, memory_.varies(i) ? width_ : 1); };
    const auto read_carries = [&] {
      for (const auto& [i, variable] : variables) {
        values_[i] = LLVMBuildLoad2(e_.builder, type_of_carry(i), variable, "");
        vectors_[i] = nullptr;
      }
    };

    emit_range(0, loop.first);
    for (const Id i : carries_in(nest_.code)) {
      variables[i] = e_.variable(type_of_carry(i));
      assign(i, nest_.code[i].operands[0]);
    }
    const LaneMemory::Pointers outside = memory_.pointers;
    LLVMBasicBlockRef after = e_.new_block();
    e_.loop(e_.integer(0), e_.integer(e_.program.extents[loop.step]), 1, [&](Value step) {
      e_.positions[loop.step] = step;
      read_carries();
      if (loop.condition != no_id) e_.leave_unless(in_any_lane(value(loop.condition)), after);
      e_.leave_after_failure(loop.guarding_checks, after);
      emit_range(loop.first, loop.last);
      for (const auto& [i, variable] : variables) assign(i, static_cast<Id>(nest_.code[i].payload));
    });
    LLVMBuildBr(e_.builder, after);
    LLVMPositionBuilderAtEnd(e_.builder, after);
    e_.positions.erase(loop.step);
    memory_.pointers = outside;
    read_carries();
    emit_range(loop.last, nest_.code.size());
  }

  Value in_any_lane(Value flags) const {
    return Emitter::width_of(flags) == 1 ? flags : e_.intrinsic("llvm.vector.reduce.or", {LLVMTypeOf(flags)}, {flags});
  }

  void emit_loop(std::size_t level) {
    const Axis axis = nest_.loops[level];
    const LaneMemory::Pointers outside = memory_.pointers;
    const auto body = [&](Value position) {
      if (axis == nest_.lanes && overlaps(e_.program, nest_, tile_))
        position = e_.binary(BinaryFn::Min, int64, position, e_.integer(e_.program.extents[axis] - width_));
      e_.positions[axis] = position;
      emit(level + 1);
    };
    const bool is_tiled = tile_.tiles != nullptr && axis == tile_.tiles->axis;
    const std::int64_t trips = trip_count({axis}, e_.program, nest_, tile_.tiles);
    if (axis == nest_.lanes) cascade(level, first_, last_, trips, body);
    else if (is_tiled) cascade(level, tile_.first, tile_.last, trips, body);
    else cascade(level, e_.integer(0), e_.integer(e_.program.extents[axis]), trips, body);
    e_.positions.erase(axis);
    memory_.pointers = outside;
  }

  // Cascade summation: a loop of at most `trips` goes in blocks, each summed apart, if its sums would get too long.
  void cascade(std::size_t level, Value first, Value last, std::int64_t trips, FunctionRef<void(Value)> body) {
    const std::int64_t step = nest_.loops[level] == nest_.lanes ? width_ : 1;
    std::vector<Id> sums;
    for (Id i = 0; i < nest_.code.size(); ++i)
      if (is_floating_sum(nest_.code[i]) && levels_[i] <= level) sums.push_back(i);
    const Axes inner = sublist(nest_.loops, static_cast<std::int64_t>(level) + 1);
    const std::int64_t part = trips_per_block(trips, trip_count(inner, e_.program, nest_, tile_.tiles));
    const bool is_remainder = nest_.loops[level] == nest_.lanes && width_ != nest_.width;
    if (sums.empty() || part == trips || is_remainder) return loop(level, first, last, step, body);

    e_.loop(first, last, part * step, [&](Value start) {
      Values before;
      for (const Id i : sums) {
        before.push_back(sum_so_far(i));
        LLVMBuildStore(e_.builder, LLVMBuildFNeg(e_.builder, LLVMConstNull(LLVMTypeOf(before.back())), ""), sums_[i]);
      }
      Value end = LLVMBuildAdd(e_.builder, start, e_.integer(part * step), "");
      cascade(level, start, e_.binary(BinaryFn::Min, int64, end, last), part, body);
      for (std::size_t k = 0; k < sums.size(); ++k)
        LLVMBuildStore(e_.builder, LLVMBuildFAdd(e_.builder, before[k], sum_so_far(sums[k]), ""), sums_[sums[k]]);
    });
  }

  // The narrower printing of a sum over the lanes adds to what the first has written.
  bool overwrites(Id i) const {
    return nest_.overwrites(i) && (width_ == nest_.width || contains(axes_[i], *nest_.lanes));
  }

  LaneMemory::Dynamic dynamic_terms(Id i) {
    const auto term = [&](Id operand) { return operand == no_id ? nullptr : value(operand); };
    return {term(nest_.code[i].operands[0]), term(nest_.code[i].operands[1])};
  }

  // A vector if it depends on the lanes, and else a scalar.
  Value value(Id i) {
    if (values_[i] != nullptr) return values_[i];
    const Instruction& instruction = nest_.code[i];
    if (instruction.opcode == Opcode::Constant) return values_[i] = e_.constant(instruction.payload, instruction.dtype);
    if (instruction.opcode == Opcode::Position) return values_[i] = position(i);
    if (instruction.opcode == Opcode::Load) {
      const std::vector<Id>& fields = memory_.fields_with(i);
      const Values loaded = memory_.load(fields[0], dynamic_terms(i));
      for (std::size_t field = 0; field < fields.size(); ++field) values_[fields[field]] = loaded[field];
    } else if (is_library_function(instruction)) {
      call_library(i);
    } else {
      Values operands;
      for (const Id operand : instruction.operands)
        if (operand != no_id) operands.push_back(memory_.varies(i) ? vector(operand) : value(operand));
      values_[i] = e_.compute(instruction, nest_.code[instruction.operands[0]].dtype, operands);
    }
    return values_[i];
  }

  Value vector(Id i) {
    if (vectors_[i] == nullptr) vectors_[i] = memory_.varies(i) ? value(i) : e_.broadcast(value(i), width_);
    return vectors_[i];
  }

  Value position(Id i) {
    Value first = e_.positions.at(static_cast<Axis>(nest_.code[i].payload));
    if (!memory_.varies(i)) return first;
    Values offsets;
    for (std::int64_t lane = 0; lane < width_; ++lane) offsets.push_back(e_.integer(lane));
    return LLVMBuildAdd(e_.builder, e_.broadcast(first, width_), e_.from_lanes(offsets), "");
  }

  // The cosine that goes with a sine, or the sine with a cosine, if the nest has it.
  Id partner_of(Id i) const {
    Instruction other = nest_.code[i];
    const UnaryFn fn{other.function};
    if (other.opcode != Opcode::Unary || (fn != UnaryFn::Sin && fn != UnaryFn::Cos)) return no_id;
    other.function = static_cast<std::uint8_t>(fn == UnaryFn::Sin ? UnaryFn::Cos : UnaryFn::Sin);
    const auto found = std::ranges::find(nest_.code, other);
    return found == nest_.code.end() ? no_id : static_cast<Id>(found - nest_.code.begin());
  }

  // Whether its operands are there, or follow from what is by arithmetic of at most this depth.
  bool has_ready_operands(const Instruction& instruction, int depth) const {
    return std::ranges::all_of(instruction.operands, [&](Id id) {
      if (id == no_id || values_[id] != nullptr || nest_.code[id].operands[0] == no_id) return true;
      const Instruction& operand = nest_.code[id];
      return depth > 0 && !operand.has_address() && operand.opcode != Opcode::Carry && !is_library_function(operand) &&
             has_ready_operands(operand, depth - 1);
    });
  }

  // SLP vectorisation: a library function takes a whole vector, so later scalar calls that are ready fill its lanes.
  std::vector<Id> packed_calls(Id first) const {
    const Instruction& instruction = nest_.code[first];
    std::vector<Id> calls{first};
    const std::size_t most = memory_.varies(first) ? 1 : e_.options.vector_bytes / size_of(instruction.dtype);
    for (Id i = first + 1; i < nest_.code.size() && calls.size() < most; ++i) {
      const Instruction& other = nest_.code[i];
      if (other.opcode == instruction.opcode && other.function == instruction.function &&
          other.dtype == instruction.dtype && levels_[i] == levels_[first] && !memory_.varies(i) &&
          values_[i] == nullptr && has_ready_operands(other, max_early_depth))
        calls.push_back(i);
    }
    return calls;
  }

  void call_library(Id first) {
    const Instruction& instruction = nest_.code[first];
    const std::vector<Id> calls = packed_calls(first);
    Values operands;
    for (std::size_t k = 0; instruction.operands[k] != no_id; ++k) {
      Values lanes;
      for (const Id i : calls)
        lanes.push_back(memory_.varies(i) ? vector(nest_.code[i].operands[k]) : value(nest_.code[i].operands[k]));
      operands.push_back(e_.from_lanes(lanes));
    }
    const bool is_paired = partner_of(first) != no_id;
    Values results = is_paired ? e_.sine_and_cosine(instruction.dtype, operands[0])
                               : Values{e_.compute(instruction, instruction.dtype, operands)};
    if (is_paired && UnaryFn{instruction.function} == UnaryFn::Cos) std::swap(results[0], results[1]);
    for (std::int64_t lane = 0; lane < std::ssize(calls); ++lane) {
      const std::array<Id, 2> takers{calls[lane], partner_of(calls[lane])};
      for (std::size_t k = 0; k < results.size(); ++k)
        if (takers[k] != no_id && values_[takers[k]] == nullptr)
          values_[takers[k]] = calls.size() == 1 ? results[k] : e_.lane(results[k], lane);
    }
  }

  void store(Id i) {
    const std::vector<Id>& fields = memory_.fields_with(i);
    if (i != std::ranges::max(fields)) return;
    Values values;
    for (const Id field : fields) values.push_back(vector(nest_.code[field].operands[2]));
    memory_.store(fields[0], dynamic_terms(i), values);
  }

  // Keeps the first failing lane in the WorkerFailure, if its rank is lower. A call here would make the loop spill.
  void check(Id i) {
    const auto& operands = nest_.code[i].operands;
    for (const Id operand : operands)  // What the cold path made would not dominate its other uses.
      if (operand != no_id) value(operand);
    const bool varies = memory_.varies(operands[0]);
    Value flags = varies ? failing_lanes(value(operands[0])) : nullptr;
    const auto bits = [&] { return e_.intrinsic("llvm.vector.reduce.or", {LLVMTypeOf(flags)}, {flags}); };
    e_.unless_as_expected(varies ? LLVMBuildIsNull(e_.builder, bits(), "") : value(operands[0]), [&] {
      Value lane = e_.integer(0);
      if (varies)
        lane = e_.intrinsic("llvm.cttz", {e_.type(int64)},
                            {LLVMBuildZExt(e_.builder, bits(), e_.type(int64), ""), e_.constant(1, boolean)});
      Value rank = in_lane(e_.unit.ranks.of(nest_.code[i]), lane);
      e_.when(LLVMBuildICmp(e_.builder, LLVMIntSLT, rank, e_.load(e_.failure(), int64), ""), [&] {
        e_.store(e_.failure(), int64, rank);
        for (std::int64_t k = 1; k < std::ssize(operands) && operands[k] != no_id; ++k) {
          Value shown = value(operands[k]);
          if (memory_.varies(operands[k])) shown = LLVMBuildExtractElement(e_.builder, shown, lane, "");
          e_.store(e_.advanced(e_.failure(), int64, e_.integer(k)), nest_.code[operands[k]].dtype, shown);
        }
      });
    });
  }

  // Each of the at most 32 lanes has its own bit if it fails. LLVM narrows this with fewer shuffles than a mask.
  Value failing_lanes(Value ok) const {
    Values bits;
    for (std::int64_t lane = 0; lane < width_; ++lane) bits.push_back(e_.constant(std::uint64_t{1} << lane, int32));
    return LLVMBuildSelect(e_.builder, ok, LLVMConstNull(e_.type(int32, width_)), e_.from_lanes(bits), "");
  }

  Value in_lane(const Affine& index, Value lane) const {
    Value first = e_.integer(index.constant);
    if (!index.is_constant()) first = LLVMBuildAdd(e_.builder, e_.sum_of(index.terms), first, "");
    if (width_ == 1) return first;
    return LLVMBuildAdd(e_.builder, first,
                        LLVMBuildMul(e_.builder, lane, e_.integer(index.factor_of(*nest_.lanes)), ""), "");
  }

  Value sum_so_far(Id i) const {
    return LLVMBuildLoad2(e_.builder, e_.type(nest_.code[i].dtype, width_), sums_[i], "");
  }

  void accumulate(Id i) {
    const auto& [opcode, dtype, function, operands, address] = nest_.code[i];
    Value term = vector(operands[2]);
    Value factor = operands[3] == no_id ? nullptr : vector(operands[3]);
    const auto added_to = [&, type = dtype, fn = BinaryFn{function}](Value total) {
      return factor == nullptr ? e_.binary(fn, type, total, term)
                               : e_.compute({Opcode::MultiplyAdd, type}, type, {term, factor, total});
    };
    const LaneMemory::Dynamic dynamic = dynamic_terms(i);
    if (sums_[i] != nullptr) LLVMBuildStore(e_.builder, added_to(sum_so_far(i)), sums_[i]);
    else if (operands[0] == no_id && (width_ == 1 || memory_.varies(i)) && !overwrites(i) &&
             !nest_.compensations.contains(i))
      memory_.store(i, dynamic, {added_to(memory_.load(i, dynamic)[0])});
    else
      memory_.combine_into(i, dynamic, factor == nullptr ? term : e_.binary(BinaryFn::Mul, dtype, term, factor),
                           overwrites(i));
  }

  Emitter& e_;
  const Nest& nest_;
  const TileRange& tile_;
  std::int64_t width_;
  Value first_, last_;
  std::vector<Axes> axes_;
  LaneMemory memory_;
  std::vector<std::size_t> levels_;  // How many loops are around each instruction.
  bool hoists_loads_;
  Values values_, vectors_;
  Values sums_;  // Variables.
};

void emit_unguarded(Emitter& emitter, const Nest& nest, const TileRange& tile) {
  if (!nest.lanes) return NestPrinter(emitter, nest, tile, 1, nullptr, nullptr).emit(0);
  const std::int64_t extent = emitter.program.extents[*nest.lanes];
  const std::int64_t remainder = overlaps(emitter.program, nest, tile) ? 0 : extent % nest.width;
  const bool is_tiled = tile.tiles != nullptr && tile.tiles->axis == nest.lanes;
  Value last = is_tiled ? tile.last : emitter.integer(extent);
  Value middle = emitter.integer(extent - remainder);
  if (is_tiled) middle = remainder == 0 ? last : emitter.binary(BinaryFn::Min, int64, middle, last);

  NestPrinter(emitter, nest, tile, nest.width, is_tiled ? tile.first : emitter.integer(0), middle).emit(0);
  const auto emit_rest = [&] {
    NestPrinter(emitter, nest, tile, remainder, emitter.integer(extent - remainder), emitter.integer(extent)).emit(0);
  };
  if (remainder > 0 && is_tiled) emitter.when(LLVMBuildICmp(emitter.builder, LLVMIntSLT, middle, last, ""), emit_rest);
  else if (remainder > 0) emit_rest();
  if (nest.streams) LLVMBuildFence(emitter.builder, LLVMAtomicOrderingSequentiallyConsistent, 0, "");
}

// Jumps to `found` at the first position of these loops where the guard is true.
void search_guard(Emitter& emitter, const Location& guard, const Axes& loops, const TileRange& tile,
                  LLVMBasicBlockRef found) {
  if (loops.empty())
    return emitter.leave_unless(LLVMBuildNot(emitter.builder, emitter.load(emitter.address_of(guard), boolean), ""),
                                found);
  const bool is_tiled = tile.tiles != nullptr && tile.tiles->axis == loops[0];
  emitter.loop(is_tiled ? tile.first : emitter.integer(0),
               is_tiled ? tile.last : emitter.integer(emitter.program.extents[loops[0]]), 1, [&](Value position) {
                 emitter.positions[loops[0]] = position;
                 search_guard(emitter, guard, sublist(loops, 1), tile, found);
               });
  emitter.positions.erase(loops[0]);
}

}  // namespace

void emit_nest(Emitter& emitter, const Nest& nest, const TileRange& tile) {
  if (nest.guard == no_id) return emit_unguarded(emitter, nest, tile);
  LLVMBasicBlockRef found = emitter.new_block();
  LLVMBasicBlockRef after = emitter.new_block();
  const Location guard = emitter.program.locate(nest.code[nest.guard]);
  search_guard(emitter, guard, common(nest.loops, guard.offset.axes()), tile, found);
  LLVMBuildBr(emitter.builder, after);
  LLVMPositionBuilderAtEnd(emitter.builder, found);
  emit_unguarded(emitter, nest, tile);
  LLVMBuildBr(emitter.builder, after);
  LLVMPositionBuilderAtEnd(emitter.builder, after);
}

}  // namespace lamina::detail::compiler
