#include "src/compiler/llvm/emitter.hpp"

namespace lamina::detail::compiler {
namespace {

// LLVM's time grows faster than a function's size, so a longer block is outlined into functions of about this many
// instructions.
constexpr std::size_t max_function_size = 1500;
// About what the control of a loop takes, or the arguments of a call.
constexpr std::size_t overhead_size = 16;

using Steps = std::span<const Step>;
using Kind = Import::Kind;

bool is_interpreted(const Step& step) {
  const auto* nest = std::get_if<Nest>(&step.what);
  return nest != nullptr && nest->is_interpreted;
}

std::size_t size_of(Steps steps) {
  std::size_t size = 0;
  for (const Step& step : steps) {
    if (is_interpreted(step)) continue;
    const auto* nest = std::get_if<Nest>(&step.what);
    size += nest != nullptr ? nest->code.size() + overhead_size * nest->loops.size() : overhead_size;
    for (const Block* inner : blocks_of(step)) size += size_of(*inner);
  }
  return size;
}

class StepPrinter {
 public:
  explicit StepPrinter(Emitter& emitter) : e_(emitter) {}

  void emit(Steps steps) {
    if (steps.size() == 1 || size_of(steps) <= max_function_size) {
      for (std::size_t count = 0; !steps.empty(); steps = steps.subspan(count)) {
        const bool is_timed = e_.options.times_steps;
        const std::int64_t number = e_.unit.step_numbers.at(steps.data());
        count = 1;
        if (is_interpreted(steps[0])) {
          if (!is_timed) count = std::ranges::find_if_not(steps, is_interpreted) - steps.begin();
          interpret(number, count);
        } else {
          std::visit([&](const auto& what) { this->emit(what, number); }, steps[0].what);
        }
        if (is_timed) call(Kind::AfterStep, nullptr, {e_.frame(), e_.imported(Kind::Step, number)});
      }
      return;
    }
    while (!steps.empty()) {
      std::size_t count = 1;
      for (std::size_t size = size_of(steps.first(1)); count < steps.size(); ++count) {
        size += size_of(steps.subspan(count, 1));
        if (size > max_function_size) break;
      }
      Value part = outline([&](StepPrinter& inner) { inner.emit(steps.first(count)); });
      stop_if(e_.call(part, e_.type(int32), arguments_of_steps()));
      steps = steps.subspan(count);
    }
  }

 private:
  void emit(const Nest& nest, std::int64_t /*number*/) { emit_nest(e_, nest, tile_); }

  void emit(const Product& product, std::int64_t number) {
    const bool is_tiled = tile_.tiles != nullptr;
    for (const Axis axis : product.axes)
      e_.positions[axis] = is_tiled && axis == tile_.tiles->axis ? tile_.first : e_.integer(0);
    Value tile_size = is_tiled ? LLVMBuildSub(e_.builder, tile_.last, tile_.first, "") : e_.integer(0);
    call(Kind::Multiply, nullptr,
         {e_.imported(Kind::ProductPlan, number), address(product.a), address(product.b), address(product.c), tile_size,
          e_.local()});
    for (const Axis axis : product.axes) e_.positions.erase(axis);
  }

  void emit(const Call& /*call*/, std::int64_t number) {
    stop_if(call(Kind::Call, e_.type(int32), {e_.frame(), e_.imported(Kind::Step, number)}));
  }

  void emit(const Branch& branch, std::int64_t /*number*/) {
    e_.when(e_.load(address(branch.condition), boolean), [&] { emit(branch.if_true); }, [&] { emit(branch.if_false); });
  }

  void emit(const Loop& loop, std::int64_t /*number*/) {
    LLVMBasicBlockRef after = e_.new_block();
    Value steps_taken = e_.variable(e_.type(int64));
    const auto parity_of = [&](Value count) { return LLVMBuildAnd(e_.builder, count, e_.integer(1), ""); };
    Value most = e_.integer(e_.program.extents[loop.step]);
    e_.loop(e_.integer(0), most, 1, [&](Value step) {
      e_.store(steps_taken, int64, step);
      e_.positions[loop.step] = step;
      e_.positions[loop.parity] = parity_of(step);
      if (loop.condition) e_.leave_unless(e_.load(address(*loop.condition), boolean), after);
      e_.leave_after_failure(loop.guarding_checks, after);
      emit(loop.body);
    });
    e_.positions.erase(loop.step);
    e_.positions.erase(loop.parity);
    e_.store(steps_taken, int64, most);
    LLVMBuildBr(e_.builder, after);
    LLVMPositionBuilderAtEnd(e_.builder, after);
    if (loop.final_parity) e_.store(address(*loop.final_parity), int64, parity_of(e_.load(steps_taken, int64)));
  }

  void emit(const Tiles& tiles, std::int64_t number) {
    if (!tiles.is_parallel) return emit_worker(tiles, e_.integer(0), e_.integer(e_.program.extents[tiles.axis]));
    Value work =
        outline([&](StepPrinter& inner) { inner.emit_worker(tiles, inner.e_.parameter(3), inner.e_.parameter(4)); });
    Value finish = outline([&](StepPrinter& inner) { inner.emit(tiles.finish); });
    call(Kind::RunTiles, nullptr, {e_.frame(), e_.imported(Kind::Step, number), work, finish, bound_positions()});
  }

  Value address(const Address& of) { return e_.address_of(e_.program.locate(of)); }

  Value call(Kind function, Type result, Values arguments) {
    return e_.call(e_.imported(function), result, std::move(arguments));
  }

  Values arguments_of_steps() {
    const bool is_tiled = tile_.tiles != nullptr;
    return {e_.frame(), e_.local(), bound_positions(), is_tiled ? tile_.first : e_.integer(0),
            is_tiled ? tile_.last : e_.integer(0)};
  }

  void interpret(std::int64_t first, std::size_t count) {
    IntList plan{first, count};
    for (const auto& [axis, position] : e_.positions) plan.push_back(axis);
    Values arguments = arguments_of_steps();
    arguments.insert(arguments.begin(), e_.imported(Kind::InterpreterPlan, plan));
    call(Kind::Interpret, nullptr, std::move(arguments));
  }

  void stop_if(Value code) {
    e_.when(LLVMBuildIsNotNull(e_.builder, code, ""), [&] {
      LLVMBuildRet(e_.builder, code);
      LLVMPositionBuilderAtEnd(e_.builder, e_.new_block());
    });
  }

  void emit_worker(const Tiles& tiles, Value first, Value last) {
    emit(tiles.start);
    e_.loop(first, last, tiles.size, [&](Value origin) {
      e_.positions[tiles.origin] = origin;
      tile_ = {&tiles, origin,
               e_.binary(BinaryFn::Min, int64, LLVMBuildAdd(e_.builder, origin, e_.integer(tiles.size), ""), last)};
      emit(tiles.body);
    });
    e_.positions.erase(tiles.origin);
    tile_ = {};
  }

  Value bound_positions() {
    Value list = e_.variable(e_.type(int64), std::ssize(e_.positions) + 2);
    for (std::int64_t i = 0; const auto& [axis, position] : e_.positions)
      e_.store(e_.advanced(list, int64, e_.integer(i++)), int64, position);
    return list;
  }

  // A function that takes bound_positions() and the present tile.
  Value outline(FunctionRef<void(StepPrinter&)> emit_body) {
    Emitter emitter(e_.unit, "");
    LLVMSetLinkage(emitter.function, LLVMPrivateLinkage);
    for (std::int64_t i = 0; const auto& [axis, position] : e_.positions)
      emitter.positions[axis] =
          emitter.load(emitter.advanced(emitter.parameter(2), int64, emitter.integer(i++)), int64);
    StepPrinter inner(emitter);
    inner.tile_ = {tile_.tiles, emitter.parameter(3), emitter.parameter(4)};
    emit_body(inner);
    LLVMBuildRet(emitter.builder, emitter.constant(0, int32));
    return emitter.function;
  }

  Emitter& e_;
  TileRange tile_;
};

}  // namespace

void emit_program(Unit& unit, const char* name) {
  Emitter emitter(unit, name);
  StepPrinter(emitter).emit(unit.program.steps);
  LLVMBuildRet(emitter.builder, emitter.constant(0, int32));
}

}  // namespace lamina::detail::compiler
