// debug_nans. It looks at whole ops, since the primitives of one may make a NaN that it then discards. An op's values
// get a Check. Its derivatives may be taken much later, and so get Probes, which go wherever the graph does.
#include <exception>
#include <unordered_map>

#include "lamina/debug.hpp"
#include "lamina/detail/tape_cursor.hpp"
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/core/dense.hpp"
#include "src/core/traps.hpp"
#include "src/dispatch/complex.hpp"
#include "src/dispatch/lazy_constants.hpp"
#include "src/ops/validation.hpp"
#include "transforms/debugging/caller.hpp"
#include "transforms/provenance/origins.hpp"

namespace lamina::detail {
namespace {

constexpr std::size_t max_shown_values = 2, max_named_operands = 8;

bool may_have_derivative(const Tensor& x) { return is_floating(x.dtype()) && !is_concrete(x) && !is_lazy(x); }

class FunctionWatch final : public NanWatch {
 public:
  explicit FunctionWatch(const std::source_location& origin) : origin_(origin) {}

  WatchedOp* begin(const char* name) override;
  void raise_failure() override {
    if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
  }

  std::string place() const {
    const std::string line = line_of_caller();
    if (!line.empty()) return "at " + line;
    return text("in the function that debug_nans got at {}:{} (compile with -g for the op's own line)",
                origin_.file_name(), origin_.line());
  }

  std::exception_ptr failure;

 private:
  std::source_location origin_;
};

class CheckedOp final : public WatchedOp {
 public:
  CheckedOp(FunctionWatch& watch, const char* name) : watch_(watch), name_(name) {}

  void add_operand(const Operand& operand) override {
    const Tensor x =
        operand.is_tensor() ? operand.tensor() : filled({{}, operand.scalar().dtype(), cpu}, operand.scalar());
    operands_.push_back(x);
    if (words_.size() < max_named_operands)
      words_.push_back(operand.is_tensor() || is_complex(x.dtype()) ? to_string(type_of(x))
                                                                    : text("{}", operand.scalar().to_double()));
  }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override {
    if (std::ranges::any_of(inputs, is_complex, &Tensor::dtype)) return bind_complex(primitive, inputs);
    const ScopedValue<WatchedOp*> within(tracing.watched_op, nullptr);
    if (tracing.innermost_layer != layer_) return bind_all(primitive, inputs);  // The op runs a transform of its own.
    is_elementwise_ &= is_one_of<Unary, Binary, Compare, Select, Fma, Convert, Broadcast, StopGradient>(primitive);
    // A smooth whole is found by the identity of its roots' operands.
    const TensorList results =
        takes_root(primitive)
            ? bind_all(primitive, inputs)
            : bind_all(primitive, list_of<TensorList>(inputs, [&](const Tensor& x) { return probed(x); }));
    const bool gives_floats = std::ranges::any_of(results, is_floating, &Tensor::dtype);
    for (Made& earlier : made_)
      for (const Tensor& input : inputs) earlier.is_intermediate |= gives_floats && is_same(earlier.tensor, input);
    for (const Tensor& result : results)
      if (is_floating(result.dtype())) made_.push_back({result});
    return results;
  }

  void end() noexcept override {
    const std::unique_ptr<CheckedOp> self(this);
    const ScopedValue<WatchedOp*> within(tracing.watched_op, nullptr);
    if (std::uncaught_exceptions() > exceptions_ || watch_.failure) return;
    try {
      const HeldTraps held;
      probes_.clear();
      for (; !made_.empty(); made_.pop_back())
        if (!made_.back().is_intermediate && !TensorAccess::impl(made_.back().tensor).has_one_owner())
          check(made_.back().tensor);
    } catch (...) {
      watch_.failure = std::current_exception();
    }
  }

 private:
  struct Made {
    Tensor tensor;
    bool is_intermediate = false;
  };

  static bool is_same(const Tensor& a, const Tensor& b) { return &TensorAccess::impl(a) == &TensorAccess::impl(b); }

  std::string message(bool is_of_derivative) {
    if (place_.empty()) place_ = watch_.place();
    std::string operands;
    for (const std::string& word : words_) operands += (operands.empty() ? "" : ", ") + word;
    return text("debug_nans: {}{}({}{}) made a NaN {}", is_of_derivative ? "the derivative of " : "", name_, operands,
                operands_.size() > words_.size() ? ", ..." : "", place_);
  }

  Tensor probed(const Tensor& x) {
    const auto is_x = [&](const Made& each) { return is_same(each.tensor, x); };
    if (!may_have_derivative(x) || std::ranges::any_of(made_, is_x)) return x;
    Tensor& probe = probes_[&TensorAccess::impl(x)];
    if (!probe.defined()) probe = bind(Probe{false, message(true)}, x), probed_.push_back(x);
    return probe;
  }

  // A NaN that comes of one in an operand is not the op's own.
  void check(const Tensor& result) {
    const Tensor is_nan = isnan(result);
    Tensor is_fine = !is_nan;
    TensorList shown;
    for (const Tensor& operand : operands_) {
      const Tensor x = move_to(operand, result.device());
      const bool lines_up =
          is_elementwise_ && x.ndim() <= result.ndim() &&
          std::equal(std::make_reverse_iterator(x.shape().end()), std::make_reverse_iterator(x.shape().begin()),
                     std::make_reverse_iterator(result.shape().end()),
                     [](std::int64_t own, std::int64_t whole) { return own == whole || own == 1; });
      if (is_inexact(x.dtype())) is_fine = is_fine | (lines_up ? isnan(x) : any(isnan(x)));
      if (lines_up && !is_complex(x.dtype())) shown.push_back(expand_to(x, result.shape()));
    }
    std::string words = message(false);
    // The message has its values where the user's path cannot be taken for one.
    if (shown.size() != operands_.size() || shown.size() > max_shown_values) shown.clear();
    if (!shown.empty()) words.insert(words.find("NaN ") + 4, shown.size() == 1 ? "of {} " : "of {} and {} ");
    // With no operands, as in full(shape, NAN), it is the user's own.
    if (!operands_.empty()) bind_all(Check{ErrorKind::Value, words}, chain(TensorList{is_fine}, shown));
    if (may_have_derivative(result)) bind(Probe{true, message(true)}, where(is_nan, 0, result));
  }

  FunctionWatch& watch_;
  const char* name_;
  const Layer* layer_ = tracing.innermost_layer;
  int exceptions_ = std::uncaught_exceptions();
  TensorList operands_;
  std::vector<std::string> words_;  // For the first operands.
  std::string place_;
  bool is_elementwise_ = true;
  std::vector<Made> made_;
  TensorList probed_;  // It keeps the keys below alive.
  std::unordered_map<const TensorImpl*, Tensor> probes_;
  ScopedValue<WatchedOp*> current_{tracing.watched_op, this};
};

// A custom rule must stay linear in its tangents. Its call is watched as a whole.
WatchedOp* FunctionWatch::begin(const char* name) {
  raise_failure();
  return tracing.layer_in_control_rule != nullptr ? nullptr : new CheckedOp(*this, name);
}

}  // namespace

void watch_for_nans(FunctionRef<void()> f, const std::source_location& origin) {
  FunctionWatch watch(origin);
  const ScopedValue<NanWatch*> watching(tracing.nan_watch, &watch);
  put_tape_cursor_back();
  try {
    f();
  } catch (...) {
    watch.raise_failure();  // It came first.
    throw;
  }
  watch.raise_failure();
}

}  // namespace lamina::detail
