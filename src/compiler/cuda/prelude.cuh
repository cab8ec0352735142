// The start of every kernel's source. NVRTC has no standard headers, and takes each function as device code.

using int32_t = int;
using int64_t = long long;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MAX 9223372036854775807LL
#define INT64_MIN (-INT64_MAX - 1)
#define DBL_EPSILON 0x1p-52
#undef INFINITY
#undef HUGE_VAL
#undef NAN
#define INFINITY __int_as_float(0x7f800000)
#define HUGE_VAL double(INFINITY)
#define NAN __int_as_float(0x7fc00000)

inline int64_t thread_number() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
inline int64_t thread_count() { return int64_t(gridDim.x) * blockDim.x; }

// Spreads 0 to count - 1 over a grid of any size.
#define FOR_EACH(i, count) for (int64_t i = thread_number(); i < (count); i += thread_count())

template <class To, class From>
To with_bits_of(From value) {
  union {
    From from;
    To to;
  } both = {value};
  return both.to;
}

template <class T>
void add_atomically(T* place, decltype(T()) term) {
  atomicAdd(place, term);
}
inline void add_atomically(int32_t* place, int32_t term) { atomicAdd((uint32_t*)place, uint32_t(term)); }
inline void add_atomically(int64_t* place, int64_t term) { atomicAdd((uint64_t*)place, uint64_t(term)); }

// Bits is the unsigned type of T's size.
template <class Bits, class T, class Combine>
void combine_atomically(T* place, T term, Combine combine) {
  for (Bits seen = *(volatile Bits*)place;;) {
    const Bits expected = seen;
    seen = atomicCAS((Bits*)place, expected, with_bits_of<Bits>(combine(with_bits_of<T>(expected), term)));
    if (seen == expected) return;
  }
}

// The GPU's own addition flushes subnormals. From 2^-100 up, a term absorbs a subnormal and cannot cancel to one.
inline void add_atomically(float* place, float term) {
  if (term == 0 && *(volatile uint32_t*)place != 0x80000000u) return;  // Zeros are common, and change only a -0.
  if (fabsf(term) < 0x1p-100f) combine_atomically<uint32_t>(place, term, [](float a, float b) { return a + b; });
  else atomicAdd(place, term);
}

// An atomic argmin over the failures, until the slot is closed; see FailureSlot in module.hpp. Whoever lowers the rank
// then writes the values under the lock, unless another has lowered it further.
template <class... Values>
void note_failure(int64_t* slot, int64_t rank, Values... values) {
  volatile int64_t* const seen = slot;
  if (seen[1] == 0 || seen[0] <= rank) return;
  for (bool waits = atomicMin(slot, rank) > rank; waits && seen[0] == rank;) {
    if (atomicCAS((uint64_t*)slot + 2, uint64_t(INT64_MAX), uint64_t(0)) == INT64_MAX) {
      __threadfence();
      [[maybe_unused]] volatile int64_t* word = seen + 3;
      if (seen[0] == rank) ((*(volatile Values*)word++ = values), ..., void());
      __threadfence();
      seen[2] = INT64_MAX;
      waits = false;
    }
  }
}

inline void close_if_failed(int64_t* slot) {
  if (slot[0] != INT64_MAX) slot[1] = 0;
}

// Whether a failure has a rank below the given one, or has closed the slot.
inline bool has_failed(const volatile int64_t* slot, int64_t ranks) { return slot[0] < ranks || slot[1] == 0; }

#ifdef __CUDACC_RTC__
extern "C" __device__ void cudaGraphSetConditional(uint64_t condition, unsigned value);
#endif

// A word for each thread of a block. In a template, each instance would have an array of its own.
inline void* shared_words() {
  __shared__ uint64_t words[256];
  return words;
}

// Gives each of `lanes` threads, a power of two that are `gap` apart in the block, the combination of their values.
// Unless there is one lane, all threads of the block must call it.
template <class T, class Combine>
T combine_lanes(T value, int lane, int lanes, int gap, Combine combine) {
  if (lanes == 1) return value;
  T* const own = (T*)shared_words() + threadIdx.x;
  *own = value;
  __syncthreads();
#pragma unroll 1
  for (int half = lanes / 2; half > 0; half /= 2) {
    if (lane < half) *own = combine(*own, own[half * gap]);
    __syncthreads();
  }
  const T total = own[-lane * gap];
  __syncthreads();
  return total;
}

// See grid.hpp.
struct ReductionSplit {
  int64_t outputs, terms, lanes, parts, lanes_are_adjacent;
};

// One thread's share of a reduction. In each turn, a block takes one part of the terms of `rows` outputs.
struct Share {
  explicit Share(ReductionSplit its_split)
      : split(its_split),
        lanes(int(split.lanes)),
        rows(int(blockDim.x) / lanes),
        lane(split.lanes_are_adjacent ? threadIdx.x % lanes : threadIdx.x / rows),
        row(split.lanes_are_adjacent ? threadIdx.x / lanes : threadIdx.x % rows),
        turn(blockIdx.x) {}

  bool has_turn() const { return turn / split.parts * rows < split.outputs; }
  void next_turn() { turn += gridDim.x; }

  int64_t output() const { return turn / split.parts * rows + row; }
  int64_t part() const { return turn % split.parts; }
  int64_t first_term() const { return output() < split.outputs ? part() * lanes + lane : split.terms; }
  int64_t term_step() const { return split.parts * lanes; }

  template <class T, class Combine>
  T combine(T value, Combine f) const {
    return combine_lanes(value, lane, lanes, split.lanes_are_adjacent ? 1 : rows, f);
  }
  // Whether this thread writes the result, and where that goes among results [outputs, parts].
  bool leads() const { return lane == 0 && output() < split.outputs; }
  int64_t place() const { return output() * split.parts + part(); }

  ReductionSplit split;
  int lanes, rows, lane, row;
  int64_t turn;
};
