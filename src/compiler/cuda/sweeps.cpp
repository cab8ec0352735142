#include "src/compiler/cuda/sweeps.hpp"

#include "src/compiler/c/expressions.hpp"
#include "src/compiler/cuda/serial.hpp"
#include "src/core/fail.hpp"
#include "src/graph/loops.hpp"

namespace lamina::detail::compiler::cuda_c {
namespace {

// Operand 3 is `x3` in the thread, and `y3` as a step leaves it.
class SweepsPrinter {
 public:
  explicit SweepsPrinter(const ThreadSweeps& sweeps) : sweeps_(sweeps), is_stacked_(sweeps.operands.size()) {}

  KernelText print() && {
    body_ = "FOR_EACH(example, examples) {\n";
    for (std::size_t i = 0; i < sweeps_.operands.size(); ++i) {
      const std::string start = text("(operand{} + {})", i, sweeps_.is_batched[i] ? first_element(i) : "0");
      if (i < sweeps_.carries && sweeps_.is_written(i)) declare("x", i), copy(i, text("x{}[k]", i), start + "[k]");
      else if (!is_row(i)) body_ += text("const {}* const x{} = {};\n", type_name(i), i, start);
    }
    body_ += "const int64_t steps = x0[0];\n";
    for (std::size_t sweep = 0; sweep < sweeps_.bodies.size(); ++sweep) print_sweep(sweep);
    for (std::size_t i = 0; i < sweeps_.carries; ++i)
      if (has_array(i)) copy(i, text("written{}[{} + k]", i, first_element(i)), text("x{}[k]", i));
    return define_kernel("sweeps", parameters(), body_ + "}\n");
  }

 private:
  bool is_row(std::size_t i) const { return i >= sweeps_.carries && i < sweeps_.carries + sweeps_.rows; }
  bool has_array(std::size_t i) const { return sweeps_.is_written(i) && (is_row(i) || sweeps_.is_batched[i]); }
  std::int64_t numel(std::size_t i) const { return numel_of(sweeps_.operands[i].shape); }
  std::string_view type_name(std::size_t i) const { return c::type_name(sweeps_.operands[i].dtype); }
  std::string first_element(std::size_t i) const { return text("example * {}", numel(i)); }
  std::string on_stack(std::size_t i) const {
    return text("written{}[(step * {} + k) * threads + thread_number()]", i, numel(i));
  }

  void declare(std::string_view stem, std::size_t i) {
    body_ += text("{} {}{}[{}];\n", type_name(i), stem, i, std::max<std::int64_t>(numel(i), 1));
  }
  void copy(std::size_t i, std::string_view to, std::string_view from) {
    body_ += text("#pragma unroll\nfor (int k = 0; k < {}; ++k) {} = {};\n", numel(i), to, from);
  }

  // Going backwards, all threads start from the longest, so that a warp is at one step and its accesses coalesce.
  void print_sweep(std::size_t sweep) {
    const ThreadSweeps::Body& body = sweeps_.bodies[sweep];
    body_ += runs_backwards(sweep) ? "for (int64_t step = longest; step-- > 0;) if (step < steps) {\n"
                                   : "for (int64_t step = 0; step < steps && step < longest; ++step) {\n";
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> outputs;
    for (std::size_t i = 0; i < body.reads.size(); ++i) {
      if (body.reads[i]) inputs.push_back(i);
      if (body.reads[i] && is_row(i)) declare("x", i), copy(i, text("x{}[k]", i), is_stacked_[i] ? on_stack(i) : "0");
      if (i < body.writes.size() && body.writes[i]) outputs.push_back(i), declare("y", i);
    }
    body_ += print_serial(body.program, [&](Storage storage, std::size_t slot) {
      if (storage == Storage::Constant) return text("table{}_{}", sweep, slot);
      return storage == Storage::Input ? text("x{}", inputs[slot]) : text("y{}", outputs[slot]);
    });
    for (const std::size_t i : outputs) {
      if (is_row(i) && !is_read_after(i, sweep)) continue;
      copy(i, is_row(i) ? on_stack(i) : text("x{}[k]", i), text("y{}[k]", i));
      is_stacked_[i] = true;
    }
    body_ += "}\n";
  }

  bool is_read_after(std::size_t i, std::size_t sweep) const {
    return std::ranges::any_of(std::span(sweeps_.bodies).subspan(sweep + 1),
                               [&](const ThreadSweeps::Body& later) -> bool { return later.reads[i]; });
  }

  std::string parameters() const {
    std::string list;
    for (std::size_t i = 0; i < sweeps_.operands.size(); ++i)
      list += text("const {}* __restrict__ operand{}, ", type_name(i), i);
    for (std::size_t i = 0; i < sweeps_.carries + sweeps_.rows; ++i)
      if (has_array(i)) list += text("{}* __restrict__ written{}, ", type_name(i), i);
    for (std::size_t sweep = 0; sweep < sweeps_.bodies.size(); ++sweep) {
      const std::vector<Tensor>& constants = sweeps_.bodies[sweep].program.constants;
      for (std::size_t slot = 0; slot < constants.size(); ++slot)
        list += text("const {}* __restrict__ table{}_{}, ", c::type_name(constants[slot].dtype()), sweep, slot);
    }
    return list + "int64_t examples, int64_t longest, int64_t threads";
  }

  const ThreadSweeps& sweeps_;
  Flags is_stacked_;  // The other rows are still zeros.
  std::string body_;
};

}  // namespace

bool ThreadSweeps::is_written(std::size_t operand) const {
  bool was_written = false;
  for (const Body& body : bodies) {
    if (was_written && body.reads[operand]) return true;
    was_written |= body.writes[operand];
  }
  return was_written && operand < carries;
}

KernelText print_sweeps(const ThreadSweeps& sweeps) { return SweepsPrinter(sweeps).print(); }

}  // namespace lamina::detail::compiler::cuda_c
