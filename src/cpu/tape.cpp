#include "src/cpu/tape.hpp"

#include <algorithm>
#include <cstring>

#include "src/core/buffer_pool.hpp"
#include "src/core/dense.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/cpu/parallel.hpp"
#include "src/primitives/tape_sweeps.hpp"

namespace lamina::detail::host {
namespace {

// A thread's work holds a vector for each instruction and number, unless that would take more than this.
constexpr std::int64_t max_bytes_in_lanes = std::int64_t{256} << 20;
// Of an instruction, in additions of an elementwise kernel.
constexpr std::int64_t instruction_cost = 8;

// Memory that is aligned for vectors.
class Work {
 public:
  double* with_room_for(std::size_t count) {
    if (count > size() || !numbers_)
      numbers_ = {static_cast<double*>(allocate_buffer((count + 1) * sizeof(double))), Free{count}};
    return numbers_.get();
  }
  std::size_t size() const { return numbers_ ? numbers_.get_deleter().count : 0; }

 private:
  struct Free {
    void operator()(double* numbers) const { free_buffer(numbers, (count + 1) * sizeof(double)); }
    std::size_t count;
  };
  std::unique_ptr<double, Free> numbers_;
};

// Structural zeros, as the way back takes and leaves them. To write them is a tenth of a gradient's time, so a thread
// keeps those that it has, unless they are many.
double* structural_zeros(const TapeCode& tape, std::size_t lanes, Work& unkept) {
  constexpr std::size_t max_kept = std::size_t{1} << 21;
  constexpr std::size_t page = 4096;
  thread_local Work kept;
  const std::size_t count = tape.size * lanes + page / sizeof(double);
  Work& work = count <= max_kept ? kept : unkept;
  if (count > work.size()) std::fill_n(work.with_room_for(count), count, structural_zero);
  // A load of an instruction would wait for each store of an adjoint at the same offset in its page.
  double* const zeros = work.with_room_for(count);
  const auto gap = reinterpret_cast<std::uintptr_t>(tape.instructions) - reinterpret_cast<std::uintptr_t>(zeros);
  const std::size_t skipped = (gap + page / 4) % page / sizeof(double);
  return zeros + skipped;
}

// Points, each of which has the same number of consecutive rows, as the directions of a Jacobian have.
class TapeJob {
 public:
  TapeJob(const TapeProgram& tape, const Tensor& x)
      : tape_(tape), x_(x.data<double>()), rows_(numel_of(sublist(x.shape(), 0, x.ndim() - 1))) {
    while (directions_ < rows_ && repeats_row(directions_)) ++directions_;
    for (std::int64_t row = directions_; row < rows_; ++row)
      if (rows_ % directions_ != 0 || (row % directions_ != 0 && !repeats_row(row))) directions_ = 1;

    const TapeKernels& kernels = best_tape_kernels();
    const auto slots = static_cast<std::int64_t>(tape.code.size + tape.code.number_count);
    const bool has_lanes = slots * kernels.lanes * element_bytes(float64) <= max_bytes_in_lanes;
    if (has_lanes && points() > 1 && std::min(points(), kernels.lanes) > std::min(directions_, kernels.lanes / 2))
      sweeps_ = &kernels.points, point_lanes_ = kernels.lanes;
    else if (has_lanes && directions_ > 1) sweeps_ = &kernels.directions, direction_lanes_ = kernels.lanes;
    else sweeps_ = &kernels.single;
  }

  void values(double* y) const {
    parallel_for(ceil_div(points(), point_lanes_), cost(), [&](std::int64_t first, std::int64_t last) {
      Work work;
      for (std::int64_t block = first; block < last; ++block) {
        const TapeRows rows = rows_of(block);
        if (!tape_.values.empty() && is_recorded_point(rows))
          std::ranges::copy(tape_.values, y + rows.first * outputs());
        else evaluate(rows, y, work.with_room_for(tape_.code.size * point_lanes_), nullptr);
      }
    });
    for (std::int64_t row = 0; row < rows_; ++row)
      if (row % directions_ != 0) std::copy_n(y + (row - 1) * outputs(), outputs(), y + row * outputs());
  }

  void derivatives(bool transposed, const bool* live, const double* v, double* result) const {
    const std::int64_t passes = ceil_div(directions_, direction_lanes_);
    const std::int64_t lanes = point_lanes_ * direction_lanes_;
    parallel_for(ceil_div(points(), point_lanes_) * passes, cost(), [&](std::int64_t first, std::int64_t last) {
      Work work;
      Work own_slopes;
      Work adjoints;
      const double* slopes = nullptr;
      for (std::int64_t item = first; item < last; ++item) {
        TapeRows rows = rows_of(item / passes);
        if (item == first || item % passes == 0) {
          slopes = tape_.code.numbers;
          if (!is_recorded_point(rows)) {
            double* const own = own_slopes.with_room_for(tape_.code.number_count * point_lanes_);
            evaluate(rows, nullptr, work.with_room_for(tape_.code.size * lanes), own);
            slopes = own;
          }
        }
        const std::int64_t direction = item % passes * direction_lanes_;
        rows.first += direction;
        if (direction_lanes_ > 1) rows = {rows.first, 1, std::min(direction_lanes_, directions_ - direction)};
        double* const registers =
            transposed ? structural_zeros(tape_.code, lanes, adjoints) : work.with_room_for(tape_.code.size * lanes);
        (transposed ? sweeps_->pull : sweeps_->push)(tape_.code, tape_.outputs.data(), outputs(), rows, slopes, live, v,
                                                     result, registers);
      }
    });
  }

 private:
  std::int64_t points() const { return rows_ / directions_; }
  std::int64_t outputs() const { return std::ssize(tape_.outputs); }
  std::int64_t cost() const { return instruction_cost * static_cast<std::int64_t>(tape_.code.size); }

  bool row_equals(std::int64_t row, const double* point) const {
    return std::memcmp(x_ + row * tape_.code.input_count, point, tape_.code.input_count * sizeof(double)) == 0;
  }
  bool repeats_row(std::int64_t row) const { return row_equals(row, x_ + (row - 1) * tape_.code.input_count); }
  bool is_recorded_point(TapeRows rows) const {
    return point_lanes_ == 1 && !tape_.point.empty() && row_equals(rows.first, tape_.point.data());
  }

  // The first row of each point of a block.
  TapeRows rows_of(std::int64_t block) const {
    const std::int64_t point = block * point_lanes_;
    return {point * directions_, directions_, std::min(point_lanes_, points() - point)};
  }
  void evaluate(TapeRows rows, double* y, double* values, double* slopes) const {
    sweeps_->evaluate(tape_.code, tape_.outputs.data(), outputs(), rows, x_, y, values, slopes);
  }

  const TapeProgram& tape_;
  const double* x_;
  std::int64_t rows_, directions_ = 1;
  const TapeSweeps* sweeps_;
  std::int64_t point_lanes_ = 1, direction_lanes_ = 1;
};

ElementLoop loop_of(ScalarOp op) {
  ElementKernels& kernels = element_kernels();
  switch (op.kind) {
    case ScalarOp::Kind::Unary: return kernels[UnaryFn{op.fn}][op.dtype].loop;
    case ScalarOp::Kind::Binary: return kernels[BinaryFn{op.fn}][op.dtype].loop;
    case ScalarOp::Kind::Compare: return kernels[Comparison{op.fn}][op.dtype].loop;
    case ScalarOp::Kind::Select: return kernels.select[op.dtype].loop;
    case ScalarOp::Kind::Fma: return kernels.fma[op.dtype].loop;
    default: return kernels.convert_to(op.dtype)[op.dtype].loop;
  }
}

}  // namespace

const TapeKernels& best_tape_kernels() {
  static const TapeKernels& kernels = *for_best_isa([]<Isa isa>() { return &tape_kernels<isa>(); });
  return kernels;
}

void apply_by_kernel(ScalarOp op, double* y, const double* const* operands, std::int64_t count) {
  const auto convert = [&](void* to, DType to_dtype, const void* from, DType from_dtype) {
    element_kernels().convert_to(to_dtype)[from_dtype].loop(to, from, nullptr, nullptr, count, 0);
    return to;
  };
  alignas(double) std::array<std::array<std::byte, sizeof(double) * max_tape_lanes>, 4> converted;
  std::array<const void*, 3> x{};
  for (std::size_t k = 0; k < op.arity(); ++k)
    x.at(k) = op.operand_dtype(k) == float64 ? operands[k]
                                             : convert(&converted.at(k), op.operand_dtype(k), operands[k], float64);
  void* const result = op.result_dtype() == float64 ? static_cast<void*>(y) : &converted.back();
  loop_of(op)(result, x[0], x[1], x[2], count, 0);
  if (result != y) convert(y, float64, result, op.result_dtype());
}

Tensor kernel(const TapeValue& op, const Tensor& x) {
  Tensor y = Dense::empty(result_type(op, type_of(x)));
  if (y.numel() > 0) TapeJob(*op.tape, x).values(dense(y).elements<double>());
  return y;
}

Tensor kernel(const TapeSlope& op, const Tensor& x, const Tensor& live, const Tensor& v) {
  Tensor result = Dense::empty(result_type(op, type_of(x), type_of(live), type_of(v)));
  if (result.numel() > 0)
    TapeJob(*op.tape, x)
        .derivatives(op.transposed, live.data<bool>(), v.data<double>(), dense(result).elements<double>());
  return result;
}

}  // namespace lamina::detail::host
