// The control of step sizes. A step ends exactly at each time, so nothing is interpolated. One loop takes all the
// steps, so the examples of a batch do not wait for each other at each time, and reverse mode is a single Sweeps.
#include "transforms/solvers/ode_integration.hpp"

#include <limits>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/transforms/control_flow.hpp"
#include "lamina/tree.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

constexpr double step_safety = 0.9, max_step_growth = 10, max_step_shrinkage = 0.2;
// Of the time in which y changes by its own size.
constexpr double first_step_share = 0.01;
// A step underflows below this share of the time since its interval began, or below a size that no problem needs.
constexpr double min_share_of_elapsed = 8 * std::numeric_limits<double>::epsilon(), min_step_size = 1e-150;

// Time counts from the start of the interval, so that it resolves small steps even at a large t.
struct OdeProgress {
  OdeStepper::State state;
  Tensor target;         // The position of the next time.
  Tensor from, to;       // The time before that, and that time.
  Tensor elapsed, size;  // Neither is negative. The size is that of the next attempt.
  Tensor steps, error;   // Of the attempts so far, and of the last.
  LAMINA_FIELDS(state, target, from, to, elapsed, size, steps, error)
};

class StepControl {
 public:
  // There are at least two times, and they are constants.
  StepControl(const OdeProblem& problem, const OdeStepper& stepper, const Tensor& times)
      : problem_(problem),
        stepper_(stepper),
        times_(times),
        duration_(take_at(times, 0, times.numel() - 1) - take_at(times, 0, 0)),
        direction_(sign(duration_)),
        max_steps_(std::min(problem.max_steps, INT64_MAX - times.numel()) + times.numel() - 2) {}

  // `pace` is the largest relative rate of change of y0.
  OdeProgress start(const Tensor& y0, const Tensor& pace) const {
    const Tensor t0 = take_at(times_, 0, 0);
    const Tensor length = abs(duration_);
    const Tensor size = maximum(first_step_share * length / maximum(pace * length, 1), 2 * min_step_size);
    const Tensor zero = filled_like(t0, 0);
    const TensorType count{{}, int64, t0.device()};
    return {stepper_.start(t0, y0),
            filled(count, 1),
            t0,
            take_at(times_, 0, 1),
            zero,
            minimum(size, problem_.max_step_size),
            filled(count, 0),
            zero};
  }

  // The last progress, and the rows of y at the times after the first.
  std::pair<OdeProgress, Tensor> run_from(OdeProgress progress) const {
    const TensorType table = with_shape(type_of(y_of(progress)), {times_.numel() - 1, y_of(progress).numel()});
    if (tracing.innermost_layer == nullptr) {  // A plain while_loop would copy the table in each step.
      Tensor rows = filled(table, 0);
      while (goes_on(progress).item<bool>()) {
        OdeProgress next = step(progress);
        if ((next.target > progress.target).item<bool>())
          rows = add_at(Gather{0, 0}, std::move(rows), progress.target - 1, y_of(next));
        progress = std::move(next);
      }
      return {progress, rows};
    }
    using Carry = std::pair<OdeProgress, Tensor>;
    const auto step_and_write = [&](const Carry& carry) {
      const auto& [before, rows] = carry;
      const OdeProgress after = step(before);
      const Tensor row = where(after.target > before.target, y_of(after), 0);
      return Carry{after, add_at(Gather{0, 0}, rows, before.target - 1, row)};
    };
    return while_loop([&](const Carry& carry) { return goes_on(carry.first); }, step_and_write,
                      Carry{progress, filled(table, 0)}, {.max_steps = max_steps_});
  }

  void check_finished(const OdeProgress& last, std::string_view subject) const {
    const Tensor is_finished = last.target == times_.numel();
    const Tensor was_moving = is_finished | is_resolved(last);
    const Tensor t = time_after(last, last.elapsed);
    check_values(ErrorKind::Value, was_moving | ~isnan(last.error),
                 text("{} meets NaN or infinity just after t = {{}}, however small the step", subject), {t});
    check_values(ErrorKind::Value, was_moving,
                 text("the step size of {} underflows at t = {{}}; the solution is singular there, or the tolerance "
                      "is too tight",
                      subject),
                 {t});
    check_values(ErrorKind::Value, is_finished,
                 text("{} has used max_steps = {} steps, and reached t = {{}}; raise max_steps or the tolerance{}",
                      subject, problem_.max_steps,
                      problem_.method == OdeMethod::Explicit ? ", or for a stiff system use OdeMethod::Implicit" : ""),
                 {t});
  }

 private:
  static const Tensor& y_of(const OdeProgress& s) { return s.state.values[0]; }
  static Tensor is_resolved(const OdeProgress& s) { return s.size > min_share_of_elapsed * s.elapsed + min_step_size; }
  Tensor time_after(const OdeProgress& s, const Tensor& elapsed) const { return s.from + direction_ * elapsed; }
  Tensor goes_on(const OdeProgress& s) const {
    return (s.target < times_.numel()) & is_resolved(s) & (s.steps < max_steps_);
  }

  // One attempt. It is one of several equal steps to the next time, so that the last is no sliver.
  OdeProgress step(const OdeProgress& s) const {
    const Tensor left = abs(s.to - s.from) - s.elapsed;
    const Tensor count = maximum(ceil(left / s.size), 1);
    const Tensor size = left / count;
    const Tensor is_last = count == 1;
    const Tensor elapsed = s.elapsed + size;
    const OdeStep span{time_after(s, s.elapsed), direction_ * size, where(is_last, s.to, time_after(s, elapsed))};
    const auto [state, error] = stepper_.attempt(span, s.state);

    const Tensor is_accepted = error <= 1;
    const Tensor arrives = is_accepted & is_last;
    const Tensor target = s.target + arrives;
    const auto choose = [&](const Tensor& after, const Tensor& before) { return where(is_accepted, after, before); };
    return {.state = tree_map(choose, state, s.state),
            .target = target,
            .from = where(arrives, s.to, s.from),
            .to = bind(Gather{0, 0}, times_, target),  // It clamps the index.
            .elapsed = where(arrives, 0, choose(elapsed, s.elapsed)),
            .size = next_size(size, s.size, error),
            .steps = s.steps + 1,
            .error = error};
  }

  // A step that was cut short to reach a time, and could have been longer, does not shorten the next.
  Tensor next_size(const Tensor& taken, const Tensor& planned, const Tensor& error) const {
    const Tensor ideal = step_safety * pow(maximum(error, 1e-10), -1.0 / stepper_.error_order());
    const Tensor factor = where(ideal > max_step_shrinkage, minimum(ideal, max_step_growth), max_step_shrinkage);
    return minimum(maximum(taken * factor, where(factor >= 1, planned, 0)), problem_.max_step_size);
  }

  const OdeProblem& problem_;
  const OdeStepper& stepper_;
  Tensor times_, duration_, direction_;
  std::int64_t max_steps_;  // With one more for each time between the first and the last.
};

Tensor after_first(const Tensor& times) { return slice_axis(times, 0, {.start = 1, .size = times.numel() - 1}); }

void check_times(const Tensor& times) {
  check_values(ErrorKind::Value, isfinite(times), "times must be finite, got {}", {times});
  const Tensor after = after_first(times);
  const Tensor before = slice_axis(times, 0, {.start = 0, .size = after.numel()});
  const Tensor ascends = take_at(times, 0, after.numel()) >= take_at(times, 0, 0);
  check_values(ErrorKind::Value, where(ascends, after >= before, after <= before),
               "times must all ascend or all descend, but {} is followed by {}", {before, after});
}

}  // namespace

// The loop runs between constant times. Steps of size 0 lead to the first from the user's, and from each other one to
// the user's, and carry the derivatives by the times.
Tensor integrate_ode(const OdeProblem& problem, const Tensor& y0, const Tensor& times, const TensorList& captures,
                     const OdeDerivatives& derivatives) {
  const ErrorContext context("odeint");
  const auto rate = [&](const Tensor& t, const Tensor& y) { return problem.rate({t, y}, captures); };
  const auto moved = [&](const Tensor& y, const Tensor& from, const Tensor& to) {
    return infinitesimal_step(rate, from, y, to - from, derivatives.order);
  };
  const Tensor fixed_times = stop_gradient(times);
  const Tensor t0 = take_at(fixed_times, 0, 0);
  const Tensor fixed_y0 = stop_gradient(y0);
  check_times(fixed_times);
  check_values(ErrorKind::Value, isfinite(fixed_y0), "y0 must be finite, got {}", {fixed_y0});
  const Tensor slope = stop_gradient(rate(t0, fixed_y0));
  check_values(ErrorKind::Value, isfinite(slope), "f must be finite at y0 and the first time, got {}", {slope});
  if (times.numel() == 1) return insert_axis(y0, 0);

  const OdeStepper stepper(problem, captures, derivatives);
  const StepControl control(problem, stepper, fixed_times);
  const Tensor pace = convert(amax(abs(slope) / (problem.atol / problem.rtol + abs(fixed_y0))), float64);
  auto [last, rows] =
      control.run_from(control.start(derivatives.by_times ? moved(y0, take_at(times, 0, 0), t0) : y0, pace));
  control.check_finished(last, derivatives.order > 0 ? "the solve for a derivative" : "the solve");
  if (derivatives.by_times) {
    const auto to_users_time = [&](std::nullopt_t, const std::pair<Tensor, Tensor>& row) {
      const auto& [y, t] = row;
      return std::pair{none, moved(y, stop_gradient(t), t)};
    };
    rows = scan(to_users_time, none, std::pair{rows, after_first(times)}).second;
  }
  return concat(TensorList{insert_axis(y0, 0), rows}, 0);
}

}  // namespace lamina::detail
