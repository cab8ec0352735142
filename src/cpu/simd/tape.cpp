#include "src/cpu/simd/tape.hpp"

#include "src/cpu/simd/vectors.hpp"
#include "src/primitives/tape_sweeps.hpp"

namespace lamina::detail::host {
namespace {

using Doubles = Vector<double>;
static_assert(lanes<double> <= max_tape_lanes);

template <class T>
concept OneOrMany = OneOf<T, double, Doubles>;

template <OneOrMany T>
constexpr std::int64_t lanes_of = std::same_as<T, double> ? 1 : lanes<double>;

template <OneOrMany T>
auto is_structural(T x) {
  return __builtin_bit_cast(std::conditional_t<std::same_as<T, double>, std::int64_t, Vector<std::int64_t>>, x) ==
         INT64_MIN;
}

template <OneOrMany V, OneOrMany T>
struct Numbers {
  using Value = V;
  using Tangent = T;

  static V constant(double number) { return number - V{}; }

  [[gnu::always_inline]] static V apply(ScalarOp op, V a, V b, V c) {
    const auto truth = [](auto holds) { return holds ? constant(1) : constant(0); };
    switch (op.code()) {
      case ScalarOp(BinaryFn::Add).code(): return a + b;
      case ScalarOp(BinaryFn::Sub).code(): return a - b;
      case ScalarOp(BinaryFn::Mul).code(): return a * b;
      case ScalarOp(BinaryFn::Div).code(): return a / b;
      case ScalarOp(UnaryFn::Neg).code(): return -a;
      case ScalarOp(Comparison::Eq).code(): return truth(a == b);
      case ScalarOp(Comparison::Lt).code(): return truth(a < b);
      case ScalarOp(Comparison::Le).code(): return truth(a <= b);
      case ScalarOp(ScalarOp::Kind::Select).code(): return a != 0 ? b : c;
      case ScalarOp(ScalarOp::Kind::Product).code(): return Numbers<V, V>::gated(a, b);
      default: return apply_other(op, a, b, c);
    }
  }
  [[gnu::noinline]] static V apply_other(ScalarOp op, V a, V b, V c) {
    if constexpr (std::same_as<V, double>) {
      if (op.code() == ScalarOp(UnaryFn::Sqrt).code()) return __builtin_sqrt(a);
      if (op.code() == ScalarOp(BinaryFn::CopySign).code()) return __builtin_copysign(a, b);
    }
    const double* const operands[] = {reinterpret_cast<const double*>(&a), reinterpret_cast<const double*>(&b),
                                      reinterpret_cast<const double*>(&c)};
    V y;
    apply_by_kernel(op, reinterpret_cast<double*>(&y), operands, lanes_of<V>);
    return y;
  }

  static T none() { return structural_zero - T{}; }
  static T sum(T a, T b) { return a + b; }
  static T scaled(T t, V factor) { return is_structural(t) ? t : t * factor + 0.0; }
  // The way back waits for t, which this has in one operation.
  static void add_scaled(T& total, T t, V factor) {
    if constexpr (!std::same_as<T, double>) total = is_structural(t) ? total : t * factor + (total + 0.0);
    else if (!is_structural(t)) [[likely]] total = t * factor + (total + 0.0);
  }
  static T gated(T t, V slope) { return is_structural(slope) ? none() : scaled(t, slope); }
};

// One column of some rows, which are `width` long. Spare lanes repeat the first row.
template <OneOrMany T, class Element>
T gather_column(const Element* array, std::int64_t width, TapeRows rows, std::size_t column) {
  const Element* first = array + rows.first * width + column;
  T x = static_cast<double>(*first) - T{};
  if constexpr (lanes_of<T> > 1)
    for (std::int64_t lane = 1; lane < rows.count; ++lane) x[lane] = first[lane * rows.step * width];
  return x;
}

template <OneOrMany T>
void scatter_column(double* array, std::int64_t width, TapeRows rows, std::size_t column, T x) {
  double* first = array + rows.first * width + column;
  if constexpr (lanes_of<T> == 1) *first = x;
  else
    for (std::int64_t lane = 0; lane < rows.count; ++lane) first[lane * rows.step * width] = x[lane];
}

template <OneOrMany T>
T seed_column(const bool* live, const double* v, std::int64_t width, TapeRows rows, std::size_t column) {
  const T number = gather_column<T>(v, width, rows, column) + 0.0;
  return gather_column<T>(live, width, rows, column) != 0 ? number : structural_zero - T{};
}

template <OneOrMany V>
void evaluate_rows(const TapeCode& tape, TapeSweeps::Outputs outputs, std::int64_t count, TapeRows rows,
                   const double* x, double* y, void* values, void* slopes) {
  Numbers<V, V> algebra;
  const auto input = [&](std::size_t k) { return gather_column<V>(x, tape.input_count, rows, k); };
  evaluate(algebra, tape, input, static_cast<V*>(values), static_cast<V*>(slopes));
  for (std::int64_t k = 0; k < count && y != nullptr; ++k)
    scatter_column(y, count, rows, k, static_cast<V*>(values)[outputs[k]]);
}

template <OneOrMany V, OneOrMany T>
void push_rows(const TapeCode& tape, TapeSweeps::Outputs outputs, std::int64_t count, TapeRows rows, const void* slopes,
               const bool* live, const double* v, double* result, void* work) {
  Numbers<V, T> algebra;
  auto* const tangents = static_cast<T*>(work);
  const auto seed = [&](std::size_t k) { return seed_column<T>(live, v, tape.input_count, rows, k); };
  push_tangents(algebra, tape, static_cast<const V*>(slopes), seed, tangents);
  for (std::int64_t k = 0; k < count; ++k) scatter_column(result, count, rows, k, tangents[outputs[k]]);
}

template <OneOrMany V, OneOrMany T>
void pull_rows(const TapeCode& tape, TapeSweeps::Outputs outputs, std::int64_t count, TapeRows rows, const void* slopes,
               const bool* live, const double* v, double* result, void* work) {
  Numbers<V, T> algebra;
  auto* const adjoints = static_cast<T*>(work);
  for (std::int64_t k = 0; k < count; ++k) adjoints[outputs[k]] += seed_column<T>(live, v, count, rows, k);
  pull_adjoints(algebra, tape, static_cast<const V*>(slopes), adjoints,
                [&](std::size_t k, T adjoint) { scatter_column(result, tape.input_count, rows, k, adjoint); });
}

template <OneOrMany V, OneOrMany T>
constexpr TapeSweeps sweeps_of{evaluate_rows<V>, push_rows<V, T>, pull_rows<V, T>};

double apply_once(ScalarOp op, const double* x) { return Numbers<double, double>::apply(op, x[0], x[1], x[2]); }

double slope_once(const SlopeFormulas& formulas, ScalarOp op, std::size_t operand, const double* x, double y) {
  Numbers<double, double> algebra;
  return slope_of(algebra, formulas, op, operand, x, y);
}

}  // namespace

template <>
const TapeKernels& tape_kernels<Isa::LAMINA_ISA>() {
  static constexpr TapeKernels kernels{
      lanes<double>, sweeps_of<double, double>, sweeps_of<double, Doubles>, sweeps_of<Doubles, Doubles>, apply_once,
      slope_once};
  return kernels;
}

}  // namespace lamina::detail::host
