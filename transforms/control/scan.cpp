// scan: a plain loop, or the Scan primitive while a program is being recorded.
#include <range/v3/view/zip.hpp>

#include "lamina/detail/flat_control.hpp"
#include "src/core/memory.hpp"
#include "src/graph/loops.hpp"
#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/record_body.hpp"

namespace lamina::detail {
namespace {

std::int64_t common_length(const TensorList& sequences) {
  if (sequences.empty())
    fail<ValueError>("xs holds no tensor, so the number of steps is unknown; give a length instead");
  for (const Tensor& sequence : sequences) {
    if (sequence.ndim() == 0) fail<ShapeError>("a tensor in xs is 0-d; each needs a first dim to step along");
    if (sequence.shape()[0] != sequences[0].shape()[0])
      fail<ShapeError>("the tensors in xs must have one length, got shapes {} and {}", sequences[0].shape(),
                       sequence.shape());
  }
  return sequences[0].shape()[0];
}

// One step, which gives the new carry and then y.
TensorList checked_step(TwoListFunctionRef body, const TensorList& carry, const TensorList& x) {
  TensorList results = call_user("scan", [&](const TensorList& state) { return body(state, x); }, carry);
  require_like("scan", "new carry", part_of(results, 0, carry.size()), "initial one", types_of(carry));
  for (const Tensor& y : part_of(results, carry.size())) require_valid_rank(y.ndim() + 1);
  return results;
}

// On the device of the carry.
Tensor step_number(std::int64_t step, const TensorList& carry) {
  return filled({{}, int64, carry.empty() ? cpu : carry[0].device()}, step);
}

// With no sequences, x is the step number.
TensorList run_plain_loop(TwoListFunctionRef body, TensorList carry, const TensorList& sequences, std::int64_t length,
                          bool reverse) {
  std::vector<TensorList> rows;
  TypeList row_types;
  for (std::int64_t taken = 0; taken < length; ++taken) {
    const std::int64_t step = reverse ? length - 1 - taken : taken;
    TensorList x;
    for (const Tensor& sequence : sequences) x.push_back(take_at(sequence, 0, step));
    if (sequences.empty()) x.push_back(step_number(step, carry));
    const TensorList results = checked_step(body, carry, x);
    const TensorList y = part_of(results, carry.size());
    if (taken == 0) {
      row_types = types_of(y);
      rows.resize(y.size());
      for (const Tensor& row : y) {
        require_valid_shape(inserted(row.shape(), 0, length));
        require_tensors_within_machine(length, type_of(row));
      }
    }
    require_like("scan", "y of a later step", y, "first one", row_types);
    for (auto&& [so_far, row] : ranges::views::zip(rows, y)) so_far.push_back(insert_axis(row, 0));
    carry = part_of(results, 0, carry.size());
  }
  for (TensorList& each : rows) {
    if (reverse) std::ranges::reverse(each);
    carry.push_back(concat(each, 0));
  }
  return carry;
}

// With no sequences, the step number is one more carry.
TensorList bind_scan(TwoListFunctionRef body, const TensorList& init, const TensorList& sequences, std::int64_t length,
                     bool reverse) {
  const std::size_t counters = sequences.empty() ? 1 : 0;
  const TensorList carries = chain(TensorList(counters, step_number(reverse ? length - 1 : 0, init)), init);
  const Closure closure = record_body("scan", step_types({carries, sequences, {}}), [&](const TensorList& x) {
    if (counters == 0) return checked_step(body, part_of(x, 0, init.size()), part_of(x, init.size()));
    return chain(TensorList{x[0] + (reverse ? -1 : 1)}, checked_step(body, part_of(x, 1), {x[0]}));
  });
  const Scan op{closure.graph, length, carries.size(), sequences.size(), reverse};
  for (const TensorType& type : result_type(op, {})) require_valid_shape(type.shape);
  return part_of(bind_forwarding(op, chain(carries, sequences, closure.captures)), counters);
}

}  // namespace

TensorList flat_scan(TwoListFunctionRef body, const TensorList& init, const TensorList& sequences,
                     std::optional<std::int64_t> length, const ScanOptions& options) {
  require_usable("scan", init);
  require_usable("scan", sequences);
  const ErrorContext context("scan");
  const std::int64_t steps = length ? *length : common_length(sequences);
  if (steps < 0) fail<ValueError>("the length cannot be negative, got {}", steps);
  // With no steps, only recording the body tells the shapes of ys.
  if (tracing.capturing_layer == nullptr && steps > 0)
    return run_plain_loop(body, init, sequences, steps, options.reverse);
  return bind_scan(body, init, sequences, steps, options.reverse);
}

}  // namespace lamina::detail
