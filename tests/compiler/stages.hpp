#pragma once

#include "src/compiler/ir/verify.hpp"
#include "src/compiler/lowering/lower.hpp"
#include "src/compiler/passes/passes.hpp"
#include "src/dispatch/recorder.hpp"
#include "tests/support/testing.hpp"

// Small stages, lowered from a function or written by hand.
namespace lamina::detail::compiler {

inline const Target avx2{.vector_bytes = 32, .has_library = true, .outputs_are_aligned = true};

using UnaryFunction = std::function<Tensor(const Tensor&)>;

inline GraphPtr recorded(const UnaryFunction& f, const Shape& shape) {
  return record("test", {{shape, float64, cpu}}, [&](const TensorList& x) { return TensorList{f(x[0])}; }).graph;
}

inline Flow lowered(const UnaryFunction& f, const Shape& shape) {
  const GraphPtr graph = recorded(f, shape);
  return lower(*graph, choose_forms(*graph), avx2);
}

inline Flow live_flow(const UnaryFunction& f, const Shape& shape) { return eliminate_dead_code(lowered(f, shape)); }

inline Schedule fused(const UnaryFunction& f, const Shape& shape, const Target& target = avx2) {
  return fuse(contract_multiply_adds(live_flow(f, shape)), target);
}

inline Verdict mentions(const std::string& shown, const std::string& words) {
  return {shown.find(words) == std::string::npos ? "\"" + words + "\" is missing from " + shown : ""};
}

template <class Stage>
Stage verified(Stage stage) {
  verify(stage);
  return stage;
}

template <class What>
What& step_as(Block& block, std::size_t position) {
  return std::get<What>(block.at(position).what);
}

// Schedules on matrices, whose rows are the axis i and whose columns are j. The first buffer is the input.
struct Matrices {
  static constexpr Axis i = 0, j = 1;
  static constexpr Id input = 0;

  Matrices(std::int64_t rows, std::int64_t columns) {
    schedule.add_axis(rows, std::log2(columns));
    schedule.add_axis(columns, 0);
    schedule.add_buffer({float64, {i, j}, Storage::Input, 0, {}, {columns, 1}}, {});
  }

  Id element_of(Id buffer) { return schedule.add_address(address_at(buffer, schedule.buffers[buffer].axes)); }

  // Appends a nest that copies a buffer to a new one.
  Id copy(Id from, Storage storage = Storage::Shared) {
    const Strides strides = storage == Storage::Output ? schedule.buffers[input].strides : Strides{};
    const Id to = schedule.add_buffer({float64, {i, j}, storage, 0, {}, strides}, {});
    const Instruction load = Instruction::load(float64, element_of(from));
    schedule.steps.push_back({Nest{{i, j}, {load, Instruction::store(float64, 0, element_of(to))}}});
    return to;
  }

  // Appends a nest that adds up the input's rows, as the output.
  Id sum_rows(const Axes& loops) {
    const Id to = schedule.add_buffer({float64, {j}, Storage::Output, 0, {}, {1}}, {.initial = 0});
    const Instruction add{
        Opcode::Accumulate, float64, code_of(BinaryFn::Add), {no_id, no_id, 0, no_id}, element_of(to)};
    schedule.steps.push_back({Nest{loops, {Instruction::load(float64, element_of(input)), add}}});
    return to;
  }

  Schedule schedule;
};

// Copies the input to the output, through the buffers 1 to `intermediates`.
inline Schedule chain_of_copies(std::int64_t rows, std::int64_t columns, int intermediates) {
  Matrices matrices(rows, columns);
  Id last = Matrices::input;
  for (int k = 0; k < intermediates; ++k) last = matrices.copy(last);
  matrices.copy(last, Storage::Output);
  return matrices.schedule;
}

inline Schedule sum_of_rows(std::int64_t rows, std::int64_t columns, const Axes& loops) {
  Matrices matrices(rows, columns);
  matrices.sum_rows(loops);
  return matrices.schedule;
}

// Puts all the nests of a chain of copies but the first in a loop of three steps.
inline Schedule with_rest_in_loop(Schedule schedule) {
  Loop loop{.step = schedule.add_axis(3, 0), .parity = schedule.add_axis(2, 0), .body = {}};
  schedule.axis_facts[loop.step].binder = schedule.axis_facts[loop.parity].binder = 1;
  loop.body.assign(schedule.steps.begin() + 1, schedule.steps.end());
  for (Id buffer = 2; buffer + 1 < schedule.buffers.size(); ++buffer) schedule.buffer_facts[buffer].scope = 1;
  schedule.steps = {schedule.steps[0], {loop}};
  return schedule;
}

// Each row of exponentials over its sum. Its tiles are independent, and hold the exponentials between two nests.
inline Tensor normalised_rows(const Tensor& x) {
  const Tensor y = exp(x);
  return y / unsqueeze(sum(y, 1), 1);
}

}  // namespace lamina::detail::compiler
