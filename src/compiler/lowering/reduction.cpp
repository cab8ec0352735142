#include <cmath>
#include <range/v3/view/zip.hpp>

#include "src/compiler/lowering/lowering.hpp"
#include "src/core/bits.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler {
namespace {

// From this length on, a running logaddexp would round more than the library does.
constexpr std::int64_t min_library_log_sum = 1024;
// Up to this length a rank sort, which compares every pair but needs no branch, beats a call.
constexpr std::int64_t max_counted_sort = 16;
// Its code is copied for each unrolled line only while all the copies together compare at most this many pairs.
constexpr std::int64_t max_unrolled_pairs = 256;

// a < b, with NaN as the largest value.
Id sorts_before(Builder& b, Id first, Id second) {
  return b.either(b.less(first, second), b.both(b.is_nan(second), b.equal(first, first)));
}

}  // namespace

Id Lowering::accumulate(BinaryFn fn, Id term, const Axes& axes, Summed how) {
  const Axes absent = without(axes, b[term].axes);
  if (!absent.empty() && fn != BinaryFn::Mul) {
    const Id part = accumulate(fn, term, common(axes, b[term].axes), how);
    return fn == BinaryFn::Add ? b.multiply(part, b.constant_like(flow.size_of(absent), term)) : part;
  }
  if (axes.empty()) return term;

  const Instruction instruction = b[term].instruction;
  if (fn == BinaryFn::Add && instruction.is(UnaryFn::Neg))
    return b.subtract(b.constant(0, instruction.dtype), accumulate(fn, instruction.operands[0], axes, how));
  const Id home = b.scope_for(std::array{term});
  const IntList key = joined(IntList{static_cast<int>(fn), static_cast<int>(how), term, home}, axes);
  if (const auto found = accumulated_.find(key); found != accumulated_.end()) return found->second;
  if (fn == BinaryFn::Add && instruction.is(BinaryFn::Mul))
    if (const std::optional<Id> product = special_product(instruction.operands[0], instruction.operands[1], axes, how))
      return accumulated_[key] = *product;
  if (fn == BinaryFn::Add && is_floating(instruction.dtype))
    if (const std::optional<Id> sum = sum_over_winners(term, axes)) return accumulated_[key] = *sum;

  const Axes kept = without(b[term].axes, axes);
  const BufferFacts facts{.scope = home, .initial = identity_bits(fn, instruction.dtype)};
  const Address address = address_at(flow.add_buffer({instruction.dtype, kept}, facts), kept);
  b.write({address}, term, united(kept, axes), home, fn);
  return accumulated_[key] = b.load({address});
}

Id Lowering::combine(BinaryFn fn, const std::vector<Id>& terms, const Axes& axes, DType dtype) {
  if (terms.empty()) return b.constant(value_of(identity_bits(fn, dtype), dtype), dtype);
  Id total = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) total = b.binary(fn, total, terms[i]);
  return accumulate(fn, total, axes, Summed::AsReduction);
}

Id Lowering::combine(Combiner combiner, std::vector<Id> terms, const Axes& axes, DType dtype) {
  const auto number = [&](double value) { return b.constant(value, dtype); };
  const auto over = [&](BinaryFn fn, const auto& f) {
    std::vector<Id> mapped = terms;
    for (Id& term : mapped) term = f(term);
    return combine(fn, mapped, axes, dtype);
  };
  if (combiner == Combiner::LogSumExp) {
    const Id largest = combine(BinaryFn::Max, terms, axes, dtype);
    const Id shift = b.select(b.less(b.unary(UnaryFn::Abs, largest), number(INFINITY)), largest, number(0));
    const Id sum = over(BinaryFn::Add, [&](Id x) { return b.unary(UnaryFn::Exp, b.subtract(x, shift)); });
    return b.add(b.unary(UnaryFn::Log, sum), shift);
  }
  // Scaling by a power of two keeps the squares in range. The largest element is only sure to exceed size / n.
  if (combiner == Combiner::Norm) {
    const int range = traits_of(dtype).max_exponent;
    const double large = std::ldexp(1.0, range * 15 / 32);  // Its square is just within the range.
    const double factor = std::ldexp(1.0, range * 5 / 8);
    const double small = large / factor;
    const Id size = over(BinaryFn::Add, [&](Id x) { return b.unary(UnaryFn::Abs, x); });
    const auto by_size = [&](double if_small) {
      return b.select(b.less(number(large), size), number(1 / if_small),
                      b.select(b.less(size, number(small)), number(if_small), number(1)));
    };
    const Id sum = over(BinaryFn::Add, [&](Id x) { return b.unary(UnaryFn::Square, b.multiply(x, by_size(factor))); });
    return b.multiply(b.unary(UnaryFn::Sqrt, sum), by_size(1 / factor));
  }
  return combine(function_of(combiner, dtype), terms, axes, dtype);
}

ArrayList Lowering::lower(const Reduce& op, const Operation& at) {
  const Form& form = at.input_form(0);
  const Axes others = other_axes(op.axes, std::ssize(form));
  Form kept;
  Form reduced;
  for (const std::int64_t dim : others) kept.push_back(form[dim]);
  for (const std::int64_t dim : op.axes) reduced.push_back(form[dim]);
  return {generate(kept, at.dtype(), [&](const Positions& outer) {
    Positions positions(form.size());
    for (std::size_t i = 0; i < outer.size(); ++i) positions[others[i]] = outer[i];
    std::vector<Id> terms;
    for_each_fibre(reduced, [&](const Positions& inner) {
      for (std::size_t i = 0; i < inner.size(); ++i) positions[op.axes[i]] = inner[i];
      terms.push_back(arrays.read(at.inputs[0], positions));
    });
    return combine(op.combiner, std::move(terms), axes_of(reduced), at.dtype());
  })};
}

// The lowest position of the extreme. If there is a NaN, the extreme is NaN.
ArrayList Lowering::lower(const ArgReduce& op, const Operation& at) {
  const Form& form = at.input_form(0);
  const Form line{form[op.axis]};
  return {generate(spliced(form, op.axis, op.axis + 1, {}), int64, [&](const Positions& outer) {
    std::vector<Id> terms;
    std::vector<Id> places;
    for_each_fibre(line, [&](const Positions& inner) {
      terms.push_back(arrays.read(at.inputs[0], spliced(outer, op.axis, op.axis, inner)));
      places.push_back(b.position(inner[0].affine));
    });
    const Id extreme = combine(op.combiner, terms, axes_of(line), at.inputs[0]->dtype);
    const Id last = b.constant(extent_of(line[0]) - 1, int64);
    for (auto&& [term, place] : ranges::views::zip(terms, places))
      place = b.select(b.either(b.equal(term, extreme), b.is_nan(term)), place, last);
    return combine(BinaryFn::Min, places, axes_of(line), int64);
  })};
}

// The first state along the dim is that element of the last input, and each later one comes from the one before. The
// results are the states, rounded.
ArrayList Lowering::prefix_scan(const Operation& at, std::int64_t dim, bool reverse, DType state, ScanStep next) {
  const Form& form = at.form();
  const Form others = spliced(form, dim, dim + 1, {});
  const std::int64_t length = extent_of(form[dim]);
  const std::int64_t direction = reverse ? -1 : 1;
  const Position first = fixed(reverse ? length - 1 : 0);
  const auto at_step = [&](const Positions& outer, const Affine& step) {
    return spliced(outer, dim, dim, {{Affine(first.affine).add(step, direction)}});
  };
  const auto start = [&](const Positions& outer) {
    return b.convert(arrays.read(at.inputs.back(), at_step(outer, {})), state);
  };
  if (length <= 1 || numel_of(shape_of(form)) == 0) return {at.inputs.back()};

  if (is_unrolled(form[dim])) {
    std::map<std::vector<std::int64_t>, std::vector<Id>> lines;
    return {generate(form, at.dtype(), [&](const Positions& positions) {
      const Positions outer = spliced(positions, dim, dim + 1, {});
      std::vector<Id>& line = lines[fibre_key(outer)];
      if (line.empty()) line.push_back(start(outer));
      for (std::int64_t i = std::ssize(line); i < length; ++i)
        line.push_back(next(line.back(), at_step(outer, {i - 1}), at_step(outer, {i})));
      return b.convert(line[(positions[dim].affine.constant - first.affine.constant) * direction], at.dtype());
    })};
  }
  if (target.is_gpu()) return call(at);

  // The state is a carry like any other, so the loop can go inside a nest.
  const Array results =
      arrays.allocate(spliced(form, dim, dim + 1, {arrays.collapsed(form[dim])}), at.dtype(), b.scope);
  const Id body = add_scope(false);
  const Loop loop = new_loop(length - 1, body);
  const Array before = arrays.allocate(spliced(others, 0, 0, {halves_for(loop)}), state, b.scope);
  const Array after = arrays.alias(before);
  const auto in_half = [](const Position& half, const Positions& outer) { return spliced(outer, 0, 0, {half}); };
  for_each_fibre(others, [&](const Positions& outer) {
    arrays.write(before, in_half(fixed(0), outer), start(outer), axes_of(others));
    arrays.write(results, at_step(outer, {}), arrays.read(at.inputs.back(), at_step(outer, {})), axes_of(others));
  });
  {
    const ScopedValue<Id> inside(b.scope, body);
    for_each_fibre(others, [&](const Positions& outer) {
      const Positions to = at_step(outer, Affine::of(loop.step).add({1}));
      const Id previous = arrays.read(before, in_half(present_half(loop), outer));
      const Id value = next(previous, at_step(outer, Affine::of(loop.step)), to);
      arrays.write(after, in_half(next_half(loop), outer), value, axes_of(others));
      arrays.write(results, to, b.convert(value, at.dtype()), axes_of(others));
    });
  }
  finish({.step = {loop}, .scopes = {body}}, {});
  return {results};
}

// As in the eager kernels, floats that are rounded at each step run in float64.
ArrayList Lowering::lower(const Cumulative& op, const Operation& at) {
  if (op.combiner == Combiner::LogSumExp && target.has_library && at.input_shape(0)[op.axis] >= min_library_log_sum)
    return call(at);
  const bool rounds = is_floating(at.dtype()) && op.combiner != Combiner::Max && op.combiner != Combiner::Min;
  const DType state = rounds ? float64 : at.dtype();
  return prefix_scan(at, op.axis, op.reverse, state, [&](Id previous, const Positions&, const Positions& here) {
    return b.binary(function_of(op.combiner, state), previous, b.convert(arrays.read(at.inputs[0], here), state));
  });
}

ArrayList Lowering::lower(const Recurrence& op, const Operation& at) {
  return prefix_scan(at, op.axis, op.reverse, float64,
                     [&](Id previous, const Positions& before, const Positions& here) {
                       const Id factor = b.convert(arrays.read(at.inputs[0], op.reverse ? here : before), float64);
                       return b.add(b.multiply(factor, previous), b.convert(arrays.read(at.inputs[1], here), float64));
                     });
}

// An element's rank is the count of those that go before it.
ArrayList Lowering::lower(const ArgSort& op, const Operation& at) {
  const std::int64_t length = at.input_shape(0)[op.axis];
  if (length > max_counted_sort) return call(at);
  Form form = at.form();
  std::int64_t pairs = length * (length - 1) / 2;
  for (const std::int64_t dim : other_axes({op.axis}, std::ssize(form))) {
    const std::int64_t copies = extent_of(form[dim]) / flow.size_of(axes_of({form[dim]}));
    if (copies > 1 && pairs * copies > max_unrolled_pairs) form[dim] = arrays.collapsed(form[dim]);
    else pairs *= copies;
  }
  return {generate(form, int64, [&](const Positions& positions) {
    const auto element = [&](std::int64_t i) {
      return arrays.read(at.inputs[0], spliced(positions, op.axis, op.axis + 1, {fixed(i)}));
    };
    std::vector<Id> ranks(length, b.constant(0, int32));
    for (std::int64_t j = 0; j < length; ++j) {
      for (std::int64_t i = 0; i < j; ++i) {
        const Id swaps =
            op.descending ? sorts_before(b, element(i), element(j)) : sorts_before(b, element(j), element(i));
        ranks[i] = b.add(ranks[i], b.convert(swaps, int32));
        ranks[j] = b.add(ranks[j], b.convert(b.unary(UnaryFn::Not, swaps), int32));
      }
    }
    const Id wanted = b.convert(b.position(Affine{op.first}.add(positions[op.axis].affine)), int32);
    Id found = b.constant(0, int64);
    for (std::int64_t i = 1; i < length; ++i) found = b.select(b.equal(ranks[i], wanted), b.constant(i, int64), found);
    return found;
  })};
}

// A binary search with no branches: the answer is from `low` to `low + span`.
ArrayList Lowering::lower(const SearchSorted& op, const Operation& at) {
  const std::int64_t dim = std::ssize(at.form()) - 1;
  return {generate(at.form(), int64, [&](const Positions& positions) {
    const Id value = arrays.read(at.inputs[1], positions);
    Id low = b.constant(0, int64);
    for (std::int64_t span = at.input_shape(0).back(); span > 0; span /= 2) {
      const std::int64_t half = (span + 1) / 2;
      const Id probe = element_at(at.inputs[0], positions, dim, b.add(low, b.constant(half - 1, int64)));
      const Id is_past =
          op.right ? b.unary(UnaryFn::Not, sorts_before(b, value, probe)) : sorts_before(b, probe, value);
      low = b.select(is_past, b.add(low, b.constant(half, int64)), low);
    }
    return low;
  })};
}

}  // namespace lamina::detail::compiler
