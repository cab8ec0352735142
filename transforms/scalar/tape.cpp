#include "transforms/scalar/tape.hpp"

#include <algorithm>
#include <unordered_map>

#include "lamina/creation.hpp"
#include "lamina/ops/shape.hpp"
#include "src/dispatch/watch.hpp"
#include "src/ops/building_blocks.hpp"
#include "transforms/provenance/provenance.hpp"
#include "transforms/scalar/inlining.hpp"
#include "transforms/scalar/tape_writer.hpp"

namespace lamina::detail {
namespace {

// Up to this many instructions cost less as primitives than the ones that go around a TapeValue.
constexpr std::size_t few_instructions = 4;
// One that has been closed so often becomes an output, which keeps the work linear however many tensors are taken.
constexpr std::uint8_t max_closings = 3;

// A function is mostly called again, so the next tape starts at this size and need not grow.
constinit thread_local std::size_t last_tape_size = 0;

// Whether a forward layer must see each op on the tensor, to find a smooth whole. That of a root is of second order.
bool is_part_of_whole(const Tensor& tensor) {
  const Tracer* tracer = as_tracer(tensor);
  Inputs contents;
  if (tracer == nullptr || !tracer->add_contents(contents)) return false;
  if (const auto* layer = dynamic_cast<const ForwardLayer*>(&layer_of(*tracer))) {
    const Provenance& past = provenance_of(*layer, tensor);
    if (past.spectral || past.splitting || past.has_vectors) return true;
    if (past.is_multiple_of_root && ask_pending_derivatives() > 1) return true;
  }
  return is_part_of_whole(contents[0]);
}

class LayerTape final : public ScalarRecord {
 public:
  explicit LayerTape(const Layer& layer)
      : ScalarRecord(layer),
        capturing_layer_(tracing.capturing_layer),
        writer_(variable_bit | place_of_constant(float64) | serials.first()) {
    cursor().home = &cursor();
    if (last_tape_size > 0 && capturing_layer_ == nullptr) writer_.reserve(last_tape_size, 2 * last_tape_size);
  }
  LayerTape(const LayerTape&) = delete;
  LayerTape& operator=(const LayerTape&) = delete;
  ~LayerTape() override {
    put_tape_cursor_back();
    serials.advance(writer_.size());
    last_tape_size = std::min<std::size_t>(writer_.size() + writer_.size() / 8, TapeInstruction::max_count);
  }

  std::uint64_t append(ScalarOp op, ScalarValues operands, const ScalarValue& y) override {
    put_tape_cursor_back();
    std::array<TapeOperand, 3> x;
    std::ranges::transform(operands, x.begin(), [&](const ScalarValue& operand) { return operand_for(operand); });
    return appended(writer_.write(op, std::span(x).first(operands.size()), y.value));
  }

  std::uint64_t append_elements(const Tensor& tracer, bool is_readable) override {
    put_tape_cursor_back();
    return appended(add_inputs(tracer, is_readable));
  }

  Tensor close(ScalarValues numbers, const TensorType& type) override {
    put_tape_cursor_back();
    Positions outputs;
    for (const ScalarValue& number : numbers) outputs.push_back(writer_.position_of(operand_for(number)));
    const ScopedValue<Layer*> as_it_began(tracing.capturing_layer, capturing_layer_);
    const Unwatched own_tensors;
    // Reverse mode through a custom rule must see that its ops are linear in the tangents. A GPU runs no tape.
    const bool is_inlined = tracing.layer_in_control_rule != nullptr || has_gpu_inputs_ || type.device != cpu ||
                            (capturing_layer_ != nullptr && writer_.size() <= tracing.inlined_instructions);
    if (!is_inlined && can_close_all()) return typed(close_all(outputs, numbers), numbers.size(), type);

    const Slice slice = slice_for(outputs);
    if (const Tensor whole = tensor_that_is(outputs); whole.defined()) return like(reshape_to(whole, type.shape), type);
    const auto is_part = [&](std::uint32_t input) { return is_part_of_whole(tensors_[states_[input].tensor]); };
    if (!is_inlined && slice.instructions.size() > few_instructions && std::ranges::none_of(slice.inputs, is_part))
      return typed(close_slice(slice, outputs), numbers.size(), type);
    for (const std::uint32_t position : slice.instructions) inline_instruction(position);
    const auto elements =
        list_of<std::vector<Tensor>>(outputs, [&](std::uint32_t x) { return like(element(x), type); });
    return type.shape.empty() ? elements[0] : stack(elements);
  }

  bool has_values() const override { return writer_.cursor.has_values; }

 private:
  using Positions = std::vector<std::uint32_t>;
  static constexpr std::uint32_t no_tensor = UINT32_MAX;

  struct State {
    std::uint32_t first_number;
    std::uint32_t tensor = no_tensor, element = 0;  // Where its result is, once a tensor has that.
    std::uint32_t new_position = 0;                 // In the program that is being made.
    std::uint8_t closings = 0;
    bool is_visited = false;
  };
  // The instructions that some others need, in order, as far back as those whose results are in tensors.
  struct Slice {
    Positions instructions, inputs;
  };
  struct Source {
    std::uint32_t first, tensor;
  };

  TapeCursor& cursor() { return writer_.cursor; }
  std::uint64_t appended(std::uint32_t position) {
    if (tracing.nan_watch == nullptr) tape_cursor = cursor();  // That must see each operation.
    return serials.first() + position;
  }

  std::uint32_t keep(Tensor tensor) {
    tensors_.push_back(std::move(tensor));
    return static_cast<std::uint32_t>(tensors_.size() - 1);
  }
  std::uint32_t add_inputs(const Tensor& tensor, bool is_readable) {
    cursor().has_values &= is_readable;
    has_gpu_inputs_ |= tensor.device() != cpu;
    return sources_.emplace_back(Source{writer_.write_inputs(tensor.numel()), keep(tensor)}).first;
  }

  // A variable of an outer layer comes in as an input.
  TapeOperand operand_for(const ScalarValue& x) {
    if (!x.is_variable) return {x.value};
    if (holds(x.serial)) return {x.value, static_cast<std::uint32_t>(x.serial - serials.first())};
    if (const auto found = imported_.find(x.serial); found != imported_.end()) return {x.value, found->second};
    ScalarRecord& owner = record_of(x);
    const std::uint32_t position = add_inputs(owner.close({&x, 1}, {{}, x.dtype_or_float64(), x.device()}),
                                              owner.has_values() || !std::isnan(x.value));
    if (!owner.follows_constants()) imported_.emplace(x.serial, position);  // There a variable may be assigned to.
    return {x.value, position};
  }

  static Tensor typed(const Tensor& outputs, std::size_t count, const TensorType& type) {
    const Span span{.start = 0, .size = static_cast<std::int64_t>(count), .drops_axis = type.shape.empty()};
    return convert(slice_axis(outputs, 0, span), type.dtype);
  }
  static Tensor like(const Tensor& x, const TensorType& type) { return move_to(convert(x, type.dtype), type.device); }
  static Tensor as_point(const Tensor& tensor) { return convert(reshape_to(tensor, {tensor.numel()}), float64); }

  Tensor bind_program(TapeProgram program, const TensorList& parts) const {
    const Tensor x = concat(parts, 0);
    if (const Tensor* point = has_values() ? try_read(x) : nullptr)
      program.point.assign(point->data<double>(), point->data<double>() + point->numel());
    return bind(TapeValue{std::make_shared<const TapeProgram>(std::move(program))}, x);
  }

  // The usual eager case, in which the program is the tape itself, and has already run.
  bool can_close_all() {
    return states_.empty() && !whole_ && capturing_layer_ == nullptr && has_values() &&
           writer_.size() > writer_.code().input_count + few_instructions &&
           std::ranges::none_of(tensors_, is_part_of_whole);
  }
  Tensor close_all(const Positions& outputs, ScalarValues numbers) {
    TapeProgram program = writer_.program(outputs);
    program.values = list_of<std::vector<double>>(numbers, &ScalarValue::value);
    Tensor y = bind_program(std::move(program), list_of<TensorList>(tensors_, as_point));
    whole_ = {writer_.size(), keep(y), outputs};
    return y;
  }

  void hold(const Positions& positions, std::uint32_t tensor) {
    for (std::uint32_t element = 0; const std::uint32_t position : positions)
      states_[position].tensor = tensor, states_[position].element = element++;
  }

  // Gives a state to each instruction that has been written since the last call.
  void catch_up() {
    for (std::size_t i = states_.size(); i < writer_.size(); ++i) {
      states_.push_back({numbers_seen_});
      numbers_seen_ += number_count(code_.instructions[i].op());
    }
    for (const auto [first, tensor] : std::exchange(sources_, {}))
      for (std::uint32_t element = 0; element < tensors_[tensor].numel(); ++element)
        states_[first + element].tensor = tensor, states_[first + element].element = element;
    if (!whole_) return;
    for (State& state : std::span(states_).first(whole_->size)) state.closings = 1;
    hold(whole_->outputs, whole_->tensor);
    whole_.reset();
  }

  const double* numbers_of(std::uint32_t position) const { return code_.numbers + states_[position].first_number; }
  SmallVector<std::uint32_t, 3> operands_of(std::uint32_t position) const {
    SmallVector<std::uint32_t, 3> operands;
    const TapeInstruction instruction = code_.instructions[position];
    for (std::size_t k = 0; k < operand_count(instruction.op()); ++k)
      operands.push_back(static_cast<std::uint32_t>(operand_of(instruction, numbers_of(position), k)));
    return operands;
  }

  Slice slice_for(const Positions& outputs) {
    code_ = writer_.code();
    catch_up();
    Positions reached;
    const auto reach = [&](std::uint32_t position) {
      if (!std::exchange(states_[position].is_visited, true)) reached.push_back(position);
    };
    std::ranges::for_each(outputs, reach);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (std::size_t next = 0; next < reached.size(); ++next)
      if (states_[reached[next]].tensor == no_tensor) std::ranges::for_each(operands_of(reached[next]), reach);

    // Where they lie close together, a scan is quicker than a sort.
    const auto [least, greatest] = std::ranges::minmax(reached);
    if (greatest - least < 16 * reached.size()) {
      reached.clear();
      for (std::uint32_t position = least; position <= greatest; ++position)
        if (states_[position].is_visited) reached.push_back(position);
    } else {
      std::ranges::sort(reached);
    }
    Slice slice;
    for (const std::uint32_t position : reached) {
      states_[position].is_visited = false;
      (states_[position].tensor == no_tensor ? slice.instructions : slice.inputs).push_back(position);
    }
    return slice;
  }

  // One whose elements are just these results, if there is any.
  Tensor tensor_that_is(const Positions& outputs) const {
    const std::uint32_t id = states_[outputs[0]].tensor;
    for (std::uint32_t element = 0; const std::uint32_t output : outputs)
      if (id == no_tensor || states_[output].tensor != id || states_[output].element != element++) return {};
    return tensors_[id].numel() == std::ssize(outputs) ? tensors_[id] : Tensor();
  }

  Tensor element(std::uint32_t position) {
    State& state = states_[position];
    if (tensors_[state.tensor].ndim() > 0) hold({position}, keep(element_at(tensors_[state.tensor], state.element)));
    return tensors_[state.tensor];
  }

  void inline_instruction(std::uint32_t position) {
    const auto operands =
        list_of<std::vector<Tensor>>(operands_of(position), [&](std::uint32_t x) { return element(x); });
    hold({position}, keep(bind_instruction(code_.instructions[position].op(), numbers_of(position), operands)));
  }

  // The tensors' elements that these instructions gave. It writes them as the program's inputs.
  TensorList gather_inputs(Positions inputs, TapeWriter& program) {
    std::ranges::sort(inputs, {}, [&](std::uint32_t x) { return std::pair(states_[x].tensor, states_[x].element); });
    TensorList parts;
    for (auto next = inputs.begin(); next != inputs.end();) {
      const std::uint32_t id = states_[*next].tensor;
      std::vector<std::int64_t> elements;
      for (; next != inputs.end() && states_[*next].tensor == id; ++next) {
        elements.push_back(states_[*next].element);
        states_[*next].new_position = program.write_inputs(1);
      }
      const Tensor flat = reshape_to(tensors_[id], {tensors_[id].numel()});
      parts.push_back(
          as_point(std::ssize(elements) == flat.numel() ? flat : bind(Gather{0, 0}, flat, tensor(elements))));
    }
    return parts;
  }

  // Gives the outputs, and after them the results that later code is likely to read too: those of earlier slices that
  // this one has had to compute again.
  Tensor close_slice(const Slice& slice, Positions outputs) {
    TapeWriter program;
    std::size_t numbers = 0;
    for (const std::uint32_t position : slice.instructions) numbers += number_count(code_.instructions[position].op());
    program.reserve(slice.inputs.size() + slice.instructions.size(), numbers);
    const TensorList parts = gather_inputs(slice.inputs, program);

    for (const std::uint32_t position : slice.instructions) {
      std::array<std::uint32_t, 3> operands{};
      for (std::size_t k = 0; const std::uint32_t operand : operands_of(position)) {
        operands.at(k++) = states_[operand].new_position;
        const bool is_read_late = states_[position].closings == 0 && states_[operand].closings > 0;
        if (is_read_late && states_[operand].tensor == no_tensor) states_[operand].closings = max_closings - 1;
      }
      states_[position].new_position = program.write_like(code_.instructions[position], numbers_of(position), operands);
    }
    for (const std::uint32_t position : slice.instructions)
      if (++states_[position].closings >= max_closings) outputs.push_back(position);

    const auto renamed =
        list_of<Positions>(outputs, [&](std::uint32_t output) { return states_[output].new_position; });
    Tensor y = bind_program(program.program(renamed), parts);
    hold(outputs, keep(y));
    return y;
  }

  struct ClosedWhole {
    std::uint32_t size, tensor;
    Positions outputs;
  };

  Layer* capturing_layer_;
  bool has_gpu_inputs_ = false;
  TapeWriter writer_;
  std::vector<Tensor> tensors_;
  std::unordered_map<std::uint64_t, std::uint32_t> imported_;
  // These two are not yet in the states.
  std::vector<Source> sources_;
  std::optional<ClosedWhole> whole_;
  std::vector<State> states_;
  std::uint32_t numbers_seen_ = 0;
  TapeCode code_{};
};

}  // namespace

std::unique_ptr<ScalarRecord> make_tape(const Layer& layer) { return std::make_unique<LayerTape>(layer); }

}  // namespace lamina::detail
