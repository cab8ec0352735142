#pragma once

#include <llvm-c/Core.h>

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "src/compiler/ir/machine_code.hpp"

// LLVM's C interface is used because it is the same in every release, and its headers are thin.
namespace lamina::detail::compiler {

using Value = LLVMValueRef;
using Type = LLVMTypeRef;
using Values = std::vector<Value>;

// What the functions of one program share.
struct Unit {
  Unit(LLVMModuleRef its_module, const Program& its_program, const CodeOptions& its_options);

  LLVMModuleRef module;
  const Program& program;
  const CodeOptions& options;
  CheckRanks ranks{program};
  std::unordered_map<const Step*, std::int64_t> step_numbers;
  std::map<std::string, Import> imports;  // By their symbols.
};

// Appends LLVM instructions to one function of the type StepsFunction. A width of 1 is a scalar.
class Emitter {
 public:
  Emitter(Unit& its_unit, const char* name);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter();

  Type type(DType dtype, std::int64_t width = 1) const;
  // A bool is a byte in memory.
  Type stored_type(DType dtype, std::int64_t width = 1) const;
  Value integer(std::int64_t value) const { return LLVMConstInt(type(int64), value, 1); }
  Value constant(std::uint64_t bits, DType dtype) const;
  Value imported(Import::Kind kind, const IntList& arguments = {}) const;
  Value parameter(unsigned position) const { return LLVMGetParam(function, position); }
  Value frame() const { return parameter(0); }
  Value local() const { return parameter(1); }
  // The WorkerFailure's rank, which its words follow.
  Value failure() const { return advanced(local(), boolean, integer(-std::int64_t{sizeof(WorkerFailure)})); }

  Value variable(Type of, std::int64_t count = 1) const;
  Value call(Value callee, Type result, Values arguments) const;
  Value intrinsic(std::string_view name, std::vector<Type> overloads, Values arguments) const;

  // Returns the branch.
  Value when(Value condition, FunctionRef<void()> if_true, FunctionRef<void()> if_false = [] {}) const;
  // The same for a cold path.
  void unless_as_expected(Value condition, FunctionRef<void()> if_false) const;
  void loop(Value first, Value last, std::int64_t step, FunctionRef<void(Value)> body) const;
  // Each jumps to `exit`: unless the condition holds, or if one of the first so many checks has failed.
  void leave_unless(Value condition, LLVMBasicBlockRef exit) const;
  void leave_after_failure(std::size_t checks, LLVMBasicBlockRef exit) const;
  LLVMBasicBlockRef new_block() const { return LLVMAppendBasicBlockInContext(context, function, ""); }

  // Vectors.
  static std::int64_t width_of(Value value);
  Value broadcast(Value scalar, std::int64_t width) const;
  Value lane(Value vector, std::int64_t position) const;
  Value from_lanes(const Values& lanes) const;
  // Lane i of the result is lane `source(i)` of a followed by b.
  static constexpr std::int64_t any_lane = -1;
  Value shuffle(Value a, Value b, std::int64_t width, FunctionRef<std::int64_t(std::int64_t)> source) const;
  // The vectors, which have one width and are a power of two in number, end to end.
  Value joined(Values vectors) const;

  // Memory. An offset is in elements.
  Value advanced(Value pointer, DType dtype, Value offset) const;
  Value sum_of(const std::vector<Term>& terms) const;
  // Without the constant and the dynamic terms.
  Value base_of(const Location& location);
  Value address_of(const Location& location) {
    return advanced(base_of(location), location.dtype, integer(location.offset.constant));
  }
  Value load(Value pointer, DType dtype, std::int64_t width = 1) const;
  Value store(Value pointer, DType dtype, Value value) const;

  // An instruction that touches no memory, on operands of one width. `source` is the dtype of the first.
  Value compute(const Instruction& instruction, DType source, const Values& operands) const;
  Values sine_and_cosine(DType dtype, Value x) const;
  Value binary(BinaryFn fn, DType dtype, Value a, Value b) const;

  Unit& unit;
  const Program& program;
  const CodeOptions& options;
  LLVMModuleRef module;
  LLVMContextRef context;
  Value function;
  LLVMBuilderRef builder;
  std::map<Axis, Value> positions;  // Of the enclosing loops.

 private:
  Value unary(UnaryFn fn, DType dtype, Value x) const;
  Value convert(DType from, DType to, Value x) const;
  // Applies a function of the eager kernels' own vectors to operands of any width.
  Values by_whole_vectors(DType dtype, const Values& operands, FunctionRef<Values(const Values&)> f) const;
  Value start_of(Storage storage, std::size_t slot);

  LLVMBuilderRef entry_;  // At the end of the function's first block.
  std::map<std::pair<Storage, std::size_t>, Value> starts_;
};

void add_attribute(Value function, std::string_view name);

// The positions that a loop over the tiled axis covers.
struct TileRange {
  const Tiles* tiles = nullptr;
  Value first = nullptr, last = nullptr;
};

void emit_nest(Emitter& emitter, const Nest& nest, const TileRange& tile);
// Defines the function `name`, which runs the whole program.
void emit_program(Unit& unit, const char* name);

}  // namespace lamina::detail::compiler
