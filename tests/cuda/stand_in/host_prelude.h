// What NVRTC has built in, for a host compiler. It includes no standard header, which keeps compiling quick.
#include "thread_context.hpp"

static const ThreadContext* context;

#define threadIdx (context->thread)
#define blockIdx (context->block)
#define blockDim (context->block_size)
#define gridDim (context->grid_size)
#define __syncthreads() context->barrier()
#define __threadfence()
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define __int_as_float(bits) __builtin_bit_cast(float, bits)
#define __umul64hi(a, b) ((unsigned long long)((unsigned __int128)(a) * (b) >> 64))
// A condition is not in global memory.
[[gnu::no_sanitize("thread")]] inline void cudaGraphSetConditional(unsigned long long condition, unsigned value) {
  *(unsigned*)condition = value;
}
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)

// clang-format off
#define ONE(name) double name(double); float name##f(float);
#define TWO(name) double name(double, double); float name##f(float, float);
extern "C" {
ONE(fabs) ONE(floor) ONE(ceil) ONE(trunc) ONE(rint) ONE(round) ONE(sqrt) ONE(cbrt) ONE(exp) ONE(exp2) ONE(expm1)
ONE(log) ONE(log2) ONE(log10) ONE(log1p) ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh)
ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh) ONE(erf) ONE(erfc) ONE(lgamma) ONE(j0) ONE(j1)
TWO(fmod) TWO(pow) TWO(atan2) TWO(hypot) TWO(copysign) TWO(fmax) TWO(fmin)
double fma(double, double, double); float fmaf(float, float, float);
double frexp(double, int*); double ldexp(double, int); int ilogb(double); double jn(int, double);
}

// Threads take turns, and change only at a barrier. To accesses.cpp, a volatile access is an atomic one.
template <class T> T peek(T* place) { return *(volatile T*)place; }
template <class T> T replace(T* place, T value) { const T old = peek(place); *(volatile T*)place = value; return old; }
template <class T> T atomicAdd(T* place, T term) { return replace<T>(place, peek(place) + term); }
inline float flushed(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }
inline float atomicAdd(float* place, float term) { return replace(place, flushed(flushed(peek(place)) + flushed(term))); }
template <class T> T atomicMin(T* place, T term) { return replace(place, term < peek(place) ? term : peek(place)); }
template <class T> T atomicMax(T* place, T term) { return replace(place, term > peek(place) ? term : peek(place)); }
template <class T> T atomicCAS(T* place, T expected, T value) { return replace(place, peek(place) == expected ? value : peek(place)); }
// clang-format on

template <class T>
constexpr bool starts_with_pointer = requires(T x) { *x; } || requires(T x) { *x.data; };

template <class... Parameters>
HostKernel describe(void (*)(Parameters...), void (*run)(const ThreadContext*, const char*)) {
  static const HostParameter parameters[] = {{sizeof(Parameters), starts_with_pointer<Parameters>}...};
  return {run, parameters, sizeof...(Parameters)};
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), const char* bytes) {
  struct InOrder {
    InOrder(void (*f)(Parameters...), Parameters... arguments) { f(arguments...); }
  };
  InOrder{kernel, *(const Parameters*)((bytes += sizeof(Parameters)) - sizeof(Parameters))...};
}

#define EXPORT_KERNEL(name)                                                                                  \
  extern "C" {                                                                                               \
  [[gnu::visibility("default")]] HostKernel host_##name =                                                    \
      describe(name, [](const ThreadContext* own, const char* bytes) { context = own, call(name, bytes); }); \
  }
