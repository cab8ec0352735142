#include "src/compiler/llvm/lanes.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "src/core/bits.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

// Shuffles are cheap only within 128 bits, which is also the least that a non-temporal vector store takes.
constexpr std::int64_t segment_bytes = 16;
constexpr std::int64_t masked_vector_bytes = 64;  // AVX-512 has mask registers.
constexpr std::int64_t output_alignment = 64;     // See Target::outputs_are_aligned.

}  // namespace

LaneMemory::LaneMemory(Emitter& emitter, const Nest& nest, const std::vector<Axes>& axes, std::int64_t width)
    : e_(emitter), nest_(nest), axes_(axes), width_(width), group_of_(nest.code.size()) {
  for (const Instruction& instruction : nest.code)
    locations_.push_back(instruction.has_address() ? emitter.program.locate(instruction) : Location{});
  find_groups();
}

bool LaneMemory::is_gathered(Id position) const {
  const auto moves = [&](Id operand) { return operand != no_id && varies(operand); };
  return moves(nest_.code[position].operands[0]) || moves(nest_.code[position].operands[1]);
}

// Whether a pair of fields, which then fills its records, is one wide vector. That serves at any width, and beats
// moving each record if it is less than a segment.
bool LaneMemory::is_deinterleaved(Id position) const {
  return !is_gathered(position) && stride(position) == 2 &&
         (!std::has_single_bit(static_cast<std::uint64_t>(width_)) ||
          2 * element_bytes(nest_.code[position].dtype) < segment_bytes);
}

// All of an address but its constant.
std::vector<std::int64_t> LaneMemory::record_of(Id position) const {
  const auto& [storage, slot, dtype, offset, scales] = locations_[position];
  const auto& operands = nest_.code[position].operands;
  std::vector<std::int64_t> record{static_cast<int>(storage),
                                   static_cast<std::int64_t>(slot),
                                   static_cast<int>(dtype),
                                   operands[0],
                                   operands[1],
                                   scales[0],
                                   scales[1]};
  for (const Term& term : offset.terms) record.insert(record.end(), {term.axis, term.factor});
  return record;
}

void LaneMemory::find_groups() {
  std::map<std::pair<Opcode, std::vector<std::int64_t>>, std::multimap<std::int64_t, Id>> records;
  const auto add_group = [&](std::vector<Id> group) {
    for (const Id position : group) group_of_[position] = groups_.size();
    groups_.push_back(std::move(group));
  };
  for (Id i = 0; i < nest_.code.size(); ++i) {
    const Instruction& instruction = nest_.code[i];
    if (!instruction.has_address()) continue;
    if (instruction.opcode == Opcode::Accumulate || instruction.dtype == boolean || !varies(i) || is_adjacent(i) ||
        (!std::has_single_bit(static_cast<std::uint64_t>(width_)) && !is_deinterleaved(i)))
      add_group({i});
    else records[{instruction.opcode, record_of(i)}].emplace(locations_[i].offset.constant, i);
  }
  for (const auto& [record, fields] : records) {
    if (const Id first = fields.begin()->second; record.first == Opcode::Store && stride(first) == std::ssize(fields) &&
                                                 fields.rbegin()->first - fields.begin()->first + 1 == stride(first) &&
                                                 can_bypass_cache(first)) {
      std::vector<Id> all;
      for (const auto& [offset, field] : fields) all.push_back(field);
      add_group(std::move(all));
      continue;
    }
    for (auto field = fields.begin(); field != fields.end();) {
      auto most = std::min<std::size_t>(segment_bytes / size_of(nest_.code[field->second].dtype), width_);
      if (is_deinterleaved(field->second)) most = 2;
      std::vector<Id> run;
      for (auto next = field;
           next != fields.end() && run.size() < most && next->first == field->first + std::ssize(run); ++next)
        run.push_back(next->second);
      run.resize(std::bit_floor(run.size()));
      std::advance(field, run.size());
      add_group(std::move(run));
    }
  }
}

Value LaneMemory::pointer(Id position, const Dynamic& dynamic, std::int64_t lane) {
  const Location& location = locations_[position];
  std::vector<std::int64_t> key = record_of(position);
  key.push_back(is_gathered(position) ? lane : 0);
  Value& base = pointers[key];
  if (base == nullptr) {
    base = e_.base_of(location);
    for (std::size_t i = 0; i < dynamic.size(); ++i)
      if (dynamic[i] != nullptr)
        base = e_.advanced(base, location.dtype,
                           LLVMBuildMul(e_.builder, e_.lane(dynamic[i], lane), e_.integer(location.scales[i]), ""));
  }
  return e_.advanced(base, location.dtype, e_.integer(location.offset.constant + lane * stride(position)));
}

Value LaneMemory::in_memory_order(Id position, Value vector) const {
  return stride(position) > 0 ? vector
                              : e_.shuffle(vector, vector, width_, [&](std::int64_t i) { return width_ - 1 - i; });
}

// Of each square block of n lanes, in n vectors.
void LaneMemory::transpose(Values& vectors) const {
  for (std::int64_t bit = 1; bit < std::ssize(vectors); bit *= 2) {
    for (std::int64_t row = 0; row < std::ssize(vectors); ++row) {
      if ((row & bit) != 0) continue;
      Value upper = vectors[row];
      Value lower = vectors[row + bit];
      vectors[row] =
          e_.shuffle(upper, lower, width_, [&](std::int64_t i) { return (i & bit) != 0 ? width_ + i - bit : i; });
      vectors[row + bit] =
          e_.shuffle(upper, lower, width_, [&](std::int64_t i) { return (i & bit) != 0 ? width_ + i : i + bit; });
    }
  }
}

Values LaneMemory::load(Id position, const Dynamic& dynamic) {
  const DType dtype = nest_.code[position].dtype;
  if (!varies(position)) return {e_.load(pointer(position, dynamic, 0), dtype)};
  // A known mask is a blend's immediate. In a mask register it needs no blend at all.
  if (dtype == boolean && e_.program.extents[*nest_.lanes] == width_ && e_.options.vector_bytes < masked_vector_bytes) {
    Values flags;
    for (const std::uint64_t bits :
         constant_lanes(e_.program, e_.program.constants, nest_.code[position], *nest_.lanes))
      flags.push_back(e_.constant(bits, dtype));
    if (!flags.empty()) return {e_.from_lanes(flags)};
  }
  if (is_adjacent(position))
    return {in_memory_order(position,
                            e_.load(pointer(position, dynamic, stride(position) > 0 ? 0 : width_ - 1), dtype, width_))};

  const std::int64_t fields = std::ssize(fields_with(position));
  if (fields == 2 && is_deinterleaved(position)) {
    Value pairs = e_.load(pointer(position, dynamic, 0), dtype, 2 * width_);
    return {e_.shuffle(pairs, pairs, width_, [](std::int64_t i) { return 2 * i; }),
            e_.shuffle(pairs, pairs, width_, [](std::int64_t i) { return 2 * i + 1; })};
  }
  Values vectors;
  for (std::int64_t first = 0; first < fields; ++first) {
    Values records;
    for (std::int64_t lane = first; lane < width_; lane += fields)
      records.push_back(e_.load(pointer(position, dynamic, lane), dtype, fields));
    vectors.push_back(fields == 1 ? e_.from_lanes(records) : e_.joined(records));
  }
  transpose(vectors);
  return vectors;
}

// The first lane's address must be aligned to the vectors.
bool LaneMemory::can_bypass_cache(Id position) const {
  const Location& location = locations_[position];
  const auto bytes = static_cast<std::uint64_t>(width_) * size_of(location.dtype);
  const auto keeps_alignment = [&](const Term& term) { return term.axis == nest_.lanes || term.factor % width_ == 0; };
  return nest_.streams && nest_.code[position].opcode == Opcode::Store && location.storage == Storage::Output &&
         location.dtype != boolean && width_ == nest_.width && bytes >= segment_bytes && std::has_single_bit(bytes) &&
         location.offset.constant % width_ == 0 && std::ranges::all_of(location.offset.terms, keeps_alignment);
}

void LaneMemory::bypass_cache(Value store) const {
  const auto bytes = Emitter::width_of(LLVMGetOperand(store, 0)) * LLVMGetAlignment(store);
  const std::string_view kind = "nontemporal";
  LLVMMetadataRef yes = LLVMValueAsMetadata(e_.constant(1, int32));
  LLVMSetMetadata(store, LLVMGetMDKindIDInContext(e_.context, kind.data(), kind.size()),
                  LLVMMetadataAsValue(e_.context, LLVMMDNodeInContext2(e_.context, &yes, 1)));
  LLVMSetAlignment(store, std::min<std::int64_t>(bytes, output_alignment));
}

// Records that leave no gaps are put together in registers, and written in order as whole vectors.
void LaneMemory::store_whole_records(Id position, const Values& fields) {
  const DType dtype = nest_.code[position].dtype;
  const std::int64_t count = std::ssize(fields);
  const std::int64_t piece = std::gcd(count, segment_bytes / element_bytes(dtype));
  Values transposed;
  for (auto first = fields.begin(); first != fields.end(); first += piece) {
    Values block(first, first + piece);
    transpose(block);
    transposed.insert(transposed.end(), block.begin(), block.end());
  }
  for (std::int64_t start = 0; start < count * width_; start += width_) {
    const auto lane_of = [&](std::int64_t i) { return (start + i) / count; };
    const auto source_of = [&](std::int64_t i) {
      return transposed[(start + i) % count / piece * piece + lane_of(i) % piece];
    };
    // Pairs of pieces move to their places in a whole vector, and those vectors are blended.
    Values parts;
    for (std::int64_t first = 0; first < width_; first += 2 * piece) {
      parts.push_back(
          e_.shuffle(source_of(first), source_of(std::min(first + piece, width_ - 1)), width_, [&](std::int64_t i) {
            if (i < first || i >= first + 2 * piece) return Emitter::any_lane;
            return (i - first) / piece * width_ + lane_of(i) / piece * piece + i % piece;
          }));
    }
    for (std::int64_t span = 2 * piece; parts.size() > 1; span *= 2, parts.resize(parts.size() / 2)) {
      for (std::int64_t k = 0; k < std::ssize(parts); k += 2) {
        parts[k / 2] = e_.shuffle(parts[k], parts[k + 1], width_, [&](std::int64_t i) {
          return i / span / 2 == k / 2 ? i / span % 2 * width_ + i : Emitter::any_lane;
        });
      }
    }
    Value place = e_.advanced(pointer(position, {}, 0), dtype, e_.integer(start));
    bypass_cache(e_.store(place, dtype, parts[0]));
  }
}

void LaneMemory::store(Id position, const Dynamic& dynamic, Values values) {
  const DType dtype = nest_.code[position].dtype;
  if (is_adjacent(position)) {
    Value instruction = e_.store(pointer(position, dynamic, stride(position) > 0 ? 0 : width_ - 1), dtype,
                                 in_memory_order(position, values[0]));
    if (stride(position) == 1 && can_bypass_cache(position)) bypass_cache(instruction);
    return;
  }
  if (stride(position) == std::ssize(values) && can_bypass_cache(position))
    return store_whole_records(position, values);
  if (values.size() == 2 && is_deinterleaved(position)) {
    e_.store(pointer(position, dynamic, 0), dtype,
             e_.shuffle(values[0], values[1], 2 * width_, [&](std::int64_t i) { return i % 2 * width_ + i / 2; }));
    return;
  }
  transpose(values);
  const std::int64_t fields = std::ssize(values);
  for (std::int64_t lane = 0; lane < Emitter::width_of(values[0]); ++lane) {
    Value vector = values[lane % fields];
    e_.store(pointer(position, dynamic, lane), dtype,
             e_.shuffle(vector, vector, fields, [&](std::int64_t i) { return lane / fields * fields + i; }));
  }
}

void LaneMemory::combine_into(Id position, const Dynamic& dynamic, Value value, bool overwrites) {
  const DType dtype = nest_.code[position].dtype;
  const auto combine = [&](Value a, Value b) {
    return e_.binary(BinaryFn{nest_.code[position].function}, dtype, a, b);
  };
  if (is_gathered(position)) {  // Two lanes may have the same address.
    for (std::int64_t lane = 0; lane < width_; ++lane) {
      Value place = pointer(position, dynamic, lane);
      e_.store(place, dtype, combine(e_.load(place, dtype), e_.lane(value, lane)));
    }
    return;
  }
  if (!varies(position)) {
    Values odd_ones;
    for (std::int64_t width = width_; width > 1; width /= 2) {
      if (width % 2 != 0) odd_ones.push_back(e_.lane(value, width - 1));
      value = combine(e_.shuffle(value, value, width / 2, [](std::int64_t i) { return i; }),
                      e_.shuffle(value, value, width / 2, [&](std::int64_t i) { return width / 2 + i; }));
    }
    for (Value odd : odd_ones) value = combine(value, odd);
  }
  if (nest_.compensations.contains(position)) return add_compensated(position, value);
  store(position, dynamic, {overwrites ? value : combine(load(position, dynamic)[0], value)});
}

// Kahan's summation. A sum that is not finite has no excess, or an infinity would turn into NaN.
void LaneMemory::add_compensated(Id position, Value term) {
  const DType dtype = nest_.code[position].dtype;
  const Location of_excess = e_.program.locate(nest_.compensations.at(position));
  const auto minus = [&](Value a, Value b) { return e_.binary(BinaryFn::Sub, dtype, a, b); };
  const auto number = [&](double x) {
    return e_.broadcast(e_.constant(bits_of(x, dtype), dtype), Emitter::width_of(term));
  };
  const auto at_excess = [&](const auto& access) {
    const ScopedValue instead(locations_[position], of_excess);
    return access();
  };
  Value corrected = minus(term, at_excess([&] { return load(position, {})[0]; }));
  Value before = load(position, {})[0];
  Value after = e_.binary(BinaryFn::Add, dtype, before, corrected);
  store(position, {}, {after});
  Value excess = minus(minus(after, before), corrected);
  Value size = e_.intrinsic("llvm.fabs", {LLVMTypeOf(excess)}, {excess});
  Value is_finite = LLVMBuildFCmp(e_.builder, LLVMRealOLT, size, number(INFINITY), "");
  at_excess([&] { store(position, {}, {LLVMBuildSelect(e_.builder, is_finite, excess, number(0), "")}); });
}

}  // namespace lamina::detail::compiler
