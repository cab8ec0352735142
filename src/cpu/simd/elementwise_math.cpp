#include <cmath>

#include "src/compiler/c/special_functions.h"
#include "src/core/dtypes.hpp"
#include "src/cpu/elementwise_formulas.hpp"
#include "src/cpu/simd/elementwise.hpp"
#include "src/cpu/simd/elementwise_functions.hpp"

// Loops over functions of whole vectors. A tail is padded, so no result depends on its element's position.
namespace lamina::detail::host {
namespace {

template <FloatVector V>
class Source {
 public:
  Source(const void* elements, bool is_repeated)
      : elements_(static_cast<const Lane<V>*>(elements)),
        is_repeated_(is_repeated),
        repeated_(is_repeated ? *elements_ - V{} : V{}) {}

  V whole(std::int64_t first) const { return is_repeated_ ? repeated_ : load(elements_ + first); }
  V part(std::int64_t first, std::int64_t count) const {
    return is_repeated_ ? repeated_ : load_part<V>(elements_ + first, count);
  }

 private:
  const Lane<V>* elements_;
  bool is_repeated_;
  V repeated_;
};

template <FloatVector V, class F>
[[gnu::flatten]] void vector_loop(void* result, const void* a, const void* b, const void* c, std::int64_t count,
                                  unsigned repeated) {
  auto* out = static_cast<Lane<V>*>(result);
  const auto run = [&](const auto&... sources) {
    std::int64_t i = 0;
    for (; i + lanes<Lane<V>> <= count; i += lanes<Lane<V>>) store(out + i, F{}(sources.whole(i)...));
    if (i < count) store_first(out + i, F{}(sources.part(i, count - i)...), count - i);
  };
  if constexpr (std::is_invocable_v<F, V>) run(Source<V>(a, false));
  else if constexpr (std::is_invocable_v<F, V, V>) run(Source<V>(a, repeated == 1), Source<V>(b, repeated == 2));
  else run(Source<V>(a, (repeated & 1U) != 0), Source<V>(b, (repeated & 2U) != 0), Source<V>(c, (repeated & 4U) != 0));
}

// For a function with no vector form. It is not inlined, so each row of the tables adds only a call.
template <class T, class... Parameters>
[[gnu::noinline]] void map_formula(double (*f)(Parameters...), T* out, const T* a, const T* b, std::int64_t count,
                                   unsigned repeated) {
  for (std::int64_t i = 0; i < count; ++i) {
    if constexpr (sizeof...(Parameters) == 1) out[i] = static_cast<T>(f(a[i]));
    else out[i] = static_cast<T>(f(a[repeated == 1 ? 0 : i], b[repeated == 2 ? 0 : i]));
  }
}

template <class T, auto f>
void formula_loop(void* out, const void* a, const void* b, const void*, std::int64_t count, unsigned repeated) {
  map_formula(f, static_cast<T*>(out), static_cast<const T*>(a), static_cast<const T*>(b), count, repeated);
}

template <auto f, FloatVector V, class... Arguments>
[[gnu::noinline]] V recompute_lanes(V y, Bits<V> lanes_to_redo, Arguments... arguments) {
  for (int i = 0; i < lanes<Lane<V>>; ++i)
    if (lanes_to_redo[i] != 0) y[i] = static_cast<Lane<V>>(f(double{arguments[i]}...));
  return y;
}

// y, but with the scalar function's result in the lanes that are beyond the vector function's range.
template <double (*f)(double), FloatVector V>
V with_fallback(V y, Bits<V> is_beyond, V x) {
  return any_lane(is_beyond) ? recompute_lanes<f>(y, is_beyond, x) : y;
}

template <double (*f)(double, double), FloatVector V>
V with_fallback(V y, Bits<V> is_beyond, V a, V b) {
  return any_lane(is_beyond) ? recompute_lanes<f>(y, is_beyond, a, b) : y;
}

// Just short of where exp overflows.
template <FloatVector V>
constexpr Lane<V> exp_limit = per_type<V>(709, 88);

template <FloatVector V>
V sinh(V x) {
  const V e = expm1(abs(x));
  return with_fallback<::sinh>(copysign((e + e / (e + 1)) / 2, x), abs(x) > exp_limit<V>, x);
}

template <FloatVector V>
V sinc_of_order(V order, V x) {
  return with_fallback<formula::SincDerivative>(sinc(x), order != 0, order, x);
}

template <FloatVector V>
V fmod(V a, V b) {
  const Bits<V> is_beyond = ~((abs(a) < abs(b) * per_type<V>(0x1p50, 0x1p21)) & (abs(b) > per_type<V>(1e-280, 1e-25)) &
                              (abs(b) < per_type<V>(1e280, 1e25)));
#if defined(__FMA__) || defined(__aarch64__)
  // The quotient may be rounded up to one too many. Either way the remainder is exact.
  const V rest = fused_multiply_add(-floor(abs(a) / abs(b)), abs(b), abs(a));
  return with_fallback<::fmod>(copysign(rest < 0 ? rest + abs(b) : rest, a), is_beyond, a, b);
#else
  return with_fallback<::fmod>(sleef::fmod(a, b), is_beyond, a, b);
#endif
}

// Orders 1 to 3 at a positive x, as lm_polygamma_magnitude has them, but with a fixed number of terms before the tail.
Doubles polygamma(Doubles n, Doubles x) {
  const Bits<Doubles> is_within = (n >= 1) & (n <= 3) & (x > 1e-50) & (x < 1e50);
  if (!any_lane(is_within)) return recompute_lanes<formula::Polygamma>(x, ~is_within, n, x);
  const auto power = [&](Doubles r) { return r * r * (n >= 2 ? r : 1) * (n >= 3 ? r : 1); };  // r^(n + 1)
  constexpr int terms = 14;
  const Doubles at = x + terms;
  const Doubles inverse = 1 / at;
  Doubles tail = at * (n >= 2 ? (n >= 3 ? broadcast<Doubles>(1.0 / 3) : 0.5) : 1) + 0.5;  // NOLINT(*-nested-*)
  Doubles factor = (n + 1) / 2 * inverse;
#pragma GCC unroll 10
  for (int j = 1; j <= 10; ++j) {
    tail += lm_bernoulli[j - 1] * factor;
    factor *= (n + 2 * j) * (n + (2 * j + 1)) * (inverse * inverse * (1.0 / ((2 * j + 1) * (2 * j + 2))));
  }
  Doubles sum = power(inverse) * tail;
  for (int k = terms - 2; k >= 0; k -= 2) {  // Two terms share a division.
    const Doubles shared = 1 / ((x + k) * (x + (k + 1)));
    sum = sum + power((x + k) * shared) + power((x + (k + 1)) * shared);
  }
  return with_fallback<formula::Polygamma>(sum * (n == 2 ? -n : n) * (n == 3 ? broadcast<Doubles>(2) : 1), ~is_within,
                                           n, x);
}

// SLEEF's overflows slightly too soon. A square is exactly the product, which is what the compiler makes of it.
template <FloatVector V>
V pow(V a, V b) {
  const V y = b == 2 ? a * a : sleef::pow(a, b);
  return with_fallback<::pow>(y, abs(y) == infinity<V>, a, b);
}

// A function of one operand ignores the second register.
template <FloatVector V, class F>
[[gnu::flatten]] V on_vectors(V a, [[maybe_unused]] V b) {
  if constexpr (std::is_invocable_v<F, V>) return F{}(a);
  else return F{}(a, b);
}

template <FloatVector V>
[[gnu::flatten]] V sine_and_cosine(V x, V* cosine) {
  const auto [first, second] = sin_and_cos(x);
  *cosine = second;
  return first;
}

template <FloatVector V, auto f>
V formula_on_lanes(V a, V b) {
  Lane<V> x[2][lanes<Lane<V>>];
  __builtin_memcpy(x[0], &a, sizeof a);
  __builtin_memcpy(x[1], &b, sizeof b);
  map_formula(f, x[0], x[0], x[1], lanes<Lane<V>>, 0);
  return __builtin_bit_cast(V, x[0]);
}

template <FloatVector V, class F>
void set(KernelsByDType& kernels, std::int64_t cost, F /*f*/) {
  kernels[dtype_of<Lane<V>>] = {vector_loop<V, F>, cost, reinterpret_cast<const void*>(on_vectors<V, F>)};
}

template <FloatVector V, auto f>
void set_if_missing(KernelsByDType& kernels) {
  ElementKernel& kernel = kernels[dtype_of<Lane<V>>];
  if (kernel.loop == nullptr)
    kernel = {formula_loop<Lane<V>, f>, 128, reinterpret_cast<const void*>(formula_on_lanes<V, f>)};
}

template <FloatVector V>
void add_unary(ElementKernels& kernels) {
  using enum UnaryFn;
  constexpr Lane<V> square_limit = per_type<V>(1e150, 1e18);
  set<V>(kernels[Abs], 1, [](V x) { return abs(x); });
  set<V>(kernels[Floor], 1, [](V x) { return floor(x); });
  set<V>(kernels[Ceil], 1, [](V x) { return -floor(-x); });
  set<V>(kernels[Trunc], 1, [](V x) { return copysign(floor(abs(x)), x); });
  set<V>(kernels[Round], 1, [](V x) { return round(x); });
  set<V>(kernels[Sqrt], 2, [](V x) { return sqrt(x); });
  set<V>(kernels[Exp], 2, [](V x) { return exp(x); });
  set<V>(kernels[Exp2], 2, [](V x) { return exp2(x); });
  set<V>(kernels[Expm1], 3, [](V x) { return expm1(x); });
  set<V>(kernels[Log], 3, [](V x) { return log(x); });
  set<V>(kernels[Log2], 6, [](V x) { return sleef::log2(x); });
  set<V>(kernels[Log10], 6, [](V x) { return sleef::log10(x); });
  set<V>(kernels[Log1p], 3, [](V x) { return log1p(x); });
  set<V>(kernels[Sin], 3, [](V x) { return sin_and_cos(x).sine; });
  set<V>(kernels[Cos], 3, [](V x) { return sin_and_cos(x).cosine; });
  kernels.sine_and_cosine[dtype_of<Lane<V>>].vector_function = reinterpret_cast<const void*>(sine_and_cosine<V>);
  set<V>(kernels[Tan], 8, [](V x) { return sleef::tan(x); });
  set<V>(kernels[Asin], 8, [](V x) { return sleef::asin(x); });
  set<V>(kernels[Acos], 8, [](V x) { return sleef::acos(x); });
  set<V>(kernels[Atan], 8, [](V x) { return sleef::atan(x); });
  set<V>(kernels[Sinh], 4, [](V x) { return sinh(x); });
  set<V>(kernels[Cosh], 3, [](V x) { return cosh(x); });
  set<V>(kernels[Tanh], 3, [](V x) { return tanh(x); });
  set<V>(kernels[Asinh], 16, [](V x) { return with_fallback<::asinh>(sleef::asinh(x), abs(x) > square_limit, x); });
  set<V>(kernels[Acosh], 16, [](V x) { return with_fallback<::acosh>(sleef::acosh(x), x > square_limit, x); });
  set<V>(kernels[Atanh], 16, [](V x) { return sleef::atanh(x); });
  set<V>(kernels[Sigmoid], 4, [](V x) { return sigmoid(x); });
  set<V>(kernels[Erf], 6, [](V x) { return erf(x); });
  set<V>(kernels[Erfc], 6, [](V x) { return erfc(x); });
  set<V>(kernels[Gelu], 6, [](V x) { return x / 2 * erfc(x * (-std::numbers::sqrt2_v<Lane<V>> / 2)); });
  set<V>(kernels[Lgamma], 64, [](V x) { return sleef::lgamma(x); });
  set<V>(kernels[SechSquared], 4, [](V x) { return sech_squared(x); });
  set<V>(kernels[Gaussian], 2, [](V x) { return exp(-x * x); });
}

template <FloatVector V>
void add_binary(ElementKernels& kernels) {
  using enum BinaryFn;
  set<V>(kernels[Max], 1, [](V a, V b) { return max(a, b); });
  set<V>(kernels[Min], 1, [](V a, V b) { return min(a, b); });
  set<V>(kernels[CopySign], 1, [](V a, V b) { return copysign(a, b); });
  set<V>(kernels[LeakyRelu], 1, [](V a, V b) { return a > 0 ? a : a * b; });
  set<V>(kernels[Fmod], 16, [](V a, V b) { return fmod(a, b); });
  set<V>(kernels[Pow], 16, [](V a, V b) { return pow(a, b); });
  set<V>(kernels[Atan2], 16, [](V a, V b) { return sleef::atan2(a, b); });
  set<V>(kernels[Hypot], 4, [](V a, V b) { return hypot(a, b); });
  set<V>(kernels[LogAddExp], 8, [](V a, V b) { return logaddexp(a, b); });
  set<V>(kernels[XLogY], 3, [](V a, V b) { return a * log(b); });
  if constexpr (std::is_same_v<V, Doubles>) set<V>(kernels[Polygamma], 16, [](V n, V x) { return polygamma(n, x); });
  set<V>(kernels[SincDerivative], 16, [](V order, V x) { return sinc_of_order(order, x); });
}

// These hold for any precision.
template <FloatVector V>
void add_formulas(ElementKernels& kernels) {
#define LAMINA_UNARY(Fn, ...) set_if_missing<V, formula::Fn>(kernels[UnaryFn::Fn]);
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, ...) set_if_missing<V, formula::Fn>(kernels[BinaryFn::Fn]);
#include "lamina/detail/binary_functions.def"
  using Fused = decltype([](V a, V b, V c) { return fused_multiply_add(a, b, c); });
  kernels.fma[dtype_of<Lane<V>>].loop = vector_loop<V, Fused>;
  using Clamp = decltype([](V x, V lower, V upper) { return min(max(x, lower), upper); });
  kernels.clamp[dtype_of<Lane<V>>].loop = vector_loop<V, Clamp>;
}

}  // namespace

template <>
void add_math_kernels<Isa::LAMINA_ISA>(ElementKernels& kernels) {
  add_unary<Floats>(kernels);
  add_binary<Floats>(kernels);
  add_unary<Doubles>(kernels);
  add_binary<Doubles>(kernels);
  for_each_element_type([&]<class T>() {
    if constexpr (is_floating(dtype_of<T>)) add_formulas<Vector<T>>(kernels);
  });
}

}  // namespace lamina::detail::host
