#include <concepts>
#include <type_traits>

#include "src/core/dtypes.hpp"
#include "src/cpu/simd/elementwise.hpp"
#include "src/scalar/threefry.hpp"

// Plain loops over functions of one element, which the compiler vectorises.
namespace lamina::detail::host {
namespace {

// Compilers vectorise bytes better than bools.
using Byte = std::uint8_t;

template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, Byte, T>;

// An operand that is the same for every element.
template <class T>
struct Repeated {
  T value;
  T operator[](std::int64_t /*i*/) const { return value; }
};

template <class F, class Out, class... Operands>
[[gnu::always_inline]] inline void map(Out* __restrict out, std::int64_t count, Operands... operands) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<Out>(F{}(operands[i]...));
}

template <class F, class Out, class T>
void unary_loop(void* out, const void* x, const void*, const void*, std::int64_t count, unsigned) {
  map<F>(static_cast<Out*>(out), count, static_cast<const T*>(x));
}

template <class F, class Out, class T>
void binary_loop(void* out, const void* first, const void* second, const void*, std::int64_t count, unsigned repeated) {
  const auto* a = static_cast<const T*>(first);
  const auto* b = static_cast<const T*>(second);
  if (repeated == 0) map<F>(static_cast<Out*>(out), count, a, b);
  else if (repeated == 1) map<F>(static_cast<Out*>(out), count, Repeated<T>{*a}, b);
  else map<F>(static_cast<Out*>(out), count, a, Repeated<T>{*b});
}

template <class T>
void select_loop(void* result, const void* condition, const void* if_true, const void* if_false, std::int64_t count,
                 unsigned repeated) {
  auto* out = static_cast<T*>(result);
  const auto* c = static_cast<const Byte*>(condition);
  const auto* a = static_cast<const T*>(if_true);
  const auto* b = static_cast<const T*>(if_false);
  if ((repeated & 1U) != 0) {
    using Copy = decltype([](T x) { return x; });
    const T* chosen = *c != 0 ? a : b;
    if ((repeated & (*c != 0 ? 2U : 4U)) != 0) map<Copy>(out, count, Repeated<T>{*chosen});
    else map<Copy>(out, count, chosen);
    return;
  }
  using Choose = decltype([](Byte is_true, T x, T y) { return is_true != 0 ? x : y; });
  if (repeated == 0) map<Choose>(out, count, c, a, b);
  else if (repeated == 2) map<Choose>(out, count, c, Repeated<T>{*a}, b);
  else if (repeated == 4) map<Choose>(out, count, c, a, Repeated<T>{*b});
  else map<Choose>(out, count, c, Repeated<T>{*a}, Repeated<T>{*b});
}

template <class T, class F>
void set_unary(KernelsByDType& kernels, F /*f*/) {
  kernels[dtype_of<T>].loop = unary_loop<F, Stored<T>, Stored<T>>;
}

template <class T, class Out = T, class F>
void set_binary(KernelsByDType& kernels, F /*f*/, std::int64_t cost = 1) {
  kernels[dtype_of<T>].loop = binary_loop<F, Stored<Out>, Stored<T>>;
  kernels[dtype_of<T>].cost = cost;
}

// Integer arithmetic is done unsigned, where it wraps.
template <class T>
auto wrapping(T x) {
  if constexpr (std::integral<T>) return static_cast<std::make_unsigned_t<T>>(x);
  else return x;
}

template <std::integral T>
T integer_power(T base, T exponent) {
  if (exponent < 0) {  // 1 / base^-exponent, truncated.
    if (base != 1 && base != -1) return 0;
    return exponent % 2 == 0 ? 1 : base;
  }
  auto power = wrapping(T{1});
  for (auto factor = wrapping(base); exponent > 0; exponent /= 2, factor *= factor)
    if (exponent % 2 == 1) power *= factor;
  return static_cast<T>(power);
}

template <class T>
void add_arithmetic(ElementKernels& kernels) {
  set_unary<T>(kernels[UnaryFn::Neg], [](T x) { return -wrapping(x); });
  set_unary<T>(kernels[UnaryFn::Square], [](T x) { return wrapping(x) * wrapping(x); });
  set_unary<T>(kernels[UnaryFn::Sign], [](T x) { return (x > 0 ? T{1} : T{0}) - (x < 0 ? T{1} : T{0}); });
  set_binary<T>(kernels[BinaryFn::Add], [](T a, T b) { return wrapping(a) + wrapping(b); });
  set_binary<T>(kernels[BinaryFn::Sub], [](T a, T b) { return wrapping(a) - wrapping(b); });
  set_binary<T>(kernels[BinaryFn::Mul], [](T a, T b) { return wrapping(a) * wrapping(b); });
  set_binary<T>(kernels[BinaryFn::Gate], [](T gate, T x) { return gate <= 0 ? T{0} : x; });
}

template <std::floating_point T>
void add_floating(ElementKernels& kernels) {
  add_arithmetic<T>(kernels);
  set_unary<T>(kernels[UnaryFn::OneMinusSquare], [](T x) { return (1 - x) * (1 + x); });
  set_binary<T>(kernels[BinaryFn::Div], [](T a, T b) { return a / b; });
}

template <class T>
void add_ordered(ElementKernels& kernels) {
  set_binary<T>(kernels[BinaryFn::Max], [](T a, T b) { return a < b ? b : a; });
  set_binary<T>(kernels[BinaryFn::Min], [](T a, T b) { return b < a ? b : a; });
}

template <class T>
void add_bitwise(ElementKernels& kernels) {
  set_binary<T>(kernels[BinaryFn::And], [](Stored<T> a, Stored<T> b) { return a & b; });
  set_binary<T>(kernels[BinaryFn::Or], [](Stored<T> a, Stored<T> b) { return a | b; });
  set_binary<T>(kernels[BinaryFn::Xor], [](Stored<T> a, Stored<T> b) { return a ^ b; });
}

template <std::integral T>
void add_integer(ElementKernels& kernels) {
  add_arithmetic<T>(kernels);
  add_ordered<T>(kernels);
  add_bitwise<T>(kernels);
  set_unary<T>(kernels[UnaryFn::Abs], [](T x) { return x < 0 ? -wrapping(x) : wrapping(x); });
  set_unary<T>(kernels[UnaryFn::Not], [](T x) { return ~x; });
  set_binary<T>(kernels[BinaryFn::ShiftRight],
                [](T x, T by) { return wrapping(by) < 8 * sizeof(T) ? wrapping(x) >> by : 0; });
  // The lowest value divided by -1 would trap.
  const auto quotient = [](T a, T b) { return b == 0 || b == -1 ? wrapping(a) * wrapping(b) : wrapping(a / b); };
  set_binary<T>(kernels[BinaryFn::Div], quotient, 8);
  set_binary<T>(kernels[BinaryFn::Fmod], [](T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }, 8);
  set_binary<T>(kernels[BinaryFn::Pow], [](T a, T b) { return integer_power(a, b); }, 16);
}

void add_bool(ElementKernels& kernels) {
  add_bitwise<bool>(kernels);
  set_unary<bool>(kernels[UnaryFn::Not], [](Byte x) { return x ^ 1; });
  kernels[BinaryFn::Add][boolean] = kernels[BinaryFn::Max][boolean] = kernels[BinaryFn::Or][boolean];
  kernels[BinaryFn::Mul][boolean] = kernels[BinaryFn::Min][boolean] = kernels[BinaryFn::And][boolean];
}

template <class To, class From>
void add_conversion(ElementKernels& kernels) {
  using Cast = decltype([](Stored<From> x) { return convert_element<To>(x); });
  kernels.convert_to(dtype_of<To>)[dtype_of<From>].loop = unary_loop<Cast, Stored<To>, Stored<From>>;
}

// What every dtype has.
template <class T>
void add_common(ElementKernels& kernels) {
  using S = Stored<T>;
  set_binary<T, bool>(kernels[Comparison::Eq], [](S a, S b) { return a == b; });
  set_binary<T, bool>(kernels[Comparison::Ne], [](S a, S b) { return a != b; });
  set_binary<T, bool>(kernels[Comparison::Lt], [](S a, S b) { return a < b; });
  set_binary<T, bool>(kernels[Comparison::Le], [](S a, S b) { return a <= b; });
  kernels.select[dtype_of<T>].loop = select_loop<S>;
  for_each_element_type([&]<class To>() { add_conversion<To, T>(kernels); });
}

}  // namespace

template <>
void add_exact_kernels<Isa::LAMINA_ISA>(ElementKernels& kernels) {
  using std::int64_t;
  for_each_element_type([&]<class T>() {
    add_common<T>(kernels);
    if constexpr (std::same_as<T, bool>) add_bool(kernels);
    else if constexpr (std::integral<T>) add_integer<T>(kernels);
    else add_floating<T>(kernels);
  });
  const auto random_bits = [](int64_t key, int64_t counter) {
    return scalar::threefry(wrapping(key), wrapping(counter));
  };
  set_binary<int64_t>(kernels[BinaryFn::Threefry], random_bits, 8);
}

}  // namespace lamina::detail::host
