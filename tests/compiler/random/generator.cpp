#include "tests/compiler/random/generator.hpp"

#include <algorithm>
#include <limits>

#include "src/core/shapes.hpp"

namespace lamina::testing {

using detail::numel_of;
using detail::rank_of;

Style Generator::draw_style(std::uint64_t seed, bool is_exportable) {
  Generator g(~seed, {});
  Style style;
  for (std::int64_t& extent : style.extents) extent = g.between(2, 5);
  if (g.chance(0.3)) style.extents[0] = g.between(6, 16);
  if (g.chance(0.45)) style.extents[1] = g.between(17, 70);
  if (g.chance(0.1)) style.extents[0] = g.one_of({16, 32, 48, 64, 100, 128});
  style.is_dense = g.chance(0.15);
  if (style.is_dense) style.extents = {g.between(8, 70), g.between(17, 130), g.between(17, 70)};
  const bool is_large = g.chance(style.is_dense ? 0.5 : 0.08);
  if (is_large) style.extents[2] = g.one_of({g.between(100, 400), g.between(1000, 5000), g.between(1, 4) * 1024});
  if (g.chance(0.05)) style.extents[g.between(0, 2)] = 0;
  style.max_numel = is_large || style.is_dense ? 300'000 : 20'000;
  style.real = g.chance(0.25) ? float32 : float64;
  style.is_wild = g.chance(0.1);
  style.may_fail = g.chance(0.1);
  style.is_exportable = is_exportable;
  style.steps = static_cast<int>(g.between(1, 9));
  style.depth = g.one_of({0, 1, 1, 2, 2, 3});
  return style;
}

std::int64_t Generator::between(std::int64_t low, std::int64_t high) {
  return high <= low ? low : low + static_cast<std::int64_t>(rng_() % static_cast<std::uint64_t>(high - low + 1));
}

double Generator::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(rng_() >> 11) * 0x1p-53;
}

std::int64_t Generator::extent() { return chance(0.12) ? between(1, 3) : style_.extents[between(0, 2)]; }

Shape Generator::shape(std::int64_t min_rank, std::int64_t max_rank) {
  Shape drawn;
  std::int64_t numel = 1;
  for (std::int64_t rank = std::max(between(min_rank, max_rank), between(min_rank, max_rank - 1)); rank > 0; --rank) {
    const std::int64_t size = extent();
    drawn.push_back(numel * size <= style_.max_numel ? size : 1);
    numel *= std::max<std::int64_t>(1, drawn.back());
  }
  return drawn;
}

Dims Generator::dims(const Tensor& of) {
  Dims chosen;
  for (std::int64_t i = 0; i < of.ndim(); ++i)
    if (chance(0.35)) chosen.push_back(i);
  return chosen.empty() && of.ndim() > 0 ? Dims{dim(of)} : chosen;
}

DType Generator::dtype() { return chance(0.75) ? style_.real : one_of({boolean, int32, int64, float32, float64}); }

Tensor Generator::constant(const Shape& shape, DType dtype) {
  const auto key = [&] { return random::key(between(0, INT64_MAX - 1)); };
  if (dtype == boolean) return random::uniform(key(), shape) < 0.5;
  Tensor x = is_integer(dtype) ? random::randint(key(), -9, 10, shape).to(dtype)
                               : random::uniform(key(), shape, dtype) * 4 - 2;
  // A coarse grid has ties, zeros and ones.
  if (is_floating(dtype) && chance(0.1)) x = round(x * 2) / 2;
  if (!style_.is_wild) return x;
  constexpr double inf = std::numeric_limits<double>::infinity();
  const Tensor extremes =
      tensor({0.0, 1.0, -1.0, inf, -inf, std::numeric_limits<double>::quiet_NaN(), 100.0, -1000.0, 3e9}).to(dtype);
  return where(random::uniform(key(), shape) < 0.15, extremes[random::randint(key(), 0, extremes.numel(), shape)], x);
}

Tensor Generator::pick(const std::function<bool(const Tensor&)>& is_preferred) {
  const std::int64_t last = std::ssize(values_) - 1;
  for (int attempt = 0;; ++attempt) {
    Value& value = values_[attempt == 0 && chance(0.55) ? last : between(0, last)];
    if (attempt < 4 && !is_preferred(value.tensor)) continue;
    value.is_used = true;
    return value.tensor;
  }
}

Tensor Generator::any(std::int64_t min_rank) {
  Tensor x = pick([&](const Tensor& value) { return value.ndim() >= min_rank; });
  if (x.ndim() >= min_rank) return x;
  Shape larger = x.shape();
  while (rank_of(larger) < min_rank) {
    const std::int64_t size = extent();
    larger.insert(larger.begin(), numel_of(larger) * size <= style_.max_numel ? size : 1);
  }
  return x.dtype() == boolean ? x ^ constant(larger, boolean) : x + constant(larger, x.dtype());
}

Tensor Generator::real(std::int64_t min_rank) {
  const Tensor x = any(min_rank);
  return is_floating(x.dtype()) ? x : converted(x, style_.real);
}

Tensor Generator::numeric(std::int64_t min_rank) {
  const Tensor x = any(min_rank);
  return x.dtype() == boolean ? x.to(one_of({int32, int64, style_.real})) : x;
}

Tensor Generator::of_type(const Shape& shape, DType dtype) {
  return converted(fitted(pick([&](const Tensor& value) { return value.shape() == shape; }), shape), dtype);
}

Tensor Generator::partner(const Tensor& x, DType dtype) {
  Shape shape = x.shape();
  if (chance(0.35)) {
    shape = detail::sublist(shape, between(0, x.ndim()));
    for (std::int64_t& size : shape)
      if (chance(0.3)) size = 1;
  }
  if (chance(0.8)) return of_type(shape, dtype);
  return chance(0.6) ? constant(shape, dtype) : full(shape, one_of({0.0, 1.0, 1.0, -1.0, 2.0, 0.5}), dtype);
}

Tensor Generator::indices(const Shape& shape, std::int64_t size) {
  const Tensor raw = chance(0.3) ? constant(shape, int64) : of_type(shape, int64);
  const Tensor spread = raw * 7 + reshape(arange(numel_of(shape)), shape) * between(0, 3);
  return spread % std::max<std::int64_t>(1, size + (style_.may_fail && chance(0.4) ? 1 : 0));
}

Tensor Generator::converted(const Tensor& x, DType dtype) const {
  if (x.dtype() == dtype) return x;
  // Rounding must seldom decide, so the steps are away from round numbers.
  if (is_floating(x.dtype()) && dtype == boolean) return x > 0.137;
  if (is_floating(x.dtype()) && is_integer(dtype)) {
    const Tensor scaled = x * 3 + 0.137;  // The last digits of a huge value would be mere noise.
    return (style_.is_wild ? where(isinf(scaled), scaled, clamp(scaled, -999.5, 999.5)) : scaled).to(dtype);
  }
  if (is_integer(x.dtype()) && is_floating(dtype) && !style_.is_wild) return (x % 11).to(dtype) * 0.3 - 1.37;
  return x.to(dtype);
}

Tensor Generator::fitted(Tensor x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (x.numel() == numel_of(shape)) return reshape(x, shape);
  if (x.numel() == 0 || numel_of(shape) == 0) return broadcast_to(sum(x).to(x.dtype()), shape);
  while (x.ndim() > rank_of(shape)) {
    const std::int64_t d = dim(x);
    x = is_floating(x.dtype()) && chance(0.6) ? mean(x, d) : select(x, d, between(0, x.size(d) - 1));
  }
  while (x.ndim() < rank_of(shape)) x = unsqueeze(x, between(0, x.ndim()));
  for (std::int64_t d = 0; d < x.ndim(); ++d) {
    // Prefer a transposition to cutting and padding.
    for (std::int64_t other = d + 1; other < x.ndim() && x.size(d) != shape[d]; ++other)
      if (x.size(other) == shape[d]) x = transpose(x, d, other);
  }
  for (std::int64_t d = 0; d < x.ndim(); ++d)
    if (x.size(d) > shape[d]) x = narrow(x, d, between(0, x.size(d) - shape[d]), shape[d]);
  for (std::int64_t d = 0; d < x.ndim(); ++d) {
    const std::int64_t missing = shape[d] - x.size(d);
    if (missing == 0 || x.size(d) == 1) continue;
    if (chance(0.3)) x = index_select(x, d, arange(shape[d]) % x.size(d));
    else if (chance(0.5)) x = cat({x, constant(detail::replaced(x.shape(), d, missing), x.dtype())}, d);
    else x = narrow(x, d, 0, 1);
  }
  x = broadcast_to(x, shape);
  return is_floating(x.dtype()) && chance(0.6) ? x + constant(shape, x.dtype()) : x;
}

void Generator::add(const Tensor& value) {
  if (value.numel() <= style_.max_numel || values_.empty()) values_.push_back({value, false});
}

void Generator::add(const Tensors& values) {
  for (const Tensor& value : values) add(value);
}

void Generator::grow() {
  const std::int64_t transformed_step = style_.depth > 0 && chance(0.85) ? between(0, style_.steps - 1) : -1;
  for (int step = 0; step < style_.steps; ++step) {
    if (step != transformed_step && (style_.depth == 0 || chance(0.95))) apply_op(*this);
    else if (chance(0.4)) apply_control_flow(*this);
    else apply_transform(*this);
  }
}

Generator::Body Generator::nested(std::int64_t copies, bool is_differentiated) {
  Style inner = style_;
  inner.max_numel = std::max<std::int64_t>(16, style_.max_numel / std::max<std::int64_t>(1, copies));
  inner.is_differentiated |= is_differentiated;
  inner.steps = static_cast<int>(between(1, 4));
  --inner.depth;
  Tensors captured;
  for (std::int64_t i = between(0, 2); i > 0; --i) captured.push_back(any());
  return [seed = rng_(), inner, captured](const Tensors& arguments) {
    Generator g(seed, inner);
    for (const Tensor& value : captured)
      if (value.numel() <= inner.max_numel || arguments.empty()) g.values_.push_back({value, true});
    for (const Tensor& value : arguments) g.values_.push_back({value, true});
    if (g.values_.empty()) g.add(g.constant(g.shape(), inner.real));
    g.grow();
    return g;
  };
}

Tensors Generator::results() {
  Tensors unused;
  for (Value& value : values_)
    if (!std::exchange(value.is_used, true)) unused.push_back(value.tensor);
  if (unused.empty() || chance(0.15)) unused.push_back(any());
  return unused;
}

Tensor Generator::result(const Shape& shape, DType dtype) {
  Tensor mix;
  for (const Tensor& value : results()) {
    const Tensor part = converted(fitted(value, shape), dtype);
    if (!mix.defined()) mix = part;
    else mix = dtype == boolean ? mix ^ part : mix + part;
  }
  return mix;
}

}  // namespace lamina::testing
