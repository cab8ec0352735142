// Column-major, as cuSOLVER has it.
template <class T>
struct Matrix {
  T& operator()(int64_t i, int64_t j) const { return data[j * rows + i]; }

  T* data;
  int64_t rows;
};

// Matrices with no gaps between them.
struct Batch {
  template <class T>
  Matrix<T> matrix(T* data, int64_t number) const {
    return {data + number * rows * columns, rows};
  }
  int64_t steps() const { return rows < columns ? rows : columns; }

  int64_t count, rows, columns, in_blocks;
};

// The threads that work on one matrix: a block, or for a tiny matrix just one. All take the same branches.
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

// |x|, with NaN as infinity.
inline double magnitude(double x) { return x != x ? INFINITY : fabs(x); }

template <class T>
void exchange(T& a, T& b) {
  const T saved = a;
  a = b;
  b = saved;
}

// (a + a^T) / 2, exact where a is symmetric.
template <class Result, class T>
void symmetrise(Result* out, int64_t count, Elements<T> a, int64_t n) {
  FOR_EACH(i, count) {
    const T x = a[i], mirrored = a[i - i % (n * n) + i % n * n + i / n % n];
    out[i] = x == mirrored ? x : x / 2 + mirrored / 2;
  }
}
