#include "tests/fuzz_ops/trial.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "src/dispatch/layer.hpp"
#include "tests/fuzz_ops/extremes.hpp"
#include "tests/fuzz_ops/rows.hpp"
#include "tests/fuzz_ops/small_memory.hpp"
#include "tests/laws/agreement.hpp"
#include "tests/laws/spoil.hpp"

namespace lamina::testing {
namespace {

constexpr double max_extent = 0x1p48;
constexpr std::int64_t max_dims = 64;

// The product of the sizes that are not 0, which is what the limit on elements counts.
double extent_of(const Shape& shape) {
  double extent = 1;
  for (const std::int64_t size : shape) extent *= std::max(static_cast<double>(size), 1.0);
  return extent;
}

bool is_valid(const Shape& shape) {
  return std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; }) && std::ssize(shape) <= max_dims &&
         extent_of(shape) <= max_extent;
}

struct Outcome {
  Tensors results;
  std::optional<Refusal> refusal;

  // What follows these words in the message, if the call threw an error of this kind that has them.
  std::optional<std::string> after(const std::string& kind, const std::string& words) const {
    const std::size_t found = refusal && refusal->kind == kind ? refusal->message.find(words) : std::string::npos;
    return found == std::string::npos ? none : std::optional(refusal->message.substr(found + words.size()));
  }

  bool ran_out_of_memory() const {
    const auto bytes = after("device", "out of memory: cannot allocate ");
    return bytes && std::stoull(*bytes) > max_tensor_bytes;
  }
};

Outcome outcome_of(const Function& f, const Tensors& arguments) {
  Outcome outcome;
  outcome.refusal = refusal_of([&](const Tensors& x) { return outcome.results = f(x); }, arguments);
  for (const Tensor& result : outcome.results) {
    if (!is_valid(result.shape())) throw Failure("a result has shape " + to_string(result.shape()));
    describe(result);  // Reads its first elements.
  }
  return outcome;
}

// The message of a check is the user's, and the inline members share one for an undefined tensor.
bool must_be_named(const Call& call, const Outcome& outcome) {
  const bool is_inline = call.op() == "numel" || call.op() == "to_vector";
  return call.op() != "check" && !(is_inline && outcome.after("value", "got an undefined tensor"));
}

bool has_huge_integer(const Arguments& arguments) {
  return std::ranges::any_of(arguments, [](const Argument& argument) {
    if (const auto* items = std::get_if<Arguments>(&argument.value)) return has_huge_integer(*items);
    const auto* integer = std::get_if<std::int64_t>(&argument.value);
    return integer != nullptr && *integer >= least_huge_size;
  });
}

// The extents of the arguments and results of a call, together.
double extent_of(const Call& call, const Outcome& eager) {
  double extent = 1;
  for (const Tensor& x : joined(call.tensors(), eager.results)) extent += x.defined() ? extent_of(x.shape()) : 0;
  return extent;
}

// How many times a stack repeats the call, at most.
double copies_made(const Stack& stack, double extent) {
  double copies = 1;
  for (const Level& level : stack)
    if (level.adds_an_axis()) copies *= level.is_jacobian() ? extent : static_cast<double>(level.count);
  return copies;
}

// Whether the error is of a shape with too many elements, of which one example's share is within the limit.
bool has_too_many_copies(const Trial& trial, const Outcome& eager, const Outcome& transformed) {
  std::optional<std::string> sizes = transformed.after("shape", ": shape [");
  if (!sizes || !sizes->ends_with("at most 2^48 elements")) return false;
  std::ranges::replace(*sizes, ',', ' ');
  std::istringstream in(*sizes);
  Shape shape;
  for (std::int64_t size = 0; in >> size;) shape.push_back(size);
  const double extent = extent_of(shape);
  return extent > max_extent && extent / copies_made(trial.stack, extent_of(trial.call, eager)) <= max_extent;
}

// The same for dims. Only those that the caller sees count: of a batch, of stacked steps and of a Jacobian.
bool has_too_many_axes(const Trial& trial, const Outcome& eager, const Outcome& transformed) {
  const std::optional<std::string> rank = transformed.after("shape", "the result would have ");
  std::int64_t highest = 0;
  for (const Tensor& x : joined(trial.call.tensors(), eager.results))
    if (x.defined()) highest = std::max(highest, x.ndim());
  const auto reaches = [&](const Level& level) {
    return level.adds_an_axis() && std::stoll(*rank) <= highest + (level.is_jacobian() ? highest : 1);
  };
  return rank && std::stoll(*rank) > max_dims && std::ranges::any_of(trial.stack, reaches);
}

// Derivatives, batches and machine code store what a broadcast does not, but a small call must stay small.
bool may_need_more_memory(const Trial& trial, const Outcome& eager) {
  constexpr double bytes_per_element = 8 * sizeof(double);  // A workspace holds several tensors.
  const double extent = extent_of(trial.call, eager);
  return has_huge_integer(trial.call.arguments()) ||
         extent * copies_made(trial.stack, extent) * bytes_per_element > static_cast<double>(max_tensor_bytes);
}

Excuse compare(const Trial& trial, const Outcome& eager, const Outcome& transformed, bool hid_a_value) {
  if (eager.refusal == transformed.refusal) {
    expect_types(transformed.results, eager.results);
    return Excuse::NoneNeeded;
  }
  if (hid_a_value && transformed.after("transform", ", but it is ")) return Excuse::HiddenValue;
  if (eager.ran_out_of_memory() || (transformed.ran_out_of_memory() && may_need_more_memory(trial, eager)))
    return Excuse::Memory;
  if (has_too_many_copies(trial, eager, transformed) || has_too_many_axes(trial, eager, transformed))
    return Excuse::Limit;
  throw Failure("got " + describe(transformed.refusal) + ", but eagerly " + describe(eager.refusal));
}

}  // namespace

const std::string& op_of_seed(std::uint64_t seed) {
  return std::next(registry().begin(), static_cast<std::ptrdiff_t>(seed % registry().size()))->first;
}

Trial draw_trial(std::uint64_t seed) {
  Rng rng(seed);
  Draw d([&](std::int64_t count) { return static_cast<std::int64_t>(rng() % static_cast<std::uint64_t>(count)); }, rng,
         Data::Any);
  const std::string& op = op_of_seed(seed);
  Arguments arguments = draw_valid(op, d);
  if (d.between(0, 3) == 0) spoil(arguments.begin()[d.between(0, std::ssize(arguments) - 1)], d);
  for (int changes = d.one_of({0, 1, 1, 1, 1, 2, 2, 2, 3, 5}); changes > 0; --changes)
    make_extreme(registry().at(op), arguments, d);
  const Call call(op, arguments);
  return {call, draw_stack(call.tensors(), d)};
}

Verdict run_trial(const Trial& trial) {
  const Call& call = trial.call;
  Outcome eager;
  step("eagerly", [&] {
    eager = outcome_of(call, call.tensors());
    if (eager.refusal && must_be_named(call, eager)) expect_refusal_by(call, eager.refusal, eager.refusal->kind);
  });

  bool hid_a_value = false;
  const Function watched = [&](const Tensors& x) {
    for (std::size_t i = 0; i < x.size(); ++i)
      if (is_usable(x[i]) && call.decides_shape(i)) hid_a_value |= detail::try_read(stop_gradient(x[i])) == nullptr;
    return call(x);
  };
  Excuse excuse{};
  step("transformed", [&] {
    const Outcome transformed =
        outcome_of([&](const Tensors& x) { return run_under(trial.stack, watched, x); }, call.tensors());
    excuse = compare(trial, eager, transformed, hid_a_value);
  });
  return {eager.refusal, excuse};
}

}  // namespace lamina::testing
