#include "src/scalar/scalar.hpp"
// Each is pasted in without its own includes, so the order matters.
#include "src/scalar/matrix.hpp"

namespace scalar = lamina::detail::scalar;

// Column-major matrices, as cuSOLVER has them, with no gaps between them.
struct Batch {
  template <class T>
  scalar::MatrixView<T> matrix(T* data, int64_t number) const {
    return {data + number * rows * columns, rows, columns, 1, rows};
  }
  // One column of them all.
  template <class T>
  scalar::MatrixView<T> column(T* data, int64_t number) const {
    return {data + number * rows, rows, 1, 1, rows};
  }
  int64_t steps() const { return rows < columns ? rows : columns; }

  int64_t count, rows, columns, in_blocks;
};

// The scalar::Team that works on one matrix: a block, or for a tiny matrix one thread.
struct Team {
  explicit Team(Batch batch)
      : rank(batch.in_blocks ? threadIdx.x : 0),
        size(batch.in_blocks ? blockDim.x : 1),
        matrix(batch.in_blocks ? blockIdx.x : thread_number()),
        step(batch.in_blocks ? gridDim.x : thread_count()) {}

  void wait() const {
    if (size > 1) __syncthreads();
  }
  template <class T>
  T largest(T value) const {
    return combine_lanes(value, rank, size, 1, [](T a, T b) { return a < b ? b : a; });
  }

  int rank, size;
  int64_t matrix, step;
};

#define FOR_EACH_MATRIX(batch) for (Team team(batch); team.matrix < batch.count; team.matrix += team.step)
#define FOR_TEAM(i, first, end) for (int64_t i = (first) + team.rank; i < (end); i += team.size)

// A matrix in an operand of any strides, from element `first` on. A step of -1 numbers its rows and columns backwards.
template <class T>
struct Operand {
  T operator()(int64_t i, int64_t j) const { return elements[first + step * (i * columns + j)]; }

  const Elements<T>& elements;
  int64_t first, rows, columns, step = 1;
};

template <class Result, class T>
void symmetrise(Result* out, int64_t count, Elements<T> a, int64_t n) {
  FOR_EACH(i, count) { out[i] = scalar::symmetric_element(Operand<T>{a, i - i % (n * n), n, n}, i % n, i / n % n); }
}
