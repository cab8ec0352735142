#include "tests/compiler/random/reference.hpp"

#include <algorithm>
#include <cmath>
#include <typeinfo>

#include "lamina/ops.hpp"
#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/core/lists.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/executor.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/primitives/failed_check.hpp"

namespace lamina::testing {
namespace {

using namespace detail;

constexpr int max_trials = 60;

template <class T>
bool is_among(T value, std::initializer_list<T> list) {
  return std::ranges::find(list, value) != list.end();
}

bool is_factorisation(const Primitive& primitive) {
  return is_one_of<Cholesky, Lu, TriangularSolve, Solve, Determinant, Qr, Eigh, Svd, DiagonalSylvester, MatrixExp>(
      primitive);
}

bool is_binary(const Primitive& primitive, std::initializer_list<BinaryFn> functions) {
  const auto* op = std::get_if<Binary>(&primitive);
  return op != nullptr && is_among(op->fn, functions);
}

// Whether compiled code may round it in another way. All else must be exact, given the same operands.
bool rounds(const Primitive& primitive) {
  if (const auto* op = std::get_if<Unary>(&primitive)) {
    using enum UnaryFn;
    return !is_among(op->fn, {Neg, Abs, Sign, Floor, Ceil, Trunc, Round});
  }
  if (const auto* op = std::get_if<Reduce>(&primitive)) return !is_among(op->combiner, {Combiner::Max, Combiner::Min});
  if (const auto* op = std::get_if<Cumulative>(&primitive)) return op->combiner != Combiner::Max;
  using enum BinaryFn;
  if (const auto* op = std::get_if<Binary>(&primitive))
    return !is_among(op->fn, {Fmod, Max, Min, AtLeast, AtMost, Gate, CopySign, And, Or, Xor, ShiftRight, Threefry});
  return is_one_of<Recurrence, Scatter, MatMul, Convolution, Assemble>(primitive) || is_factorisation(primitive);
}

// Makes a graph in which what rounds has a small random error in its operands and in its results.
class Disturbance {
 public:
  explicit Disturbance(int trial) : seed_(std::int64_t{trial} << 32), zeros_absorb_(trial % 2 == 1) {}

  GraphPtr operator()(const Graph& graph) const {
    const auto step = [this](const Primitive& primitive, const Inputs& operands) { return apply(primitive, operands); };
    return record("disturbance", input_types(graph), [&](const TensorList& x) { return Executor(graph)(x, step); })
        .graph;
  }

 private:
  Tensor noise(const Tensor& x, double scale) const {
    const double size = scale * (x.dtype() == float32 ? 1e-6 : 1e-14);
    return (random::uniform(random::key(++seed_), x.shape(), x.dtype()) * 2 - 1) * size;
  }

  TensorList apply(const Primitive& primitive, const Inputs& inputs) const {
    if (!rounds(primitive)) return bind_all(map_graphs(primitive, *this), inputs);
    // The compiler folds a difference of equal constants to a constant zero.
    if (zeros_absorb_ && is_binary(primitive, {BinaryFn::Sub}) && std::ranges::all_of(inputs, is_concrete))
      return bind_all(primitive, inputs);

    // An order or an exponent must stay whole.
    TensorList operands = copies_of(inputs);
    std::int64_t terms = 1;
    for (Tensor& x : operands) {
      terms = std::max(terms, x.numel());
      const bool is_order =
          &x == operands.data() && is_binary(primitive, {BinaryFn::Polygamma, BinaryFn::SincDerivative});
      if (is_floating(x.dtype()) && !is_order && !is_binary(primitive, {BinaryFn::Pow})) x *= 1 + noise(x, 1);
    }
    TensorList results = zeros_absorb_ ? bind_with_strong_zeros(primitive, operands) : bind_all(primitive, operands);
    for (Tensor& y : results) {
      if (!is_floating(y.dtype()) || y.numel() == 0) continue;
      // The error of a sum grows with its length, and that of a factorisation goes by its largest element.
      std::int64_t length = terms / y.numel();
      if (is_one_of<MatMul>(primitive)) length = inputs[0].size(-1);
      if (is_one_of<Cumulative, Recurrence>(primitive)) length = std::ranges::max(y.shape());
      y *= 1 + noise(y, 1 + static_cast<double>(length) / 64);
      if (!is_factorisation(primitive)) continue;
      const Tensor moved = y + noise(y, 1) * amax(abs(nan_to_num(y, 0, 0, 0)));
      y = zeros_absorb_ ? where(y == 0, y, moved) : moved;  // A factor's other triangle is constant zeros.
    }
    return results;
  }

  // Compiled code may drop a product with a constant zero, whatever the other factor is, or what divides it.
  static TensorList bind_with_strong_zeros(const Primitive& primitive, const TensorList& operands) {
    if (!is_floating(operands[0].dtype())) return bind_all(primitive, operands);
    const auto product = [](const Tensor& a, const Tensor& b) { return where((a == 0) | (b == 0), 0, a * b); };
    if (is_binary(primitive, {BinaryFn::Mul})) return {product(operands[0], operands[1])};
    if (is_one_of<MatMul>(primitive)) return {sum(product(unsqueeze(operands[0], -1), unsqueeze(operands[1], -3)), -2)};
    if (is_binary(primitive, {BinaryFn::Div})) return {where(operands[0] == 0, 0, operands[0] / operands[1])};
    if (!is_one_of<TriangularSolve, Solve, Recurrence, Convolution>(primitive)) return bind_all(primitive, operands);
    TensorList finite = operands;
    for (Tensor& x : finite)
      if (is_floating(x.dtype())) x = where(isfinite(x), x, 0);
    const Tensor y = bind_all(primitive, operands)[0];
    const Tensor of_finite = bind_all(primitive, finite)[0];
    if (!is_one_of<Convolution>(primitive)) return {where(isnan(y), of_finite, y)};

    // The terms with a wild factor and another that is not 0 make an infinity if all are that same one.
    const Tensor& a = operands[0];
    const Tensor& b = operands[1];
    const auto over_wild_terms = [&](const Tensor& left, const Tensor& right) {
      return bind_all(primitive, TensorList{left * !isfinite(a), right})[0] +
             bind_all(primitive, TensorList{left, right * !isfinite(b)})[0];
    };
    const auto sign_of = [](const Tensor& x) { return (x > 0).to(int32) - (x < 0).to(int32); };
    const Tensor count = over_wild_terms((a != 0).to(int32), (b != 0).to(int32));
    const Tensor signs = over_wild_terms(sign_of(a), sign_of(b));
    const Tensor infinite = signs.to(y.dtype()) * std::numeric_limits<double>::infinity();
    return {where(isnan(y) & (abs(signs) == count), where(count == 0, of_finite, infinite), y)};
  }

  mutable std::int64_t seed_;
  bool zeros_absorb_;
};

Outcome execute(const Graph& graph, const std::vector<Tensor>& inputs) {
  try {
    const TensorList values = run(graph, inputs);
    return {{values.begin(), values.end()}};
  } catch (const Error& error) {
    return outcome_of(error);
  }
}

bool fails_alike(const Outcome& got, const Outcome& want) {
  if (!got.error || !want.error) return !got.error && !want.error;
  if (got.details) return got.error == want.error && got.details == want.details;
  return want.error->starts_with(got.error->substr(0, got.error->find("{}")));
}

// An element that differs from the executor's, and what else it has come out as.
struct Dispute {
  void include(long double value) {
    if (std::isnan(value)) has_been_nan = true;
    else low = std::min(low, value), high = std::max(high, value);
  }

  bool is_settled() const {
    if (std::isnan(got)) return has_been_nan;
    if (has_been_nan && low <= high) return true;  // It depends on which products with 0 are dropped.
    if (low >= high) return got == low && low == high;
    return got >= low - 2 * (high - low) && got <= high + 2 * (high - low);
  }

  std::size_t output, element;
  long double got, want;  // These hold any int64.
  long double low = HUGE_VALL, high = -HUGE_VALL;
  bool has_been_nan = false;
};

long double element_of(const Tensor& contiguous, std::size_t i) {
  return with_element_type(contiguous.dtype(), [&]<class T>() -> long double { return contiguous.data<T>()[i]; });
}

void add_disputes(std::size_t output, const Tensor& got, const Tensor& want, std::vector<Dispute>& disputes) {
  const bool is_single = got.dtype() == float32;
  const Tensor agrees = is_floating(got.dtype())
                            ? isclose(got, want, is_single ? 1e-5 : 1e-13, is_single ? 1e-35 : 1e-300, true)
                            : got == want;
  const Tensor values = got.contiguous();
  const Tensor wanted = want.contiguous();
  for (const std::size_t i : nonzero(flatten(!agrees)).to_vector<std::int64_t>()) {
    disputes.push_back({output, i, element_of(values, i), element_of(wanted, i)});
    disputes.back().include(disputes.back().want);
  }
}

Comparison compare_errors(const Graph& graph, const std::vector<Tensor>& inputs, const Outcome& got,
                          const Outcome& want) {
  if (fails_alike(got, want)) return {.failed_a_check = true};
  for (int trial = 0; trial < max_trials; ++trial)
    if (fails_alike(got, execute(*Disturbance(trial)(graph), inputs))) return {.depends_on_rounding = true};
  const auto describe = [](const Outcome& outcome) {
    return outcome.error ? text("the error \"{}\" {}", *outcome.error, outcome.details.value_or("")) : "no error";
  };
  return {text("got {}, but the executor gives {}", describe(got), describe(want))};
}

}  // namespace

Outcome outcome_of(const Error& error) {
  return {{}, error.what(), text("of type {} in example {}", typeid(error).name(), error.example())};
}

Comparison compare_with_executor(const Graph& graph, const std::vector<Tensor>& inputs, const Outcome& outcome) {
  const Outcome want = execute(graph, inputs);
  if (outcome.error || want.error) return compare_errors(graph, inputs, outcome, want);
  if (types_of(outcome.values) != types_of(want.values)) return {"the outputs have the wrong types"};

  std::vector<Dispute> disputes;
  for (std::size_t i = 0; i < want.values.size(); ++i) add_disputes(i, outcome.values[i], want.values[i], disputes);
  if (disputes.empty()) return {};
  for (int trial = 0; trial < max_trials; ++trial) {
    Outcome other = execute(*Disturbance(trial)(graph), inputs);
    if (other.error) continue;
    for (Tensor& value : other.values) value = value.contiguous();
    for (Dispute& dispute : disputes) dispute.include(element_of(other.values[dispute.output], dispute.element));
    std::erase_if(disputes, [](const Dispute& dispute) { return dispute.is_settled(); });
    if (disputes.empty()) return {.depends_on_rounding = true};
  }
  const Dispute& first = disputes[0];
  return {
      text("{} elements differ; element {} of output {} is {:.17g}, but the executor gives {:.17g} ({:.17g} to {:.17g} "
           "if disturbed)",
           disputes.size(), first.element, first.output, first.got, first.want, first.low, first.high)};
}

}  // namespace lamina::testing
