#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "lamina/detail/function_ref.hpp"
#include "lamina/tensor.hpp"
#include "src/compiler/ir/affine.hpp"
#include "src/primitives/failed_check.hpp"
#include "src/primitives/primitive.hpp"

// The last stage, scalar instructions in loop nests over planned memory, and the parts that all stages share. Which
// loop is spread over SIMD lanes or threads is an annotation, so a back end that runs every loop plainly is right too.
namespace lamina::detail::compiler {

using Id = std::uint32_t;
inline constexpr Id no_id = UINT32_MAX;

enum class Storage : std::uint8_t {
  Input,     // The caller's row-major array number `slot`.
  Output,    // Likewise. It overlaps no input.
  Constant,  // Program::constants[slot]
  Shared,    // The workspace.
  Local      // The part of the workspace that one worker has to itself.
};

// Array contraction: the buffer holds just the current tile of one dim.
struct Window {
  std::int64_t dim;
  Axis origin;  // Of the Tiles.
};

// Elements in memory. A bool is one byte, 0 or 1.
struct Buffer {
  DType dtype;
  Axes axes;  // One for each dim, which gives its extent.
  Storage storage = Storage::Shared;
  std::size_t slot = 0;
  Affine start{};  // In elements from the start of the storage.
  Strides strides{};
  // The buffer whose memory it uses: itself, unless it is an alias. A loop's carry has two names, so that each is in
  // single assignment form: one is written before the loop and read in it, the other written in it and read after.
  Id allocation = no_id;
  std::optional<Window> window{};
  // It is an alias that starts with what its memory holds, and ends the life of the names before it: an in-place
  // update.
  bool is_version = false;

  bool is_laid_out() const { return strides.size() == axes.size(); }
};

// A term of an index that is an operand of the instruction: an int64 that is in range.
struct DynamicTerm {
  std::int64_t dim = 0, factor = 0;  // Unused if the factor is 0.

  bool operator==(const DynamicTerm&) const = default;
};

struct Address {
  Id buffer;
  std::vector<Affine> index{};  // One for each dim.
  std::array<DynamicTerm, 2> dynamic{};

  Axes axes() const;  // The set that the index depends on.
  bool operator==(const Address&) const = default;
};

// Element `offset + scales[0] * operand 0 + scales[1] * operand 1` of a storage, seen as an array of `dtype`.
struct Location {
  Storage storage;
  std::size_t slot;
  DType dtype;
  Affine offset;
  std::array<std::int64_t, 2> scales;
};

// Arithmetic means what it does in the primitives, but some cases never occur. There is no Sign, Square, Gaussian,
// OneMinusSquare, Displacement, AtLeast, AtMost, Gate, LeakyRelu, XLogY, Threefry or integer Pow. Bools meet only Not,
// And, Or, Xor, Eq and Ne. An integer divisor is neither 0 nor -1, and a ShiftRight is by less than the width.
enum class Opcode : std::uint8_t {
  Constant,     // The payload has its bits, from the lowest.
  Position,     // The int64 value of the axis in the payload.
  Load,         // The payload is an address, and operands 0 and 1 are its dynamic terms.
  Store,        // Writes operand 2 to an address, given as in Load.
  Accumulate,   // Combines operand 2, times operand 3 if there is one, into an address. The order does not matter.
  Unary,        //
  Binary,       //
  Compare,      //
  Select,       // Its `function` is SelectRole::Mask if its last operand is a structural zero.
  Convert,      //
  Reinterpret,  // The bits of a float64 as an int64, or the reverse.
  MultiplyAdd,  // operand 0 * operand 1 + operand 2, with the flags below in `function`.
  Check,        // Fails unless operand 0 is true. The others are for the message, and the payload is a CheckSite.
  Carry,        // A phi of an InnerLoop: operand 0, and after each step what the instruction at the payload gave.
};

// Without the last, a MultiplyAdd is fused only where that is no slower.
inline constexpr std::uint8_t negates_product = 1, negates_addend = 2, rounds_once = 4;

// An Instruction's `function`.
template <class Fn>
  requires std::is_enum_v<Fn>
constexpr std::uint8_t code_of(Fn fn) {
  return static_cast<std::uint8_t>(fn);
}

struct Instruction {
  Opcode opcode;
  DType dtype;                // Of its result, or of what it writes.
  std::uint8_t function = 0;  // A UnaryFn, a BinaryFn, a Comparison, or the BinaryFn that accumulates.
  std::array<Id, 4> operands{no_id, no_id, no_id, no_id};
  std::uint64_t payload = 0;

  static Instruction load(DType type, Id address) {
    return {.opcode = Opcode::Load, .dtype = type, .payload = address};
  }
  static Instruction store(DType type, Id value, Id address) {
    return {Opcode::Store, type, 0, {no_id, no_id, value, no_id}, address};
  }

  bool is(UnaryFn fn) const { return opcode == Opcode::Unary && function == code_of(fn); }
  bool is(BinaryFn fn) const { return opcode == Opcode::Binary && function == code_of(fn); }
  bool has_address() const { return opcode == Opcode::Load || writes(); }
  bool writes() const { return opcode == Opcode::Store || opcode == Opcode::Accumulate; }
  bool has_effect() const { return writes() || opcode == Opcode::Check; }
  bool operator==(const Instruction&) const = default;
};

// A loop at each position of a nest, with its carried values in registers. It repeats the instructions from `first` to
// before `last`, which begin with all the Carry ones, as `step` counts up to its extent. Those before them have no
// effect, and those after them store carries.
struct InnerLoop {
  Axis step;
  Id first = 0, last = 0;
  // The mask of active lanes: a Carry that ends the loop once it is false. A further step would then change no carry
  // and have no effect, so lanes may take steps together for as long as one of them is active.
  Id condition = no_id;
  std::size_t guarding_checks = 0;  // See Loop.
};

// For how many trips of a nest's innermost loop, from this one on, some sparse constants are all 0, as a Jacobian's
// basis mostly is. Where all are, the nest only adds zeros.
struct SkipTable {
  std::size_t slot;  // An int32 constant.
  Affine offset;     // The lanes count in vectors here.
};

// Runs `code` at each position of the loops, in any order: it reads nothing that it writes. An operand is the position
// of an earlier instruction.
struct Nest {
  Axes loops;  // The outermost first.
  std::vector<Instruction> code;
  std::optional<Axis> lanes{};  // The loop to run `width` positions at a time.
  std::int64_t width = 1;
  // The Accumulate instructions that start from their identity instead of what is in memory. Each has all the loops
  // that its address does not depend on inside all the others.
  std::vector<Id> overwriting{};
  // One for each set of axes that its sparse constants have. The innermost loop may skip the least of their entries.
  std::vector<SkipTable> skips{};
  // For some Accumulate instructions, where Kahan's summation keeps what their additions to memory have rounded off.
  std::map<Id, Address> compensations{};
  bool streams = false;              // Its aligned stores to outputs are non-temporal: they bypass the cache.
  std::optional<InnerLoop> inner{};  // A nest that has one has no Accumulate.
  Id guard = no_id;  // A load of a bool. Unless that is true somewhere in the loops, the nest only adds zeros.
  bool is_interpreted = false;  // It gets no machine code; see runtime/interpreter.hpp.

  bool repeats(Id id) const { return inner && id >= inner->first && id < inner->last; }
  bool overwrites(Id id) const { return std::ranges::find(overwriting, id) != overwriting.end(); }
};

// The interpreter takes this many positions of one loop at a time.
inline constexpr std::int64_t interpreted_lanes = 64;
inline constexpr std::size_t max_interpreted_loops = 8;
inline Axis interpreted_lane_axis(const Nest& nest) { return nest.lanes.value_or(nest.loops.back()); }

// c = a b, or c += a b, by the library's kernel. The axes that c lacks are summed over.
struct Product {
  Address a, b, c;
  Axes axes;
  bool accumulates = true;
};

// Runs a primitive on the eager kernels. Each operand and result is row-major from a fixed address.
struct Call {
  Primitive primitive;
  TypeList operand_types;
  std::vector<Address> operands, results;
};

struct Step;
using Block = std::vector<Step>;

struct Branch {
  Address condition;
  Block if_true, if_false;
};

// Runs the body with `step` counting up to its extent, and `parity` as step % 2: the body reads the carries from one
// half of their buffers and writes the other. It ends early once the bool at `condition`, if any, is false.
struct Loop {
  Axis step, parity;
  std::optional<Address> condition{};     // It depends on the parity.
  std::optional<Address> final_parity{};  // Where to store the int64 count of steps taken, modulo 2.
  std::size_t guarding_checks = 0;        // It also ends once one of the first so many checks has failed.
  Block body;
};

// Cuts an axis into tiles of at most `size`. A worker runs `start`, then `body` for each of its tiles, then `finish`;
// the workers finish one at a time. In the body `origin` is the first position of the tile, and a loop over `axis`
// covers the tile alone. All tiles but the last of all hold a multiple of `grain`.
struct Tiles {
  Axis axis, origin;
  std::int64_t size = 1, grain = 1;
  bool is_parallel = false;
  Block start, body, finish;
  std::int64_t most_workers = INT64_MAX;
};

struct Step {
  std::variant<Nest, Product, Call, Branch, Loop, Tiles> what;
};

// Some of the elements of a check.
struct CheckSite {
  std::int32_t check;
  Affine element;  // In row-major order.
};

// What the instructions of a stage refer to by number.
struct Declarations {
  std::vector<std::int64_t> extents;  // By axis.
  std::vector<Buffer> buffers;
  std::vector<Address> addresses;

  // In program order. Of the failures of a run the one with the lowest check counts, and in it the lowest element. The
  // outputs then mean nothing.
  std::vector<TypedCheck> checks;
  std::vector<CheckSite> check_sites;

  std::int64_t extent(Axis axis) const { return extents[axis]; }
  std::int64_t size_of(const Axes& axes) const;
  const Address& address_of(const Instruction& instruction) const { return addresses[instruction.payload]; }
  Location locate(const Address& address) const;
  Location locate(const Instruction& instruction) const { return locate(address_of(instruction)); }
};

struct Program : Declarations {
  Block steps{};
  std::vector<Tensor> constants{};  // Each is row-major.
  // Multiples of 64, as is the workspace's address.
  std::size_t shared_bytes = 0, local_bytes = 0;
};

// For each instruction of a nest, the set of its loops that the value depends on; for a write, that the address does.
std::vector<Axes> axes_of_each(const Declarations& stage, const Nest& nest);

// The positions of the Carry instructions.
std::vector<Id> carries_in(const std::vector<Instruction>& code);

// How many of the loops, from the outermost, must be around something that depends on these axes.
std::size_t loops_around(const Axes& loops, const Axes& axes);

// For each instruction, whether it is one of the wanted ones or they use its value. Carries are always wanted.
std::vector<bool> needed_instructions(const std::vector<Instruction>& code, const std::vector<Id>& wanted);
// The same, where all that have effects are wanted.
std::vector<bool> needed_instructions(const std::vector<Instruction>& code);

// The bits that an instruction gives at each position of an axis, if it loads a constant along that axis alone.
std::vector<std::uint64_t> constant_lanes(const Declarations& stage, const std::vector<Tensor>& constants,
                                          const Instruction& load, Axis axis);

// Whether it takes a call of a maths library, and not a few machine instructions.
bool is_library_function(const Instruction& instruction);

// The function that a combiner applies to a pair. For Norm it is that of the squares.
BinaryFn function_of(Combiner combiner, DType dtype);

// The value that an Accumulate with this function leaves unchanged, as the bits of a Constant.
std::uint64_t identity_bits(BinaryFn function, DType dtype);
// The same, but -0 for a floating sum: unlike 0, that leaves even the sign of a zero alone.
std::uint64_t exact_identity_bits(BinaryFn function, DType dtype);

// The blocks that a step holds, in the order they run.
std::vector<Block*> blocks_of(Step& step);
std::vector<const Block*> blocks_of(const Step& step);

// The steps at any depth, each before those that it holds, and with the Tiles that it is in the body of, or null.
struct PlacedStep {
  const Step* step;
  const Tiles* tiles;
};
std::vector<PlacedStep> steps_in_order(const Block& block, const Tiles* tiles = nullptr);

// Visits the nests at any depth, each with the Tiles that it is in the body of, or null.
void for_each_nest(Block& block, FunctionRef<void(Nest&, const Tiles*)> visit);

enum class Use : std::uint8_t { Read, Store, Accumulate };
using AccessVisitor = FunctionRef<void(const Address&, Use)>;
// Visits the addresses of the step itself, and not those in its blocks.
void for_each_own_access(const Declarations& stage, const Step& step, AccessVisitor visit);
void for_each_access(const Declarations& stage, const Block& block, AccessVisitor visit);

}  // namespace lamina::detail::compiler
