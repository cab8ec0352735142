#include "src/compiler/llvm/emitter.hpp"

#include <array>

#include "src/core/bits.hpp"

namespace lamina::detail::compiler {

Unit::Unit(LLVMModuleRef its_module, const Program& its_program, const CodeOptions& its_options)
    : module(its_module), program(its_program), options(its_options) {
  for (const auto [step, tiles] : steps_in_order(program.steps)) step_numbers.emplace(step, step_numbers.size());
}

Emitter::Emitter(Unit& its_unit, const char* name)
    : unit(its_unit),
      program(unit.program),
      options(unit.options),
      module(unit.module),
      context(LLVMGetModuleContext(module)),
      builder(LLVMCreateBuilderInContext(context)),
      entry_(LLVMCreateBuilderInContext(context)) {
  Type address = LLVMPointerTypeInContext(context, 0);
  std::array parameters{address, address, address, type(int64), type(int64)};
  function = LLVMAddFunction(module, name, LLVMFunctionType(type(int32), parameters.data(), parameters.size(), 0));
  LLVMPositionBuilderAtEnd(entry_, new_block());
  LLVMBasicBlockRef body = new_block();
  LLVMPositionBuilderBefore(entry_, LLVMBuildBr(entry_, body));
  LLVMPositionBuilderAtEnd(builder, body);
}

Emitter::~Emitter() {
  LLVMDisposeBuilder(builder);
  LLVMDisposeBuilder(entry_);
}

Type Emitter::stored_type(DType dtype, std::int64_t width) const {
#define LAMINA_ROW(Name, constant, name, Kind, T, c_type, c_suffix, Llvm, ...) LLVM##Llvm##TypeInContext,
  static constexpr std::array makers{LAMINA_DTYPES(LAMINA_ROW)};
#undef LAMINA_ROW
  Type element = makers.at(static_cast<std::size_t>(dtype))(context);
  return width == 1 ? element : LLVMVectorType(element, width);
}

Type Emitter::type(DType dtype, std::int64_t width) const {
  if (dtype != boolean) return stored_type(dtype, width);
  return width == 1 ? LLVMInt1TypeInContext(context) : LLVMVectorType(LLVMInt1TypeInContext(context), width);
}

Value Emitter::constant(std::uint64_t bits, DType dtype) const {
  return is_floating(dtype) ? LLVMConstReal(type(dtype), value_of(bits, dtype).to_double())
                            : LLVMConstInt(type(dtype), bits, 0);
}

// Each is an external symbol, which LLVM reaches through the global offset table. A call gives a function its type.
Value Emitter::imported(Import::Kind kind, const IntList& arguments) const {
  std::string symbol = "lamina." + std::to_string(code_of(kind));
  for (const std::int64_t argument : arguments) symbol += '.' + std::to_string(argument);
  const bool is_new = unit.imports.try_emplace(symbol, Import{kind, arguments}).second;
  if (kind < Import::Kind::Multiply)
    return is_new ? LLVMAddGlobal(module, LLVMArrayType(stored_type(boolean), 0), symbol.c_str())
                  : LLVMGetNamedGlobal(module, symbol.c_str());
  if (!is_new) return LLVMGetNamedFunction(module, symbol.c_str());
  Value callee = LLVMAddFunction(module, symbol.c_str(), LLVMFunctionType(type(int32), nullptr, 0, 0));
  add_attribute(callee, "nonlazybind");
  return callee;
}

void add_attribute(Value function, std::string_view name) {
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          LLVMCreateEnumAttribute(LLVMGetTypeContext(LLVMTypeOf(function)),
                                                  LLVMGetEnumAttributeKindForName(name.data(), name.size()), 0));
}

Value Emitter::variable(Type of, std::int64_t count) const {
  return LLVMBuildAlloca(entry_, count == 1 ? of : LLVMArrayType(of, count), "");
}

Value Emitter::call(Value callee, Type result, Values arguments) const {
  std::vector<Type> types;
  for (Value argument : arguments) types.push_back(LLVMTypeOf(argument));
  Type signature =
      LLVMFunctionType(result != nullptr ? result : LLVMVoidTypeInContext(context), types.data(), types.size(), 0);
  return LLVMBuildCall2(builder, signature, callee, arguments.data(), arguments.size(), "");
}

Value Emitter::intrinsic(std::string_view name, std::vector<Type> overloads, Values arguments) const {
  const unsigned id = LLVMLookupIntrinsicID(name.data(), name.size());
  Value callee = LLVMGetIntrinsicDeclaration(module, id, overloads.data(), overloads.size());
  return call(callee, LLVMGetReturnType(LLVMGlobalGetValueType(callee)), std::move(arguments));
}

Value Emitter::when(Value condition, FunctionRef<void()> if_true, FunctionRef<void()> if_false) const {
  const std::array sides{std::pair(new_block(), if_true), std::pair(new_block(), if_false)};
  LLVMBasicBlockRef after = new_block();
  Value branch = LLVMBuildCondBr(builder, condition, sides[0].first, sides[1].first);
  for (const auto& [block, emit] : sides) {
    LLVMPositionBuilderAtEnd(builder, block);
    emit();
    LLVMBuildBr(builder, after);
  }
  LLVMPositionBuilderAtEnd(builder, after);
  return branch;
}

void Emitter::unless_as_expected(Value condition, FunctionRef<void()> if_false) const {
  const std::string_view kind = "prof";
  const std::string_view name = "branch_weights";
  std::array weights{LLVMMDStringInContext2(context, name.data(), name.size()),
                     LLVMValueAsMetadata(constant(1 << 20, int32)), LLVMValueAsMetadata(constant(1, int32))};
  LLVMSetMetadata(when(
                      condition, [] {}, if_false),
                  LLVMGetMDKindIDInContext(context, kind.data(), kind.size()),
                  LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, weights.data(), weights.size())));
}

void Emitter::loop(Value first, Value last, std::int64_t step, FunctionRef<void(Value)> body) const {
  const auto at_least_once = [&] {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef head = new_block();
    LLVMBuildBr(builder, head);
    LLVMPositionBuilderAtEnd(builder, head);
    Value position = LLVMBuildPhi(builder, type(int64), "");
    body(position);
    std::array incoming{first, LLVMBuildNSWAdd(builder, position, integer(step), "")};
    std::array from{before, LLVMGetInsertBlock(builder)};
    LLVMAddIncoming(position, incoming.data(), from.data(), 2);
    LLVMBasicBlockRef after = new_block();
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSLT, incoming[1], last, ""), head, after);
    LLVMPositionBuilderAtEnd(builder, after);
  };
  if (LLVMIsAConstantInt(first) == nullptr || LLVMIsAConstantInt(last) == nullptr)
    return void(when(LLVMBuildICmp(builder, LLVMIntSLT, first, last, ""), at_least_once));
  const std::int64_t length = LLVMConstIntGetSExtValue(last) - LLVMConstIntGetSExtValue(first);
  if (length > step) at_least_once();
  else if (length > 0) body(first);
}

void Emitter::leave_unless(Value condition, LLVMBasicBlockRef exit) const {
  LLVMBasicBlockRef rest = new_block();
  LLVMBuildCondBr(builder, condition, rest, exit);
  LLVMPositionBuilderAtEnd(builder, rest);
}

void Emitter::leave_after_failure(std::size_t checks, LLVMBasicBlockRef exit) const {
  if (const std::int64_t ranks = unit.ranks.before(checks); ranks > 0)
    leave_unless(LLVMBuildICmp(builder, LLVMIntSGE, load(failure(), int64), integer(ranks), ""), exit);
}

std::int64_t Emitter::width_of(Value value) {
  return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind ? LLVMGetVectorSize(LLVMTypeOf(value)) : 1;
}

Value Emitter::broadcast(Value scalar, std::int64_t width) const {
  if (width == 1) return scalar;
  Value first =
      LLVMBuildInsertElement(builder, LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), width)), scalar, integer(0), "");
  return shuffle(first, first, width, [](std::int64_t) { return 0; });
}

Value Emitter::lane(Value vector, std::int64_t position) const {
  return width_of(vector) == 1 ? vector : LLVMBuildExtractElement(builder, vector, integer(position), "");
}

Value Emitter::from_lanes(const Values& lanes) const {
  if (lanes.size() == 1) return lanes[0];
  Value vector = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(lanes[0]), lanes.size()));
  for (std::int64_t i = 0; i < std::ssize(lanes); ++i)
    vector = LLVMBuildInsertElement(builder, vector, lanes[i], integer(i), "");
  return vector;
}

Value Emitter::shuffle(Value a, Value b, std::int64_t width, FunctionRef<std::int64_t(std::int64_t)> source) const {
  if (width == 1) return source(0) < width_of(a) ? lane(a, source(0)) : lane(b, source(0) - width_of(a));
  Values mask;
  for (std::int64_t i = 0; i < width; ++i)
    mask.push_back(source(i) == any_lane ? LLVMGetPoison(type(int32)) : constant(source(i), int32));
  return LLVMBuildShuffleVector(builder, a, b, LLVMConstVector(mask.data(), mask.size()), "");
}

Value Emitter::joined(Values vectors) const {
  for (; vectors.size() > 1; vectors.resize(vectors.size() / 2))
    for (std::size_t i = 0; i < vectors.size(); i += 2)
      vectors[i / 2] =
          shuffle(vectors[i], vectors[i + 1], 2 * width_of(vectors[i]), [](std::int64_t at) { return at; });
  return vectors[0];
}

Value Emitter::start_of(Storage storage, std::size_t slot) {
  if (storage == Storage::Local) return local();
  if (storage == Storage::Constant) return imported(Import::Kind::Constant, {slot});
  Value& start = starts_[{storage, slot}];
  if (start != nullptr) return start;
  const auto field = [&](Value object, std::size_t offset) {
    Value bytes = integer(static_cast<std::int64_t>(offset));
    Value place = LLVMBuildGEP2(entry_, stored_type(boolean), object, &bytes, 1, "");
    return LLVMBuildLoad2(entry_, LLVMTypeOf(object), place, "");
  };
  if (storage == Storage::Shared) return start = field(frame(), offsetof(Frame, shared));
  Value list = field(frame(), storage == Storage::Input ? offsetof(Frame, inputs) : offsetof(Frame, outputs));
  return start = field(list, slot * sizeof(void*));
}

Value Emitter::advanced(Value pointer, DType dtype, Value offset) const {
  if (offset == integer(0)) return pointer;
  return LLVMBuildGEP2(builder, stored_type(dtype), pointer, &offset, 1, "");
}

Value Emitter::sum_of(const std::vector<Term>& terms) const {
  Value offset = integer(0);
  for (const auto [axis, factor] : terms) {
    Value term = factor == 1 ? positions.at(axis) : LLVMBuildNSWMul(builder, positions.at(axis), integer(factor), "");
    offset = offset == integer(0) ? term : LLVMBuildNSWAdd(builder, offset, term, "");
  }
  return offset;
}

Value Emitter::base_of(const Location& location) {
  return advanced(start_of(location.storage, location.slot), location.dtype, sum_of(location.offset.terms));
}

Value Emitter::load(Value pointer, DType dtype, std::int64_t width) const {
  Value value = LLVMBuildLoad2(builder, stored_type(dtype, width), pointer, "");
  LLVMSetAlignment(value, size_of(dtype));
  return dtype == boolean ? LLVMBuildICmp(builder, LLVMIntNE, value, LLVMConstNull(LLVMTypeOf(value)), "") : value;
}

Value Emitter::store(Value pointer, DType dtype, Value value) const {
  if (dtype == boolean) value = LLVMBuildZExt(builder, value, stored_type(dtype, width_of(value)), "");
  Value instruction = LLVMBuildStore(builder, value, pointer);
  LLVMSetAlignment(instruction, size_of(dtype));
  return instruction;
}

}  // namespace lamina::detail::compiler
