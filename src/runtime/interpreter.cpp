#include "src/runtime/interpreter.hpp"

#include <cstring>
#include <numeric>
#include <stdexcept>

#include "src/core/dense.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/cpu/processor.hpp"

namespace lamina::detail {

using namespace compiler;

namespace {

// The first registers belong to no value.
constexpr std::uint32_t spare_registers = 3;

// Calls f with the size of an element as a constant, so that copying one is a move.
template <class F>
void with_size(std::int64_t bytes, const F& f) {
  if (bytes == 8) f(std::integral_constant<std::int64_t, 8>());
  else if (bytes == 4) f(std::integral_constant<std::int64_t, 4>());
  else f(bytes);
}

}  // namespace

// Linear-scan register allocation. A result never shares the register of an operand.
class InterpretedNest::Assembler {
 public:
  Assembler(InterpretedNest& out, const CheckRanks& ranks, const Nest& nest, Axes variables)
      : out_(out), ranks_(ranks), nest_(nest), variables_(std::move(variables)), values_(nest.code.size()) {
    out.registers_ = spare_registers;
    const std::vector<Axes> axes = axes_of_each(out.program_, nest);
    std::vector<Id> last_use(nest.code.size(), no_id);
    for (Id id = 0; id < nest.code.size(); ++id)
      for (const Id operand : nest.code[id].operands)
        if (operand != no_id) last_use[operand] = id;
    for (Id id = 0; id < nest.code.size(); ++id) {
      assemble(id, axes[id]);
      for (const Id operand : nest.code[id].operands)
        if (operand != no_id && last_use[operand] == id) {
          free_.push_back(values_[operand].place);
          last_use[operand] = no_id;
        }
    }
  }

 private:
  struct Value {
    std::uint32_t place = 0;
    bool varies = false;
    DType dtype = boolean;
  };

  Value spare(std::uint32_t number, bool varies, DType dtype) const {
    return {static_cast<std::uint32_t>(number * out_.register_bytes_), varies, dtype};
  }
  Value fresh(bool varies, DType dtype) {
    if (free_.empty()) return spare(static_cast<std::uint32_t>(out_.registers_++), varies, dtype);
    const std::uint32_t place = free_.back();
    free_.pop_back();
    return {place, varies, dtype};
  }

  Index index_of(Affine affine) const {
    const std::int64_t lane_step = nest_.loops.empty() ? 0 : affine.factor_of(interpreted_lane_axis(nest_));
    for (Term& term : affine.terms) term.axis = std::ranges::find(variables_, term.axis) - variables_.begin();
    return {std::move(affine), lane_step};
  }

  Value append(Opcode opcode, Value result, std::span<const Value> operands, std::uint64_t payload,
               host::ElementLoop loop = nullptr) {
    Operation& operation = out_.operations_.emplace_back(
        Operation{opcode, static_cast<std::uint8_t>(size_of(result.dtype)), 0, result.varies, result.place});
    for (std::size_t k = 0; k < operands.size(); ++k) {
      operation.operands.at(k) = operands[k].place;
      if (!operands[k].varies && (result.varies || opcode != Opcode::Unary)) operation.repeated |= 1U << k;
    }
    operation.payload = payload;
    operation.loop = loop;
    return result;
  }
  Value map(host::KernelsByDType& kernels, DType dtype, Value result, std::initializer_list<Value> operands) {
    return append(Opcode::Unary, result, operands, 0, kernels[dtype].loop);
  }

  std::size_t add_access(Id id, const Axes& axes) {
    const Instruction& instruction = nest_.code[id];
    const Location location = out_.program_.locate(instruction);
    Access access{index_of(location.offset), location.storage, location.slot, location.scales};
    for (std::size_t k = 0; k < access.scales.size(); ++k)
      if (instruction.operands.at(k) == no_id) access.scales.at(k) = 0;
    if (nest_.overwrites(id)) {
      for (std::int64_t loop = 0; loop < rank_of(nest_.loops); ++loop)
        if (!contains(axes, nest_.loops[loop])) access.summed.push_back(loop);
      const auto identity = access.summed.empty() ? exact_identity_bits : identity_bits;
      access.start = identity(BinaryFn{instruction.function}, instruction.dtype);
    }
    out_.accesses_.push_back(std::move(access));
    return out_.accesses_.size() - 1;
  }

  // It must round as machine code does, which may compute the same value in another nest.
  void multiply_add(const Instruction& instruction, Value result, Value a, Value b, Value c) {
    const DType dtype = result.dtype;
    if ((instruction.function & negates_product) != 0)
      a = map(kernels_[UnaryFn::Neg], dtype, spare(0, a.varies, dtype), {a});
    if ((instruction.function & negates_addend) != 0)
      c = map(kernels_[UnaryFn::Neg], dtype, spare(1, c.varies, dtype), {c});
    if ((instruction.function & rounds_once) != 0 || out_.fuses_multiply_adds_) {
      map(kernels_.fma, dtype, result, {a, b, c});
    } else {
      const Value product = map(kernels_[BinaryFn::Mul], dtype, spare(2, a.varies || b.varies, dtype), {a, b});
      map(kernels_[BinaryFn::Add], dtype, result, {product, c});
    }
  }

  void assemble(Id id, const Axes& axes) {
    const Instruction& instruction = nest_.code[id];
    const auto& [opcode, dtype, function, ids, payload] = instruction;
    std::array<Value, 4> x{};
    for (std::size_t k = 0; k < x.size(); ++k)
      if (ids.at(k) != no_id) x.at(k) = values_[ids.at(k)];
    const bool varies = !nest_.loops.empty() && contains(axes, interpreted_lane_axis(nest_));
    const Value y = values_[id] = instruction.has_effect() ? Value{0, varies, dtype} : fresh(varies, dtype);
    const auto add_index = [&](const Affine& affine) {
      out_.indices_.push_back(index_of(affine));
      return out_.indices_.size() - 1;
    };
    switch (opcode) {
      case Opcode::Constant:
      case Opcode::Reinterpret: append(opcode, y, x, payload); break;
      case Opcode::Position: append(opcode, y, x, add_index(Affine::of(static_cast<Axis>(payload)))); break;
      case Opcode::Load:
      case Opcode::Store: append(opcode, y, x, add_access(id, axes)); break;
      case Opcode::Accumulate:
        if (ids[3] != no_id)
          x[2] = map(kernels_[BinaryFn::Mul], dtype, spare(2, x[2].varies || x[3].varies, dtype), {x[2], x[3]});
        append(opcode, y, x, add_access(id, axes), kernels_[BinaryFn{function}][dtype].loop);
        break;
      case Opcode::Check: {
        append(opcode, y, x, add_index(ranks_.of(instruction)));
        // The result has the sizes of the values for the message, a byte for each.
        for (std::size_t k = 1; k < x.size() && ids.at(k) != no_id; ++k)
          out_.operations_.back().result |= size_of(x.at(k).dtype) << (8 * k);
        break;
      }
      case Opcode::Unary: map(kernels_[UnaryFn{function}], dtype, y, {x[0]}); break;
      case Opcode::Binary: map(kernels_[BinaryFn{function}], dtype, y, {x[0], x[1]}); break;
      case Opcode::Compare: map(kernels_[Comparison{function}], x[0].dtype, y, {x[0], x[1]}); break;
      case Opcode::Select: map(kernels_.select, dtype, y, {x[0], x[1], x[2]}); break;
      case Opcode::Convert: map(kernels_.convert_to(dtype), x[0].dtype, y, {x[0]}); break;
      case Opcode::MultiplyAdd: multiply_add(instruction, y, x[0], x[1], x[2]); break;
      case Opcode::Carry: throw std::logic_error("lamina: the interpreter has no loops of steps");
    }
  }

  InterpretedNest& out_;
  const CheckRanks& ranks_;
  const Nest& nest_;
  Axes variables_;
  host::ElementKernels& kernels_ = host::element_kernels();
  std::vector<Value> values_;
  std::vector<std::uint32_t> free_;
};

class InterpretedNest::Machine {
 public:
  Machine(const InterpretedNest& nest, const Frame& frame, std::byte* local, const std::int64_t* bound)
      : nest_(nest), frame_(frame), local_(local), registers_(local + nest.program_.local_bytes), bound_(bound) {}

  // From this loop inwards.
  void run(std::int64_t loop, std::int64_t first, std::int64_t last) {
    if (loop == rank_of(nest_.extents_)) {
      for (const Operation& operation : nest_.operations_) execute(operation);
      return;
    }
    starts_.at(loop) = loop == nest_.tiled_ ? first : 0;
    const std::int64_t end = loop == nest_.tiled_ ? last : nest_.extents_[loop];
    const std::int64_t step = loop == nest_.lanes_ ? interpreted_lanes : 1;
    for (positions_.at(loop) = starts_[loop]; positions_[loop] < end; positions_[loop] += step) {
      if (loop == nest_.lanes_) count_ = std::min(step, end - positions_[loop]);
      run(loop + 1, first, last);
    }
  }

 private:
  std::int64_t value_of_index(const Index& index) const {
    std::int64_t sum = index.affine.constant;
    for (const auto [variable, factor] : index.affine.terms) {
      const std::int64_t loop = variable - static_cast<std::int64_t>(nest_.bound_);
      sum += factor * (loop < 0 ? bound_[variable] : positions_[loop]);
    }
    return sum;
  }

  std::byte* start_of(const Access& access) const {
    switch (access.storage) {
      case Storage::Input: return static_cast<std::byte*>(const_cast<void*>(frame_.inputs[access.slot]));
      case Storage::Output: return static_cast<std::byte*>(frame_.outputs[access.slot]);
      case Storage::Constant: return dense(nest_.program_.constants[access.slot]).data;
      case Storage::Shared: return frame_.shared;
      case Storage::Local: break;
    }
    return local_;
  }

  const std::byte* lane_of(const Operation& operation, std::size_t k, std::int64_t lane, std::int64_t bytes) const {
    return registers_ + operation.operands[k] + ((operation.repeated >> k & 1U) != 0 ? 0 : lane * bytes);
  }

  // The first element, if the lanes' elements follow each other in memory.
  std::byte* adjacent(const Operation& operation) const {
    const Access& access = nest_.accesses_[operation.payload];
    if (access.scales[0] != 0 || access.offset.lane_step != 1) return nullptr;
    return start_of(access) + value_of_index(access.offset) * operation.bytes;
  }

  // Calls visit(lane, its element in memory, the element's size).
  template <class Visit>
  void for_each_element(const Operation& operation, std::int64_t count, const Visit& visit) const {
    const Access& access = nest_.accesses_[operation.payload];
    with_size(operation.bytes, [&](auto bytes) {
      std::byte* const first = start_of(access) + value_of_index(access.offset) * bytes;
      const std::int64_t step = access.offset.lane_step;
      if (access.scales[0] == 0) {
        for (std::int64_t lane = 0; lane < count; ++lane) visit(lane, first + lane * step * bytes, bytes);
        return;
      }
      for (std::int64_t lane = 0; lane < count; ++lane) {
        std::int64_t offset = lane * step;
        for (std::size_t k = 0; k < access.scales.size() && access.scales[k] != 0; ++k)
          offset += access.scales[k] * *reinterpret_cast<const std::int64_t*>(lane_of(operation, k, lane, 8));
        visit(lane, first + offset * bytes, bytes);
      }
    });
  }

  void accumulate(const Operation& operation) const {
    const Access& access = nest_.accesses_[operation.payload];
    const std::int64_t bytes = operation.bytes;
    std::byte* terms = registers_;
    std::byte* other = registers_ + nest_.register_bytes_;
    with_size(bytes, [&](auto size) {
      for (std::int64_t lane = 0; lane < count_; ++lane)
        std::memcpy(terms + lane * size, lane_of(operation, 2, lane, size), size);
    });
    // A pairwise sum, if all the lanes go to one element.
    std::int64_t count = count_;
    for (; !operation.varies && count > 1; count -= count / 2, std::swap(terms, other)) {
      operation.loop(other, terms, terms + count / 2 * bytes, nullptr, count / 2, 0);
      std::memcpy(other + count / 2 * bytes, terms + (count - 1) * bytes, bytes);
    }
    const auto is_at_start = [&](std::int64_t loop) { return positions_[loop] == starts_[loop]; };
    const bool overwrites = access.start && std::ranges::all_of(access.summed, is_at_start);
    for_each_element(operation, count, [&](std::int64_t lane, std::byte* element, auto size) {
      const void* total = overwrites ? static_cast<const void*>(&*access.start) : element;
      operation.loop(other, total, terms + lane * size, nullptr, 1, 0);
      std::memcpy(element, other, size);
    });
  }

  void check(const Operation& operation, std::int64_t count) const {
    std::int64_t lane = 0;
    while (lane < count && *lane_of(operation, 0, lane, 1) != std::byte{0}) ++lane;
    const Index& rank = nest_.indices_[operation.payload];
    WorkerFailure& failure = reinterpret_cast<WorkerFailure*>(local_)[-1];
    if (lane == count || value_of_index(rank) + lane * rank.lane_step >= failure.rank) return;
    failure.rank = value_of_index(rank) + lane * rank.lane_step;
    for (std::size_t k = 1; k <= failure.words.size(); ++k) {
      const std::int64_t bytes = operation.result >> (8 * k) & 0xFFU;
      std::memcpy(&failure.words.at(k - 1), lane_of(operation, k, lane, bytes), bytes);
    }
  }

  void execute(const Operation& operation) const {
    const std::int64_t count = operation.varies ? count_ : 1;
    std::byte* const result = registers_ + operation.result;
    const auto operand = [&](std::size_t k) { return registers_ + operation.operands[k]; };
    switch (operation.opcode) {
      case Opcode::Constant: std::memcpy(result, &operation.payload, sizeof operation.payload); break;
      case Opcode::Reinterpret: std::memcpy(result, operand(0), count * operation.bytes); break;
      case Opcode::Position:
        std::iota(reinterpret_cast<std::int64_t*>(result), reinterpret_cast<std::int64_t*>(result) + count,
                  value_of_index(nest_.indices_[operation.payload]));
        break;
      case Opcode::Load:
        if (std::byte* const run = adjacent(operation)) return void(std::memcpy(result, run, count * operation.bytes));
        for_each_element(operation, count, [&](std::int64_t lane, const std::byte* element, auto bytes) {
          std::memcpy(result + lane * bytes, element, bytes);
        });
        break;
      case Opcode::Store:
        if (std::byte* const run = adjacent(operation); run != nullptr && (operation.repeated & 4U) == 0)
          return void(std::memcpy(run, operand(2), count * operation.bytes));
        for_each_element(operation, count, [&](std::int64_t lane, std::byte* element, auto bytes) {
          std::memcpy(element, lane_of(operation, 2, lane, bytes), bytes);
        });
        break;
      case Opcode::Accumulate: accumulate(operation); break;
      case Opcode::Check: check(operation, count); break;
      default: operation.loop(result, operand(0), operand(1), operand(2), count, operation.repeated);
    }
  }

  const InterpretedNest& nest_;
  const Frame& frame_;
  std::byte *local_, *registers_;
  const std::int64_t* bound_;
  std::array<std::int64_t, max_interpreted_loops> positions_{}, starts_{};
  std::int64_t count_ = 1;  // Of the lanes in this block.
};

InterpretedNest::InterpretedNest(const Program& program, const CheckRanks& ranks, const Nest& nest, const Tiles* tiles,
                                 const Axes& bound, host::Isa isa)
    : program_(program),
      fuses_multiply_adds_(host::processor_of(isa).has_fused_multiply_add),
      bound_(bound.size()),
      register_bytes_(sizeof(std::uint64_t) * (nest.loops.empty() ? 1 : interpreted_lanes)) {
  for (const Axis axis : nest.loops) {
    if (axis == interpreted_lane_axis(nest)) lanes_ = rank_of(extents_);
    if (tiles != nullptr && axis == tiles->axis) tiled_ = rank_of(extents_);
    extents_.push_back(program.extent(axis));
  }
  const Assembler assembler(*this, ranks, nest, joined(bound, nest.loops));
}

void InterpretedNest::run(const Frame& frame, std::byte* local, const std::int64_t* bound, std::int64_t first,
                          std::int64_t last) const {
  Machine(*this, frame, local, bound).run(0, first, last);
}

}  // namespace lamina::detail
