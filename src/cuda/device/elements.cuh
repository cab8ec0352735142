// Division by multiplication, as Granlund and Montgomery have it; see divisor_words in launch.cpp.
struct Divisor {
  friend int64_t operator/(int64_t number, const Divisor& by) {
    return int64_t(__umul64hi(by.multiplier, uint64_t(number) << 1) >> by.shift);
  }
  friend int64_t operator%(int64_t number, const Divisor& by) { return number - number / by * by.value; }

  int64_t value;
  uint64_t multiplier;
  int64_t shift;
};

// A tensor of any strides, as its elements in row-major order. With no data, they all are the constant.
template <class T>
struct Elements {
  int64_t offset(int64_t number) const {
    int64_t total = 0;
#pragma unroll
    for (int axis = 0; axis < 6; ++axis) {
      if (axis + 1 == rank) return total + number * strides[axis];
      total += number % sizes[axis] * strides[axis];
      number = number / sizes[axis];
    }
    return total;
  }
  T operator[](int64_t number) const { return data != nullptr ? data[offset(number)] : constant; }

  T* data;
  alignas(8) T constant;
  int64_t rank;
  Divisor sizes[6];  // The innermost first.
  int64_t strides[6];
};

template <class Result, class Function, class... T>
void map(Elements<Result> out, int64_t count, Function function, Elements<T>... operands) {
  FOR_EACH(i, count) out.data[out.offset(i)] = function(operands[i]...);
}

inline void count_up(int64_t* out, int64_t count) { FOR_EACH(i, count) out[i] = i; }
