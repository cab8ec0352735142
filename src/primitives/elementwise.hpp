#pragma once

#include <optional>
#include <string>

#include "lamina/detail/scalar_op.hpp"
#include "src/primitives/signature.hpp"

// All the operands of these primitives have one shape, and one dtype apart from a condition.
namespace lamina::detail {

inline constexpr std::size_t unary_fn_count = static_cast<std::size_t>(UnaryFn::Not) + 1;
inline constexpr std::size_t binary_fn_count = static_cast<std::size_t>(BinaryFn::Threefry) + 1;
inline constexpr std::size_t comparison_count = static_cast<std::size_t>(Comparison::Le) + 1;

// What a row may promise. Leaving one out costs only speed or sparsity.
struct FunctionFacts {
  bool keeps_zero = false;  // f(0) = 0
  bool lipschitz = false;   // Locally, on the whole line: no jump, pole or edge of a domain magnifies a rounding.
};
FunctionFacts facts_of(UnaryFn fn);

std::string_view name_of(UnaryFn fn);
std::string_view name_of(BinaryFn fn);
std::string_view name_of(Comparison fn);

struct Unary {
  UnaryFn fn;
};

// Who put the brackets around an Add or a Sub. The compiler keeps the user's, also where a tangent mirrors them. It may
// drop the others, of a rule's or an op's formula, inside any sum but the user's own. The strictest come first.
// A Div that is a Formula may become a product with a reciprocal.
enum class Brackets : std::uint8_t { User, UserInTangent, Formula, MatrixProduct };

struct Binary {
  BinaryFn fn;
  Brackets brackets = Brackets::User;
};

// One that is a Formula tests a tolerance, which the last bit of an operand cannot upset.
struct Compare {
  Comparison fn;
  Brackets brackets = Brackets::User;
};

// The two masks write out structural zeros, with 0 as if_false. Its sign means nothing, so the compiler may drop it
// from a sum. No transposed matrix product guards its known factor against a uniform one.
enum class SelectRole : std::uint8_t { Choice, Mask, UniformMask };

// (condition, if_true, if_false)
struct Select {
  SelectRole role = SelectRole::Choice;
};

// (a, b, c) gives a b + c of floats, rounded once. A tape holds it as a product and a sum, which transpose.
struct Fma {};

// See convert_element. With a device, it moves the tensor there instead, and the dtype is the tensor's own.
struct Convert {
  DType dtype;
  std::optional<Device> device{};
};

// The identity, with no derivative.
struct StopGradient {
  bool is_users = false;  // Those inside lamina's ops leave every derivative true.
};

enum class ErrorKind : std::uint8_t { Shape, Index, Value, Linalg, Transform };
std::string_view name_of(ErrorKind kind);

// (ok, values...) with no results. At the first false element of `ok`, in row-major order, it throws `message` with
// each {} replaced by that element of the next value. The values have the shape of `ok` and any dtypes.
inline constexpr std::size_t max_checked_values = 3;
struct Check {
  ErrorKind kind;
  std::string message;
  // For each vmap around it, the innermost first: the axis of its examples, counted from the end, or 0 if they share
  // it.
  IntList example_axes{};
  // If any of those runs in chunks, the last operand is no value but an int64 with these radices, the lowest first.
  // Its digits are the first example of each one's chunk. So a message has at most two values.
  IntList chunk_radices{};
};

// The identity, which debug_nans puts on an op's operands and results. Forward mode checks the tangent of a result for
// NaN, and reverse mode the cotangent of an operand.
struct Probe {
  static constexpr std::int64_t core_rank = 0;
  static constexpr bool has_lowering = true;
  bool is_on_result;
  std::string message;
};

// Each element of the result comes from the operands' elements at the same place.
template <class P>
concept ElementwisePrimitive = OneOf<P, Unary, Binary, Compare, Select, Fma, Convert, StopGradient>;

inline TensorType result_type(const Unary&, const TensorType& x) { return x; }
inline TensorType result_type(const Binary&, const TensorType& a, const TensorType&) { return a; }
inline TensorType result_type(const Compare&, const TensorType& a, const TensorType&) {
  return {a.shape, boolean, a.device};
}
inline TensorType result_type(const Select&, const TensorType&, const TensorType& if_true, const TensorType&) {
  return if_true;
}
inline TensorType result_type(const Fma&, const TensorType& a, const TensorType&, const TensorType&) { return a; }
inline TensorType result_type(const Convert& op, const TensorType& x) {
  return {x.shape, op.dtype, op.device.value_or(x.device)};
}
inline TensorType result_type(const StopGradient&, const TensorType& x) { return x; }
inline TensorType result_type(const Probe&, const TensorType& x) { return x; }
inline TypeList result_type(const Check&, const TypeList&) { return {}; }

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_ELEMENTWISE_PRIMITIVES(X)                 \
  X(Unary, "unary", 1, 1, None, Conditional)             \
  X(Binary, "binary", 2, 1, None, Conditional)           \
  X(Compare, "compare", 2, 1, None, Constant)            \
  X(Select, "select", 3, 1, None, Linear)                \
  X(Fma, "fma", 3, 1, None, Nonlinear)                   \
  X(Convert, "convert", 1, 1, None, Conditional)         \
  X(StopGradient, "stop_gradient", 1, 1, None, Constant) \
  X(Probe, "probe", 1, 1, Throws, Copy)                  \
  X(Check, "check", variadic, variadic, Throws, Nonlinear)

}  // namespace lamina::detail
